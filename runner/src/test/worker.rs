//! Runs one test after another, each as often as is asked, and concludes its trace.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use pathlode_tracer::format::{Conclusion, End, Judgement, ReadOptions, Status, Verdict};
use pathlode_tracer::record::{Basis, OpenTrace, RecordErrorKind, Recording, Station};

use super::repeats::Repeats;
use super::{Ran, Rules, Settled, Test, process};
use crate::error::{Result, RunError, cannot};

/// How many times its limit a recorded test gets, once it has kept the limit untraced.
const MOST_SLOWDOWN: u32 = 20;

pub(crate) struct Worker<'a> {
    /// Without one, nothing is recorded.
    pub station: Option<Station>,
    pub interrupt: &'a AtomicBool,
    /// The user's limit, which holds besides the runner's.
    pub timeout: Option<Duration>,
    pub reading: ReadOptions,
    /// That of the test at hand.
    pub basis: Option<Basis>,
}

/// What came of a test.
pub(crate) struct Outcome {
    pub conclusion: Conclusion,
    /// `None` if no process of its own ran.
    pub status: Option<Status>,
    pub duration: Duration,
    pub output: Vec<u8>,
    pub recording: Option<Recording>,
}

struct Round {
    judgement: Judgement,
    status: Option<Status>,
    duration: Duration,
    output: Vec<u8>,
    trace: Option<OpenTrace>,
}

impl Round {
    fn settled(Settled(judgement, output): Settled) -> Self {
        Self {
            judgement,
            status: None,
            duration: Duration::ZERO,
            output,
            trace: None,
        }
    }

    fn not_run(cause: String) -> Self {
        Self::settled(Judgement::failed(format_args!("not run: {cause}")).into())
    }

    fn discard(self) -> Result<()> {
        let path = self.trace.map(|trace| trace.recording.trace);
        path.map_or(Ok(()), |path| {
            fs::remove_file(&path).map_err(cannot("remove", &path))
        })
    }
}

impl Worker<'_> {
    /// Of several runs, the first with the worst verdict counts. `None` if it was interrupted.
    pub(crate) fn run(&mut self, name: &str, test: &Test, runs: u32) -> Result<Option<Outcome>> {
        let (mut repeats, mut verdicts) = (Repeats::default(), Vec::new());
        let mut kept: Option<(usize, Round)> = None;
        for number in 0..runs {
            let round = self.round(name, test, number)?;
            // The test may have caught Ctrl-C and exited as if nothing had happened.
            if self.interrupt.load(Relaxed) {
                round.discard()?;
                return kept.map_or(Ok(()), |it| it.1.discard()).map(|()| None);
            }
            if runs > 1 {
                repeats.add(
                    round.trace.as_ref().map(|it| &*it.recording.trace),
                    &self.reading,
                );
            }
            verdicts.push(round.judgement.verdict);
            match kept
                .as_ref()
                .is_none_or(|it| it.1.judgement.verdict < round.judgement.verdict)
            {
                true => kept
                    .replace((number as usize, round))
                    .map_or(Ok(()), |it| it.1.discard())?,
                false => round.discard()?,
            }
        }
        let Some((number, round)) = kept else {
            return Ok(None);
        };
        let mut judgement = round.judgement.clone();
        let alike = verdicts
            .iter()
            .filter(|it| **it == judgement.verdict)
            .count();
        if alike < verdicts.len() {
            judgement.reason += &format!(", in {alike} of {runs} runs");
        }
        let conclusion = Conclusion {
            judgement,
            runs,
            verdict_varies: alike < verdicts.len(),
            varying_lines: repeats.varying_lines(),
            bounds: repeats.bounds(number),
        };
        self.conclude(name, test, round, conclusion).map(Some)
    }

    /// For a test that must not run.
    pub(crate) fn settle(
        &mut self,
        name: &str,
        test: &Test,
        judgement: Judgement,
    ) -> Result<Outcome> {
        let conclusion = Conclusion::of_one_run(judgement.clone());
        self.conclude(name, test, Round::settled(judgement.into()), conclusion)
    }

    /// A test without a process gets a trace too, so that `mine` knows of it.
    fn conclude(
        &self,
        name: &str,
        test: &Test,
        round: Round,
        conclusion: Conclusion,
    ) -> Result<Outcome> {
        let end = End {
            status: Status::Exited((round.judgement.verdict == Verdict::Failed).into()),
            duration: round.duration,
            crash_address: None,
        };
        let empty =
            |station: &Station| station.empty_trace(name, &test.origin, &test.invocation, end);
        let trace = round
            .trace
            .map(Ok)
            .or_else(|| self.station.as_ref().map(empty));
        Ok(Outcome {
            recording: trace
                .map(|trace| trace?.conclude(&conclusion))
                .transpose()?,
            conclusion,
            status: round.status,
            duration: round.duration,
            output: round.output,
        })
    }

    fn round(&mut self, name: &str, test: &Test, number: u32) -> Result<Round> {
        let mut attempts = 0;
        loop {
            let round = self.fair_attempt(name, test, number)?;
            attempts += 1;
            let again = |status| test.rules.tries_again(attempts, status, &round.judgement);
            if self.interrupt.load(Relaxed) || !round.status.is_some_and(again) {
                return Ok(round);
            }
            round.discard()?;
        }
    }

    /// Recording slows a test, and that must not be why it passes its runner's time limit.
    fn fair_attempt(&mut self, name: &str, test: &Test, number: u32) -> Result<Round> {
        let is_late = |round: &Round| round.status == Some(Status::TimedOut);
        let mut recorded = self.attempt(name, test, number, Some(1))?;
        if recorded.trace.as_ref().is_some_and(|it| it.is_void) {
            recorded.discard()?;
            recorded = self.attempt(name, test, number, Some(1))?;
        }
        let is_by_user = self.timeout.is_some_and(|limit| recorded.duration >= limit);
        if !is_late(&recorded) || recorded.trace.is_none() || is_by_user {
            return Ok(recorded);
        }
        let untraced = self.attempt(name, test, number, None)?;
        if is_late(&untraced) || self.interrupt.load(Relaxed) {
            return Ok(recorded);
        }
        recorded.discard()?;
        match self.attempt(name, test, number, Some(MOST_SLOWDOWN))? {
            slow if is_late(&slow) => slow.discard().map(|()| untraced),
            recorded => Ok(recorded),
        }
    }

    /// With a `slowdown`, it is recorded if anything is, and has so many times its limit.
    fn attempt(
        &mut self,
        name: &str,
        test: &Test,
        number: u32,
        slowdown: Option<u32>,
    ) -> Result<Round> {
        let (mut invocation, started) = (test.invocation.clone(), Instant::now());
        if let Err(settled) = test.rules.begin(&mut invocation, number, self.interrupt) {
            return Ok(Round::settled(settled));
        }
        let rules = &Limited {
            rules: &*test.rules,
            factor: slowdown.unwrap_or(1),
            most: self.timeout,
        };
        let ran = match self.station.as_mut().filter(|_| slowdown.is_some()) {
            None => process::untraced(&invocation, rules, self.interrupt)
                .map(|ran| (ran, None))
                .map_err(|cause| {
                    format!("cannot execute {}: {cause}", invocation.program.display())
                }),
            Some(station) => match process::traced(
                station.start(name, &test.origin, &invocation, self.basis.clone())?,
                rules,
                self.interrupt,
            ) {
                Ok((ran, trace)) => Ok((ran, Some(trace))),
                Err(error)
                    if matches!(
                        error.kind(),
                        RecordErrorKind::NotFound | RecordErrorKind::CannotExecute
                    ) =>
                {
                    Err(error.to_string())
                }
                Err(error) => return Err(RunError::InTest(name.to_owned(), error)),
            },
        };
        Ok(match ran {
            Ok((mut ran, trace)) => Round {
                duration: started.elapsed(),
                judgement: test.rules.judge(&mut ran),
                status: Some(ran.status),
                output: [ran.output, ran.errors].concat(),
                trace,
            },
            // A program that cannot be started fails its test, and no other.
            Err(cause) if invocation.folder.is_dir() => Round::not_run(cause),
            Err(_) => Round::not_run(format!(
                "its folder {} is missing",
                invocation.folder.display()
            )),
        })
    }
}

/// A runner's rules, with its time limits stretched, and then cut to the user's.
struct Limited<'a> {
    rules: &'a dyn Rules,
    factor: u32,
    most: Option<Duration>,
}

impl Limited<'_> {
    fn adjust(&self, limit: Duration) -> Duration {
        limit
            .saturating_mul(self.factor)
            .min(self.most.unwrap_or(Duration::MAX))
    }
}

impl Rules for Limited<'_> {
    fn timeout(&self) -> Option<Duration> {
        self.rules
            .timeout()
            .map(|limit| self.adjust(limit))
            .or(self.most)
    }

    fn timeout_after(&self, lines: &[u8]) -> Option<Duration> {
        self.rules
            .timeout_after(lines)
            .map(|limit| self.adjust(limit))
    }

    fn judge(&self, ran: &mut Ran) -> Judgement {
        self.rules.judge(ran)
    }
}

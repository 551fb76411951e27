//! Runs one test after another, each as often as is asked, and concludes its trace.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use pathlode_tracer::format::{Conclusion, End, Judgement, ReadOptions, Status, Verdict};
use pathlode_tracer::process::Invocation;
use pathlode_tracer::record::{OpenTrace, RecordErrorKind, Recording, Station};

use super::repeats::Repeats;
use super::{Ran, Rules, Settled, Test, process};
use crate::error::{Result, RunError, cannot};

pub(crate) struct Worker<'a> {
    /// Without one, nothing is recorded.
    pub station: Option<Station>,
    pub interrupt: &'a AtomicBool,
    /// The user's limit, which holds besides the runner's.
    pub timeout: Option<Duration>,
    pub reading: ReadOptions,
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
            let (mut invocation, started) = (test.invocation.clone(), Instant::now());
            let begun = test.rules.begin(&mut invocation, number, self.interrupt);
            let ran = match begun {
                Ok(()) => self.attempt(name, test, &invocation)?,
                Err(settled) => Err(settled),
            };
            let (mut ran, trace) = match ran {
                Ok(ran) => ran,
                Err(settled) => return Ok(Round::settled(settled)),
            };
            let round = Round {
                duration: started.elapsed(),
                judgement: test.rules.judge(&mut ran),
                status: Some(ran.status),
                output: [ran.output, ran.errors].concat(),
                trace,
            };
            attempts += 1;
            if self.interrupt.load(Relaxed)
                || !test
                    .rules
                    .tries_again(attempts, ran.status, &round.judgement)
            {
                return Ok(round);
            }
            round.discard()?;
        }
    }

    /// A program that cannot be started fails its test, and no other.
    fn attempt(
        &mut self,
        name: &str,
        test: &Test,
        invocation: &Invocation,
    ) -> Result<std::result::Result<(Ran, Option<OpenTrace>), Settled>> {
        let rules = &Limited(&*test.rules, self.timeout);
        let not_run = |cause: String| {
            let folder = &invocation.folder;
            let cause = if folder.is_dir() {
                cause
            } else {
                format!("its folder {} is missing", folder.display())
            };
            Ok(Err(
                Judgement::failed(format_args!("not run: {cause}")).into()
            ))
        };
        let Some(station) = &mut self.station else {
            return match process::untraced(invocation, rules, self.interrupt) {
                Ok(ran) => Ok(Ok((ran, None))),
                Err(cause) => not_run(format!(
                    "cannot execute {}: {cause}",
                    invocation.program.display()
                )),
            };
        };
        let running = station.start(name, &test.origin, invocation)?;
        match process::traced(running, rules, self.interrupt) {
            Ok((ran, trace)) => Ok(Ok((ran, Some(trace)))),
            Err(error)
                if matches!(
                    error.kind(),
                    RecordErrorKind::NotFound | RecordErrorKind::CannotExecute
                ) =>
            {
                not_run(error.to_string())
            }
            Err(error) => Err(RunError::InTest(name.to_owned(), error)),
        }
    }
}

/// A runner's rules, within the user's time limit.
struct Limited<'a>(&'a dyn Rules, Option<Duration>);

impl Rules for Limited<'_> {
    fn timeout(&self) -> Option<Duration> {
        self.0.timeout().into_iter().chain(self.1).min()
    }

    fn timeout_after(&self, lines: &[u8]) -> Option<Duration> {
        let limit = self.0.timeout_after(lines)?;
        Some(self.1.map_or(limit, |own| own.min(limit)))
    }

    fn judge(&self, ran: &mut Ran) -> Judgement {
        self.0.judge(ran)
    }
}

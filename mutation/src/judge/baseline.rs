//! What a test does without a mutant, and so which mutants it may kill and how it would show that.

use std::time::Duration;

use pathlode_tracer::format::{Status, Verdict};

use super::workers::{Limits, Outcome, Worker};
use crate::error::Result;
use crate::switches::Setting;

/// A mutant may take so many times the work of the original, and so much besides.
const WORK_FACTOR: i64 = 20;
const SPARE_WORK: i64 = 1 << 20;
/// The clock ends only what waits, or loops outside the project's code.
const TIME_FACTOR: u32 = 20;
const SPARE_TIME: Duration = Duration::from_secs(3);
/// What a test may take while it is observed, against what it took when it was recorded.
const OBSERVING_FACTOR: u32 = 100;
const OBSERVING_TIME: Duration = Duration::from_secs(60);

pub(super) const PARTS: [&str; 3] = ["stdout", "stderr", "files"];

pub(super) struct Baseline {
    status: Status,
    /// Of those of a plain program's [`PARTS`] that are the same in each run.
    digests: [Option<u64>; 3],
    pub work: i64,
    duration: Duration,
    /// A bit for each mutant.
    reached: Vec<u64>,
    infected: Vec<u64>,
}

/// How a run differs from the baseline.
pub(super) enum Difference {
    Fails(String),
    TooMuchWork,
    TooMuchTime,
}

fn bits(members: &[u32]) -> Vec<u64> {
    let mut bits = vec![0; members.last().map_or(0, |it| *it as usize / 64 + 1)];
    members
        .iter()
        .for_each(|it| bits[*it as usize / 64] |= 1 << (it % 64));
    bits
}

fn has(bits: &[u64], member: u32) -> bool {
    bits.get(member as usize / 64)
        .is_some_and(|it| it >> (member % 64) & 1 == 1)
}

impl Baseline {
    /// Or why the test is left out. The status and the time are those of its recording.
    pub(super) fn measure(
        worker: &mut Worker,
        test: usize,
        (status, time): (Status, Duration),
    ) -> Result<std::result::Result<Self, String>> {
        let limits = Limits {
            work: i64::MAX,
            time: OBSERVING_TIME + time * OBSERVING_FACTOR,
        };
        let observed = worker.run(test, Setting::Observe, limits)?;
        let mut baseline = Self {
            status,
            digests: observed.rerun.digests.map(Some),
            work: observed.work,
            duration: Duration::ZERO,
            reached: bits(&worker.panel().reached()),
            infected: bits(&worker.panel().infected()),
        };
        let plain = worker.run(test, Setting::Original, limits)?;
        baseline.duration = plain.rerun.duration;
        Ok(match [&observed, &plain].map(|it| baseline.learn(it)) {
            [None, None] => Ok(baseline),
            [Some(_), Some(fault)] => {
                Err(format!("it fails in the sandbox without a mutant: {fault}"))
            }
            _ => Err("it is flaky".to_owned()),
        })
    }

    /// Takes in a further run of the original. Says what is wrong with that, apart from output, which
    /// counts no more if it differs.
    pub(super) fn learn(&mut self, outcome: &Outcome) -> Option<String> {
        for (known, found) in self.digests.iter_mut().zip(outcome.rerun.digests) {
            known.take_if(|it| *it != found);
        }
        self.work = self.work.max(outcome.work);
        match (&outcome.rerun.judgement, outcome.rerun.status) {
            (Some(judgement), _) if judgement.verdict == Verdict::Passed => None,
            (Some(judgement), _) => Some(judgement.reason.clone()),
            (None, status) => {
                (status != self.status).then(|| format!("{status}, where it had {}", self.status))
            }
        }
    }

    pub(super) fn varying_parts(&self) -> impl Iterator<Item = &'static str> {
        PARTS
            .into_iter()
            .zip(self.digests)
            .filter(|it| it.1.is_none())
            .map(|it| it.0)
    }

    pub(super) fn reaches(&self, mutant: u32) -> bool {
        has(&self.reached, mutant)
    }

    pub(super) fn is_infected_by(&self, mutant: u32) -> bool {
        has(&self.infected, mutant)
    }

    pub(super) fn infections(&self) -> u32 {
        self.infected.iter().map(|it| it.count_ones()).sum()
    }

    pub(super) fn limits(&self) -> Limits {
        Limits {
            work: self
                .work
                .saturating_mul(WORK_FACTOR)
                .saturating_add(SPARE_WORK),
            time: SPARE_TIME + self.duration * TIME_FACTOR,
        }
    }

    pub(super) fn difference(&self, Outcome { rerun, work }: &Outcome) -> Option<Difference> {
        let mut parts = PARTS.into_iter().zip(self.digests).zip(rerun.digests);
        Some(Difference::Fails(match &rerun.judgement {
            _ if *work > self.limits().work => return Some(Difference::TooMuchWork),
            _ if rerun.status == Status::TimedOut => return Some(Difference::TooMuchTime),
            // automake's driver exits with 0, and writes the result to a file.
            Some(judgement) if judgement.verdict == Verdict::Failed => match rerun.status {
                Status::Exited(0) => "its runner reports a failure".to_owned(),
                status => status.to_string(),
            },
            Some(_) => return None,
            None if rerun.status != self.status => rerun.status.to_string(),
            None => format!(
                "other {}",
                parts
                    .find(|((_, known), found)| known.is_some_and(|it| it != *found))?
                    .0
                    .0
            ),
        }))
    }
}

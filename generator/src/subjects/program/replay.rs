//! Runs an input again in a process that has run nothing else, before anything rests on it.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::{Duration, Instant};

use pathlode_mutation::switches::Setting;
use pathlode_runner::Update;
use rustc_hash::FxHashSet;

use super::executor::Behaviour;
use super::{Program, ProgramInput};
use crate::Result;
use crate::feedback::{Detail, End, Feedback};
use crate::search::Settings;
use crate::subjects::bytes::buffer::Buffered;

/// Probes slow a program down up to this many times.
const SLOWDOWN: u32 = 4;
/// What a sanitizer may need to look up the names in its report.
const REPORT_TIME: Duration = Duration::from_secs(5);
/// Under a time limit, the replays for the expected results get half of it, or this.
const LEAST_EXPECTING_TIME: Duration = Duration::from_secs(10);

impl Program {
    /// None if it is cancelled.
    pub(super) fn try_replay(
        &mut self,
        input: &ProgramInput,
        detail: Detail,
    ) -> Result<Option<Feedback>> {
        let launcher = self.executor.launcher.clone();
        let runtimes = launcher.runtimes();
        if launcher.cancellation.is_interrupted() {
            // A fork is many times quicker than a new process, and as clean.
            let run = self.executor.run_forked(input, detail)?;
            return Ok(run.filter(|run| run.end != End::Reported && !runtimes.suggests_panic(run)));
        }
        let limit = SLOWDOWN * self.executor.limits.hang_time;
        let Some((mut run, printed)) = self.fresh.probed(input, detail, u32::MAX, limit)? else {
            return Ok(None);
        };
        self.printed.insert(input.fingerprint(), printed);
        if runtimes.must_be_recorded(&run) {
            if self.reported_status(input).is_none() {
                let Some(behaviour) = self.record(input)? else {
                    return Ok(None);
                };
                if behaviour.report.is_none() {
                    return Ok(Some(run));
                }
                self.reported.push((input.clone(), behaviour));
            }
            run.end = End::Reported;
        }
        Ok(Some(run))
    }

    /// A run for a mutant or for its comparison, with a hash of all that a stored test checks.
    pub(super) fn trial(
        &mut self,
        input: &ProgramInput,
        mutation: Setting,
        loops: u32,
    ) -> Result<Option<(Feedback, u64)>> {
        let limit = SLOWDOWN * self.executor.limits.hang_time;
        self.fresh.probed(input, Detail::of(mutation), loops, limit)
    }

    /// What the recorder makes of `input`, unless that is cancelled.
    pub(super) fn record(&mut self, input: &ProgramInput) -> Result<Option<Behaviour>> {
        let limit = SLOWDOWN * self.executor.limits.hang_time + REPORT_TIME;
        self.fresh.recorded(input, limit)
    }

    /// The exit status of an input whose replay ended in a report.
    pub(crate) fn reported_status(&self, input: &ProgramInput) -> Option<u8> {
        let (_, behaviour) = self.reported.iter().find(|(known, _)| known == input)?;
        behaviour.end.status()
    }

    /// Runs a replayed input without probes, unless we must stop. Says how that ends, and whether it
    /// prints what the replay did.
    pub(crate) fn rerun(&mut self, input: &ProgramInput) -> Result<Option<(End, bool)>> {
        if self.cancellation().is_interrupted() {
            return Ok(None);
        }
        let again = (self.fresh).plain(input, SLOWDOWN * self.executor.limits.hang_time)?;
        let printed = self.printed.get(&input.fingerprint());
        Ok(again.map(|again| (again.end, printed == Some(&again.output))))
    }

    /// Stores the output and the files of each test of the suite in `folder`. Says what it left out.
    pub(crate) fn store_expected_results(
        &self,
        folder: &Path,
        settings: &Settings,
    ) -> Result<Vec<String>> {
        let launcher = &self.executor.launcher;
        let time = settings
            .max_time
            .map(|time| LEAST_EXPECTING_TIME.max(time / 2));
        let update = Update {
            suite: folder,
            program: &Path::new(".").join(launcher.program().path()),
            sandbox: launcher.sandboxed,
            timeout: SLOWDOWN * self.executor.limits.hang_time + REPORT_TIME,
            accepts_status: false,
            workers: NonZeroUsize::new(self.executor.workers()),
            deadline: time.and_then(|time| Instant::now().checked_add(time)),
            interrupt: &settings.interrupt,
        };
        Ok(update.run()?.omissions())
    }

    /// The distinct finds that there was no time to replay, apart from those that are `saved`.
    pub(crate) fn take_unconfirmed<'a>(
        &mut self,
        saved: impl Iterator<Item = &'a ProgramInput>,
    ) -> Vec<ProgramInput> {
        let mut inputs = std::mem::take(&mut self.unconfirmed);
        let saved = saved.filter(|_| !inputs.is_empty());
        let mut seen: FxHashSet<u64> = saved.map(ProgramInput::fingerprint).collect();
        inputs.retain(|input| seen.insert(input.fingerprint()));
        inputs
    }
}

//! Runs an input again in a process that has run nothing else, before anything rests on it.

use std::time::Duration;

use pathlode_mutation::switches::Setting;
use rustc_hash::FxHashSet;

use super::executor::Behaviour;
use super::{Program, ProgramInput};
use crate::Result;
use crate::feedback::{Detail, End, Feedback};
use crate::subjects::bytes::buffer::Buffered;

/// Probes slow a program down up to this many times.
pub(super) const SLOWDOWN: u32 = 4;
/// What a sanitizer may need to look up the names in its report.
const REPORT_TIME: Duration = Duration::from_secs(5);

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
        self.fresh.recorded(input, self.patience())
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

    /// How long a replay of a test may take.
    pub(crate) fn patience(&self) -> Duration {
        SLOWDOWN * self.executor.limits.hang_time + REPORT_TIME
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

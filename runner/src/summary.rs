//! What is said of a batch of runs once it has ended.

use std::path::Path;
use std::time::Duration;

use pathlode_tracer::format::Verdict;
use pathlode_tracer::wording::counted;

use crate::results::{Results, RunResult};
use crate::wording::some_of;

impl Results {
    /// For a suite or a corpus that was recorded into `folder`.
    pub fn summary_of_runs(&self, folder: &Path, time: Duration) -> String {
        let remarks = [
            (self.count(|run| run.recorded_before), "recorded before"),
            (
                self.count(|run| run.crashed && run.failures.is_empty()),
                "ended by a signal",
            ),
            (
                self.count(|run| !run.failures.is_empty()),
                "crashed with a sanitizer's report or a panic",
            ),
            (self.count(|run| run.timed_out), "timed out"),
            (
                self.count(RunResult::has_other_status),
                "with another status than the suite has",
            ),
            (
                self.count(|run| !run.differences.is_empty()),
                "with other output or files than the suite has",
            ),
        ];
        let remarks = remarks.iter().filter(|(count, _)| *count > 0);
        let remarks = String::from_iter(remarks.map(|(count, what)| format!("; {count} {what}")));
        let calls = counted(self.calls(), "call");
        let runs = counted(self.count(|run| !run.recorded_before), "run");
        let (folder, seconds) = (folder.display(), time.as_secs_f64());
        format!("Recorded {runs} with {calls} into {folder} in {seconds:.1} s{remarks}.")
    }

    /// For a project's tests. There is no `folder` if they were not recorded.
    pub fn summary_of_tests(&self, folder: Option<&Path>, time: Duration) -> Vec<String> {
        let [passed, failed, skipped] =
            [Verdict::Passed, Verdict::Failed, Verdict::Skipped].map(|it| self.named(it));
        let calls = counted(self.calls(), "call");
        let recorded = match (
            folder.map(Path::display),
            self.count(|run| run.recorded_before),
        ) {
            (None, _) => String::new(),
            (Some(folder), 0) => format!(" Recorded {calls} into {folder}."),
            (Some(folder), earlier) => format!(
                " Recorded {calls} into {folder}, which held {earlier} of the tests already."
            ),
        };
        let counts = format!(
            "{}: {} passed, {} failed, {} skipped, in {:.1} s.{recorded}",
            counted(self.count(|run| run.test.is_some()), "test"),
            passed.len(),
            failed.len(),
            skipped.len(),
            time.as_secs_f64()
        );
        let failures = (!failed.is_empty()).then(|| format!("Failed: {}.", some_of(&failed)));
        failures.into_iter().chain([counts]).collect()
    }

    pub fn warnings_of_tests(&self, folder: Option<&Path>) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.runs.iter().filter_map(flakiness));
        let Some(folder) = folder.map(Path::display) else {
            return warnings;
        };
        if !self.strangers.is_empty() {
            warnings.push(format!(
                "{folder} still holds {} that the command no longer lists ({}); add --changed to remove them, so that mine does not rely on them",
                counted(self.strangers.len(), "test"),
                some_of(&self.strangers)
            ));
        }
        let is_blank = self.calls() == 0
            && self.unaffected.unwrap_or(0) == 0
            && self.count(|run| run.recorded_before) == 0;
        if is_blank && !self.named(Verdict::Passed).is_empty() {
            warnings.push("no test ran any code that could be recorded; build the project with -g, or for cargo with `debug = true`, and run it without valgrind".into());
        }
        warnings
    }

    fn count(&self, is: fn(&RunResult) -> bool) -> usize {
        self.runs.iter().filter(|run| is(run)).count()
    }

    fn calls(&self) -> u64 {
        self.runs.iter().map(|run| run.calls).sum()
    }

    fn named(&self, verdict: Verdict) -> Vec<&String> {
        let has_it = |run: &&RunResult| run.test.as_ref().is_some_and(|it| it.verdict == verdict);
        self.runs
            .iter()
            .filter(has_it)
            .map(|run| &run.name)
            .collect()
    }
}

fn flakiness(run: &RunResult) -> Option<String> {
    let test = run.test.as_ref().filter(|test| test.flaky)?;
    let verdict = test.verdict_varies.then(|| "its result varies".to_owned());
    let lines = (!test.varying_lines.is_empty())
        .then(|| format!("its coverage varies at {}", some_of(&test.varying_lines)));
    let what = Vec::from_iter(verdict.into_iter().chain(lines)).join(", and ");
    Some(format!("{} is flaky: {what}", run.name))
}

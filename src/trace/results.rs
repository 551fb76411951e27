//! How each run of a suite or a corpus ended.

use std::path::Path;
use std::time::Instant;

use pathlode_tracer::format::{End, Status};
use pathlode_tracer::record::Recording;
use serde::Serialize;

use super::job::Job;
use crate::console::{Console, counted};

pub(super) enum Done {
    Recorded(Recording),
    /// By an earlier `trace`.
    Before(End),
}

/// One run, as `--json` prints it.
#[derive(Serialize)]
pub(super) struct RunResult {
    pub name: String,
    status: u8,
    expected_status: Option<u8>,
    pub differs: bool,
    crashed: bool,
    timed_out: bool,
    pub seconds: f64,
    recorded_before: bool,
    #[serde(skip)]
    ending: Status,
}

impl RunResult {
    /// What is wrong with the run: another status than its row has, or else a crash or time-out
    /// that no row expects.
    pub fn problem(&self) -> Option<String> {
        match self.expected_status {
            Some(expected) => self
                .differs
                .then(|| format!("{}, but the suite has status {expected}", self.ending)),
            None => (self.crashed || self.timed_out).then(|| self.ending.to_string()),
        }
    }
}

pub(super) struct Results {
    runs: Vec<RunResult>,
    calls: u64,
    started: Instant,
}

impl Results {
    pub fn new() -> Self {
        Self {
            runs: Vec::new(),
            calls: 0,
            started: Instant::now(),
        }
    }

    pub fn add(&mut self, job: &Job, done: &Done, console: &Console) {
        let name = job.name();
        let end = match done {
            Done::Before(end) => end,
            Done::Recorded(recording) => {
                self.calls += recording.calls;
                recording
                    .warnings
                    .iter()
                    .for_each(|warning| console.warn(format_args!("{name}: {warning}")));
                &recording.end
            }
        };
        let run = RunResult {
            name: name.to_owned(),
            status: end.status.code(),
            expected_status: job.expected_status(),
            differs: job
                .expected_status()
                .is_some_and(|expected| expected != end.status.code()),
            crashed: matches!(end.status, Status::Signalled(_)),
            timed_out: end.status == Status::TimedOut,
            seconds: end.duration.as_secs_f64(),
            recorded_before: matches!(done, Done::Before(_)),
            ending: end.status,
        };
        if let Some(problem) = run.problem() {
            console.warn(format_args!("{name}: {problem}"));
        }
        self.runs.push(run);
    }

    pub fn count(&self) -> usize {
        self.runs.len()
    }

    pub fn summary(&self, folder: &Path) -> String {
        let count = |is: fn(&RunResult) -> bool| self.runs.iter().filter(|run| is(run)).count();
        let remarks = [
            (count(|run| run.recorded_before), "recorded before"),
            (count(|run| run.crashed), "ended by a signal"),
            (count(|run| run.timed_out), "timed out"),
            (
                count(|run| run.differs),
                "with another status than the suite has",
            ),
        ];
        let remarks = remarks.iter().filter(|(count, _)| *count > 0);
        let remarks: String = remarks
            .map(|(count, what)| format!("; {count} {what}"))
            .collect();
        let (runs, calls) = (
            counted(count(|run| !run.recorded_before), "run"),
            counted(self.calls, "call"),
        );
        let (folder, seconds) = (folder.display(), self.started.elapsed().as_secs_f64());
        format!("Recorded {runs} with {calls} into {folder} in {seconds:.1} s{remarks}.")
    }

    /// In name order, whichever ended first.
    pub fn into_runs(mut self) -> Vec<RunResult> {
        self.runs.sort_by(|a, b| a.name.cmp(&b.name));
        self.runs
    }
}

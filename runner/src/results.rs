//! How each run of a suite or a corpus ended.

use pathlode_tracer::format::{End, Failure, Status};
use pathlode_tracer::record::Recording;
use serde::Serialize;

use crate::job::Job;

/// What came of a request. Its serialised form is what `trace --json` prints.
#[derive(Serialize)]
pub struct Results {
    /// In name order, whichever ended first.
    pub runs: Vec<RunResult>,
    /// How many an interrupt has kept from running.
    #[serde(skip)]
    pub left: usize,
}

#[derive(Serialize)]
pub struct RunResult {
    pub name: String,
    status: u8,
    expected_status: Option<u8>,
    pub differs: bool,
    pub crashed: bool,
    pub timed_out: bool,
    pub(crate) seconds: f64,
    pub recorded_before: bool,
    pub failures: Vec<Failure>,
    #[serde(skip)]
    pub calls: u64,
    #[serde(skip)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    ending: Status,
}

impl RunResult {
    pub(crate) fn new(job: &Job, recording: Recording) -> Self {
        Self {
            recorded_before: false,
            calls: recording.calls,
            warnings: recording.warnings,
            ..Self::earlier(job, recording.end, recording.failures)
        }
    }

    /// A run that the folder held already.
    pub(crate) fn earlier(job: &Job, end: End, failures: Vec<Failure>) -> Self {
        let status = end.status.code();
        Self {
            name: job.name.clone(),
            status,
            expected_status: job.expected_status,
            differs: job
                .expected_status
                .is_some_and(|expected| expected != status),
            crashed: matches!(end.status, Status::Signalled(_)) || !failures.is_empty(),
            timed_out: end.status == Status::TimedOut,
            seconds: end.duration.as_secs_f64(),
            recorded_before: true,
            failures,
            calls: 0,
            warnings: Vec::new(),
            ending: end.status,
        }
    }

    /// What is wrong with the run: another status than its row has, a signal or time-out that no
    /// row expects, or a failure, whatever the status.
    pub fn problem(&self) -> Option<String> {
        let ending = match self.expected_status {
            Some(expected) if self.differs => {
                format!("{}, but the suite has status {expected}", self.ending)
            }
            None if self.crashed || self.timed_out => self.ending.to_string(),
            _ if self.failures.is_empty() => return None,
            _ => self.ending.to_string(),
        };
        Some(ending + &Failure::in_brief(&self.failures))
    }
}

//! How each run of a suite or a corpus ended.

use pathlode_tracer::format::{End, Status};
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
            ..Self::earlier(job, recording.end)
        }
    }

    /// A run that the folder held already.
    pub(crate) fn earlier(job: &Job, end: End) -> Self {
        let status = end.status.code();
        Self {
            name: job.name.clone(),
            status,
            expected_status: job.expected_status,
            differs: job
                .expected_status
                .is_some_and(|expected| expected != status),
            crashed: matches!(end.status, Status::Signalled(_)),
            timed_out: end.status == Status::TimedOut,
            seconds: end.duration.as_secs_f64(),
            recorded_before: true,
            calls: 0,
            warnings: Vec::new(),
            ending: end.status,
        }
    }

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

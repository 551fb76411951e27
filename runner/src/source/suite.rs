//! The rows of a suite file.

use std::path::Path;

use pathlode_tracer::suite::Suite;

use crate::error::{Result, RunError};
use crate::job::Job;

/// One job a row. A row without a `dir` runs where the user is, and so outside the sandbox.
pub fn suite(path: &Path) -> Result<Vec<Job>> {
    let tests = Suite::read(path)?.tests;
    if tests.is_empty() {
        return Err(RunError::EmptySuite(path.into()));
    }
    let jobs = tests.into_iter().map(|test| Job {
        name: test.name.clone(),
        expected_status: test.status,
        runs_on_copies: test.dir.is_some(),
        set_up: Box::new(move |command, scratch| Ok(test.set_up(command, scratch)?)),
    });
    Ok(jobs.collect())
}

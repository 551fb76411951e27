//! The rows of a suite file.

use std::path::Path;

use pathlode_binary::imprint::Checkout;
use pathlode_binary::real_path;
use pathlode_tracer::suite::Suite;

use crate::error::{Result, RunError};
use crate::job::{Job, Program};
use crate::plan::Plan;

/// One job a row. A row without a `dir` runs where the user is, and so outside the sandbox.
pub fn suite(path: &Path, checks_results: bool) -> Result<Plan> {
    let tests = Suite::read(path)?.tests;
    if tests.is_empty() {
        return Err(RunError::EmptySuite(path.into()));
    }
    let jobs = tests.into_iter().map(|test| {
        Job::of_program(
            test.name.clone(),
            Program {
                expected_status: test.status,
                runs_on_copies: test.dir.is_some(),
                is_checked: checks_results && test.expected.iter().any(Option::is_some),
                row: Some(Box::new(test.clone())),
                set_up: Box::new(move |command, scratch| Ok(test.set_up(command, scratch)?)),
            },
        )
    });
    let here = real_path(".");
    Ok(Plan {
        checkout: Some(Checkout::around(&here, &here)),
        source: vec![real_path(path).into()],
        ..Plan::unordered(jobs.collect())
    })
}

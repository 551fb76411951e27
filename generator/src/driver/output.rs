//! Puts the results into the output folder, all or nothing.

use std::path::Path;
use std::time::Instant;

use pathlode_tracer::output::OutputFolder;

use super::request::{Context, Event};
use crate::Result;
use crate::emit::data_flow::{TEST_PATHS_FILE, UNFOLLOWED_FILE};
use crate::emit::differences::DIFFERENCES;
use crate::emit::report::{BEFORE_FILE, EXHIBITS_FILE};
use crate::emit::suite::UNCONFIRMED;
use crate::emit::summary::{Generated, SUMMARY_FILE};
use crate::subjects::api::interface::rules::RULES_FILE;

/// What the output folder may hold.
const RESULTS: [&str; 15] = [
    "targets.csv",
    SUMMARY_FILE,
    "report.html",
    EXHIBITS_FILE,
    BEFORE_FILE,
    "suite.csv",
    "inputs",
    "tests.c",
    "tests.cc",
    RULES_FILE,
    "crashes",
    DIFFERENCES,
    UNCONFIRMED,
    TEST_PATHS_FILE,
    UNFOLLOWED_FILE,
];

/// Replaces what is in `folder` by the results of `work`.
pub(super) fn save(
    folder: &Path,
    started: Instant,
    work: impl FnOnce(&OutputFolder) -> Result<Generated>,
) -> Result<Generated> {
    let output = OutputFolder::begin(folder, "generate", &RESULTS)?;
    let mut generated = work(&output)?;
    generated.summary.seconds = started.elapsed().as_secs_f64();
    generated.write(&output)?;
    output.commit()?;
    Ok(generated)
}

impl Context<'_> {
    /// Until this is called, Ctrl-C may simply end the process, since nothing is left behind.
    pub(super) fn save(
        self,
        work: impl FnOnce(&OutputFolder) -> Result<Generated>,
    ) -> Result<Generated> {
        (self.observer)(Event::Interruptible);
        save(&self.request.output, self.started, work)
    }
}

//! The way in: a [`Request`] goes in, [`Generated`] comes out, and an [`Observer`] sees the progress.

mod earlier;
mod function;
mod merge;
mod pipeline;
mod program;
mod request;
mod selection;

use std::path::{Path, PathBuf};
use std::time::Instant;

use pathlode_tracer::output::OutputFolder;

use crate::Result;
use crate::emit::data_flow::{Findings, TEST_PATHS_FILE, UNFOLLOWED_FILE};
use crate::emit::summary::SUMMARY_FILE;
use crate::goals::Row;
use crate::goals::cover::Targets;
use request::Context;

pub use crate::emit::summary::{Generated, Summary};
pub use crate::emit::targets::write_targets;
pub use crate::error::RequestError;
pub use crate::goals::Reason;
pub use crate::goals::cover::Cover;
pub use crate::goals::data_flow::FlowCriterion;
pub use crate::goals::paths::Bounds;
pub use crate::search::{Execution, Progress, Settings};
pub use crate::strategies::cut_points::{Heuristics, Order};
pub use crate::strategies::path_ga::Genetics;
pub use crate::strategies::symbolic::EXTERNAL_SOLVER_WANTED;
pub use crate::subjects::function::InputSpecification;
pub use crate::subjects::function::signature::Argument;
pub use request::{
    Event, FunctionRequest, Method, Observer, Origin, ProgramRequest, Request, SubjectRequest,
};

/// What the output folder may hold.
const RESULTS: [&str; 9] = [
    "targets.csv",
    SUMMARY_FILE,
    "report.html",
    "suite.csv",
    "inputs",
    "tests.c",
    "crashes",
    TEST_PATHS_FILE,
    UNFOLLOWED_FILE,
];

/// The targets of a request, without a search.
pub fn list(request: &Request, observer: Observer) -> Result<Vec<Row>> {
    let context = Context { request, observer };
    let all: Vec<Targets> = match &request.subject {
        SubjectRequest::Program(wanted) => vec![program::targets(context, wanted)?],
        SubjectRequest::Functions(wanted) => function::targets(context, wanted)?,
    };
    let (mut rows, mut findings) = (Vec::new(), Findings::default());
    for targets in all {
        targets
            .flows
            .iter()
            .for_each(|plan| findings.add_plan(plan));
        rows.extend((targets.list().iter()).map(|target| Row::listing(&targets.model, target)));
    }
    findings.notes().iter().for_each(|note| context.note(note));
    Ok(rows)
}

/// Searches, and puts the results in the request's output folder.
pub fn generate(request: &Request, observer: Observer) -> Result<Generated> {
    let context = Context { request, observer };
    if let SubjectRequest::Functions(wanted) = &request.subject
        && let Some(generated) = function::finished(context, wanted)?
    {
        return Ok(generated);
    }
    save(&request.output, |output| match &request.subject {
        SubjectRequest::Program(wanted) => program::generate(context, wanted, output),
        SubjectRequest::Functions(wanted) => function::generate(context, wanted, output),
    })
}

/// Joins the results in `folders`, and puts them in `output`.
pub fn merge(folders: &[PathBuf], output: &Path) -> Result<Generated> {
    save(output, |output| merge::merge(folders, output))
}

/// Replaces what is in `folder` by the results of `work`, all or nothing.
fn save(folder: &Path, work: impl FnOnce(&OutputFolder) -> Result<Generated>) -> Result<Generated> {
    let started = Instant::now();
    let output = OutputFolder::begin(folder, "generate", &RESULTS)?;
    let mut generated = work(&output)?;
    generated.summary.seconds = started.elapsed().as_secs_f64();
    generated.write(&output)?;
    output.commit()?;
    program::remove_journals(folder);
    Ok(generated)
}

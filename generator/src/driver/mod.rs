//! The way in: a [`Request`] goes in, [`Generated`] comes out, and an [`Observer`] sees the progress.

mod earlier;
mod fingerprint;
mod function;
mod merge;
mod output;
mod pipeline;
mod program;
mod request;
mod selection;
mod tally;
mod turns;

use std::path::{Path, PathBuf};
use std::time::Instant;

use pathlode_tracer::limits::start_workers;

use crate::emit::data_flow::Findings;
use crate::{Error, Result};

use crate::goals::cover::Targets;
use crate::goals::{Row, copies};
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

/// The targets of a request, without a search.
pub fn list(request: &Request, observer: Observer) -> Result<Vec<Row>> {
    start_workers().map_err(Error::system("start the workers"))?;
    let context = Context::new(request, observer);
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
        rows.extend(targets.listing());
    }
    // Functions that share a callee share its targets.
    let rows = copies::join(tally::best_rows(rows));
    findings.notes().iter().for_each(|note| context.note(note));
    Ok(rows)
}

/// Searches, and puts the results in the request's output folder.
pub fn generate(request: &Request, observer: Observer) -> Result<Generated> {
    start_workers().map_err(Error::system("start the workers"))?;
    let context = Context::new(request, observer);
    let generated = match &request.subject {
        SubjectRequest::Program(wanted) => program::generate(context, wanted),
        SubjectRequest::Functions(wanted) => function::generate(context, wanted),
    }?;
    program::remove_journals(&request.output);
    Ok(generated)
}

/// Joins the results in `folders`, and puts them in `output`.
pub fn merge(folders: &[PathBuf], output: &Path) -> Result<Generated> {
    let generated = output::save(output, Instant::now(), |output| {
        merge::merge(folders, output)
    })?;
    program::remove_journals(output);
    Ok(generated)
}

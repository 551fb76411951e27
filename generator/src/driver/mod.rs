//! The way in: a [`Request`] goes in, [`Generated`] comes out, and an [`Observer`] sees the progress.

mod api;
mod checkpoint;
mod earlier;
mod fingerprint;
mod function;
mod merge;
mod output;
mod patch;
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

pub use crate::emit::c::api::Framework;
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
pub use crate::subjects::program::Varied;
pub use request::{
    ApiRequest, Event, FunctionRequest, Method, Observer, Origin, ProgramRequest, Request,
    SubjectRequest,
};

/// The targets of a request, without a search.
pub fn list(request: &Request, observer: Observer) -> Result<Vec<Row>> {
    start_workers().map_err(Error::system("start the workers"))?;
    let context = Context::new(request, observer);
    match &request.subject {
        SubjectRequest::Program(wanted) => Ok(listing(context, program::targets(context, wanted)?)),
        SubjectRequest::Functions(wanted) => either_way(
            wanted,
            || Ok(listing(context, function::targets(context, wanted)?)),
            |wanted| api::list(context, wanted),
        ),
        SubjectRequest::Api(wanted) => api::list(context, wanted),
    }
}

/// Functions are called directly if they can be, and else through sequences of calls. If neither
/// works, the first refusal says most.
fn either_way<T>(
    wanted: &FunctionRequest,
    directly: impl FnOnce() -> Result<T>,
    in_sequences: impl FnOnce(&ApiRequest) -> Result<T>,
) -> Result<T> {
    if let Some(wanted) = api::instead_of_functions(wanted, None)? {
        return in_sequences(&wanted);
    }
    if wanted.framework != Framework::Plain || wanted.rules.is_some() {
        let refusal = RequestError::NeedsSequences.into();
        return api::instead_of_functions(wanted, Some(&refusal))?
            .map_or(Err(refusal), |it| in_sequences(&it));
    }
    directly().or_else(
        |refusal| match api::instead_of_functions(wanted, Some(&refusal))? {
            Some(wanted) => in_sequences(&wanted).map_err(|error| match error {
                Error::Api(_) | Error::Function(_) => refusal,
                error => error,
            }),
            None => Err(refusal),
        },
    )
}

fn listing(context: Context, all: Vec<Targets>) -> Vec<Row> {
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
    rows
}

/// Searches, and puts the results in the request's output folder.
pub fn generate(request: &Request, observer: Observer) -> Result<Generated> {
    start_workers().map_err(Error::system("start the workers"))?;
    let context = Context::new(request, observer);
    let generated = match &request.subject {
        SubjectRequest::Program(wanted) => program::generate(context, wanted),
        SubjectRequest::Functions(wanted) => either_way(
            wanted,
            || function::generate(context, wanted),
            |wanted| api::generate(context, wanted),
        ),
        SubjectRequest::Api(wanted) => api::generate(context, wanted),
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

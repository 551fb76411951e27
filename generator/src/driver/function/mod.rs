//! Searches functions, and writes one `tests.c` for all of them.

mod jobs;
mod strategies;

use std::time::{Duration, Instant};

use pathlode_tracer::output::OutputFolder;

use super::earlier::Earlier;
use super::pipeline::{self, Strategies, SubjectKind};
use super::request::{Context, FunctionRequest};
use crate::emit::c::results::Results;
use crate::emit::c::sanitizer::reject_unsafe_tests;
use crate::emit::summary::Generated;
use crate::error::{FunctionError, RequestError};
use crate::goals::cover::{Cover, Targets};
use crate::goals::data_flow::FlowCriterion;
use crate::random::stream;
use crate::search::{Conclusion, Search};
use crate::subjects::function::input::Input;
use crate::subjects::function::{Failure, Function, Interface, Source};
use crate::{Error, Result};

/// The runs that may go into making one test simple.
const SHRINK_RUNS: u64 = 4000;
const SHRINK_RUNS_IN_ISOLATION: u64 = 300;
/// Under a time limit, making failures small and confirming hangs stops after this long.
const FAILURE_TIME: Duration = Duration::from_millis(500);

pub(super) fn targets(context: Context, wanted: &FunctionRequest) -> Result<Vec<Targets>> {
    let source = Source::open(&wanted.source, &wanted.patterns)?;
    let jobs = jobs::jobs(context, wanted, &source)?;
    Ok(jobs.into_iter().map(|job| job.targets).collect())
}

/// Tells one subject from another: the file's bytes, the functions and the criterion.
fn build(context: Context, wanted: &FunctionRequest) -> Result<String> {
    let bytes =
        std::fs::read(&wanted.source).map_err(RequestError::file("read", &wanted.source))?;
    let cover = match context.request.cover {
        Cover::Paths(_) => "Paths".to_owned(),
        Cover::DataFlow(FlowCriterion::AllDuPaths { .. }) => "AllDuPaths".to_owned(),
        Cover::DataFlow(criterion) => format!("{criterion:?}"),
        cover => format!("{cover:?}"),
    };
    let hash = xxhash_rust::xxh3::xxh3_64(&bytes);
    Ok(format!("{hash:016x} {} {cover}", wanted.patterns.join(",")))
}

/// The results to resume, if that search came to its end. One that did not is done again, since
/// it takes seconds.
pub(super) fn finished(context: Context, wanted: &FunctionRequest) -> Result<Option<Generated>> {
    if !context.request.resume {
        return Ok(None);
    }
    let shard = (context.request.shard).map(|shard| (shard.index(), shard.count()));
    let earlier = Earlier::to_resume(context.request, &build(context, wanted)?)?;
    let earlier =
        earlier.filter(|earlier| !earlier.summary.interrupted && earlier.summary.shard == shard);
    Ok(earlier.map(|Earlier { summary, rows, .. }| Generated {
        summary,
        rows,
        tests_file: "tests.c",
        notes: vec!["That search had finished, so nothing was done again".to_owned()],
        ..Generated::default()
    }))
}

pub(super) fn generate(
    context: Context,
    wanted: &FunctionRequest,
    output: &OutputFolder,
) -> Result<Generated> {
    let source = Source::open(&wanted.source, &wanted.patterns)?;
    let jobs = jobs::jobs(context, wanted, &source)?;
    let results = Results::new(&source, output);
    let mut functions = Functions {
        context,
        wanted,
        results,
    };
    let mut generated = pipeline::run(context, &mut functions, jobs)?;
    functions.results.finish(&mut generated)?;
    generated.summary.build = build(context, wanted)?;
    Ok(generated)
}

struct Functions<'a> {
    context: Context<'a>,
    wanted: &'a FunctionRequest,
    results: Results<'a>,
}

impl SubjectKind for Functions<'_> {
    type Subject = Function;
    type Description = Interface;

    fn start(&mut self, interface: Interface, targets: &Targets) -> Result<Function> {
        let request = self.context.request;
        let random = &mut stream(request.settings.seed, "calibration");
        Function::new(targets, interface, request.execution, random)
    }

    fn may_skip(&self, name: &str, error: &Error) -> bool {
        matches!(error, Error::Function(FunctionError::Refused { .. }))
            && !jobs::is_named(self.wanted, name)
    }

    fn strategies(&self, search: &mut Search<Function>, targets: &Targets) -> Strategies<Function> {
        strategies::choose(search, targets, self.context.request.method, self.wanted)
    }

    fn conclude(
        &mut self,
        search: &mut Search<Function>,
        _: &mut Generated,
    ) -> Result<Conclusion<Input>> {
        let (mut conclusion, mut failures) = safe_tests(search, self.results.source)?;
        let (deadline, settings) = (Instant::now() + FAILURE_TIME, &search.settings);
        let should_stop = || {
            settings.is_interrupted() || settings.max_time.is_some() && Instant::now() > deadline
        };
        failures.splice(..0, search.subject.failures(should_stop)?);
        self.results.add(search, &mut conclusion, failures);
        Ok(conclusion)
    }
}

/// Picks the tests again for as long as AddressSanitizer objects to one. Each is named by its number.
fn safe_tests(
    search: &mut Search<Function>,
    source: &Source,
) -> Result<(Conclusion<Input>, Vec<Failure>)> {
    let mut failures: Vec<Failure> = Vec::new();
    let mut round = 0;
    loop {
        round += 1;
        let shrink_runs = match search.subject.interface.isolated {
            // Shrinking could lead to ever more such inputs, while those that the search kept are few.
            _ if round > 3 => 0,
            true => SHRINK_RUNS_IN_ISOLATION,
            false => SHRINK_RUNS,
        };
        let conclusion = search.conclude(shrink_runs, |number| number.to_string())?;
        let rejected = reject_unsafe_tests(&mut search.subject, source, &conclusion.tests)?;
        if rejected.is_empty() {
            return Ok((conclusion, failures));
        }
        for failure in rejected {
            if !(failures.iter()).any(|known| known.description == failure.description) {
                failures.push(failure);
            }
        }
    }
}

//! Searches functions, and writes one `tests.c` for all of them.

mod checkpoint;
mod jobs;
mod strategies;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pathlode_miner::wording::counted;

use super::earlier::Earlier;
use super::pipeline::{self, Job, Strategies, SubjectKind};
use super::request::{Context, Event, FunctionRequest, Method};
use super::turns::Stage;
use crate::emit::c::results::Results;
use crate::emit::c::sanitizer::reject_unsafe_tests;
use crate::emit::report::{Exhibits, place_of};
use crate::emit::summary::{Fingerprint, Generated, Summary};
use crate::error::{FunctionError, RequestError};
use crate::goals::cover::{Cover, Targets};
use crate::goals::data_flow::FlowCriterion;
use crate::goals::{Row, copies};
use crate::random::stream;
use crate::search::{Conclusion, Search};
use crate::strategies::equivalence::Equivalence;
use crate::subjects::compiler::Compiler;
use crate::subjects::function::input::Input;
use crate::subjects::function::{Failure, Function, Interface, Source};
use crate::{Error, Result};
use checkpoint::{Checkpoint, Searched};

/// The runs that may go into making one test simple.
const SHRINK_RUNS: u64 = 4000;
const SHRINK_RUNS_IN_ISOLATION: u64 = 300;
/// Under a time limit, making failures small and confirming hangs stops after this long.
const FAILURE_TIME: Duration = Duration::from_millis(500);
/// How many functions a note names.
const NAMED: usize = 5;

fn open(context: Context, path: &Path, wanted: &FunctionRequest) -> Result<Source> {
    // Compiling leaves files to be cleared away.
    if path.extension().is_some_and(|extension| extension == "c") {
        (context.observer)(Event::Interruptible);
    }
    let compiler = Compiler::new(context.request.settings.interrupt.clone())?;
    let source = Source::open(path, &wanted.patterns, compiler);
    context.check_interrupt()?;
    Ok(source?)
}

fn open_older(context: Context, wanted: &FunctionRequest) -> Result<Option<Arc<Source>>> {
    let path = context.request.against.as_ref();
    path.map(|it| open(context, it, wanted).map(Arc::new))
        .transpose()
}

pub(super) fn targets(context: Context, wanted: &FunctionRequest) -> Result<Vec<Targets>> {
    let (source, older) = (
        open(context, &wanted.source, wanted)?,
        open_older(context, wanted)?,
    );
    let jobs = jobs::plan(
        context,
        wanted,
        (&source, older.as_ref()),
        &context.own_code(&source.binary),
    )?
    .jobs;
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

pub(super) fn generate(context: Context, wanted: &FunctionRequest) -> Result<Generated> {
    let (request, source) = (context.request, open(context, &wanted.source, wanted)?);
    let older = open_older(context, wanted)?;
    let own_code = context.own_code(&source.binary);
    let (build, fingerprint) = (
        build(context, wanted)?,
        Fingerprint::new(request, &source.binary, &own_code)?
            .against(older.as_ref().map(|it| &*it.binary)),
    );
    let mut earlier = Earlier::to_resume(request, &build)?;
    if let Some(stale) =
        earlier.take_if(|earlier| !earlier.holds(|then| then.has_same_subject(&fingerprint)))
    {
        context.note(format!(
            "{}, so the search starts afresh",
            stale.why_stale()
        ));
    }
    let is_same_task =
        (earlier.as_ref()).is_some_and(|earlier| earlier.holds(|then| *then == fingerprint));
    let is_done = |earlier: &mut Earlier| {
        is_same_task && !earlier.summary.interrupted && !earlier.rows.iter().any(Row::is_cut_short)
    };
    if let Some(Earlier { summary, rows, .. }) = earlier.take_if(is_done) {
        let notes = vec!["That search had finished, so nothing was done again".to_owned()];
        return Ok(Generated {
            summary,
            rows,
            tests_file: "tests.c",
            notes,
            exhibits: Exhibits::read(&request.output),
            ..Generated::default()
        });
    }

    let jobs::Planned { jobs, refused } =
        jobs::plan(context, wanted, (&source, older.as_ref()), &own_code)?;
    let split = |job: jobs::Job| {
        (
            Job::new(job.interface.signature.function.name.clone(), job.targets),
            job.interface,
        )
    };
    let (mut jobs, interfaces): (Vec<Job>, Vec<Interface>) = jobs.into_iter().map(split).unzip();
    let address = |interface: &Interface| source.binary.function(interface.function).address.0;
    let fresh = |address| Searched {
        address,
        stage: Stage::Waiting,
        inputs: Vec::new(),
        targets: Vec::new(),
    };
    let mut checkpoint = Checkpoint {
        seed: request.settings.seed,
        functions: interfaces.iter().map(address).map(fresh).collect(),
    };
    if let Some((earlier, stored)) =
        earlier.and_then(|earlier| Some((earlier.rows, super::checkpoint::read(&earlier.folder)?)))
    {
        context.note(format!("Going on from {}", request.output.display()));
        let earlier = copies::spread(earlier, jobs.iter().flat_map(|job| job.targets.listing()));
        restore(&mut jobs, &mut checkpoint, stored, &earlier, is_same_task);
    }

    context.save(|output| {
        let results = Results::new(&source, request.execution.sandboxed);
        let mut functions = Functions {
            context,
            wanted,
            interfaces,
            refused,
            checkpoint,
            results,
        };
        let mut generated = pipeline::run(context, &mut functions, &mut jobs)?;
        let Functions {
            refused,
            mut checkpoint,
            results,
            interfaces,
            ..
        } = functions;
        results.finish(output, &request.output, &mut generated)?;
        if let waiting @ 1.. = jobs
            .iter()
            .filter(|job| job.stage == Stage::Waiting)
            .count()
        {
            generated.summary.subject += &format!(", and {waiting} more that had no turn");
        }
        if jobs.iter().any(|job| job.stage != Stage::Finished) {
            for (searched, job) in checkpoint.functions.iter_mut().zip(&jobs) {
                searched.stage = job.stage;
            }
            super::checkpoint::write(&checkpoint, output)?;
        }
        let is_untested = |job: &&Job| {
            job.tests
                .map_or(job.stage == Stage::Waiting, |tests| tests == 0)
        };
        // A function that does what it did needs no test.
        let wants_tests = request.method != Method::ProofsOnly && request.against.is_none();
        let summary = &mut generated.summary;
        summary.untested = jobs
            .iter()
            .filter(|_| wants_tests)
            .filter(is_untested)
            .map(|job| job.name.clone())
            .collect();
        (summary.build, summary.fingerprint) = (build, Some(fingerprint));
        summary.refused = Vec::from_iter(refused.iter().map(|(place, _)| place.function.clone()));
        let waiting = (jobs.iter().zip(&interfaces)).filter(|(job, _)| job.stage == Stage::Waiting);
        let untested = &mut generated.exhibits.untested;
        untested.extend(waiting.map(|(_, interface)| {
            let why = "it had no turn: go on with --resume".to_owned();
            (place_of(&source.binary, interface.function), why)
        }));
        untested.retain(|_| wants_tests);
        untested.extend(refused);
        generated.notes.extend(notes(&generated.summary, &jobs));
        Ok(generated)
    })
}

/// Gives each job what an earlier request had found for its function.
fn restore(
    jobs: &mut [Job],
    checkpoint: &mut Checkpoint,
    stored: Checkpoint,
    rows: &[Row],
    is_same_task: bool,
) {
    checkpoint.seed = stored.seed;
    let rows: HashMap<&str, &Row> = rows.iter().map(|row| (&*row.target, row)).collect();
    let functions = stored.functions.into_iter();
    let mut stored: HashMap<u64, Searched> = functions.map(|it| (it.address, it)).collect();
    for (job, searched) in jobs.iter_mut().zip(&mut checkpoint.functions) {
        let Some(earlier) = stored.remove(&searched.address) else {
            continue;
        };
        let own = earlier.targets.iter().filter_map(|id| rows.get(&**id));
        job.rows = own.map(|&row| row.clone()).collect();
        job.stage = match earlier.stage {
            Stage::Finished if !is_same_task => Stage::cut_short(&job.rows),
            stage => stage,
        };
        *searched = earlier;
    }
}

/// Lines about the functions that have no test, or want more time.
fn notes(summary: &Summary, jobs: &[Job]) -> Vec<String> {
    let note = |names: &[String], what: &str| {
        let more = if names.len() > NAMED {
            " and more: see summary.json"
        } else {
            ""
        };
        let (count, some) = (
            counted(names.len(), "function"),
            names[..names.len().min(NAMED)].join(", "),
        );
        (!names.is_empty()).then(|| format!("{count} {what}: {some}{more}"))
    };
    let unfinished = jobs
        .iter()
        .filter(|job| job.stage != Stage::Finished)
        .count();
    let resume = format!(
        "{} not searched to the end: go on with --resume",
        counted(unfinished, "function")
    );
    let resume = (unfinished > 0 && jobs.len() > 1).then_some(resume);
    let notes = [
        note(&summary.refused, "refused"),
        note(&summary.untested, "without a test"),
        resume,
    ];
    notes.into_iter().flatten().collect()
}

struct Functions<'a> {
    context: Context<'a>,
    wanted: &'a FunctionRequest,
    interfaces: Vec<Interface>,
    refused: Vec<jobs::Refusal>,
    checkpoint: Checkpoint,
    results: Results<'a>,
}

impl SubjectKind for Functions<'_> {
    type Subject = Function;

    fn start(&mut self, job: usize, targets: &Targets) -> Result<Function> {
        let random = &mut stream(self.checkpoint.seed, "calibration");
        Function::new(
            targets,
            self.interfaces[job].clone(),
            self.context.request.execution,
            self.context.request.settings.interrupt.clone(),
            random,
        )
    }

    fn passes_over(&mut self, job: usize, error: &Error) -> bool {
        let name = &self.interfaces[job].signature.function.name;
        let is_refused = matches!(error, Error::Function(FunctionError::Refused { .. }));
        let place = place_of(&self.results.source.binary, self.interfaces[job].function);
        (self.refused).extend(is_refused.then(|| (place, error.to_string())));
        is_refused && !jobs::is_named(self.wanted, name)
    }

    fn run_seeds(&mut self, job: usize, search: &mut Search<Function>) -> Result<()> {
        let inputs = &self.checkpoint.functions[job].inputs;
        (inputs.chunks(1)).try_for_each(|input| search.run(input).map(drop))?;
        search.contrast_all(inputs)
    }

    fn strategies(&self, search: &mut Search<Function>, targets: &Targets) -> Strategies<Function> {
        let method = self.context.request.method;
        let mut strategies = strategies::choose(search, targets, method, self.wanted);
        if targets.is_compared
            && matches!(method, Method::Auto | Method::Symbolic | Method::ProofsOnly)
        {
            strategies.insert(0, Box::new(Equivalence::new(method != Method::ProofsOnly)));
        }
        strategies
    }

    fn conclude(
        &mut self,
        job: usize,
        search: &mut Search<Function>,
        _: &mut Generated,
    ) -> Result<Conclusion<Input>> {
        let (mut conclusion, mut failures) = safe_tests(search, &self.results)?;
        let (deadline, settings) = (Instant::now() + FAILURE_TIME, &search.settings);
        let should_stop = || {
            settings.is_interrupted() || settings.max_time.is_some() && Instant::now() > deadline
        };
        failures.splice(..0, search.subject.failures(should_stop)?);
        let searched = &mut self.checkpoint.functions[job];
        let inputs = conclusion.tests.iter().map(|test| &test.input);
        searched.inputs = inputs
            .chain(failures.iter().map(|failure| &failure.input))
            .chain(search.contrasts.found.iter().map(|it| &it.input))
            .cloned()
            .collect();
        searched.targets = conclusion
            .rows
            .iter()
            .map(|row| row.target.clone())
            .collect();
        self.results.add(search, &mut conclusion, failures);
        Ok(conclusion)
    }
}

/// Picks the tests again for as long as AddressSanitizer objects to one. Each is named by its number.
fn safe_tests(
    search: &mut Search<Function>,
    results: &Results,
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
        let rejected = reject_unsafe_tests(
            &mut search.subject,
            results.source,
            &results.identifiers,
            &conclusion.tests,
        );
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

//! `generate --function`: searches each function in turn, and writes one `tests.c` for all.

mod arguments;
mod jobs;
mod results;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use pathlode_generator::concolic::Symbolic;
use pathlode_generator::dataflow::Findings;
use pathlode_generator::function::input::Input;
use pathlode_generator::function::plan::{self, Method};
use pathlode_generator::function::{Execution, Failure, Function, FunctionError, Source};
use pathlode_generator::search::{Conclusion, Search, Settings, schedule};
use pathlode_generator::table::Row;
use pathlode_generator::{Error, stream};
use pathlode_tracer::output::OutputFolder;

pub(super) use arguments::FunctionArguments;
use jobs::Job;
use results::Results;

use super::arguments::StrategyChoice;
use super::earlier::Earlier;
use super::flow;
use super::session::{Generated, Session};
use crate::console::interrupt;

/// The runs that may go into making one test simple.
const SHRINK_RUNS: u64 = 4000;
const SHRINK_RUNS_IN_ISOLATION: u64 = 300;

/// Under `--max-time`, making failures small and confirming hangs stops after this long.
const FAILURE_TIME: Duration = Duration::from_millis(500);

fn open(session: &Session) -> Result<Source> {
    let path = session
        .arguments
        .source
        .as_deref()
        .context("name the file that holds the function")?;
    Ok(Source::open(path, &session.arguments.function.functions)?)
}

/// Whether a function was asked for by its name, and not by a glob.
fn is_named(session: &Session, name: &str) -> bool {
    let mut patterns = session.arguments.function.functions.iter();
    patterns.any(|pattern| pattern.rsplit(':').next() == name.split('(').next())
}

pub(super) fn list(session: &Session) -> Result<Vec<Row>> {
    let source = open(session)?;
    let (mut rows, mut findings) = (Vec::new(), Findings::default());
    for job in jobs::jobs(session, &source)? {
        job.flows.iter().for_each(|plan| findings.add_plan(plan));
        let targets = match job.chosen {
            Some(targets) => targets,
            None => jobs::cover(session)?.list(&job.model, job.interface.function),
        };
        rows.extend(
            targets
                .iter()
                .map(|target| Row::listing(&job.model, target)),
        );
    }
    flow::notes(&findings)
        .iter()
        .for_each(|note| session.console.note(note));
    Ok(rows)
}

/// Tells one subject from another: the file's bytes, the functions and the criterion.
fn build(session: &Session) -> Result<String> {
    let arguments = &session.arguments;
    let path = arguments
        .source
        .as_deref()
        .context("name the file that holds the function")?;
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let functions = arguments.function.functions.join(",");
    Ok(format!(
        "{:016x} {functions} {:?}",
        xxhash_rust::xxh3::xxh3_64(&bytes),
        arguments.cover
    ))
}

/// For `--resume`: the results in the output folder and the seconds that they took, if that search
/// came to its end. One that did not is done again, since it takes seconds.
pub(super) fn finished(session: &Session) -> Result<Option<(Generated, f64)>> {
    let arguments = &session.arguments;
    let shard = arguments.shard.map(|shard| (shard.index(), shard.count()));
    let earlier = Earlier::to_resume(&arguments.output, &build(session)?)?;
    let earlier =
        earlier.filter(|earlier| !earlier.summary.interrupted && earlier.summary.shard == shard);
    Ok(earlier.map(|Earlier { summary, rows, .. }| {
        let generated = Generated {
            subject: summary.subject,
            rows,
            tests: summary.tests,
            tests_file: "tests.c",
            failures: summary.failures,
            executions: summary.executions,
            notes: vec!["That search had finished, so nothing was done again".to_owned()],
            ..Generated::default()
        };
        (generated, summary.seconds)
    }))
}

pub(super) fn generate(session: &Session, output: &OutputFolder) -> Result<Generated> {
    let execution = Execution {
        sandboxed: session.is_sandboxed()?,
        jobs: session.workers(),
    };
    session.arguments.function.check(session)?;
    let source = open(session)?;
    let jobs = jobs::jobs(session, &source)?;
    interrupt::catch()?;
    let (started, count) = (Instant::now(), jobs.len());
    let mut results = Results::new(&source, output);
    for (done, job) in jobs.into_iter().enumerate() {
        let mut settings = session.settings();
        settings.max_time = settings
            .max_time
            .map(|all| all.saturating_sub(started.elapsed()) / (count - done) as u32);
        let name = job.interface.signature.function.name.clone();
        match test(
            session,
            job,
            settings,
            execution,
            &mut results,
            started.elapsed(),
        ) {
            Err(error) if is_refusal(&error) && !is_named(session, &name) => {
                session.console.warn(error)
            }
            other => other?,
        }
    }
    Ok(Generated {
        build: build(session)?,
        ..results.finish()?
    })
}

fn is_refusal(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Other(cause)) if matches!(cause.downcast_ref(), Some(FunctionError::Refused { .. })))
}

fn test(
    session: &Session,
    job: Job,
    settings: Settings,
    execution: Execution,
    results: &mut Results,
    elapsed: Duration,
) -> Result<()> {
    let Job {
        interface,
        model,
        chosen,
        flows,
    } = job;
    let (ledger, criteria) = match (chosen, &flows) {
        (Some(targets), Some(flows)) => {
            let mut ledger = targets.into_iter().collect();
            let criteria = flows.criteria(&mut ledger);
            (ledger, criteria)
        }
        (Some(targets), None) => plan::only(&model, interface.function, targets),
        (None, _) => jobs::cover(session)?.everything(&model, interface.function),
    };
    let mut meter = session.meter(&interface.signature.function.name);
    let shrink_runs = if interface.isolated {
        SHRINK_RUNS_IN_ISOLATION
    } else {
        SHRINK_RUNS
    };
    let subject = Function::new(
        model.clone(),
        interface,
        execution,
        &mut stream(settings.seed, "calibration"),
    )?;
    let mut search = Search::new(model, subject, ledger, criteria, settings);
    let (method, genetics) = (method(session), session.arguments.function.genetics());
    anyhow::ensure!(
        flows.is_none() || !session.arguments.function.no_search,
        "--no-search does not apply to def-use pairs: use --strategy symbolic"
    );
    let mut strategies = match &flows {
        Some(flows) => plan::flow_strategies(
            &mut search,
            flows,
            method,
            genetics,
            session.arguments.flow.order(),
        ),
        None if session.arguments.function.no_search => {
            vec![Box::new(Symbolic::proofs_only()) as _]
        }
        None => plan::strategies(&search, method, genetics),
    };

    schedule(&mut search, &mut strategies, |search| {
        meter.update(search.progress())
    })?;
    let earlier = results
        .generated
        .timeline
        .last()
        .map_or(0, |&(_, covered)| covered);
    let timeline = meter.finish(search.progress()).into_iter();
    results.generated.timeline.extend(
        timeline.map(|(seconds, covered)| (elapsed.as_secs_f64() + seconds, earlier + covered)),
    );
    let (mut conclusion, mut failures) = conclude(&mut search, results.source, shrink_runs)?;
    results.name_tests(&search, &mut conclusion);
    let deadline = Instant::now() + FAILURE_TIME;
    let should_stop = || {
        interrupt::requested() || search.settings.max_time.is_some() && Instant::now() > deadline
    };
    failures.splice(..0, search.subject.failures(should_stop)?);
    if let Some(flows) = &flows {
        results
            .generated
            .flows
            .add_search(flows, &search.ledger, &mut conclusion.rows);
    }
    results.add(&search, conclusion, &failures)
}

/// Picks the tests again for as long as AddressSanitizer objects to one. Each is named by its number.
fn conclude(
    search: &mut Search<Function>,
    source: &Source,
    shrink_runs: u64,
) -> Result<(Conclusion<Input>, Vec<Failure>)> {
    let mut failures: Vec<Failure> = Vec::new();
    let mut round = 0;
    loop {
        round += 1;
        // Shrinking could lead to ever more such inputs, while those that the search kept are few.
        let shrink_runs = if round <= 3 { shrink_runs } else { 0 };
        let conclusion = search.conclude(shrink_runs, |_, number, _| number.to_string())?;
        let rejected = search
            .subject
            .reject_unsafe_tests(source, &conclusion.tests)?;
        if rejected.is_empty() {
            return Ok((conclusion, failures));
        }
        for failure in rejected {
            if !failures
                .iter()
                .any(|known| known.description == failure.description)
            {
                failures.push(failure);
            }
        }
    }
}

fn method(session: &Session) -> Method {
    match session.arguments.strategy {
        StrategyChoice::Auto if session.arguments.function.no_solver => Method::AutoWithoutSolver,
        StrategyChoice::Auto => Method::Auto,
        StrategyChoice::Ga => Method::Ga,
        StrategyChoice::Linear => Method::Linear,
        StrategyChoice::Random => Method::Random,
        StrategyChoice::Symbolic => Method::Symbolic,
    }
}

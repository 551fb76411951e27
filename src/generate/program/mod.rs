//! `generate` for a whole program.

mod mined;
mod plan;
mod seeds;

use std::collections::HashSet;

use anyhow::{Result, bail};
use pathlode_generator::program::{self, OperandSearch, Options, Program};
use pathlode_generator::report::FlowGraph;
use pathlode_generator::search::{Ledger, Search, schedule};
use pathlode_generator::strategy::{Evolve, RandomSearch, Strategy};
use pathlode_generator::table::Row;
use pathlode_generator::target::{Branches, Criterion, Goal, MinedPaths, Reason};
use pathlode_tracer::output::OutputFolder;

use super::arguments::{Cover, StrategyChoice};
use super::earlier::Earlier;
use super::session::{Generated, Session};
use crate::console::{Usage, counted, interrupt};
use plan::Plan;

/// What shrinking one test may cost, in ordinary runs.
const SHRINKING_COST: u64 = 400;

pub(super) fn list(session: &Session) -> Result<Vec<Row>> {
    let plan = plan(session)?;
    Ok(plan
        .targets
        .iter()
        .map(|target| Row::listing(&plan.model, target))
        .collect())
}

pub(super) fn generate(session: &Session, output: &OutputFolder) -> Result<Generated> {
    let plan = plan(session)?;
    let mut starts = seeds::starts(session, &plan)?;
    let mut earlier = None;
    if session.arguments.resume {
        earlier = Earlier::to_resume(&session.arguments.output, &plan.build())?;
    }
    if let Some(earlier) = &earlier {
        starts.extend(seeds::kept_in(&earlier.folder)?);
        session
            .console
            .note(format!("Going on from {}", earlier.folder.display()));
    }
    let options = Options {
        argv0: plan.argv0.clone(),
        workers: session.workers(),
        sandboxed: session.is_sandboxed()?,
        vary_arguments: session.arguments.program.vary_args,
        timeout: session.arguments.program.timeout,
        interrupt: interrupt::flag(),
    };
    // Until now nothing was begun that Ctrl-C could leave behind.
    interrupt::catch()?;
    let program = Program::new(plan.model.clone(), options, &starts)?;
    if let Some(count) = program.option_count() {
        session.console.note(format!(
            "Learned {} from the program",
            counted(count, "option")
        ));
    }
    let mut search = new_search(session, &plan, program);
    let mut meter = session.meter("generate");
    for (name, input) in &plan.recorded {
        search.pin(name.clone(), input.clone())?;
    }
    program::sow(&mut search, &starts)?;
    if let Some(earlier) = &earlier {
        search.resume(&earlier.rows);
    }
    let deadline = search.deadline();
    search.subject.stop_at(deadline);
    let mut strategies = strategies(session, &search);
    schedule(&mut search, &mut strategies, |search| {
        meter.update(search.progress())
    })?;
    search.subject.stop_at(None);
    let (executions, timeline) = (search.executions(), meter.finish(search.progress()));
    Ok(Generated {
        executions,
        timeline,
        ..conclude(&plan, search, output)?
    })
}

fn plan(session: &Session) -> Result<Plan> {
    let arguments = &session.arguments;
    if arguments.cover != Cover::Branches {
        bail!(Usage(
            "a whole program is covered by branches; for another criterion, name a --function"
                .into()
        ));
    }
    let mut plan = match arguments.command.split_first() {
        Some((program, arguments)) => Plan::for_command(program, arguments)?,
        None => mined::plan(session)?,
    };
    plan.targets = session.select(plan.targets)?;
    Ok(plan)
}

fn new_search(session: &Session, plan: &Plan, program: Program) -> Search<Program> {
    let mut ledger: Ledger = plan.targets.iter().cloned().collect();
    for id in ledger.ids() {
        let was_recorded = match &ledger.target(id).goal {
            Goal::Outcome(outcome) => plan.taken.contains(outcome),
            _ => true,
        };
        if was_recorded {
            ledger.mark_feasible(id, Reason::NotFoundAgain);
        }
    }
    let mut criteria: Vec<Box<dyn Criterion>> = vec![Box::new(Branches::new(&plan.model, &ledger))];
    if !plan.nodes.is_empty() {
        criteria.push(Box::new(MinedPaths::new(
            plan.nodes.iter().copied(),
            &ledger,
        )));
    }
    Search::new(
        plan.model.clone(),
        program,
        ledger,
        criteria,
        session.settings(),
    )
}

fn strategies(session: &Session, search: &Search<Program>) -> Vec<Box<dyn Strategy<Program>>> {
    let population = search.subject.population();
    let ga = || Box::new(Evolve::new(search, population));
    match session.arguments.strategy {
        StrategyChoice::Auto => vec![ga(), Box::new(OperandSearch::new(search))],
        StrategyChoice::Ga => vec![ga()],
        StrategyChoice::Linear => vec![Box::new(OperandSearch::linear(search))],
        StrategyChoice::Symbolic => vec![],
        StrategyChoice::Random => vec![Box::new(RandomSearch::new(search, population))],
    }
}

/// Writes the failures and the tests.
fn conclude(plan: &Plan, mut search: Search<Program>, output: &OutputFolder) -> Result<Generated> {
    let failures = program::triage(&mut search)?;
    let taken: HashSet<&str> = plan
        .recorded
        .iter()
        .map(|(name, _)| name.as_str())
        .collect();
    let mut names = (1..)
        .map(|number| format!("test-{number:03}"))
        .filter(|name| !taken.contains(name.as_str()));
    let conclusion = search.conclude(SHRINKING_COST, |_, _, _| names.next().unwrap_or_default())?;
    let flaky = program::write_suite(&mut search.subject, &conclusion.tests, output.staging())?;
    let path = plan.model.binary().path();
    let mut notes = Vec::new();
    if flaky > 0 {
        notes.push(format!(
            "{} gave different results on two replays: see the column `flaky`",
            counted(flaky, "test")
        ));
    }
    Ok(Generated {
        subject: path.display().to_string(),
        build: plan.build(),
        graphs: FlowGraph::of_tests(&plan.model, &search.ledger, &conclusion.tests),
        tests: conclusion.tests.len(),
        tests_file: "suite.csv",
        rows: conclusion.rows,
        failures: program::write_failures(path, &failures, &output.staging().join("crashes"))?,
        notes,
        ..Generated::default()
    })
}

//! `generate` for a whole program.

mod journal;
mod mined;
mod plan;
mod seeds;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use pathlode_generator::concolic::Concolic;
use pathlode_generator::dataflow::{self, Findings, LocalProofs, Scope, WalkSearch};
use pathlode_generator::program::{self, OperandSearch, Options, Program, ProgramInput};
use pathlode_generator::report::FlowGraph;
use pathlode_generator::search::{Ledger, Search, schedule};
use pathlode_generator::strategy::{Evolve, RandomSearch, Strategy};
use pathlode_generator::table::Row;
use pathlode_generator::target::{Branches, Criterion, Goal, MinedPaths, Reason, Verdict};
use pathlode_tracer::output::OutputFolder;
use pathlode_tracer::suite::Suite;

use super::arguments::{Arguments, Cover, StrategyChoice};
use super::earlier::Earlier;
use super::flow;
use super::session::{Generated, Session};
use crate::console::{Usage, counted, interrupt};
use journal::Journal;
pub(super) use journal::remove_journals;
use plan::{Plan, Recorded};

/// What shrinking one test may cost, in ordinary runs.
const SHRINKING_COST: u64 = 400;

pub(super) fn list(session: &Session) -> Result<Vec<Row>> {
    let plan = plan(session)?;
    let mut findings = Findings::default();
    plan.flows.iter().for_each(|flows| findings.add_plan(flows));
    flow::notes(&findings)
        .iter()
        .for_each(|note| session.console.note(note));
    Ok(plan
        .targets
        .iter()
        .map(|target| Row::listing(&plan.model, target))
        .collect())
}

pub(super) fn generate(session: &Session, output: &OutputFolder) -> Result<Generated> {
    let plan = plan(session)?;
    let mut starts = seeds::starts(session, &plan)?;
    let earlier = resume(session, &plan, &mut starts)?;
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
    pin_recorded(session, &plan, &mut search)?;
    let is_measuring = session.arguments.program.measure;
    if !is_measuring {
        program::sow(&mut search, &starts)?;
    }
    if let Some(earlier) = &earlier {
        search.resume(&earlier.rows);
    }
    let deadline = search.deadline();
    search.subject.stop_at(deadline);
    let mut strategies = match &plan.flows {
        _ if is_measuring => Vec::new(),
        Some(flows) => flow_strategies(session, flows, &mut search),
        None => strategies(session, &search),
    };
    let mut journal = Journal::new(session, &search);
    schedule(&mut search, &mut strategies, |search| {
        meter.update(search.progress());
        journal.update(search);
    })?;
    search.subject.stop_at(None);
    let (executions, timeline) = (search.executions(), meter.finish(search.progress()));
    Ok(Generated {
        executions,
        timeline,
        ..conclude(&plan, search, is_measuring, output)?
    })
}

/// Makes tests of the recorded runs. If they end otherwise than they did, the search will explore
/// some error path of the program, and the user should know.
fn pin_recorded(session: &Session, plan: &Plan, search: &mut Search<Program>) -> Result<()> {
    let mut changed = Vec::new();
    for test in &plan.recorded {
        let end = search.pin(test.name.clone(), test.input.clone())?;
        if let Some((then, now)) = test
            .status
            .zip(end.status())
            .filter(|(then, now)| then != now)
        {
            changed.push(format!("{} with status {now}, not {then}", test.name));
        }
    }
    if let Some(example) = changed.first() {
        session.console.warn(format!(
            "{} of {} ended differently when run again ({example}): the program may need its \
             environment or its argv[0], or what the sandbox refuses, such as a socket or a file in /tmp",
            changed.len(),
            counted(plan.recorded.len(), "recorded run"),
        ));
    }
    Ok(())
}

/// With `--resume`, adds the inputs in the output folder to `starts`, and gives its results.
fn resume(
    session: &Session,
    plan: &Plan,
    starts: &mut Vec<ProgramInput>,
) -> Result<Option<Earlier>> {
    if !session.arguments.resume {
        return Ok(None);
    }
    let (output, given) = (&session.arguments.output, starts.len());
    let earlier = Earlier::to_resume(output, &plan.build())?;
    if earlier.is_some() {
        starts.extend(seeds::kept_in(output)?);
    }
    starts.extend(journal::recover(session));
    if starts.len() > given {
        session
            .console
            .note(format!("Going on from {}", output.display()));
    }
    Ok(earlier)
}

fn plan(session: &Session) -> Result<Plan> {
    let arguments = &session.arguments;
    let flow_criterion = arguments.flow_criterion()?;
    if arguments.cover != Cover::Branches && flow_criterion.is_none() {
        bail!(Usage(
            "paths and edge pairs are those of one function: name it with --function".into()
        ));
    }
    let mut plan = match arguments.command.split_first() {
        Some((program, arguments)) => Plan::for_command(program, arguments)?,
        None => mined::plan(session)?,
    };
    add_given_tests(session, &mut plan)?;
    if let Some(criterion) = flow_criterion {
        if arguments.command.is_empty() {
            session.console.note(
                "`mine` may drop the only run that covers a pair; --suite FILE takes a whole suite",
            );
        }
        let flows = dataflow::Plan::new(&plan.model, Scope::Program, criterion)?;
        (plan.targets, plan.nodes, plan.flows) = (flows.targets(), Vec::new(), Some(flows));
    }
    plan.targets = session.select(plan.targets)?;
    Ok(plan)
}

/// Makes tests of `--suite`, or of the one command that is to be measured.
fn add_given_tests(session: &Session, plan: &mut Plan) -> Result<()> {
    let Arguments {
        command, program, ..
    } = &session.arguments;
    match &program.suite {
        Some(_) if command.len() > 1 => {
            bail!(Usage(
                "each test of --suite has its own arguments: name only the program after `--`"
                    .into()
            ))
        }
        Some(suite) => {
            let tests = Suite::read(suite)?.tests;
            plan.recorded = tests.iter().map(seeds::recorded).collect::<Result<_>>()?;
            if plan.recorded.is_empty() {
                bail!(
                    "{} has no tests: add some, or leave --suite out",
                    suite.display()
                );
            }
            plan.starts = plan
                .recorded
                .iter()
                .map(|test| test.input.clone().with_some_data())
                .collect();
        }
        None if program.measure && !command.is_empty() => {
            plan.recorded = vec![Recorded {
                name: "command".into(),
                input: plan.starts[0].clone(),
                status: None,
            }]
        }
        None => {}
    }
    Ok(())
}

fn new_search(session: &Session, plan: &Plan, program: Program) -> Search<Program> {
    let mut ledger: Ledger = plan.targets.iter().cloned().collect();
    for id in ledger.ids() {
        let was_recorded = match &ledger.target(id).goal {
            Goal::Outcome(outcome) => plan.taken.contains(outcome),
            goal => matches!(goal, Goal::Mined(_)),
        };
        if was_recorded {
            ledger.mark_feasible(id, Reason::NotFoundAgain);
        }
    }
    let mut criteria: Vec<Box<dyn Criterion>> = match &plan.flows {
        Some(flows) => flows.criteria(&mut ledger),
        None => vec![Box::new(Branches::new(&plan.model, &ledger))],
    };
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

/// A search that counts its iterations should end soon. One that runs against the clock loses less
/// time between generations if they are large.
fn population(search: &Search<Program>) -> usize {
    match search.settings.max_iterations {
        Some(_) => search.subject.population() / 2,
        None => search.subject.population() * 2,
    }
}

fn strategies(session: &Session, search: &Search<Program>) -> Vec<Box<dyn Strategy<Program>>> {
    let population = population(search);
    let ga = || Box::new(Evolve::new(search, population));
    match session.arguments.strategy {
        StrategyChoice::Auto => vec![
            ga(),
            Box::new(OperandSearch::new(search)),
            Box::new(Concolic::new(search, false)),
        ],
        StrategyChoice::Ga => vec![ga()],
        StrategyChoice::Linear => vec![Box::new(OperandSearch::linear(search))],
        StrategyChoice::Symbolic => vec![Box::new(Concolic::new(search, true))],
        StrategyChoice::Random => vec![Box::new(RandomSearch::new(search, population))],
    }
}

fn flow_strategies(
    session: &Session,
    flows: &Arc<dataflow::Plan>,
    search: &mut Search<Program>,
) -> Vec<Box<dyn Strategy<Program>>> {
    let mut functions = search.model.functions().iter().copied();
    let main = functions.find(|&function| search.model.function_name(function) == "main");
    let mut strategies = strategies(session, search);
    match (session.arguments.strategy, main) {
        (StrategyChoice::Ga, Some(main)) => {
            strategies = vec![Box::new(WalkSearch::new(flows, main, search))]
        }
        (StrategyChoice::Auto | StrategyChoice::Symbolic, _) => {
            strategies.extend(LocalProofs::for_program(flows).map(|proofs| Box::new(proofs) as _))
        }
        _ => {}
    }
    strategies
}

/// Writes the failures and the tests.
fn conclude(
    plan: &Plan,
    mut search: Search<Program>,
    is_measuring: bool,
    output: &OutputFolder,
) -> Result<Generated> {
    let failures = program::triage(&mut search)?;
    let taken: HashSet<&str> = plan
        .recorded
        .iter()
        .map(|test| test.name.as_str())
        .collect();
    let mut names = (1..)
        .map(|number| format!("test-{number:03}"))
        .filter(|name| !taken.contains(name.as_str()));
    let mut conclusion =
        search.conclude(SHRINKING_COST, |_, _, _| names.next().unwrap_or_default())?;
    let mut flows = Findings::default();
    if let Some(plan) = &plan.flows {
        flows.add_search(plan, &search.ledger, &mut conclusion.rows);
    }
    let lacking = conclusion
        .rows
        .iter_mut()
        .filter(|row| is_measuring && row.verdict != Some(Verdict::Covered));
    for row in lacking.filter(|row| {
        !row.reasons.contains(&Reason::OnlyByFailure)
            && !row.reasons.contains(&Reason::NotReproduced)
    }) {
        row.reasons = vec![Reason::NotSearched];
    }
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
        flows,
        ..Generated::default()
    })
}

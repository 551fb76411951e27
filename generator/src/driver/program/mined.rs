//! Plans a search from mined runs: finds their program, and makes targets of what they did and what
//! they missed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;

use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, FunctionId};
use pathlode_miner::Mined;
use pathlode_miner::wording::counted;
use pathlode_tracer::suite::Suite;

use super::libraries::{self, outcomes};
use super::plan::{Plan, Recorded, targets_of};
use super::seeds;
use crate::Result;
use crate::driver::request::Context;
use crate::driver::selection::RowKey;
use crate::error::RequestError;
use crate::goals::branches::Branches;
use crate::goals::cover::Targets;
use crate::goals::mined::MinedPaths;
use crate::goals::{Row, Target, Verdict};
use crate::model::{Model, OutcomeId};
use crate::subjects::program::ProgramInput;

pub(super) fn plan(
    context: Context,
    mined: &Mined,
    moved_to: Option<&Path>,
    is_fresh: bool,
) -> Result<Plan> {
    let mut parts = targets_of(context, open_program(mined, moved_to)?)?;
    libraries::warn_of_others(context, mined, &parts);
    let (targets, others) = parts
        .split_first_mut()
        .expect("the executable is the first");
    let recorded = recorded_inputs(context, mined)?;
    let mut starts: Vec<ProgramInput> = recorded.iter().map(Recorded::start).collect();
    if is_fresh {
        starts = starts.iter().map(|start| start.truncated(0)).collect();
    }
    if starts.is_empty() {
        starts.push(ProgramInput::default().with_some_data());
    }
    let mut spared = Vec::new();
    if targets.flows.is_some() {
        context.note(
            "`mine` may drop the only run that covers a pair; --suite FILE takes a whole suite",
        );
    } else if targets.model.mutants().is_none() {
        spared = covered_by(targets, mined);
        let ways = mined.runs.iter().flat_map(|run| &run.outcomes);
        let ways = Vec::from_iter(ways.copied());
        let taken = HashSet::<_>::from_iter(outcomes(&targets.model, &ways));
        targets.guides.retain(|guide| !taken.contains(guide));
        let covered = HashSet::<_>::from_iter(spared.iter().map(|row| &row.target));
        let missed = targets.list().into_iter();
        let missed = missed.filter(|target| !covered.contains(&target.id));
        targets.chosen = Some(paths(&targets.model, mined).chain(missed).collect());
        targets.nodes = functions(&targets.model, &mined.nodes);
        spared.extend(others.iter_mut().flat_map(|it| libraries::spare(it, mined)));
    }
    Ok(Plan {
        argv0: usual_argv0(mined),
        recorded: if is_fresh { Vec::new() } else { recorded },
        starts,
        spared,
        taken: outcomes(&targets.model, &mined.taken).collect(),
        parts,
    })
}

fn open_program(mined: &Mined, moved_to: Option<&Path>) -> Result<Binary> {
    let path = moved_to.unwrap_or(&mined.program);
    if moved_to.is_none() && !path.exists() {
        return Err(RequestError::ProgramGone(path.into()).into());
    }
    let binary = Binary::open(path)?;
    if binary.build_id() != mined.build_id {
        return Err(RequestError::NotTraced(path.into()).into());
    }
    Ok(binary)
}

fn usual_argv0(mined: &Mined) -> OsString {
    let mut counts: BTreeMap<&OsString, usize> = BTreeMap::new();
    for argv0 in mined.runs.iter().filter_map(|run| run.argv0.as_ref()) {
        *counts.entry(argv0).or_default() += 1;
    }
    let usual = counts.into_iter().max_by_key(|&(_, count)| count);
    usual.map_or_else(|| mined.program.clone().into(), |(argv0, _)| argv0.clone())
}

fn recorded_inputs(context: Context, mined: &Mined) -> Result<Vec<Recorded>> {
    let selected: HashSet<&str> = mined.runs.iter().map(|run| run.name.trim()).collect();
    let tests = Suite::read(&mined.suite())?.tests;
    let tests = tests
        .iter()
        .filter(|test| selected.contains(test.name.as_str()));
    let inputs = tests.map(seeds::recorded).collect::<Result<Vec<_>>>()?;
    if inputs.len() < mined.runs.len() {
        context.warn(format!(
            "{} of {} cannot be replayed, so the search starts without their inputs; add some with --seeds DIR",
            mined.runs.len() - inputs.len(),
            counted(mined.runs.len(), "mined run"),
        ));
    }
    Ok(inputs)
}

/// Each distinct path.
fn paths(model: &Model, mined: &Mined) -> impl Iterator<Item = Target> {
    let whole = mined.runs.iter().filter(|run| run.whole);
    let mut vectors = HashSet::new();
    whole.filter_map(move |run| {
        let mut vector = functions(model, &run.functions);
        vector.sort_unstable();
        vector.dedup();
        vectors
            .insert(vector.clone())
            .then(|| MinedPaths::target(&run.name, vector))
    })
}

/// A row for each copy of the targets that a selected run took, with the first such run as its test.
fn covered_by(all: &Targets, mined: &Mined) -> Vec<Row> {
    let model = &*all.model;
    let mut takers: HashMap<OutcomeId, usize> = HashMap::new();
    for (number, run) in mined.runs.iter().enumerate().rev() {
        takers.extend(outcomes(model, &run.outcomes).map(|outcome| (outcome, number)));
    }
    let mut first = HashMap::new();
    for (outcome, number) in takers {
        let key = RowKey::of(model, &Branches::target(model, outcome));
        let known = first.entry(key).or_insert(number);
        *known = number.min(*known);
    }
    let rows = all.list().into_iter().filter_map(|target| {
        let run = &mined.runs[*first.get(&RowKey::of(model, &target))?];
        Some(Row {
            test: Some(run.name.trim().to_owned()),
            verdict: Some(Verdict::Covered),
            ..Row::listing(model, &target)
        })
    });
    rows.collect()
}

fn functions(model: &Model, addresses: &[FileAddress]) -> Vec<FunctionId> {
    addresses
        .iter()
        .filter_map(|&address| model.binary().function_at(address))
        .collect()
}

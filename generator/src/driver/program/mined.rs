//! Plans a search from mined runs: finds their programs, and makes targets of what they did and what
//! they missed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, Elf, FunctionId, real_path};
use pathlode_miner::wording::counted;
use pathlode_miner::{KeptRun, Mined};
use pathlode_tracer::suite::{RunAs, Suite};
use pathlode_tracer::wording::listed;

use super::binaries::Binaries;
use super::plan::{Draft, Plan, Planned, by_program};
use super::runner_tests;
use super::seeds::{self, Recorded};
use crate::Result;
use crate::driver::request::{Context, ProgramRequest};
use crate::driver::selection::RowKey;
use crate::error::RequestError;
use crate::goals::branches::Branches;
use crate::goals::cover::{Cover, Targets};
use crate::goals::mined::MinedPaths;
use crate::goals::{Row, Target, Verdict};
use crate::model::{Model, OutcomeId};

pub(super) fn plan(
    context: Context,
    wanted: &ProgramRequest,
    mined: &Mined,
    (moved_to, is_fresh): (Option<&Path>, bool),
    late: &[PathBuf],
) -> Result<Plan> {
    let mut binaries = Binaries::new(context, &mined.projects, late);
    let mut drafts = Vec::new();
    if mined.runs.is_empty() || mined.runs.iter().any(|it| it.command.is_none()) {
        drafts = of_recorded(mined, moved_to, &mut binaries)?;
    }
    runner_tests::add(&mut drafts, wanted, mined, &mut binaries)?;
    // What the runs of another build have covered says nothing of this one, and they only start the search.
    let is_traced = |it: &Draft| {
        let id = it.executable.build_id();
        id == mined.build_id || mined.builds.iter().any(|it| it.build_id == id)
    };
    let only_starts = context.request.against.is_some() || !drafts.iter().all(is_traced);
    for draft in drafts.iter_mut().filter(|_| only_starts) {
        let recorded = std::mem::take(&mut draft.recorded);
        draft
            .starts
            .splice(..0, recorded.iter().map(Recorded::start));
    }
    let programs = drafts.into_iter().map(|it| it.plan(wanted, &mut binaries));
    let mut plan = Plan {
        programs: programs.collect::<Result<_>>()?,
        spared: Vec::new(),
    };
    binaries.finish()?;
    match context.request.cover {
        Cover::DataFlow(_) => context.note(
            "`mine` may drop the only run that covers a pair; --suite FILE takes a whole suite",
        ),
        Cover::Mutants => {}
        _ if only_starts => {}
        _ => spare(context, mined, &mut plan),
    }
    for program in &mut plan.programs {
        let model = &program.parts[0].model;
        if model.binary().build_id() == mined.build_id {
            program.taken = outcomes(model, &mined.taken).collect();
        }
        if is_fresh {
            program.recorded.clear();
            program
                .starts
                .iter_mut()
                .for_each(|start| *start = start.truncated(0));
        }
    }
    Ok(plan)
}

/// One for each program and name among the runs that are no runner's tests.
fn of_recorded(
    mined: &Mined,
    moved_to: Option<&Path>,
    binaries: &mut Binaries,
) -> Result<Vec<Draft>> {
    let path = moved_to.unwrap_or(&mined.program);
    if moved_to.is_none() && !path.exists() {
        return Err(RequestError::ProgramGone(path.into()).into());
    }
    let is_of_patch = binaries.context.request.is_of_patch();
    if binaries.open(path)?.build_id() != mined.build_id && !is_of_patch {
        return Err(RequestError::NotTraced(path.into()).into());
    }
    let runs: HashMap<&str, &KeptRun> = mined.runs.iter().map(|it| (it.name.trim(), it)).collect();
    let mut groups = by_program(recorded_inputs(binaries.context, mined, &runs)?);
    if groups.keys().all(|it| !it.program.as_os_str().is_empty()) {
        groups.insert(RunAs::default(), Vec::new());
    }
    let mut drafts = Vec::new();
    for (run_as, recorded) in groups {
        let own = run_as.program_beside(path);
        let is_traced = |it: &std::sync::Arc<Binary>| {
            own == path
                || is_of_patch
                || mined
                    .builds
                    .iter()
                    .any(|build| build.build_id == it.build_id())
        };
        let executable = match binaries.executable(&own) {
            Ok(executable) if is_traced(&executable) => executable,
            Err(error) if own == path => return Err(error),
            _ => {
                let own = own.display();
                (binaries.context).warn(format!(
                    "{own} is not searched: it is gone, or has been rebuilt since it was traced"
                ));
                continue;
            }
        };
        let mut own_runs = Vec::from_iter(recorded.iter().map(|it| runs[&*it.name]));
        if own_runs.is_empty() {
            own_runs.extend(&mined.runs);
        }
        let unknown = if own == path { &mined.program } else { &own };
        let argv0 = usual_argv0(&own_runs).unwrap_or(unknown.into());
        drafts.push(Draft {
            loaded: runner_tests::loaded_by(mined, &own_runs),
            recorded,
            ..Draft::new(executable, &argv0, run_as)
        });
    }
    Ok(drafts)
}

fn usual_argv0(runs: &[&KeptRun]) -> Option<OsString> {
    let mut counts: BTreeMap<&OsString, usize> = BTreeMap::new();
    for argv0 in runs.iter().filter_map(|run| run.argv0.as_ref()) {
        *counts.entry(argv0).or_default() += 1;
    }
    let usual = counts.into_iter().max_by_key(|&(_, count)| count);
    usual.map(|(argv0, _)| argv0.clone())
}

fn recorded_inputs(
    context: Context,
    mined: &Mined,
    runs: &HashMap<&str, &KeptRun>,
) -> Result<Vec<Recorded>> {
    let mut inputs = Vec::new();
    for mut test in Suite::read(&mined.suite())?.tests {
        let Some(run) = runs.get(&*test.name) else {
            continue;
        };
        // The suite of release 0.1 does not say under which name a run was started.
        if let Some(argv0) = &run.argv0 {
            test.run_as = RunAs::new(&mined.program, &mined.program, argv0);
        }
        inputs.push(seeds::recorded(&test)?);
    }
    let plain = mined.runs.iter().filter(|it| it.command.is_none()).count();
    if inputs.len() < plain {
        context.warn(format!(
            "{} of {} cannot be replayed, so the search starts without their inputs; add some with --seeds DIR",
            plain - inputs.len(),
            counted(plain, "mined run"),
        ));
    }
    Ok(inputs)
}

/// Takes from the targets those that a mined run took, in whichever binary, and adds the mined paths.
fn spare(context: Context, mined: &Mined, plan: &mut Plan) {
    let named = plan.programs[1..].iter().flat_map(|it| &it.recorded);
    let others = HashSet::<String>::from_iter(named.map(|it| it.name.clone()));
    let mut taken = HashSet::new();
    for (
        position,
        Planned {
            parts,
            recorded,
            is_spared,
            ..
        },
    ) in plan.programs.iter_mut().enumerate()
    {
        *is_spared = true;
        for (part, targets) in parts.iter_mut().enumerate() {
            let (model, mut takers) = (targets.model.clone(), HashMap::new());
            let id = model.binary().build_id();
            // Of its main program alone, a mined folder knows what each run did.
            let is_main = part == 0 && id == mined.build_id && mined.projects.is_empty();
            for (number, run) in mined.runs.iter().enumerate().rev().filter(|_| is_main) {
                takers.extend(outcomes(&model, &run.outcomes).map(|it| (it, Some(number))));
            }
            for build in mined
                .builds
                .iter()
                .filter(|it| !is_main && it.build_id == id)
            {
                takers.extend(outcomes(&model, &build.outcomes).map(|it| (it, None)));
            }
            let rows = take(targets, &takers, mined);
            taken.extend(rows.iter().map(|it| (it.target.clone(), it.file.clone())));
            plan.spared.extend(rows);
            if is_main {
                let is_own = |run: &&KeptRun| match position {
                    0 => !others.contains(run.name.trim()),
                    _ => recorded.iter().any(|it| it.name == run.name.trim()),
                };
                let paths = paths(&model, mined.runs.iter().filter(is_own));
                targets.chosen.get_or_insert_default().splice(..0, paths);
                targets.nodes = functions(&model, &mined.nodes);
            }
        }
    }
    if plan.programs.len() > 1 {
        // Several programs may have been compiled from one file.
        for targets in plan.programs.iter_mut().flat_map(|it| &mut it.parts) {
            let model = &targets.model;
            let is_open = |it: Row| !taken.contains(&(it.target, it.file));
            (targets.chosen.iter_mut())
                .for_each(|all| all.retain(|it| is_open(Row::listing(model, it))));
        }
    }
    warn_of_others(context, mined, plan);
}

/// Leaves `targets` those that have no taker, and gives a row for each copy of the others. A taker
/// may be a place among the kept runs.
fn take(
    targets: &mut Targets,
    takers: &HashMap<OutcomeId, Option<usize>>,
    mined: &Mined,
) -> Vec<Row> {
    let (model, mut first) = (targets.model.clone(), HashMap::new());
    for (&outcome, &number) in takers {
        let known = first
            .entry(RowKey::of(&model, &Branches::target(&model, outcome)))
            .or_insert(number);
        *known = number.min(*known);
    }
    let (mut rows, mut missed) = (Vec::new(), Vec::new());
    for target in targets.list() {
        match first.get(&RowKey::of(&model, &target)) {
            Some(taker) => rows.push(Row {
                test: taker.map(|it| mined.runs[it].name.trim().to_owned()),
                verdict: Some(Verdict::Covered),
                ..Row::listing(&model, &target)
            }),
            None => missed.push(target),
        }
    }
    targets.guides.retain(|guide| !takers.contains_key(guide));
    targets.chosen = Some(missed);
    rows
}

/// Names the libraries that the mined runs went through, and this search does not.
fn warn_of_others(context: Context, mined: &Mined, plan: &Plan) {
    let is_searched = |id: &[u8]| plan.parts().any(|it| it.model.binary().build_id() == id);
    let builds = mined
        .builds
        .iter()
        .filter(|it| !it.outcomes.is_empty() && !is_searched(&it.build_id));
    let libraries = builds.filter(|it| Elf::open(&it.path).map_or(true, |it| it.is_library()));
    let names = Vec::from_iter(libraries.map(|it| real_path(&it.path).display().to_string()));
    if !names.is_empty() && !plan.programs[0].parts[0].model.own_code().is_narrowed {
        context.warn(format!(
            "the mined runs also went through code that is not searched, since no searched program loads that build of it: {}",
            listed(&names, 5)
        ));
    }
}

/// Each distinct path.
fn paths<'a>(
    model: &Model,
    runs: impl Iterator<Item = &'a KeptRun>,
) -> impl Iterator<Item = Target> {
    let mut vectors = HashSet::new();
    runs.filter(|run| run.whole).filter_map(move |run| {
        let mut vector = functions(model, &run.functions);
        vector.sort_unstable();
        vector.dedup();
        vectors
            .insert(vector.clone())
            .then(|| MinedPaths::target(&run.name, vector))
    })
}

fn outcomes(model: &Model, ways: &[(FileAddress, u32)]) -> impl Iterator<Item = OutcomeId> {
    ways.iter().filter_map(|&way| model.outcome_at(way))
}

fn functions(model: &Model, addresses: &[FileAddress]) -> Vec<FunctionId> {
    addresses
        .iter()
        .filter_map(|&address| model.binary().function_at(address))
        .collect()
}

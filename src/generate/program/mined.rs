//! Plans a search from mined runs: finds them, finds their program, and makes targets of what they
//! did and what they missed.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::io::{self, BufRead};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Result, bail};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::stat::{SFlag, fstat};
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, FunctionId};
use pathlode_generator::model::{Model, OutcomeId};
use pathlode_generator::program::ProgramInput;
use pathlode_generator::target::{Branches, MinedPaths, Target};
use pathlode_miner::Mined;
use pathlode_tracer::suite::Suite;

use super::plan::{Plan, Recorded, model_of};
use super::seeds;
use crate::console::counted;
use crate::generate::session::Session;

const DEFAULT_FOLDER: &str = "mined";
/// A pipe that stays silent for this many milliseconds is worth a word.
const SILENCE: u16 = 1000;

pub(super) fn plan(session: &Session) -> Result<Plan> {
    let mined = find(session)?;
    let model = model_of(open_program(session, &mined)?)?;
    let recorded = recorded_inputs(session, &mined)?;
    let is_fresh = session.arguments.program.fresh;
    let mut starts: Vec<ProgramInput> = recorded
        .iter()
        .map(|test| test.input.clone().with_some_data())
        .collect();
    if is_fresh {
        starts = starts.iter().map(|start| start.truncated(0)).collect();
    }
    if starts.is_empty() {
        starts.push(ProgramInput::default().with_some_data());
    }
    Ok(Plan {
        argv0: usual_argv0(&mined),
        targets: targets(&model, &mined),
        recorded: if is_fresh { Vec::new() } else { recorded },
        starts,
        taken: outcomes(&model, &mined.taken).collect(),
        nodes: functions(&model, &mined.nodes),
        flows: None,
        model,
    })
}

/// The mined runs that the command line names, or else stdin, or else the default folder.
fn find(session: &Session) -> Result<Mined> {
    let default = Path::new(DEFAULT_FOLDER);
    let (mined, place) = match &session.arguments.source {
        Some(path) if path.is_file() => {
            if Binary::open(path).is_ok()
                || path.extension().is_some_and(|extension| extension == "c")
            {
                let path = path.display();
                bail!(
                    "{path} is no mined folder: write `generate -- {path}` for a program, or add --function NAME"
                );
            }
            (
                Mined::from_selection(std::fs::File::open(path)?, path, default)?,
                path.display().to_string(),
            )
        }
        Some(folder) => (Mined::open(folder)?, folder.display().to_string()),
        None if stdin_has_data(session)? => (
            Mined::from_selection(io::stdin().lock(), Path::new("stdin"), default)?,
            "stdin".to_owned(),
        ),
        None => (Mined::open(default)?, format!("./{DEFAULT_FOLDER}")),
    };
    session.console.note(format!(
        "Read {} from {place}",
        counted(mined.runs.len(), "mined run")
    ));
    Ok(mined)
}

fn stdin_has_data(session: &Session) -> Result<bool> {
    let stdin = io::stdin();
    let kind = fstat(stdin.as_fd())
        .map(|status| SFlag::from_bits_truncate(status.st_mode) & SFlag::S_IFMT);
    if !matches!(kind, Ok(SFlag::S_IFIFO | SFlag::S_IFREG)) {
        return Ok(false);
    }
    if poll(
        &mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)],
        SILENCE,
    ) == Ok(0)
    {
        session
            .console
            .note("Waiting for `mine`'s output on stdin; name a mined folder to read that instead");
    }
    Ok(!stdin.lock().fill_buf()?.is_empty())
}

fn open_program(session: &Session, mined: &Mined) -> Result<Binary> {
    let moved_to = session.arguments.program.moved_to.as_ref();
    let path = moved_to.unwrap_or(&mined.program);
    if moved_to.is_none() && !path.exists() {
        bail!(
            "{}, the program that was traced, is gone: say where it is now with --program FILE",
            path.display()
        );
    }
    let binary = Binary::open(path)?;
    if binary.build_id() != mined.build_id {
        bail!(
            "{} is not the build that was traced (it has been rebuilt, or is another program): trace \
             and mine again, or name the traced build with --program FILE",
            path.display()
        );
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

fn recorded_inputs(session: &Session, mined: &Mined) -> Result<Vec<Recorded>> {
    let selected: HashSet<&str> = mined.runs.iter().map(|run| run.name.trim()).collect();
    let tests = Suite::read(&mined.suite())?.tests;
    let tests = tests
        .iter()
        .filter(|test| selected.contains(test.name.as_str()));
    let inputs = tests.map(seeds::recorded).collect::<Result<Vec<_>>>()?;
    if inputs.len() < mined.runs.len() {
        session.console.warn(format!(
            "{} of {} cannot be replayed, so the search starts without their inputs; add some with --seeds DIR",
            mined.runs.len() - inputs.len(),
            counted(mined.runs.len(), "mined run"),
        ));
    }
    Ok(inputs)
}

/// Each distinct path, and then each outcome that no selected run took.
fn targets(model: &Model, mined: &Mined) -> Vec<Target> {
    let whole = mined.runs.iter().filter(|run| run.whole);
    let mut vectors = HashSet::new();
    let paths = whole.map(|run| MinedPaths::target(&run.name, functions(model, &run.functions)));
    let paths = paths.filter(|path| vectors.insert(path.goal.clone()));
    let taken: HashSet<OutcomeId> = mined
        .runs
        .iter()
        .flat_map(|run| outcomes(model, &run.outcomes))
        .collect();
    let missed = model.outcomes().filter(|outcome| !taken.contains(outcome));
    paths
        .chain(missed.map(|outcome| Branches::target(model, outcome)))
        .collect()
}

fn functions(model: &Model, addresses: &[FileAddress]) -> Vec<FunctionId> {
    addresses
        .iter()
        .filter_map(|&address| model.binary().function_at(address))
        .collect()
}

fn outcomes<'a>(
    model: &'a Model,
    ways: &'a [(FileAddress, u32)],
) -> impl Iterator<Item = OutcomeId> + 'a {
    ways.iter().filter_map(|&(address, way)| {
        model
            .branch(model.branch_at(address)?)
            .outcomes()
            .nth(way as usize)
    })
}

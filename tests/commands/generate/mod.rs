//! `generate` on whole programs.

mod errors;
mod executor;
mod failures;
mod libraries;
mod limits;
mod mined;
mod own_code;
mod patches;
mod plugins;
mod private_space;
mod real;
mod report;
mod sanitizers;
mod several;
mod shards;
mod stopping;
mod surroundings;
mod verdicts;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Row, Workspace};

/// `generate OPTIONS -- PROGRAM`, to which the program's arguments may be added.
fn generate(workspace: &Workspace, options: &str, program: &Path) -> Command {
    let mut command = workspace.generate();
    command
        .args(options.split_whitespace())
        .arg("--")
        .arg(program);
    command
}

/// The folders in /proc of the processes that run `program`.
fn processes_of(program: &Path) -> Vec<PathBuf> {
    let program = program.canonicalize().unwrap();
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let runs_it = |process: &PathBuf| {
        process
            .join("exe")
            .read_link()
            .is_ok_and(|exe| exe == program)
    };
    processes
        .map(|process| process.path())
        .filter(runs_it)
        .collect()
}

/// The verdicts on the outcomes of one function, sorted.
fn verdicts<'a>(rows: &'a [Row], function: &str) -> Vec<&'a str> {
    let own = rows.iter().filter(|row| row["function"] == function);
    let mut verdicts: Vec<&str> = own.map(|row| row["verdict"].as_str()).collect();
    verdicts.sort_unstable();
    verdicts
}

#[track_caller]
fn assert_covered(rows: &[Row], function: &str) {
    let verdicts = verdicts(rows, function);
    let is_covered = verdicts.len() >= 2 && verdicts.iter().all(|&verdict| verdict == "covered");
    assert!(is_covered, "{function}: {verdicts:?}");
}

/// The first row of `function` that is not covered.
#[track_caller]
fn missed<'a>(rows: &'a [Row], function: &str) -> &'a Row {
    rows.iter()
        .find(|row| row["function"] == function && row["verdict"] != "covered")
        .unwrap()
}

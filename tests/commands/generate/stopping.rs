//! Ctrl-C and the time limit end a search whatever the subject does, and no find is lost. A run may
//! take ten minutes here, so a search that waited for one would fail its test.

use std::path::Path;
use std::process::{Command, Stdio};

use super::{assert_covered, generate, processes_of};
use crate::support::*;

const PATIENT: &str = "-j1 --timeout 600 --strategy random --population 1 --seeds seeds";

fn interrupt_when_stuck(workspace: &Workspace, command: &mut Command, program: &Path) {
    let mut search = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the subject is stuck", || {
        let names = processes_of(program)
            .into_iter()
            .map(|it| std::fs::read(it.join("comm")));
        names.flatten().any(|name| name == b"stuck!\n")
    });
    workspace
        .shell(&format!("kill -INT {}", search.id()))
        .succeeds();
    wait_until("generate ends", || search.try_wait().unwrap().is_some());
    assert_eq!(search.wait().unwrap().code(), Some(130));
    wait_until("no process is left", || processes_of(program).is_empty());
}

#[test]
fn ctrl_c_during_a_seed_that_hangs_leaves_earlier_results_as_they_were() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "generate/stuck.c", "-w");
    workspace.write("seeds/a", "word");
    generate(&workspace, &format!("{PATIENT} --max-iter 1"), &program).succeeds();
    let before = workspace.read("generated/targets.csv");
    workspace.write("seeds/a", "hang");
    let mut resumed = generate(&workspace, &format!("{PATIENT} --resume"), &program);
    interrupt_when_stuck(&workspace, &mut resumed, &program);
    assert_eq!(workspace.read("generated/targets.csv"), before);
}

#[test]
fn finds_that_ctrl_c_leaves_no_time_to_replay_are_kept_for_resume() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "generate/stuck.c", "-w");
    workspace.write("seeds/a", "word");
    let options = format!("{PATIENT} --max-iter 1");
    let mut first = generate(&workspace, &options, &program);
    interrupt_when_stuck(&workspace, first.env("STUCK_IN_REPLAY", "1"), &program);
    let rows = workspace.rows("generated/targets.csv");
    assert!(rows.iter().all(|row| row["verdict"] != "covered"));

    workspace.write("seeds/a", "");
    let resumed = generate(&workspace, &format!("{options} --resume"), &program).succeeds();
    assert_covered(&resumed.rows(), "guarded");
    assert!(!workspace.path("generated/unconfirmed").exists());
}

#[test]
fn seeds_that_hang_do_not_outlast_the_time_limit() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "generate/stuck.c", "-w");
    workspace.write("seeds/a", "hang");
    let finished = generate(&workspace, &format!("{PATIENT} --max-time 0.2"), &program).succeeds();
    finished.says("time ran out before 2 starting inputs had run");
}

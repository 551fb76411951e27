//! Bad input gets a message that names the cause and the next step, and nothing is lost.

use super::generate;
use super::mined::mine_three_runs;
use crate::support::*;

#[test]
fn an_unusable_program_is_refused_by_name() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "generate/verdicts.c", "-O0");
    let mut foreign = std::fs::read(&program).unwrap();
    foreign[18] = 183;
    workspace.write("foreign", foreign);
    workspace.write("script", "#!/bin/sh\n");
    workspace
        .shell(&format!(
            "strip -o stripped {}; chmod +x foreign script",
            program.display()
        ))
        .succeeds();
    for name in ["missing", "stripped", "script", "foreign"] {
        let finished = generate(&workspace, "", &workspace.path(name)).exits_with(1);
        assert_eq!(finished.says(name).stdout, "");
    }
    let library = workspace.compile("gcc", "subjects/m1.c", "-shared -fPIC");
    generate(&workspace, "", &library)
        .exits_with(1)
        .says("--function");
    workspace
        .generate()
        .arg(&program)
        .exits_with(1)
        .says("generate --");
    assert!(!workspace.path("generated").exists());
}

#[test]
fn a_rebuilt_or_moved_program_is_noticed() {
    let workspace = Workspace::new();
    let program = mine_three_runs(&workspace);
    std::fs::rename(&program, workspace.path("moved")).unwrap();
    workspace.generate().exits_with(1).says("--program");
    workspace.generate().args(["--program", "moved"]).succeeds();
    let before = workspace.read("generated/targets.csv");
    std::fs::rename(
        workspace.compile("gcc", workspace.path("three.c"), "-O1"),
        &program,
    )
    .unwrap();
    workspace.generate().exits_with(1).says("rebuilt");
    assert_eq!(workspace.read("generated/targets.csv"), before);
}

#[test]
fn a_failed_mine_leads_to_no_stale_results() {
    let workspace = Workspace::new();
    workspace.generate().exits_with(1).says("mine traces/");
    mine_three_runs(&workspace);
    workspace
        .shell("mkdir empty; mine empty | generate")
        .exits_with(1)
        .says("no runs");
    assert!(!workspace.path("generated").exists());
}

#[test]
fn wrong_options_and_files_are_named() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "generate/verdicts.c", "-O0");
    for options in [
        "--max-iter 0",
        "--max-time -1",
        "--shard 2/2",
        "--fresh",
        "--cover paths",
    ] {
        generate(&workspace, options, &program).exits_with(2);
    }
    generate(&workspace, "--seeds nowhere", &program)
        .exits_with(1)
        .says("nowhere");
    workspace.write("list.csv", "target\nmain:999:jump\n");
    generate(&workspace, "--targets list.csv", &program)
        .exits_with(1)
        .says("line 2")
        .says("--list");
    workspace.write("generated/suite.csv", "mine");
    generate(&workspace, "", &program)
        .exits_with(1)
        .says("suite.csv");
    assert_eq!(workspace.read("generated/suite.csv"), "mine");
}

//! Mined runs as the start of a search.

use std::path::PathBuf;

use super::assert_covered;
use crate::support::*;

/// Traces three runs, two of which take the same functions, and mines them.
pub(crate) fn mine_three_runs(workspace: &Workspace) -> PathBuf {
    let source = "#include <stdio.h>\nvoid rare(void) {}\nvoid plain(int c) { if (c == 'b') puts(\"b\"); }\n\
                  int main(void) { int c = getchar(); if (c == 'r') rare(); else plain(c);\n\
                  if (c == '?') return 1; return 0; }";
    let program = workspace.compile("gcc", workspace.write("three.c", source), "-O0");
    for name in ["a", "b", "r"] {
        workspace
            .shell(&format!(
                "printf {name} | trace --name {name} {}",
                program.display()
            ))
            .succeeds();
    }
    workspace.mine().arg("traces").succeeds();
    program
}

fn kinds(rows: &[Row]) -> Vec<(&str, &str)> {
    rows.iter()
        .map(|row| (row["kind"].as_str(), row["verdict"].as_str()))
        .collect()
}

#[test]
fn targets_are_the_distinct_paths_and_the_missed_outcomes() {
    let workspace = Workspace::new();
    mine_three_runs(&workspace);
    let rows = workspace.generate().succeeds().says("from ./mined").rows();
    assert_eq!(
        kinds(&rows),
        [
            ("mined", "covered"),
            ("mined", "covered"),
            ("branch", "covered")
        ]
    );
    let mut tests: Vec<String> = workspace
        .rows("generated/suite.csv")
        .into_iter()
        .map(|mut t| t.remove("name").unwrap())
        .collect();
    tests.sort();
    assert_eq!(tests, ["a", "b", "r", "test-001"]);
    assert_eq!(workspace.read("generated/inputs/test-001.stdin"), "?");
}

#[test]
fn a_pipe_gives_what_the_folder_gives_and_may_be_filtered() {
    let workspace = Workspace::new();
    mine_three_runs(&workspace);
    let from_folder = workspace.generate().arg("mined").succeeds().stdout;
    let from_pipe = workspace.shell("mine traces | generate").succeeds();
    assert_eq!(from_pipe.says("from stdin").stdout, from_folder);
    let filtered = workspace
        .shell("mine traces | grep -E '^(name|r),' | generate")
        .succeeds()
        .rows();
    assert_eq!(
        filtered.iter().filter(|row| row["kind"] == "mined").count(),
        1
    );
    assert_covered(&filtered, "plain");
}

#[test]
fn fresh_finds_each_path_again_from_nothing() {
    let workspace = Workspace::new();
    mine_three_runs(&workspace);
    let rows = workspace.generate().arg("--fresh").succeeds().rows();
    assert!(
        rows.iter()
            .all(|row| row["verdict"] == "covered" && row["test"].starts_with("test-"))
    );
    assert_ne!(
        rows.iter().find(|row| row["target"] == "mined:r").unwrap()["strategy"],
        "seed"
    );
}

#[test]
fn a_recorded_path_that_is_not_found_again_is_unknown() {
    let workspace = Workspace::new();
    mine_three_runs(&workspace);
    let options = "--fresh --strategy random --max-iter 1 --population 1".split(' ');
    let rows = workspace.generate().args(options).succeeds().rows();
    let path = rows.iter().find(|row| row["target"] == "mined:r").unwrap();
    assert_eq!(path["verdict"], "unknown");
    assert!(path["reason"].contains("a recorded run did it"));
}

#[test]
fn a_recorded_run_that_the_sandbox_changes_is_named() {
    let workspace = Workspace::new();
    let log = workspace.path("log");
    let source = format!(
        "#include <stdio.h>\nint main(void) {{ if (!tmpfile()) return 4;\n\
         if (getchar() == 'l' && !fopen({log:?}, \"w\")) return 3; return 0; }}"
    );
    let program = workspace.compile("gcc", workspace.write("logs.c", source), "-O0");
    for name in ["logging", "quiet"] {
        let line = format!("echo {name} | trace --name {name} {}", program.display());
        workspace.shell(&line).succeeds();
    }
    workspace
        .shell("mine traces | generate --max-iter 1")
        .succeeds()
        .says("1 of 2 recorded runs ended differently")
        .says("logging with status 3, not 0");
}

#[test]
fn stdin_is_searched_although_no_recorded_run_had_any() {
    let w = crate::support::Workspace::new();
    w.write(
        "s.c",
        "#include <stdio.h>\nint main(void) { if (getchar() == 'B') return 2; return 0; }",
    );
    w.write("s.csv", "name,args,stdin\none,x,\n");
    w.shell("cc -g s.c -o s && trace --suite s.csv ./s && mine traces")
        .succeeds();
    let rows = w.shell("generate mined").succeeds().rows();
    assert_eq!(super::verdicts(&rows, "main"), ["covered"]);
}

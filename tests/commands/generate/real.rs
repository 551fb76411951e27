//! The whole pipeline on gzip and cflow, scored by gcov.

use crate::support::*;

/// Traces one run, mines it, generates, and returns what the run and the suite take by gcov.
fn outcomes_before_and_after(workspace: &Workspace, name: &str, arguments: &str) -> (usize, usize) {
    let program = real_program(&format!("{name}-O0"));
    workspace
        .shell(&format!(
            "trace {} {arguments} > /dev/null",
            program.display()
        ))
        .succeeds();
    workspace
        .shell("mine traces/ --threshold 0.8 | generate --max-iter 3 -j1")
        .succeeds();
    let taken = |suite: &str| {
        let gcov = Gcov::new(&real_program(&format!("{name}-gcov")));
        gcov.replay(&workspace.path(suite)).coverage().taken().len()
    };
    (taken("mined/suite.csv"), taken("generated/suite.csv"))
}

#[test]
fn one_gzip_run_grows_by_a_quarter_and_the_same_on_any_number_of_cores() {
    let workspace = Workspace::new();
    let gzip = real_program("gzip-O0");
    workspace
        .shell(&format!(
            "echo hello hello | {} -n > small.gz",
            gzip.display()
        ))
        .succeeds();
    let (before, after) = outcomes_before_and_after(&workspace, "gzip", "-dc small.gz");
    assert!(4 * after >= 5 * before, "{before} became {after}");
    let again = workspace
        .generate()
        .args(["--max-iter", "3", "-j3", "-o", "again"])
        .succeeds();
    assert!(again.stdout == workspace.read("generated/targets.csv"));
    assert_eq!(
        workspace.read("again/suite.csv"),
        workspace.read("generated/suite.csv")
    );
}

#[test]
fn one_cflow_run_grows_by_a_quarter() {
    let workspace = Workspace::new();
    let source = "#include <stdio.h>\nstatic int f(int x) { return x + 1; }\nint main(void) {\n  printf(\"%d\", f(1));\n}\n";
    workspace.write("five.c", source);
    let (before, after) = outcomes_before_and_after(&workspace, "cflow", "five.c");
    assert!(4 * after >= 5 * before, "{before} became {after}");
    assert_eq!(workspace.read("five.c"), source);
}

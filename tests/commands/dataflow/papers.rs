//! The papers' subjects and random functions, with the macros of `marks.h` as the judge.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{generate, workspace};
use crate::support::*;

const SUBJECTS: [(&str, &str); 6] = [
    ("tritype", ""),
    ("account_op", "--arg 'account[1]' --callees"),
    ("mid", ""),
    ("find", "--arg 's[6]'"),
    ("selection", "--arg 'a[6]'"),
    ("power", "--arg exponent=-1000..1000"),
];

struct Oracle<'a>(&'a Workspace, PathBuf);

impl<'a> Oracle<'a> {
    fn new(workspace: &'a Workspace) -> Self {
        Self(
            workspace,
            workspace.compile("gcc", "dataflow/exhaust.c", "-O1 -fwrapv -DORACLE oracle.c"),
        )
    }

    fn pairs(&self, function: &str, which: &str) -> Vec<String> {
        let printed = self
            .0
            .command(&self.1)
            .args([function, which])
            .succeeds()
            .stdout;
        sorted(printed.lines().map(str::to_owned))
    }
}

fn sorted(pairs: impl Iterator<Item = String>) -> Vec<String> {
    let mut pairs: Vec<String> = pairs.collect();
    pairs.sort();
    pairs
}

fn pairs_with(rows: &[Row], verdict: &str) -> Vec<String> {
    let rows = rows.iter().filter(|row| row["verdict"] == verdict);
    sorted(rows.map(|row| {
        ["kind", "variable", "def_line", "line"]
            .map(|column| row[column].as_str())
            .join(",")
    }))
}

#[test]
fn the_pairs_listed_are_those_of_the_oracle_under_gcc_and_clang() {
    let workspace = workspace();
    let oracle = Oracle::new(&workspace);
    let builds = ["gcc", "clang"]
        .map(|compiler| workspace.compile(compiler, "dataflow/papers.c", "-shared -fPIC"));
    for (function, options) in SUBJECTS {
        let expected = oracle.pairs(function, "listed");
        for build in &builds {
            let line = format!(
                "--function {function} {options} --cover all-uses --list {}",
                build.display()
            );
            assert_eq!(
                pairs_with(&generate(&workspace, &line).rows(), ""),
                expected,
                "{line}"
            );
        }
    }
}

#[test]
fn the_solver_covers_every_feasible_pair_and_proves_the_rest() {
    let workspace = workspace();
    let oracle = Oracle::new(&workspace);
    for (function, options) in [0, 2, 4, 5].map(|subject| SUBJECTS[subject]) {
        let line = format!(
            "--function {function} {options} --cover all-uses --strategy symbolic papers.c"
        );
        let rows = generate(&workspace, &line).rows();
        let covered = pairs_with(&rows, "covered");
        assert_eq!(covered, oracle.pairs(function, "feasible"), "{function}");
        assert_eq!(
            covered.len() + pairs_with(&rows, "infeasible").len(),
            rows.len(),
            "{function}"
        );
        assert!(
            rows.iter()
                .all(|row| row["verdict"] != "covered" || row["reason"].is_empty())
        );
    }
}

#[test]
fn pairs_across_calls_are_covered_and_the_tests_pass() {
    let workspace = workspace();
    let (function, options) = SUBJECTS[1];
    let rows = generate(
        &workspace,
        &format!("--function {function} {options} --cover all-uses --max-iter 20 papers.c"),
    )
    .rows();
    assert_eq!(
        pairs_with(&rows, "covered"),
        Oracle::new(&workspace).pairs(function, "feasible")
    );
    workspace
        .shell("cc generated/tests.c papers.c && ./a.out")
        .succeeds();
}

#[test]
fn the_ga_writes_its_test_paths_and_sets_aside_those_without_data() {
    let workspace = workspace();
    let line = "--function tritype --cover all-uses --strategy ga --max-iter 40 papers.c";
    let rows = generate(&workspace, line).rows();
    assert_eq!(
        pairs_with(&rows, "covered"),
        Oracle::new(&workspace).pairs("tritype", "feasible")
    );
    assert!(pairs_with(&rows, "infeasible").is_empty());

    let (paths, tests) = (
        workspace.rows("generated/test-paths.csv"),
        workspace.read("generated/tests.c"),
    );
    let (with_data, set_aside): (Vec<&Row>, Vec<&Row>) =
        paths.iter().partition(|path| path["verdict"] == "covered");
    assert!(!with_data.is_empty() && with_data.iter().all(|path| tests.contains(&path["test"])));
    assert!(!set_aside.is_empty() && set_aside.iter().all(|path| path["iterations"] == "40"));
    let claims: Vec<&str> = paths
        .iter()
        .flat_map(|path| path["pairs"].split(' '))
        .collect();
    let distinct: BTreeSet<&str> = claims.iter().copied().collect();
    assert!(
        rows.iter()
            .all(|row| distinct.contains(row["target"].as_str())),
        "each pair is on a path"
    );
    assert!(
        claims.len() > distinct.len(),
        "a pair of a path that was set aside is tried on another"
    );
}

#[test]
fn the_guided_searcher_explores_fewer_states_than_breadth_first() {
    let workspace = workspace();
    let states = |options: &str| {
        let line = format!(
            "--function selection --arg 'a[6]' --cover all-uses --strategy symbolic {options} papers.c"
        );
        let covered = pairs_with(&generate(&workspace, &line).rows(), "covered").len();
        let summary: serde_json::Value =
            serde_json::from_str(&workspace.read("generated/summary.json")).unwrap();
        (covered, summary["states_explored"].as_u64().unwrap())
    };
    let (guided, plain) = (states(""), states("--searcher breadth-first"));
    assert!(
        guided.0 >= plain.0 && guided.1 < plain.1,
        "{guided:?} {plain:?}"
    );
}

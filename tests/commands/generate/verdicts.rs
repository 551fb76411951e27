//! Each verdict means what the manual says, and a seed fixes them all.

use super::{assert_covered, generate, missed, verdicts};
use crate::support::*;

const SOURCE: &str = "generate/verdicts.c";

#[test]
fn each_kind_of_branch_gets_its_verdict_and_reason() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", SOURCE, "-O0");
    let finished = generate(&workspace, "--max-iter 40", &program).succeeds();
    assert_eq!(finished.stdout, workspace.read("generated/targets.csv"));
    let rows = finished.rows();
    for function in ["easy", "keyword", "number", "table"] {
        assert_covered(&rows, function);
    }
    let impossible = missed(&rows, "impossible");
    assert_eq!(
        [&impossible["verdict"], &impossible["iterations"]],
        ["likely-infeasible", "40"]
    );
    assert!(
        ["100 == 101", "102 == 101"].contains(&impossible["closest"].as_str()),
        "{impossible:?}"
    );
    assert_eq!(verdicts(&rows, "behind_the_impossible"), ["unknown"; 2]);
    assert!(missed(&rows, "behind_the_impossible")["reason"].contains("never reached"));
    let environment = missed(&rows, "environment");
    assert_eq!(environment["verdict"], "unknown");
    assert!(
        environment["reason"].contains("no input that was tried moved"),
        "{environment:?}"
    );
}

#[test]
fn gcov_agrees_with_what_is_called_covered() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", SOURCE, "-O0");
    let rows = generate(&workspace, "--max-iter 20", &program)
        .arg("@@")
        .succeeds()
        .rows();
    let gcov = Gcov::new(&workspace.compile("gcc", SOURCE, "-O0 --coverage"));
    let coverage = gcov
        .replay(&workspace.path("generated/suite.csv"))
        .coverage();
    // A switch is one branch for gcov, and a range check and a table in the machine code.
    for row in rows.iter().filter(|row| row["function"] != "table") {
        let claimed = rows
            .iter()
            .filter(|other| other["line"] == row["line"] && other["verdict"] == "covered");
        let taken = coverage
            .taken()
            .into_iter()
            .filter(|(_, line, _)| line.to_string() == row["line"]);
        assert_eq!(claimed.count(), taken.count(), "{row:?}");
    }
    workspace
        .trace()
        .args(["--suite", "generated/suite.csv"])
        .arg(&program)
        .succeeds();
}

#[test]
fn optimised_fixed_address_and_static_builds_are_searched_too() {
    for (compiler, flags) in [
        ("gcc", "-O2 -no-pie"),
        ("clang", "-O2"),
        ("gcc", "-O1 -static"),
    ] {
        let workspace = Workspace::new();
        let program = workspace.compile(compiler, SOURCE, &format!("{flags} -fno-inline"));
        let rows = generate(&workspace, "--max-iter 15", &program)
            .succeeds()
            .rows();
        assert_covered(&rows, "easy");
        assert_covered(&rows, "keyword");
    }
}

#[test]
fn running_out_of_time_is_never_likely_infeasible() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", SOURCE, "-O0");
    let rows = generate(&workspace, "--max-time 0.5", &program)
        .succeeds()
        .rows();
    assert!(rows.iter().all(|row| row["verdict"] != "likely-infeasible"));
    assert_eq!(missed(&rows, "impossible")["verdict"], "unknown");
}

#[test]
fn a_listed_target_can_be_searched_for_alone() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", SOURCE, "-O0");
    let list = generate(&workspace, "--list", &program).succeeds();
    assert!(!workspace.path("generated").exists());
    assert!(list.rows().iter().all(|row| row["verdict"].is_empty()));
    let chosen = list
        .stdout
        .lines()
        .filter(|line| line.starts_with("target,") || line.contains(",keyword,"));
    workspace.write("chosen.csv", chosen.collect::<Vec<_>>().join("\r\n"));
    let rows = generate(&workspace, "--targets chosen.csv", &program)
        .succeeds()
        .rows();
    assert_eq!(rows.len(), 2);
    assert_covered(&rows, "keyword");
}

#[test]
fn each_strategy_works_alone_and_takes_the_credit() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", SOURCE, "-O0");
    workspace.write("seeds/text", "12345");
    for strategy in ["ga", "random", "linear"] {
        let options = format!("--max-iter 10 --seeds seeds --strategy {strategy}");
        let rows = generate(&workspace, &options, &program).succeeds().rows();
        assert_covered(&rows, "easy");
        assert!(
            rows.iter()
                .all(|row| ["", "seed", strategy].contains(&row["strategy"].as_str()))
        );
    }
}

#[test]
fn options_their_values_and_further_files_are_found() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "generate/options.c", "-O0");
    let fixed = generate(&workspace, "--max-iter 5", &program)
        .arg("@@")
        .succeeds()
        .rows();
    assert_eq!(verdicts(&fixed, "with_style"), ["unknown"; 2]);
    let varied = generate(&workspace, "--max-iter 40 --vary-args", &program)
        .arg("@@")
        .succeeds();
    varied.says("Learned 2 options");
    for function in ["with_style", "with_width", "with_files"] {
        assert_covered(&varied.rows(), function);
    }
    workspace
        .trace()
        .args(["--suite", "generated/suite.csv"])
        .arg(&program)
        .succeeds();
}

#[test]
fn fail_under_fails_after_saving_the_results() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", SOURCE, "-O0");
    generate(&workspace, "--max-iter 5 --fail-under 100", &program)
        .exits_with(1)
        .says("--fail-under");
    let summary: serde_json::Value =
        serde_json::from_str(&workspace.read("generated/summary.json")).unwrap();
    assert_eq!(
        summary["targets"],
        workspace.rows("generated/targets.csv").len()
    );
    generate(&workspace, "--max-iter 5 --fail-under 10", &program).succeeds();
}

#[test]
fn each_name_in_a_table_is_tried_although_one_comparison_looks_up_all() {
    let w = Workspace::new();
    w.write(
        "table.c",
        r#"#include <stdio.h>
#include <string.h>
#define FOUR(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define ALL(X) FOUR(X, 1) FOUR(X, 2) FOUR(X, 3) FOUR(X, 4) FOUR(X, 5) FOUR(X, 6)
#define DEFINE(n) int command##n(int line) { return line > 99 ? puts(#n) : 0; }
#define NAME(n) command##n,
ALL(DEFINE)
int (*commands[])(int) = {ALL(NAME)};
int find(const char *word, int first, int count) {
    char name[16];
    for (int i = first; i < first + count; i++) {
        sprintf(name, "%x", (i + 1) * 2654435761u);
        if (!strcmp(name, word)) return i;
    }
    return -1;
}
int main(void) {
    char word[32];
    for (int line = 0; line < 6 && scanf("%31s", word) == 1; line++) {
        int found = find(word, 4 * line, 4);
        if (found < 0) return 1;
        commands[found](line);
    }
}"#,
    );
    let script = "gcc -g table.c -o table; mkdir seeds; echo u v w x y z >seeds/words
                  generate -j1 --max-iter 5 --seeds seeds -- ./table";
    let rows = w.shell(script).succeeds().rows();
    let called = rows
        .iter()
        .filter(|it| it["function"].starts_with("command") && it["verdict"] == "covered");
    assert_eq!(called.count(), 24);
}

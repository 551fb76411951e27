//! `--format lcov`, against gcov and genhtml.

use std::collections::BTreeMap;

use super::subject::{Subject, read};
use crate::support::*;

/// The fields of each record of one kind, after the name of its source file.
fn records<'a>(lcov: &'a str, kind: &str) -> Vec<(&'a str, Vec<&'a str>)> {
    let (mut file, mut found) = ("", Vec::new());
    for (key, value) in lcov.lines().filter_map(|line| line.split_once(':')) {
        if key == "SF" {
            file = value.rsplit('/').next().unwrap();
        } else if key == kind {
            found.push((file, value.split(',').collect()));
        }
    }
    found
}

fn lines(lcov: &str) -> BTreeMap<(String, u32), u64> {
    let entry = |(file, fields): (&str, Vec<&str>)| {
        (
            (file.to_owned(), fields[0].parse().unwrap()),
            fields[1].parse().unwrap(),
        )
    };
    records(lcov, "DA").into_iter().map(entry).collect()
}

/// Checks the rules of geninfo(1), and that genhtml sees every function and outcome.
#[track_caller]
fn check_with_genhtml(workspace: &Workspace, lcov: &str) {
    let lines = lines(lcov);
    assert!(!lines.is_empty() && lines.keys().all(|(_, line)| *line > 0));
    let (branches, functions) = (records(lcov, "BRDA"), records(lcov, "FN"));
    for (file, fields) in branches.iter().chain(&functions) {
        assert!(lines.contains_key(&(file.to_string(), fields[0].parse().unwrap())));
    }
    assert!(!functions.is_empty() && functions.iter().all(|(_, fields)| fields.len() == 2));
    workspace.write("coverage.info", lcov);
    let report = workspace
        .shell("genhtml --branch-coverage -o html coverage.info")
        .succeeds();
    assert!(
        !report.stderr.to_lowercase().contains("error"),
        "{}",
        report.stderr
    );
    for (count, noun) in [(branches.len(), "branch"), (functions.len(), "function")] {
        let total = format!("of {count} {noun}");
        assert!(
            count == 0 || report.stdout.contains(&total),
            "{total}: {}",
            report.stdout
        );
    }
}

/// Runs a suite under trace and under gcov, and returns what each says.
fn with_gcov(name: &str) -> (String, Coverage) {
    let workspace = Workspace::new();
    workspace.make_suites(40);
    let suite = workspace.path(format!("suites/{name}/suite.csv"));
    let program = real_program(&format!("{name}-O0"));
    workspace
        .trace()
        .arg("--suite")
        .arg(&suite)
        .arg(program)
        .succeeds();
    let lcov = read(&workspace, "traces --format lcov").stdout;
    check_with_genhtml(&workspace, &lcov);
    let gcov = Gcov::new(&real_program(&format!("{name}-gcov")));
    (lcov, gcov.replay(&suite).coverage())
}

#[test]
fn the_lines_that_ran_are_gcovs() {
    for name in ["gzip", "cflow"] {
        let (lcov, gcov) = with_gcov(name);
        let ours = lines(&lcov);
        // flex's `#line` marks give unrelated code one line, and gcov then counts only some of it.
        let own = ours.iter().filter(|((file, _), _)| file != "c.l");
        let shared = own.filter_map(|(at, &n)| Some((at, n, *gcov.lines.get(at)?)));
        let equal = shared.clone().filter(|(_, n, gcov)| n == gcov).count();
        assert!(equal > 2000 && equal * 100 >= shared.clone().count() * 99);
        let differing: Vec<_> = shared
            .filter(|&(_, n, gcov)| (n > 0) != (gcov > 0))
            .collect();
        assert_eq!(differing, []);
    }
}

#[test]
fn the_counts_of_lines_and_outcomes_are_gcovs() {
    for source in ["loops.c", "jump_table.c", "cold_part.c", "tail_calls.c"] {
        let subject = Subject::build("gcc", source, "-O0");
        subject.trace().arg(&subject.program).succeeds();
        let lcov = subject.view(&format!("lcov --file {source}")).stdout;
        let counted = Subject::build("gcc", source, "-O0 --coverage");
        let gcov = Gcov::new(&counted.program);
        gcov.command().succeeds();
        let gcov = gcov.coverage();
        for (place, count) in lines(&lcov) {
            assert!(
                gcov.lines.get(&place).is_none_or(|&gcov| gcov == count),
                "{place:?}"
            );
        }
        if source != "jump_table.c" {
            let outcome = |(_, f): &(_, Vec<&str>)| (f[0].parse().unwrap(), f[3].parse().unwrap());
            let mut ours: Vec<(u32, u64)> = records(&lcov, "BRDA").iter().map(outcome).collect();
            let theirs = gcov
                .outcomes
                .iter()
                .filter(|((file, ..), _)| file == source);
            let mut theirs: Vec<_> = theirs.map(|(&(_, line, _), &n)| (line, n)).collect();
            ours.sort();
            theirs.sort();
            assert_eq!(ours, theirs);
        }
    }
}

#[test]
fn genhtml_accepts_cpp_rust_and_optimised_code() {
    for (compiler, source, flags) in [
        ("gcc", "names.cpp", "-O0"),
        ("clang", "exceptions.cpp", "-O2"),
        ("rustc", "names.rs", ""),
    ] {
        let subject = Subject::build(compiler, source, flags);
        subject.trace().arg(&subject.program).succeeds();
        check_with_genhtml(&subject.workspace, &subject.view("lcov").stdout);
    }
}

#[test]
fn a_source_that_two_binaries_share_adds_up() {
    let workspace = Workspace::new();
    for flags in ["-O0", "-O0 -no-pie"] {
        workspace
            .trace()
            .arg(workspace.compile("gcc", "trace/loops.c", flags))
            .succeeds();
    }
    let lcov = read(&workspace, "traces --format lcov").stdout;
    for record in [
        "FNDA:24,get\n",
        "FNDA:0,unused\n",
        "FNF:7\nFNH:6\n",
        "BRF:6\n",
    ] {
        assert!(lcov.contains(record), "{record} in {lcov}");
    }
}

#[test]
fn a_run_without_branches_gives_functions_and_says_so() {
    let subject = Subject::build("gcc", "loops.c", "");
    subject
        .trace()
        .arg("--no-branches")
        .arg(&subject.program)
        .succeeds();
    let view = subject.view("lcov");
    assert!(view.says("--no-branches").stdout.contains("FNDA:12,get\n"));
    check_with_genhtml(&subject.workspace, &view.stdout);
}

#[test]
fn missing_sources_are_left_out_unless_asked_for() {
    let workspace = Workspace::new();
    let source = workspace.write(
        "a.c",
        "int f(void) { return 0; }\n#line 1 \"gone.y\"\nint main(void) { return f(); }",
    );
    workspace
        .trace()
        .arg(workspace.compile("gcc", source, ""))
        .succeeds();
    let view = read(&workspace, "traces --format lcov");
    assert!(!view.says("gone.y").stdout.contains("gone.y"));
    assert!(
        read(&workspace, "traces --format lcov --keep-missing")
            .stdout
            .contains("gone.y")
    );
}

#[test]
fn an_inlined_call_counts_as_a_call() {
    let source = "volatile int v;\nvoid f(void) { v++; }\nstatic void g(void)\n{\n v += 2;\n}\n\
                  int main(void) { f(); g(); if (v) g(); if (v > 9) f(); }";
    for build in ["gcc -O0", "gcc -O2", "clang -O2"] {
        let workspace = Workspace::new();
        workspace.write("a.c", source);
        let script = format!("{build} -g a.c && trace -q ./a.out && trace -r traces --format lcov");
        let lcov = workspace.shell(&script).succeeds().stdout;
        for record in ["FNDA:1,f\n", "FNDA:2,g\n", "FNF:3\n"] {
            assert!(lcov.contains(record), "{build}: {record} in {lcov}");
        }
    }
}

#[test]
fn a_line_that_ran_behind_an_uncalled_lambda_brings_advice_for_genhtml_2() {
    let workspace = Workspace::new();
    workspace.write(
        "a.cc",
        "int main(int n, char **) {\n auto f = [] { return 1; };\n return n > 5 ? f() : 0;\n}",
    );
    let script = "g++ -g a.cc && trace -q ./a.out && trace -r traces --format lcov";
    workspace.shell(script).succeeds().says("inconsistent");
}

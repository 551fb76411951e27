//! Recorded runs: what each level preserves, and traces that cannot be trusted or compared.

use std::fs;
use std::path::PathBuf;

use super::cells;
use crate::support::*;

/// Records fixtures/mine/steps.c once for each name and its arguments.
fn recorded(tests: &[(&str, &str)]) -> (Workspace, PathBuf) {
    let w = Workspace::new();
    let program = w.compile("gcc", "mine/steps.c", "-O0");
    for (name, arguments) in tests {
        w.trace()
            .args(["--name", name])
            .arg(&program)
            .args(arguments.split(' '))
            .finish();
    }
    (w, program)
}

fn kept(w: &Workspace, options: &str) -> String {
    let mut names = cells(
        &w.shell(&format!("mine traces {options}")).succeeds().rows(),
        &["name"],
    );
    names.sort();
    names.join(" ")
}

fn trace_of(w: &Workspace, name: &str) -> PathBuf {
    let paths = fs::read_dir(w.path("traces"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut named = paths.filter(|path| {
        path.file_name()
            .unwrap()
            .to_string_lossy()
            .starts_with(name)
    });
    named.next().unwrap()
}

#[test]
fn each_level_keeps_the_runs_that_it_promises_to() {
    let (w, _) = recorded(&[
        ("2-loops", "l2 s1"),
        ("5-loops", "l5 s1"),
        ("6-loops", "l6 s1"),
        ("crash", "c"),
        ("fails", "x3"),
        ("negative", "l1 s-1"),
    ]);
    assert_eq!(
        kept(&w, "--threshold 0"),
        "2-loops 5-loops crash fails negative"
    );
    assert_eq!(
        kept(&w, "--threshold 0 --preserve peaks"),
        "6-loops crash fails negative"
    );
    assert_eq!(
        kept(&w, "--threshold 0 --preserve branches"),
        "2-loops crash fails negative"
    );
    assert_eq!(
        kept(&w, "--threshold 0 --preserve functions"),
        "crash fails negative"
    );
    assert_eq!(kept(&w, "--threshold 0 --preserve none"), "2-loops");
    assert_eq!(kept(&w, "--threshold 1 --preserve none"), "2-loops crash");
    assert_eq!(
        kept(&w, "--threshold 1 --preserve none --over branches"),
        "2-loops crash fails negative"
    );
    assert_eq!(
        cells(&w.rows("mined/runs.csv"), &["status"]),
        ["0", "0", "0", "139", "3", "0"]
    );
    assert_eq!(
        w.rows("mined/nodes.csv").len(),
        w.rows("mined/vectors.csv")[0]["vector"].len()
    );
}

#[test]
fn the_summary_and_the_explanation_name_the_code_concerned() {
    let (w, _) = recorded(&[("negative", "s-1"), ("positive", "s1")]);
    let source = fs::read_to_string(fixture("mine/steps.c")).unwrap();
    let line = source
        .lines()
        .position(|line| line.contains("value < 0"))
        .unwrap()
        + 1;
    let branch = format!("branch in sign at steps.c:{line}");
    w.shell("mine traces")
        .succeeds()
        .says("No run reaches 4 of 6 functions (step, loop, count_input, never_called)");
    let sole = w.shell("mine traces --explain positive").succeeds().stdout;
    assert!(
        sole.contains(&format!("only it covers:\n  {branch}")),
        "{sole}"
    );
    let lost = w
        .shell("mine traces --preserve functions --explain positive")
        .succeeds()
        .stdout;
    assert!(
        lost.contains(&format!("no kept run covers them:\n  {branch}")),
        "{lost}"
    );
    w.shell("mine traces --preserve functions")
        .succeeds()
        .says("Lost with --preserve functions: 1 of")
        .says("of the calls");
}

#[test]
fn a_damaged_trace_is_named_and_kept_and_stands_for_no_other() {
    let (w, _) = recorded(&["cut", "empty", "flipped", "sound", "twin"].map(|name| (name, "l3")));
    let damage = |name, change: fn(&mut Vec<u8>)| {
        let mut bytes = fs::read(trace_of(&w, name)).unwrap();
        change(&mut bytes);
        fs::write(trace_of(&w, name), bytes).unwrap();
    };
    damage("cut", |bytes| bytes.truncate(bytes.len() - 5));
    damage("empty", Vec::clear);
    damage("flipped", |bytes| *bytes.last_mut().unwrap() ^= 1);
    let output = w.shell("mine traces").succeeds();
    for name in ["cut", "empty", "flipped"] {
        output.says(trace_of(&w, name).to_str().unwrap());
    }
    assert_eq!(
        cells(
            &w.rows("mined/runs.csv"),
            &["name", "kept", "reason", "similar_to"]
        ),
        [
            "cut true incomplete",
            "empty true incomplete",
            "flipped true damaged",
            "sound true coverage",
            "twin false similar sound"
        ]
    );
    output.says("suite.csv leaves out 3 kept runs");
    w.mine()
        .arg(trace_of(&w, "empty"))
        .exits_with(1)
        .says("incomplete");
}

#[test]
fn runs_of_two_builds_are_refused_by_name_until_one_is_picked() {
    let (w, program) = recorded(&[("old", "l3")]);
    fs::copy(w.compile("gcc", "mine/steps.c", "-O1"), &program).unwrap();
    w.trace().args(["--name", "new"]).arg(&program).succeeds();
    let refusal = w.shell("mine traces").exits_with(1);
    refusal
        .says("1 run, such as new")
        .says("1 run, such as old");
    let build_id = &refusal.stderr.split("(build ").nth(1).unwrap()[..12];
    assert_eq!(kept(&w, &format!("--program {build_id}")), "new");
    w.shell("mine traces --program absent")
        .exits_with(1)
        .says("no run is of `absent`");
}

#[test]
fn runs_of_two_programs_are_refused_but_copies_of_one_are_not() {
    let (w, program) = recorded(&[("first", "l3")]);
    fs::copy(program, w.path("copy")).unwrap();
    w.shell("trace --name second ./copy l3").succeeds();
    assert_eq!(kept(&w, ""), "first");
    let other = w.compile(
        "gcc",
        w.write("other.c", "int main(void) { return 0; }"),
        "",
    );
    w.trace().arg(other).succeeds();
    w.shell("mine traces")
        .exits_with(1)
        .says("steps (build")
        .says("other (build");
    assert_eq!(kept(&w, "--program other"), "other");
}

#[test]
fn runs_of_one_command_that_differ_are_reported_unless_their_inputs_do() {
    let (w, program) = recorded(&[]);
    fs::copy(program, w.path("steps")).unwrap();
    let fed = w
        .shell("echo a | trace ./steps i; echo long | trace ./steps i; mine traces --quiet")
        .succeeds();
    assert_eq!(fed.stderr, "");
    let unsteady = w
        .shell("trace ./steps e; NEGATIVE=1 trace ./steps e; mine traces")
        .succeeds();
    unsteady
        .says("steps-3 and steps-4 are runs of one command")
        .says("the branches they take");
}

#[test]
fn runs_recorded_with_less_are_said_to_be() {
    let (w, program) = recorded(&[("full", "l3")]);
    w.trace()
        .args(["--name", "bare", "--no-branches", "--no-inputs"])
        .arg(program)
        .arg("s1")
        .succeeds();
    let output = w.shell("mine traces").succeeds();
    output
        .says("no branches were recorded for bare")
        .says("leaves out 1 kept run that cannot be replayed (bare)");
    assert_eq!(cells(&w.rows("mined/suite.csv"), &["name"]), ["full"]);
}

#[test]
fn a_corpus_comes_back_as_the_files_that_matter() {
    let (w, program) = recorded(&[]);
    for (name, text) in [("a", "1"), ("b", "2"), ("c", "12345")] {
        w.write(format!("corpus/{name}"), text);
    }
    w.trace()
        .args(["--corpus", "corpus"])
        .arg(program)
        .arg("i")
        .succeeds();
    let listing = w
        .shell("mine traces --corpus >/dev/null; cd mined/corpus; grep . *")
        .succeeds();
    assert_eq!(listing.stdout, "a:1\nc:12345\n");
}

#[test]
fn a_script_recorded_twice_is_listed_by_its_own_name() {
    let (w, program) = recorded(&[]);
    fs::copy(program, w.path("steps")).unwrap();
    w.write("check", "#!/bin/sh\n./steps e\n");
    let script =
        "chmod +x check; trace --only steps ./check; NEGATIVE=1 trace --only steps ./check";
    w.shell(script).succeeds();
    assert_eq!(kept(&w, ""), "check check-2");
    assert_eq!(w.read("mined/kept.txt"), "check\n");
    assert_eq!(w.read("mined/suite.csv").lines().count(), 1);
}

#[test]
fn a_deep_recursion_does_not_swell_the_patterns() {
    let workspace = Workspace::new();
    workspace.write(
        "a.c",
        "int down(int n) { return n ? down(n - 1) : 0; } int main(void) { return down(20000); }",
    );
    let mined = workspace
        .shell("gcc -g a.c; trace --no-branches ./a.out; mine traces")
        .succeeds();
    mined
        .says("leaves out")
        .says("The runs reach every function.");
    let rows = workspace.rows("mined/patterns.csv");
    assert!((2000..2010).contains(&rows.len()), "{}", rows.len());
    assert_eq!(rows.last().unwrap()["function"], "main");
}

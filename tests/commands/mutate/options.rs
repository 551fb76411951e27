//! What is mutated, the exit status, and runs in parts.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{becoming, mutate, recorded};
use crate::support::*;

#[test]
fn the_verdicts_are_those_of_the_contract() {
    let w = recorded();
    let finished = mutate(&w, "");
    let columns =
        "mutant,file,line,column,function,operator,original,replacement,verdict,killed_by";
    assert!(finished.stdout.starts_with(columns));
    assert_eq!(finished.stdout, w.read("mutants/mutants.csv"));
    let rows = finished.rows();
    for (replacement, verdict, killer) in [
        ("price -= 30", "killed", "adult"),
        ("zone--", "timeout", "adult"),
        ("age <= 6", "survived", ""),
        ("a >= b", "equivalent", ""),
    ] {
        let row = becoming(&rows, replacement);
        assert_eq!([&row["verdict"], &row["killed_by"]], [verdict, killer]);
    }
    assert!(
        rows.iter()
            .filter(|it| it["line"] == "18")
            .map(|it| &it["verdict"])
            .eq(["uncovered"])
    );
    assert!(rows.iter().all(|it| it["line"] != "24"), "it is excluded");
}

#[test]
fn a_list_has_the_same_mutants_and_writes_nothing() {
    let w = recorded();
    let ids =
        |finished: Finished| Vec::from_iter(finished.rows().iter().map(|it| it["mutant"].clone()));
    let listed = ids(mutate(&w, "--list"));
    assert!(!w.path("mutants").exists());
    assert_eq!(listed, ids(mutate(&w, "")));
}

#[test]
fn a_diff_narrows_the_mutants_and_the_score() {
    let w = recorded();
    let on = |line: usize, least: u32| {
        let patch = format!(
            "(sed '{line}s/$/ /' fare.c | diff -u --label a/fare.c --label b/fare.c - fare.c || true)"
        );
        w.shell(&format!(
            "{patch} | pathlode mutate --diff - --fail-under {least}"
        ))
    };
    assert!(
        on(16, 100)
            .succeeds()
            .rows()
            .iter()
            .all(|it| it["line"] == "16")
    );
    let stale =
        "printf '+++ fare.c\\n@@ -16 +16 @@\\n-a\\n+b\\n' | pathlode mutate --list --diff -";
    w.shell(stale)
        .succeeds()
        .says("line 16 of fare.c is not what the diff adds");
    on(18, 1).exits_with(1).says("--fail-under asks for 1%");
    assert_eq!(on(1, 100).succeeds().stdout.lines().count(), 1);
}

#[test]
fn shards_merge_into_the_whole_and_a_missing_one_is_named() {
    let w = recorded();
    let whole = mutate(&w, "-o whole").stdout;
    (0..3).for_each(|it| _ = mutate(&w, &format!("--shard {it}/3 -o part{it}")));
    w.shell("pathlode mutate --merge part0 part2")
        .exits_with(1)
        .says("shard 1/3 is missing");
    mutate(&w, "--shard 1/3 --all-code -o wider");
    w.shell("pathlode mutate --merge part0 wider part2")
        .exits_with(1)
        .says("cannot merge wider");
    assert_eq!(mutate(&w, "--merge part2 part0 part1").stdout, whole);
}

#[test]
fn an_interrupted_run_is_resumed() {
    let w = recorded();
    w.write(
        "slow.c",
        "#include <unistd.h>\n__attribute__((destructor)) void rest(void) { usleep(50000); }",
    );
    w.shell("gcc -g fare.c slow.c -o fare; rm -r traces; trace --suite suite.csv ./fare")
        .succeeds();
    let mut command = w.command("pathlode");
    command
        .args(["mutate", "-j1", "--file", "fare.c"])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let journal = || std::fs::read_to_string(w.path("mutants/.journal")).unwrap_or_default();
    wait_until("a verdict", || journal().contains("killed"));
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    child.wait().unwrap();
    let judged = w.rows("mutants/mutants.csv").len();
    let resumed = mutate(&w, "--resume --file fare.c");
    resumed.says(&format!("Going on from {judged} verdict"));
    assert!(judged < resumed.rows().len());
    assert_eq!(resumed.stdout, mutate(&w, "--file fare.c").stdout);
}

#[test]
fn verdicts_of_other_tests_are_not_resumed() {
    let w = recorded();
    mutate(&w, "");
    w.shell("trace ./fare 6 1").succeeds();
    let resumed = mutate(&w, "--resume");
    assert_eq!(
        becoming(&resumed.says("none is kept").rows(), "age <= 6")["verdict"],
        "killed"
    );
}

#[test]
fn what_cannot_be_mutated_is_refused_with_its_cause() {
    for (change, cause) in [
        (
            "gcc -g -O2 fare.c -o fare; rm -r traces; trace ./fare 1 1",
            "is optimised",
        ),
        ("gcc -g -Dlarger=other fare.c -o fare", "has been rebuilt"),
        ("rm fare.c", "is missing, or has been written since"),
        ("rm -r traces", "traces"),
    ] {
        let w = recorded();
        w.shell(change).succeeds();
        w.shell("pathlode mutate").exits_with(1).says(cause);
    }
}

//! The folders that release 0.1.0 wrote still open whole, resume and merge.

use std::collections::BTreeMap;

use crate::support::*;

/// The outcome of `score < 'c'` under `score > 'm'`.
const DEAD: &str = "grade:6:fall";
/// The outcome that leads to a division, by zero when `main` calls it.
const DIVIDES: &str = "grade:9:fall";

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    let mut copy = workspace.command("cp");
    copy.arg("-r")
        .arg(fixture("stored/release-0.1.0/."))
        .arg(".");
    copy.succeeds();
    workspace
}

fn verdicts(rows: &[Row]) -> BTreeMap<&str, &str> {
    let pairs = rows.iter();
    pairs
        .map(|row| (&*row["target"], &*row["verdict"]))
        .collect()
}

/// The targets that are not covered, with their verdicts.
fn uncovered(rows: &[Row]) -> Vec<(&str, &str)> {
    let mut found = verdicts(rows);
    found.retain(|_, verdict| *verdict != "covered");
    found.into_iter().collect()
}

/// The suite of `folder` passes, and so does that of its crashes, by dividing by zero.
#[track_caller]
fn assert_replays_with_its_crash(workspace: &Workspace, folder: &str, crashes: &str) {
    let replay = format!(
        "trace --suite {folder}/suite.csv -o replayed ./grade
         trace --suite {folder}/{crashes}/suite.csv -o crashed ./grade"
    );
    workspace.shell(&replay).succeeds();
    let crashes = workspace.rows(format!("{folder}/{crashes}/suite.csv"));
    assert_eq!((crashes.len(), &*crashes[0]["status"]), (1, "136"));
}

#[test]
fn its_traces_are_mined_as_they_were_then() {
    let w = workspace();
    let calls = w.shell("trace -r traces --format calls").succeeds().rows();
    let calls: BTreeMap<_, _> = calls
        .iter()
        .map(|row| (&*row["function"], &*row["calls"]))
        .collect();
    assert_eq!(calls, [("grade", "2"), ("main", "3")].into());
    let kept = w.read("mined/kept.txt");
    w.shell("mine traces").succeeds();
    assert_eq!(w.read("mined/kept.txt"), kept);
}

#[test]
fn its_mined_folder_replays_and_gives_the_same_verdicts() {
    let w = workspace();
    let replay = w.shell("trace --suite mined/suite.csv ./grade").succeeds();
    replay.says("Recorded 2 runs");
    let stored = w.rows("from-mined/targets.csv");
    for options in ["", "--resume -o from-mined"] {
        let search = format!("generate --max-iter 10 --program grade {options} mined");
        let rows = w.shell(&search).succeeds().rows();
        assert_eq!(verdicts(&rows), verdicts(&stored), "{options}");
    }
    assert_replays_with_its_crash(&w, "from-mined", "crashes");
}

#[test]
fn its_shards_of_a_program_merge_with_their_proof_and_their_crash() {
    let w = workspace();
    let rows = w
        .shell("generate --merge program-0 program-1")
        .succeeds()
        .rows();
    assert_eq!(rows.len(), 8);
    let open = [
        (DEAD, "infeasible"),
        ("grade:6:jump", "unknown"),
        (DIVIDES, "unknown"),
    ];
    assert_eq!(uncovered(&rows), open);
    assert_replays_with_its_crash(&w, "generated", "crashes/1");
}

#[test]
fn its_searches_of_a_program_resume_and_keep_what_they_found() {
    let w = workspace();
    for (folder, options) in [("program-1", "--shard 1/2"), ("pairs", "--cover all-uses")] {
        let stored = w.rows(format!("{folder}/targets.csv"));
        let search = format!("generate --resume --max-iter 11 {options} -o {folder} -- ./grade");
        let resumed = w.shell(&search).succeeds().rows();
        assert_eq!(verdicts(&resumed), verdicts(&stored));
        let is_carried_on = |row: &Row| row["verdict"] == "unknown" && row["iterations"] == "11";
        assert!(resumed.iter().any(is_carried_on), "{resumed:?}");
        assert_replays_with_its_crash(&w, folder, "crashes");
    }
}

#[test]
fn its_shards_of_a_function_merge_before_and_after_they_resume() {
    let w = workspace();
    let resume = "for k in 0 1; do
        generate --resume --max-iter 10 --shard $k/2 -o function-$k --function grade grade.c
    done";
    for first in ["true", resume] {
        w.shell(first).succeeds();
        let rows = w
            .shell("generate --merge function-0 function-1")
            .succeeds()
            .rows();
        assert_eq!(
            (rows.len(), uncovered(&rows)),
            (6, vec![(DEAD, "infeasible")])
        );
        let run = |file: &str| {
            let build = "gcc -I. -DSUBJECT='\"grade.c\"'";
            w.shell(&format!("{build} generated/{file} && ./a.out"))
        };
        run("tests/0.c").succeeds();
        run("tests/1.c").succeeds();
        let mut crash = run("crashes/0/crash_grade.c");
        crash.exits_with(1).says("FAILED crash_grade");
    }
}

#[test]
fn its_proofs_are_not_taken_on_trust_when_it_resumes() {
    let w = workspace();
    // The release has made false proofs. These stand for them.
    let forge =
        "sed -i 's/,covered,[^,]*,/,infeasible,,/; s/,unknown,/,infeasible,/' $F/targets.csv";
    for (folder, subject) in [
        ("program-1", "-- ./grade"),
        ("function-1", "--function grade grade.c"),
    ] {
        let stored = w.rows(format!("{folder}/targets.csv"));
        w.shell(&forge.replace("$F", folder)).succeeds();
        assert_ne!(
            verdicts(&w.rows(format!("{folder}/targets.csv"))),
            verdicts(&stored)
        );
        let search = format!("generate --resume --max-iter 11 --shard 1/2 -o {folder} {subject}");
        let resumed = w.shell(&search).succeeds();
        assert_eq!(
            verdicts(&resumed.says("what its proofs rest on").rows()),
            verdicts(&stored)
        );
    }
}

#[test]
fn its_traces_give_coverage_without_senses() {
    let w = workspace();
    let lcov = w.shell("trace -r traces --format lcov").succeeds().stdout;
    for record in ["FNDA:2,grade\n", "FNDA:3,main\n", "BRF:8\n"] {
        assert!(lcov.contains(record), "{record} in {lcov}");
    }
    let runs = w.shell("trace -r traces --reaching grade").succeeds();
    assert_eq!(runs.stdout, "low\nlow-again\n");
}

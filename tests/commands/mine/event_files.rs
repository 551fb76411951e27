//! Event files as other tools and spreadsheets write them, and wrong arguments.

use super::{cells, sketch};
use crate::support::*;

const CLEAN: &str = "function,flag\nmain,E\nf,E\nf,X\ng,E\ng,X\nmain,X\n";

fn patterns(text: &[u8]) -> Vec<String> {
    let w = Workspace::new();
    w.write("run.csv", text);
    w.shell("mine run.csv").succeeds();
    cells(&w.rows("mined/patterns.csv"), &["pattern"])
}

#[test]
fn files_saved_by_spreadsheets_read_as_clean_ones() {
    let utf16 = format!("\u{feff}{}", CLEAN.replace(',', "\t"));
    let variants = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into_bytes(),
        CLEAN
            .replace(',', ";")
            .replace("function;flag", "Function;FLAG")
            .into_bytes(),
        format!("Calls of run 1,\n\n{}", CLEAN.replace('\n', "\n,\n\n")).into_bytes(),
        CLEAN.to_lowercase().replace(',', " , ").into_bytes(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for variant in variants {
        assert_eq!(patterns(&variant), ["f", "g", "main(f g)"]);
    }
}

#[test]
fn interleaved_threads_are_told_apart() {
    assert_eq!(
        patterns(b"tid,flag,function\n1,E,a\n2,E,b\n1,E,c\n2,X,b\n1,X,c\n1,X,a\n"),
        ["b", "c", "a(c)"]
    );
}

#[test]
fn bad_events_are_reported_with_their_line_and_leave_no_results() {
    for (rows, line, cause) in [
        ("a,E\n\na,X\na,X\n", 5, "no call is open"),
        (
            "a,E\nb,E\na,X\n",
            4,
            "innermost open call is `b`, entered on line 3",
        ),
        ("a,E\nb,E\nb,X\n", 2, "never exits"),
        ("a,E\na,Q\n", 3, "must be E"),
        (",E\n", 2, "`function` is empty"),
    ] {
        let w = Workspace::new();
        w.write("bad.csv", format!("function,flag\n{rows}"));
        let output = w.shell("mine bad.csv").exits_with(1);
        output.says(&format!("bad.csv, line {line}:")).says(cause);
        assert!(output.stdout.lines().count() <= 1 && !w.path("mined").exists());
    }
}

#[test]
fn a_run_with_no_events_is_named_and_kept() {
    let w = Workspace::new();
    sketch(&w, "empty", "");
    sketch(&w, "full", "a)");
    let output = w.shell("mine events --threshold 0 --quiet").succeeds();
    assert_eq!(
        cells(&output.rows(), &["name", "reason"]),
        ["full coverage", "empty no-events"]
    );
    assert_eq!(
        output
            .says("empty.csv: the run has no events")
            .stderr
            .lines()
            .count(),
        1
    );
}

#[test]
fn wrong_arguments_get_their_cause_and_status() {
    let w = Workspace::new();
    sketch(&w, "run", "a)");
    w.write("empty/notes.txt", "no columns here\n");
    for (arguments, status, cause) in [
        ("events --threshold 2", 2, "from 0 to 1"),
        ("events --threshold -0.1", 2, "from 0 to 1"),
        ("events --threshold nan", 2, "from 0 to 1"),
        ("events --preserve all", 2, "possible values"),
        ("events --over branches", 1, "run.csv holds no branches"),
        ("events --explain ru", 1, "the nearest name is `run`"),
        ("missing", 1, "cannot read missing"),
        ("empty", 1, "empty holds no traces"),
        ("empty/notes.txt", 1, "notes.txt"),
    ] {
        w.mine()
            .args(arguments.split(' '))
            .exits_with(status)
            .says(cause);
    }
    assert!(!w.path("mined").exists());
}

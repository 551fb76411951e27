//! `trace -r`: each format, the filters, and traces that are not whole.

use std::collections::BTreeSet;

use serde_json::Value;

use super::subject::{Subject, calls, check_balance, read};
use crate::support::*;

/// loops.c after `trace OPTIONS` for each of `runs`.
fn recorded(runs: &[&str]) -> Subject {
    let subject = Subject::build("gcc", "loops.c", "-O0");
    for options in runs {
        let mut trace = subject.trace();
        trace
            .args(options.split_whitespace())
            .arg(&subject.program)
            .succeeds();
    }
    subject
}

fn tree(subject: &Subject, filters: &str) -> String {
    let tree = subject.view(format!("tree {filters}").trim()).stdout;
    tree.split_once('\n').unwrap().1.to_owned()
}

fn number(row: &Row, column: &str) -> u64 {
    row[column].parse().unwrap()
}

#[test]
fn the_tree_folds_loops_and_needs_no_binary() {
    let subject = recorded(&[""]);
    std::fs::remove_file(&subject.program).unwrap();
    let expected = "\
main
  copy ×3
    (loop) ×4
      get
      put
  nest
    nest
      rest
  put
";
    let heading = format!("# loops: {} (exit status 0)", subject.program.display());
    assert_eq!(
        read(&subject.workspace, "traces").stdout,
        format!("{heading}\n{expected}")
    );
}

#[test]
fn filters_choose_functions_files_and_depth() {
    let subject = recorded(&[""]);
    for (filters, expected) in [
        ("--depth 2", "main\n  copy ×3\n  nest\n  put\n"),
        ("--function nest", "nest\n  nest\n    rest\n"),
        (
            "--function ?est --function put --depth 1",
            "put ×12\nnest\nput\n",
        ),
        (
            "--exclude copy --exclude rest",
            "main\n  nest\n    nest\n  put\n",
        ),
        ("--file trace/loops.c --depth 1", "main\n"),
        ("--exclude-file *.c", ""),
    ] {
        assert_eq!(tree(&subject, filters), expected, "{filters}");
    }
    subject
        .view("tree --function nets")
        .says("--function nets matches no function");
    subject
        .view("lcov --file other.c")
        .says("--file other.c matches no source file");
    let mut trace = subject.workspace.trace();
    trace
        .args(["-r", "traces", "--format", "lcov", "--depth", "1"])
        .exits_with(2);
}

#[test]
fn a_hidden_file_leaves_its_callees_in_view() {
    let library = fixture("trace/library.c");
    let subject = Subject::build("gcc", "uses_library.c", library.to_str().unwrap());
    assert_eq!(
        tree(subject.check(), "--file uses_library.c"),
        "main\n  triple ×10\n"
    );
}

#[test]
fn events_carry_the_addresses_of_the_file() {
    let subject = recorded(&[""]);
    let view = subject.view("events");
    assert!(
        view.stdout
            .starts_with("pid,tid,flag,function,address,depth,time_ns")
    );
    let symbols = subject
        .workspace
        .command("nm")
        .arg(&subject.program)
        .succeeds();
    let events = view.rows();
    assert_eq!(events.len(), 2 * 32);
    for event in &events {
        let symbol = format!("0{} T {}\n", &event["address"][2..], event["function"]);
        assert!(symbols.stdout.contains(&symbol) && event["time_ns"].is_empty());
    }
    check_balance(&events);
}

#[test]
fn times_add_up_and_recursion_counts_once() {
    let subject = recorded(&[]);
    let start = std::time::Instant::now();
    subject
        .trace()
        .arg("--time")
        .arg(&subject.program)
        .succeeds();
    let wall = start.elapsed().as_nanos() as u64;
    let view = subject.view("calls");
    assert!(
        view.stdout
            .starts_with("function,address,file,line,calls,total_ns,self_ns")
    );
    let rows = view.rows();
    let [main, nest, rest] = [0, 1, 2].map(|index| &rows[index]);
    assert_eq!(
        [main, nest, rest].map(|row| &row["function"]),
        ["main", "nest", "rest"]
    );
    assert!(number(rest, "self_ns") > 19_500_000 && number(main, "total_ns") < wall);
    assert_eq!(
        number(nest, "total_ns"),
        number(nest, "self_ns") + number(rest, "total_ns")
    );
    let own_times = rows.iter().map(|row| number(row, "self_ns"));
    assert_eq!(own_times.sum::<u64>(), number(main, "total_ns"));

    let folded = subject.view("folded").stdout;
    assert!(folded.contains(&format!("main;nest;nest;rest {}\n", rest["self_ns"])));
}

#[test]
fn several_runs_add_up_and_a_file_named_twice_counts_once() {
    let subject = recorded(&["--time", "", "-o more"]);
    let view = read(&subject.workspace, "traces more ./traces --format calls");
    assert_eq!(calls(&view)["get"], 36);
    assert_eq!(view.says("--time").rows()[0]["total_ns"], "");
    let events = read(&subject.workspace, "more traces --format events").rows();
    let names = BTreeSet::from_iter(events.iter().map(|event| event["run"].as_str()));
    assert_eq!(names, ["loops", "loops-2", "loops-3"].into());
}

#[test]
fn folded_stacks_without_times_count_calls() {
    let expected = "main 1\nmain;copy 3\nmain;copy;get 12\nmain;copy;put 12\nmain;nest 1\n\
        main;nest;nest 1\nmain;nest;nest;rest 1\nmain;put 1\n";
    assert_eq!(recorded(&[""]).view("folded").stdout, expected);
}

#[test]
fn a_semicolon_in_a_name_does_not_split_a_frame() {
    let subject = Subject::build("rustc", "names.rs", "");
    subject.trace().arg(&subject.program).succeeds();
    let folded = subject.view("folded --function area").stdout;
    assert_eq!(folded, "<[u8: 2] as names::Area>::area 2\n");
}

/// The Trace Event Format: `B` and `E` nest within a thread, and `ts` is in microseconds.
#[test]
fn chrome_events_nest_in_microseconds_and_runs_stay_apart() {
    let subject = recorded(&["--time --name a\"\\b"]);
    let expected = subject.view("events").rows();
    subject
        .workspace
        .shell("cp traces/*.trace traces/copy.trace")
        .succeeds();
    let json: Value = serde_json::from_str(&subject.view("chrome").stdout).unwrap();
    let events = json["traceEvents"].as_array().unwrap();
    let runs: Vec<_> = events.chunk_by(|a, b| a["pid"] == b["pid"]).collect();
    assert_eq!(runs.len(), 2);
    assert_eq!(runs[0][0]["args"]["name"], "a\"\\b");
    for run in runs {
        assert!(run[0]["ph"] == "M" && run[0]["name"] == "process_name");
        assert_eq!(run.len() - 1, expected.len());
        for (event, row) in run[1..].iter().zip(&expected) {
            assert_eq!(event["ph"], if row["flag"] == "E" { "B" } else { "E" });
            assert!(event["name"] == row["function"] && event["tid"].is_u64());
            let nanoseconds = (event["ts"].as_f64().unwrap() * 1000.0).round();
            assert_eq!(nanoseconds as u64, number(row, "time_ns"));
        }
    }
}

#[test]
fn a_cut_off_or_damaged_trace_reads_as_far_as_it_goes() {
    for (harm, told) in [
        ("truncate -s 500000 traces/*", "incomplete"),
        (
            "printf harm | dd of=$(echo traces/*) bs=1 seek=500000 conv=notrunc",
            "damaged",
        ),
    ] {
        let subject = Subject::build("gcc", "endings.c", "");
        let workspace = &subject.workspace;
        workspace
            .shell(&format!("trace --time $0; {harm}"))
            .arg(&subject.program)
            .succeeds();
        let view = |format| read(workspace, &format!("traces --format {format} --depth 1"));
        check_balance(&view("events").says(told).rows());
        serde_json::from_str::<Value>(&view("chrome").says(told).stdout).unwrap();
        assert!(
            view("tree")
                .says("traces/")
                .stdout
                .ends_with("(incomplete)\nmain\n")
        );
        assert!((1..300_001).contains(&calls(&read(workspace, "traces --format calls"))["leaf"]));
    }
}

#[test]
fn what_is_no_trace_is_named() {
    let subject = recorded(&[""]);
    let workspace = &subject.workspace;
    workspace.write("notes/read.me", "text that is long enough to be a header");
    for (path, told) in [
        ("absent", "absent: No such file"),
        ("notes", "notes: the folder has no traces"),
        ("notes/read.me", "read.me: not a trace file"),
    ] {
        let run = workspace.trace().args(["-r", path]).exits_with(125);
        assert_eq!(run.says(told).stdout, "");
    }
    workspace.write("traces/empty.trace", "");
    assert!(
        read(workspace, "traces")
            .says("empty.trace")
            .stdout
            .contains("main")
    );
}

#[test]
fn a_closed_pipe_ends_every_view_quietly() {
    let subject = Subject::build("gcc", "deep_recursion.c", "");
    let script = "trace --time $0 &>/dev/null
        for f in tree events chrome; do trace -r traces --format $f | head -n 1; done";
    let run = subject
        .workspace
        .shell(script)
        .arg(&subject.program)
        .succeeds();
    assert_eq!((run.stdout.lines().count(), run.stderr.as_str()), (3, ""));
}

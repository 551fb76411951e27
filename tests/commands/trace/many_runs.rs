//! Recording many runs: names, `--only`, `--suite`, `--corpus`, and parts of a suite.

use std::path::PathBuf;

use pathlode_tracer::format::trace_files;

use super::subject::{Subject, calls, read};
use crate::support::*;

/// Each run's name and how it ended.
fn runs(workspace: &Workspace, folders: &str) -> Vec<String> {
    let tree = read(workspace, &format!("{folders} --depth 1")).stdout;
    let headings = tree.lines().filter_map(|line| line.strip_prefix("# "));
    let short = |heading: &str| {
        let name = heading.split_once(": ").unwrap().0;
        format!("{name} ({}", heading.rsplit_once('(').unwrap().1)
    };
    headings.map(short).collect()
}

fn files(workspace: &Workspace) -> Vec<PathBuf> {
    trace_files(&workspace.path("traces")).unwrap()
}

/// Runs a script in which `$0` is the program.
fn script(subject: &Subject, script: &str) -> Finished {
    subject
        .workspace
        .shell(script)
        .arg(&subject.program)
        .succeeds()
}

fn endings(suite: &str) -> Subject {
    let subject = Subject::build("gcc", "endings.c", "-O2");
    subject.workspace.write("suite.csv", suite);
    subject
}

#[test]
fn repeats_are_numbered_and_a_given_name_replaces_its_run() {
    let subject = endings("");
    script(
        &subject,
        "trace $0; trace $0; trace --name a/b $0 1 || trace --name a/b $0 0",
    );
    let expected = ["a/b", "endings", "endings-2"].map(|name| format!("{name} (exit status 0)"));
    assert_eq!(runs(&subject.workspace, "traces"), expected);
}

#[test]
fn many_processes_write_to_one_folder_and_one_cold_cache() {
    let subject = Subject::build("gcc", "jump_table.c", "");
    script(
        &subject,
        "seq 12 | XDG_CACHE_HOME=$PWD/cache xargs -P 12 -n 1 trace $0",
    );
    assert_eq!(subject.calls()["dispatch"], 12 * 1200);
}

#[test]
fn a_rebuilt_program_is_not_taken_from_the_cache() {
    let subject = Subject::build("gcc", "jump_table.c", "-Wl,--build-id=0x01");
    let other = Subject::build("gcc", "cold_part.c", "-Wl,--build-id=0x01");
    subject.check();
    std::fs::copy(&other.program, &subject.program).unwrap();
    subject.check();
}

#[test]
fn only_records_the_named_program_of_a_script_into_one_trace() {
    let subject = Subject::build("gcc", "jump_table.c", "");
    let other = Subject::build("gcc", "cold_part.c", "");
    let test = format!(
        "#!/bin/sh\n$1 | cat; {} >/dev/null; ./link & wait; exit 3",
        other.program.display()
    );
    subject.workspace.write("test.sh", test);
    let run = script(
        &subject,
        "chmod +x test.sh; ln -s $0 link; trace --only $0 -- ./test.sh $0 || echo $?",
    );
    assert_eq!(
        run.stdout,
        script(&subject, "./test.sh $0 || echo $?").stdout
    );
    assert_eq!(
        runs(&subject.workspace, "traces"),
        ["test.sh (exit status 3)"]
    );
    let calls = subject.calls();
    assert_eq!((calls["dispatch"], calls.get("checked")), (2400, None));
}

#[test]
fn only_records_a_library_in_a_stripped_program() {
    let subject = Subject::build("gcc", "dlopen.c", "-s");
    let library = subject.library();
    script(
        &subject,
        &format!("trace --only {0} $0 {0} {0}", library.display()),
    );
    assert_eq!(subject.calls()["apply"], 2);
}

#[test]
fn only_warns_if_the_file_never_ran_and_refuses_one_that_is_missing() {
    let subject = Subject::build("gcc", "loops.c", "");
    script(&subject, "trace --only $0 true")
        .says("warning")
        .says("the trace is empty");
    subject
        .trace()
        .args(["--only", "absent", "true"])
        .exits_with(125)
        .says("absent");
}

#[test]
fn a_suite_gives_a_run_a_row_and_fails_only_on_a_wrong_status() {
    let subject = endings("name,args,status\nok,0,0\nfails,3,\ncrashes,crash,139\n");
    let run = script(&subject, "trace --suite suite.csv $0");
    assert!(!run.stderr.contains("calls leaf"), "{}", run.stderr);
    let expected = [
        "crashes (killed by SIGSEGV)",
        "fails (exit status 3)",
        "ok (exit status 0)",
    ];
    assert_eq!(runs(&subject.workspace, "traces"), expected);
    assert_eq!(subject.calls()["leaf"], 3 * 300_001);

    subject
        .workspace
        .write("suite.csv", "name,args,status\nok,5,0\n");
    let mut again = subject.trace();
    again.args(["--suite", "suite.csv"]).arg(&subject.program);
    again.exits_with(1).says("ok");
    assert_eq!(
        runs(&subject.workspace, "traces")[2..],
        ["ok (exit status 5)"]
    );
}

#[test]
fn a_test_that_hangs_does_not_hold_up_the_suite() {
    let subject = endings("name,args\na,hang\nb,0\n");
    script(&subject, "trace --suite suite.csv -j 1 --timeout 3 $0");
    assert_eq!(
        runs(&subject.workspace, "traces"),
        ["a (timed out)", "b (exit status 0)"]
    );
}

#[test]
fn shards_share_out_the_suite() {
    let subject = endings("name,args\na,1\nb,2\nc,3\nd,4\ne,5\n");
    script(&subject, "trace --suite suite.csv $0");
    script(
        &subject,
        "for k in 0 1 2; do trace --suite suite.csv --shard $k/3 -o s$k $0; done",
    );
    assert_eq!(
        runs(&subject.workspace, "s0 s1 s2"),
        runs(&subject.workspace, "traces")
    );
    assert!(runs(&subject.workspace, "s0").len() <= 2);
}

#[test]
fn resume_records_only_what_is_missing_or_cut_off() {
    let subject = endings("name,args\na,1\nb,2\nc,3\n");
    script(
        &subject,
        "trace --suite suite.csv $0; rm traces/b-*; truncate -s -5 traces/c-*",
    );
    let before = files(&subject.workspace);
    script(&subject, "trace --suite suite.csv --resume $0");
    let after = files(&subject.workspace);
    assert_eq!((after.len(), &after[0]), (3, &before[0]));
    assert_eq!(subject.calls()["leaf"], 3 * 300_001);
}

#[test]
fn a_corpus_is_fed_as_stdin_or_as_a_copy() {
    let workspace = Workspace::new();
    let script = "mkdir corpus; echo text | $0 >corpus/good; echo text >corpus/bad
        trace --corpus corpus -o stdin $0 -d; trace --corpus corpus -o copies $0 @@; ls corpus";
    let run = workspace
        .shell(script)
        .arg(real_program("gzip-O0"))
        .succeeds();
    assert_eq!(run.stdout, "bad\ngood\n");
    assert_eq!(
        runs(&workspace, "stdin"),
        ["bad (exit status 1)", "good (exit status 0)"]
    );
    assert_eq!(calls(&read(&workspace, "copies --format calls"))["zip"], 2);
}

#[test]
fn the_number_of_workers_changes_no_count() {
    let workspace = Workspace::new();
    workspace.make_suites(30);
    let script = "for j in 1 4; do trace --suite suites/gzip/suite.csv -j $j -o j$j $0; done";
    workspace
        .shell(script)
        .arg(real_program("gzip-O2"))
        .succeeds();
    assert_eq!(runs(&workspace, "j1").len(), 30);
    assert!(read(&workspace, "j1 --format lcov") == read(&workspace, "j4 --format lcov"));
}

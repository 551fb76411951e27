//! Programs with several threads or processes.

use std::collections::BTreeSet;

use super::subject::{Subject, builds, calls, read};
use crate::support::*;

/// How many processes and threads entered `function`.
fn tasks_in(subject: &Subject, function: &str) -> (usize, usize) {
    let events = subject.view(&format!("events --function {function} --depth 1"));
    let events = events.rows();
    let distinct = |column| BTreeSet::from_iter(events.iter().map(|row| &row[column])).len();
    (distinct("pid"), distinct("tid"))
}

#[test]
fn each_thread_has_its_own_events() {
    for subject in builds("threads.c", "") {
        assert_eq!(subject.check().stacks_of("step"), ["worker;step"]);
        assert_eq!(tasks_in(&subject, "worker"), (1, 104));
    }
}

#[test]
fn threads_lose_no_branch_count() {
    let subject = Subject::build("gcc", "threads.c", "-O0");
    let lcov = subject.check().view("lcov --file threads.c").stdout;
    let source = std::fs::read_to_string(fixture("trace/threads.c")).unwrap();
    let line = 1 + source
        .lines()
        .position(|line| line.contains("contended"))
        .unwrap();
    let records = lcov
        .lines()
        .filter(|record| record.starts_with(&format!("BRDA:{line},")));
    let counts = records.map(|record| record.rsplit(',').next().unwrap());
    assert_eq!(BTreeSet::from_iter(counts), ["100100", "300300"].into());
}

#[test]
fn threads_leave_by_pthread_exit() {
    for subject in builds("thread_exit.c", "").chain(builds("thread_exit.c", "-fexceptions")) {
        subject.check();
    }
}

#[test]
fn threads_are_cancelled() {
    for subject in builds("cancellation.c", "").chain(builds("cancellation.c", "-fexceptions")) {
        subject.check();
    }
}

#[test]
fn forked_children_are_recorded() {
    for subject in builds("fork.c", "") {
        assert_eq!(subject.check_with(&[], 8).calls()["main"], 1);
        assert_eq!(tasks_in(&subject, "split"), (4, 4));
    }
}

#[test]
fn a_vfork_child_has_its_own_events() {
    for subject in builds("vfork.c", "") {
        assert_eq!(subject.check().stacks_of("leaf"), ["child;leaf"]);
    }
}

#[test]
fn spawned_programs_are_recorded_also_behind_a_shell() {
    for subject in builds("posix_spawn.c", "") {
        assert_eq!(subject.check().calls()["main"], 3);
    }
}

#[test]
fn recording_goes_on_after_exec() {
    for subject in builds("exec.c", "") {
        assert_eq!(subject.check().calls()["main"], 3);
    }
}

#[test]
fn a_child_that_outlives_the_program_is_recorded_and_not_waited_for() {
    let subject = Subject::build("gcc", "orphan.c", "-O2");
    let workspace = &subject.workspace;
    subject.trace().arg(&subject.program).succeeds();
    workspace.write("go", "");
    wait_until("the daemon", || workspace.path("done").exists());
    wait_until("its calls", || {
        calls(&read(workspace, "traces --format calls")).get("leaf") == Some(&300_000)
    });
}

#[test]
fn the_program_inherits_what_it_would_untraced() {
    for subject in builds("surroundings.c", "") {
        subject.check();
    }
}

#[test]
fn ignored_signals_and_open_descriptors_are_passed_on() {
    let subject = Subject::build("gcc", "surroundings.c", "-O0");
    let run = |prefix| {
        let script = format!("trap '' PIPE INT HUP CHLD; exec {prefix} \"$0\" 7</dev/null");
        subject
            .workspace
            .shell(&script)
            .arg(&subject.program)
            .succeeds()
    };
    assert_eq!(run("trace").stdout, run("").stdout);
}

#[test]
fn the_program_may_exit_while_its_tasks_are_starting() {
    let subject = Subject::build("gcc", "sudden_exit.c", "-O2");
    for _ in 0..10 {
        subject.check_with(&[], 5);
    }
}

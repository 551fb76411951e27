//! Runs that end suddenly, and a `trace` that cannot go on.

use std::fs;
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::subject::{Subject, builds, calls, read};
use crate::support::*;

#[test]
fn every_event_up_to_the_end_is_kept() {
    for subject in builds("endings.c", "").step_by(3) {
        for (how, status, told) in [
            ("0", 0, "exit status 0"),
            ("255", 255, "exit status 255"),
            ("crash", 139, "SIGSEGV"),
            ("wild", 139, "SIGSEGV"),
            ("abort", 134, "SIGABRT"),
            ("kill", 137, "SIGKILL"),
            ("trap", 133, "SIGTRAP"),
        ] {
            let tree = subject.check_with(&[how], status).view("tree").stdout;
            assert!(tree.lines().next().unwrap().contains(told), "{tree}");
            assert!(tree.contains("main\n  leaf ×300001\n  end\n"), "{tree}");
        }
    }
}

#[test]
fn a_time_out_keeps_the_trace_and_ends_the_program() {
    let subject = Subject::build("gcc", "endings.c", "-O2");
    let mut trace = subject.trace();
    trace.args(["--timeout", "3"]).arg(&subject.program);
    subject.check_counts(&trace.arg("hang").exits_with(124));
    assert!(subject.view("tree").stdout.contains("(timed out)"));
    wait_until("the program to end", || {
        state(program_id(&subject)).is_none()
    });
}

fn start(subject: &Subject, how: &str) -> Child {
    let mut trace = subject.workspace.trace();
    let child = trace
        .arg(&subject.program)
        .arg(how)
        .stderr(Stdio::null())
        .spawn();
    let pid = subject.workspace.path("pid");
    wait_until("the program", || {
        fs::read(&pid).is_ok_and(|text| !text.is_empty())
    });
    child.unwrap()
}

fn program_id(subject: &Subject) -> Pid {
    Pid::from_raw(subject.workspace.read("pid").trim().parse().unwrap())
}

/// The letter of a live process's state, as proc(5) gives it.
fn state(process: Pid) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    stat.rsplit_once(") ")?
        .1
        .chars()
        .next()
        .filter(|&state| state != 'Z')
}

#[test]
fn a_signal_to_trace_reaches_the_program() {
    for signal in [Signal::SIGTERM, Signal::SIGHUP] {
        let subject = Subject::build("gcc", "endings.c", "-O2");
        let mut trace = start(&subject, "hang");
        kill(Pid::from_raw(trace.id() as i32), signal).unwrap();
        assert!(!trace.wait().unwrap().success());
        wait_until("the program to end", || {
            state(program_id(&subject)).is_none()
        });
        assert_eq!(subject.calls()["leaf"], 300_001);
    }
}

#[test]
fn killing_trace_leaves_no_process_and_a_readable_trace() {
    for how in ["busy", "hang"] {
        let subject = Subject::build("gcc", "endings.c", "-O2");
        let mut trace = start(&subject, how);
        trace.kill().unwrap();
        trace.wait().unwrap();
        wait_until("the program to end", || {
            state(program_id(&subject)).is_none()
        });
        assert!(calls(&read(&subject.workspace, "traces --format calls"))["leaf"] > 0);
    }
}

#[test]
fn a_trace_that_cannot_grow_is_reported_and_readable() {
    let subject = Subject::build("gcc", "deep_recursion.c", "-O0");
    let mut limited = subject
        .workspace
        .shell("ulimit -f 500; trace --time \"$0\"");
    let run = limited.arg(&subject.program).exits_with(125);
    run.says("traces/").says("File too large");
    let view = read(&subject.workspace, "traces --format calls");
    assert!(calls(view.says("incomplete"))["descend"] > 0);
}

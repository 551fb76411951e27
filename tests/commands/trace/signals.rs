//! Programs that handle signals, among them those that a tracer would like for itself.

use super::subject::{Subject, builds};

#[test]
fn a_storm_of_signals_loses_no_call_and_no_signal() {
    for subject in builds("signal_storm.c", "") {
        subject.check();
    }
}

#[test]
fn sigtrap_belongs_to_the_program() {
    for subject in builds("own_sigtrap.c", "") {
        subject.check();
    }
}

#[test]
fn a_fault_handler_sees_and_changes_the_original_address() {
    for subject in builds("own_sigsegv.c", "") {
        assert_eq!(subject.check().stacks_of("handler"), ["main;touch;handler"]);
    }
}

#[test]
fn an_ignored_signal_interrupts_no_system_call() {
    Subject::build("gcc", "ignored_signals.c", "-O2").check();
}

#[test]
fn a_parent_sees_its_children_stop_and_continue() {
    Subject::build("gcc", "job_control.c", "-O2").check();
}

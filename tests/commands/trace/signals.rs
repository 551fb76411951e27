//! Programs that handle signals, among them those that a tracer would like for itself.

use super::subject::builds;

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

//! Programs that leave functions without returning, or that look at their own stack.

use super::subject::{Subject, builds};

#[test]
fn exceptions_pass_through_several_frames() {
    for subject in builds("exceptions.cpp", "") {
        subject.check();
        let in_handler = "main;rethrower;leaf".to_owned();
        assert!(subject.stacks_of("leaf").contains(&in_handler));
    }
}

#[test]
fn an_exception_leaves_a_signal_handler() {
    for subject in builds("exception_from_handler.cpp", "-fnon-call-exceptions") {
        assert_eq!(subject.check().stacks_of("leaf"), ["main;victim;leaf"]);
    }
}

#[test]
fn rust_panics_unwind() {
    for level in ["-Copt-level=0", "-Copt-level=2"] {
        let flags = format!("{level} --edition=2021");
        Subject::build("rustc", "panic.rs", &flags).check_with(&[], 101);
    }
}

#[test]
fn longjmp_closes_the_frames_that_it_skips() {
    for subject in builds("longjmp.c", "") {
        subject.check();
    }
    Subject::build("gcc", "longjmp.c", "-O2 -D_FORTIFY_SOURCE=2").check();
}

#[test]
fn siglongjmp_leaves_a_handler_whatever_it_interrupted() {
    for subject in builds("siglongjmp.c", "") {
        subject.check();
    }
}

#[test]
fn backtraces_show_the_original_addresses() {
    for subject in builds("backtrace.c", "-rdynamic") {
        subject.check_with(&[], 11);
    }
}

#[test]
fn coroutines_switch_stacks() {
    for subject in builds("coroutines.c", "") {
        assert_eq!(subject.check().stacks_of("resume"), ["main;resume"]);
    }
}

#[test]
fn a_handler_on_another_stack_closes_no_frame() {
    for subject in builds("sigaltstack.c", "") {
        let stacks = subject.check().stacks_of("after_signal");
        assert_eq!(stacks, ["main;interrupted;after_signal"]);
    }
}

#[test]
fn handlers_in_sections_of_their_own_are_reached() {
    Subject::build("clang", "exceptions.cpp", "-O2 -fbasic-block-sections=all").check_output();
    // Without local symbols, nothing says that a cold part belongs to a function.
    Subject::build("gcc", "exceptions.cpp", "-O2 -Wl,-x").check_output();
}

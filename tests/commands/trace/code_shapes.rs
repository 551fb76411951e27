//! Machine code that is hard to move or to put probes in.

use super::subject::{Subject, builds};
use crate::support::*;

#[test]
fn a_tail_call_ends_its_caller() {
    for subject in builds("tail_calls.c", "") {
        subject.check();
        if subject.optimised {
            assert_eq!(subject.stacks_of("is_even"), ["main;is_even"]);
        }
    }
    Subject::build("clang", "tail_calls.c", "-Os -fno-plt").check();
}

#[test]
fn jump_tables_lead_to_the_right_case() {
    for subject in builds("jump_table.c", "").chain(builds("jump_table.c", "-fno-pie -no-pie")) {
        subject.check();
    }
}

#[test]
fn computed_gotos_are_not_calls() {
    for subject in builds("computed_goto.c", "") {
        let stacks = subject.check().stacks_of("leaf");
        assert_eq!(stacks, ["main;by_address;leaf", "main;by_difference;leaf"]);
    }
}

#[test]
fn a_cold_part_belongs_to_its_function() {
    let subject = Subject::build("gcc", "cold_part.c", "-O2");
    let symbols = subject
        .workspace
        .command("nm")
        .arg(&subject.program)
        .succeeds();
    assert!(symbols.stdout.contains("checked.cold"));
    assert_eq!(
        subject.check().stacks_of("complain"),
        ["main;checked;complain"]
    );
}

#[test]
fn functions_of_one_byte_are_counted() {
    for subject in builds("one_byte.c", "-falign-functions=1 -fcf-protection=none") {
        subject.check();
    }
}

#[test]
fn a_loop_at_the_first_instruction_is_no_call() {
    for subject in builds("loop_at_entry.c", "-fcf-protection=none") {
        subject.check();
    }
}

#[test]
fn endbr64_and_notrack_jumps_are_followed() {
    for source in ["jump_table.c", "one_byte.c"] {
        for subject in builds(source, "-fcf-protection=full").filter(|s| s.optimised) {
            subject.check();
        }
    }
}

#[test]
fn retpolines_are_followed() {
    Subject::build(
        "gcc",
        "tail_calls.c",
        "-O2 -fcf-protection=none -mindirect-branch=thunk",
    )
    .check();
    Subject::build("clang", "tail_calls.c", "-O2 -mretpoline").check();
}

#[test]
fn data_among_the_instructions_keeps_its_value() {
    for subject in builds("text_data.c", "") {
        subject.check();
    }
}

#[test]
fn recursion_goes_100_000_deep() {
    for subject in builds("deep_recursion.c", "") {
        let tree = subject.check().view("tree").stdout;
        assert!(tree.contains("[100000] descend\n") && tree.len() < 20 << 20);
        subject.view("folded").says("stacks stop at 1000 frames");
    }
}

#[test]
fn arguments_and_results_of_every_class_are_kept() {
    for subject in builds("arguments.c", "") {
        subject.check();
    }
}

#[test]
fn scratch_registers_flags_and_the_red_zone_are_kept() {
    for subject in builds("scratch_registers.c", "") {
        subject.check();
    }
}

#[test]
fn calls_from_the_loader_and_from_libc_are_counted() {
    for subject in builds("callbacks.c", "") {
        assert_eq!(subject.check().stacks_of("compare"), ["main;compare"]);
    }
}

#[test]
fn a_jump_table_inside_its_function_is_no_code() {
    for compiler in ["gcc", "clang"] {
        let subject = Subject::build(compiler, "table_in_text.S", "-no-pie");
        subject.trace().arg(&subject.program).exits_with(11);
        // One comparison, and three cases.
        assert!(subject.view("lcov").stdout.contains("BRF:5\nBRH:2\n"));
    }
}

#[test]
fn functions_are_entered_past_their_first_instruction() {
    for flags in ["-fPIE -pie", "-fno-pie -no-pie"] {
        for subject in builds(
            "inner_addresses.c",
            &format!("-fcf-protection=none {flags}"),
        ) {
            subject.check();
        }
    }
}

#[test]
fn generate_runs_such_functions_too() {
    let subject = Subject::build(
        "gcc",
        "inner_addresses.c",
        "-fno-pie -no-pie -fcf-protection=none",
    );
    let mut generate = subject.workspace.generate();
    generate.args(["-j1", "--max-iter", "3", "--fail-on-crash", "--"]);
    let rows = generate.arg(&subject.program).succeeds().rows();
    let in_main = Vec::from_iter(rows.iter().filter(|row| row["function"] == "main"));
    assert!(in_main.len() >= 6 && in_main.iter().all(|row| row["verdict"] == "covered"));
}

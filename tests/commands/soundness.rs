//! Seeded slices of the campaigns in `benches/` that look for false proofs.

use std::path::Path;

use crate::support::*;

/// Runs a module of `benches/` on the commands under test.
#[track_caller]
fn python(arguments: &str) -> Finished {
    let commands = Path::new(env!("CARGO_BIN_EXE_generate")).parent();
    Workspace::new()
        .shell(&format!("python3 -B -m {arguments}"))
        .env("PATHLODE_BIN", commands.unwrap())
        .env("PYTHONPATH", repository("benches"))
        .succeeds()
}

#[test]
fn the_judge_fails_on_a_false_verdict_an_unmatched_row_and_on_nothing() {
    python("unittest soundness.test_judge").says("Ran 6 tests");
}

#[test]
fn no_hazard_and_no_random_function_or_program_gets_a_false_proof() {
    let printed = python("symbolic quick").stdout;
    for table in [
        "no false proof",
        "| hazards",
        "| random signatures",
        "| random programs",
        "| callers and machines",
    ] {
        assert!(printed.contains(table), "{printed}");
    }
}

#[test]
fn no_pair_that_a_random_function_makes_is_proved_infeasible() {
    let printed = python("pairs.soundness 4 5 7 1001").stdout;
    assert!(printed.contains("proved wrongly"), "{printed}");
}

//! Allocations that fail, callbacks that are made up, and stubs that write.

use super::{gcov, generate, missed_lines, tests_pass, workspace};
use crate::support::Run;

#[test]
fn gcov_sees_each_branch_taken_that_hangs_on_the_surroundings() {
    let w = workspace();
    let options = "--function '*' --stub sample --stub receive --max-iter 3000";
    let rows = generate(&w, &format!("{options} surroundings.c")).rows();
    assert_eq!(missed_lines(&rows), [0; 0]);
    assert_eq!(gcov(&w, "surroundings.c"), (rows.len(), rows.len()));
    w.shell("gcc -Wall -Wextra -Werror -O2 generated/tests.c surroundings.c && ./a.out")
        .succeeds();
    tests_pass(&w, "surroundings.c");
    assert_eq!(
        w.read("generated/tests.c")
            .matches("result == NULL")
            .count(),
        3
    );
}

#[test]
fn a_crash_after_an_allocation_has_failed_is_not_reported() {
    let w = workspace();
    generate(&w, "--function careless --fail-on-crash surroundings.c");
    assert!(!w.read("generated/tests.c").contains("failing_allocation"));
}

#[test]
fn no_proof_takes_a_stub_to_leave_its_arguments_alone() {
    let w = workspace();
    let options = "--function 'is_*' --stub sample --stub receive --no-search";
    let rows = generate(&w, &format!("{options} surroundings.c")).rows();
    assert!(rows.len() > 10 && rows.iter().all(|it| it["verdict"] != "infeasible"));
}

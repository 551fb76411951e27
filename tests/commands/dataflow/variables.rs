//! Each way that C reaches a variable, and each criterion.

use serde_json::json;

use super::{generate, pairs, workspace};
use crate::support::*;

/// The pairs of `variable` in a function of `shapes.c`, which must be the same for each build.
#[track_caller]
fn check(function: &str, variable: &str, expected: &[&str]) {
    let workspace = workspace();
    for (compiler, flags) in [
        ("gcc", "-shared -fPIC"),
        ("clang", "-shared -fPIC -gdwarf-4"),
    ] {
        let build = workspace.compile(compiler, "dataflow/shapes.c", flags);
        let line = format!(
            "--function {function} --cover all-uses --max-iter 10 {}",
            build.display()
        );
        let rows = generate(&workspace, &line).rows();
        assert_eq!(
            pairs(&workspace, "shapes.c", &rows, variable),
            expected,
            "{compiler}"
        );
    }
}

#[test]
fn a_copy_of_a_struct_defines_each_field() {
    check(
        "fields",
        "to.y",
        &["copy→fields-end covered", "to-y→fields-end covered"],
    );
}

#[test]
fn a_store_to_the_same_element_ends_a_definition() {
    check(
        "elements",
        "table->cells[]",
        &["cell-two→elements-end covered"],
    );
}

#[test]
fn a_store_through_a_pointer_ends_a_definition_by_its_address() {
    check(
        "killed_by_address",
        "first",
        &["both→killed-end infeasible", "through→killed-end covered"],
    );
}

#[test]
fn a_global_pairs_with_its_initial_value_and_with_a_callee() {
    check(
        "across_calls",
        "level",
        &["level→across-end covered", "raise→across-end covered"],
    );
}

#[test]
fn memset_defines_what_it_fills() {
    check(
        "filled",
        "buffer[]",
        &["first-byte→filled-end covered", "memset→filled-end covered"],
    );
}

#[test]
fn sscanf_defines_what_it_changes() {
    check(
        "scanned",
        "number",
        &["number→scanned-end covered", "sscanf→scanned-end covered"],
    );
}

#[test]
fn an_argument_on_the_stack_is_defined_on_the_first_line() {
    check(
        "on_the_stack",
        "seventh",
        &["seventh→stack-end covered", "stack→stack-end covered"],
    );
}

#[test]
fn a_pair_across_a_recursive_call_is_covered() {
    check("recursive", "calls", &["outer→innermost covered"]);
}

#[test]
fn a_definition_past_the_bound_on_loops_is_not_called_infeasible() {
    let workspace = workspace();
    let rows = generate(
        &workspace,
        "--function late --cover all-uses --strategy symbolic shapes.c",
    )
    .rows();
    assert_eq!(
        pairs(&workspace, "shapes.c", &rows, "seen"),
        ["late→late-end covered", "unseen→late-end covered"]
    );
    assert!(
        rows.iter()
            .all(|row| !row["reason"].contains("contradicts a proof"))
    );
}

#[test]
fn all_defs_has_one_row_a_definition_with_a_use_that_its_test_reaches() {
    let workspace = workspace();
    let rows = generate(
        &workspace,
        "--function killed_by_address --cover all-defs shapes.c",
    )
    .rows();
    assert_eq!(rows.iter().filter(|row| row["variable"] == "n").count(), 1);
    assert_eq!(
        pairs(&workspace, "shapes.c", &rows, "*chosen"),
        ["through→killed-end covered"]
    );
}

#[test]
fn all_du_paths_has_one_row_a_way_and_proves_the_one_that_no_input_takes() {
    let workspace = workspace();
    let rows = generate(
        &workspace,
        "--function diamonds --cover all-du-paths shapes.c",
    )
    .rows();
    let mut expected = vec!["diamonds→diamonds-end covered"; 3];
    expected.push("diamonds→diamonds-end infeasible");
    assert_eq!(pairs(&workspace, "shapes.c", &rows, "b"), expected);
    assert!(rows.iter().all(|row| row["kind"] == "du-path"));

    let listed = generate(
        &workspace,
        "--function diamonds --cover all-du-paths --max-du-paths 2 --list shapes.c",
    );
    assert_eq!(
        pairs(
            &workspace,
            "shapes.c",
            &listed.says("--max-du-paths").rows(),
            "b"
        )
        .len(),
        2
    );
}

#[test]
fn every_searcher_finds_two_simultaneous_equalities() {
    let workspace = workspace();
    for options in [
        "--searcher depth-first",
        "--searcher random",
        "--without distance --without cut-points",
    ] {
        let line =
            format!("--function needle --cover all-uses --strategy symbolic {options} shapes.c");
        let rows = generate(&workspace, &line).rows();
        assert_eq!(
            pairs(&workspace, "shapes.c", &rows, "found"),
            ["needle→needle-end covered"]
        );
    }
}

#[test]
fn an_optimised_build_names_the_variables_that_it_keeps_in_registers() {
    let workspace = workspace();
    let build = workspace.compile("gcc", "dataflow/shapes.c", "-O2 -shared -fPIC");
    generate(
        &workspace,
        &format!("--function late --cover all-uses {}", build.display()),
    )
    .says("seen in late");
    let mut left: Vec<String> = workspace
        .rows("generated/unfollowed.csv")
        .iter()
        .map(|row| row["variable"].clone())
        .collect();
    left.sort();
    assert_eq!(left, ["i", "n", "seen"]);
}

#[test]
fn an_option_that_would_do_nothing_is_refused() {
    let workspace = workspace();
    for options in [
        "--searcher random",
        "--cover all-uses --max-du-paths 3",
        "--cover all-uses --searcher random --without distance",
    ] {
        workspace
            .shell(&format!("generate --function late {options} shapes.c"))
            .exits_with(2)
            .says(" with --");
    }
}

#[test]
fn the_report_shows_the_pairs_of_one_variable_on_the_source() {
    let workspace = workspace();
    generate(
        &workspace,
        "--function killed_by_address --cover all-uses shapes.c",
    );
    let mut page = workspace.browse("generated/report.html");
    page.pick("variable", "first");
    page.click("#listing button", "");
    let standings = page.eval("return all('#listing button').map((it) => it.dataset.standing)");
    assert_eq!(standings, json!(["proved", "added"]));
    assert!(page.text("#listing .related").contains("both"));
}

#[test]
fn a_static_variable_of_another_file_costs_no_test() {
    let w = workspace();
    w.write(
        "log.c",
        "static int last;\nvoid note(int x) { last = x; }\n",
    );
    w.write(
        "f.c",
        "void note(int);\nint f(int x) { note(x + 1); return x > 3 ? x : 0; }\n",
    );
    let line = "CFLAGS=log.c generate --function f --cover all-uses f.c";
    let rows = w.shell(line).succeeds().rows();
    assert!(
        rows.len() >= 3 && rows.iter().all(|row| row["verdict"] == "covered"),
        "{rows:?}"
    );
}

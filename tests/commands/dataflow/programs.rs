//! Whole programs: measuring a suite, and generating what it lacks.

use super::{generate, pairs, workspace};
use crate::support::*;

fn counter_with_suite(flags: &str) -> (Workspace, String) {
    let workspace = workspace();
    let program = workspace.compile("gcc", "dataflow/counter.c", flags);
    workspace.write("count.txt", "+?");
    workspace.write("clear.txt", "0");
    workspace.write(
        "tests.csv",
        "name,args,stdin\ncount,,count.txt\nclear,,clear.txt\n",
    );
    (workspace, program.display().to_string())
}

#[test]
fn measuring_says_which_pairs_a_suite_makes_and_searches_for_none() {
    for flags in ["-O0", "-O0 -no-pie -fno-pie"] {
        let (workspace, program) = counter_with_suite(flags);
        let rows = generate(
            &workspace,
            &format!("--cover all-uses --suite tests.csv --measure -- {program}"),
        )
        .rows();
        let expected = [
            "add→add unknown",
            "add→print covered",
            "reset→add unknown",
            "reset→print unknown",
            "start→add covered",
            "start→print unknown",
        ];
        assert_eq!(
            pairs(&workspace, "counter.c", &rows, "count"),
            expected,
            "{flags}"
        );
        assert_eq!(workspace.rows("generated/suite.csv").len(), 2);
    }
}

#[test]
fn only_what_the_suite_lacks_gets_a_new_test() {
    let (workspace, program) = counter_with_suite("-O0");
    let rows = generate(
        &workspace,
        &format!("--cover all-uses --suite tests.csv -- {program}"),
    )
    .rows();
    let counts: Vec<&Row> = rows
        .iter()
        .filter(|row| row["variable"] == "count")
        .collect();
    assert!(
        counts.iter().all(|row| row["verdict"] == "covered"),
        "{counts:?}"
    );
    assert_eq!(
        counts.iter().filter(|row| row["test"] == "count").count(),
        2
    );
    assert_eq!(
        counts
            .iter()
            .filter(|row| row["test"].starts_with("test-"))
            .count(),
        4
    );
    workspace
        .trace()
        .args(["--suite", "generated/suite.csv", &program])
        .succeeds();
}

#[test]
fn a_test_program_measures_the_functions_that_it_calls() {
    let workspace = workspace();
    let main = workspace.write(
        "main.c",
        "#include \"shapes.c\"\nint main(void) { return across_calls(0) - 3; }\n",
    );
    let program = workspace.compile("gcc", main, "-O0");
    let rows = generate(
        &workspace,
        &format!("--cover all-uses --measure -- {}", program.display()),
    )
    .rows();
    assert_eq!(
        pairs(&workspace, "shapes.c", &rows, "level"),
        ["level→across-end covered", "raise→across-end unknown"]
    );
}

#[test]
fn a_pair_that_only_unforeseen_aliasing_makes_is_added_when_a_run_makes_it() {
    let workspace = workspace();
    let text = "#include \"shapes.c\"\nint main(void) { int x = 0; return aliased(&x, memchr(&x, 0, 4)) - 1; }\n";
    let program = workspace.compile("gcc", workspace.write("main.c", text), "-O0 -fno-builtin");
    let rows = generate(
        &workspace,
        &format!("--cover all-uses --measure -- {}", program.display()),
    )
    .rows();
    assert_eq!(
        pairs(&workspace, "shapes.c", &rows, "*right"),
        ["left→right covered"]
    );
    assert_eq!(
        rows.iter()
            .filter(|row| row["target"].ends_with("+unlisted"))
            .count(),
        1
    );
}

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
        !counts.is_empty() && counts.iter().all(|row| row["verdict"] == "covered"),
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

#[test]
fn a_merge_keeps_the_test_paths_of_each_shard_and_the_unfollowed_variables() {
    let workspace = workspace();
    let text = "#include <stdio.h>\nint main(void) {\n register int kept = 1;\n int c = getchar(), n = 0;\n if (c > 100) n = 1;\n if (c & 1) n += kept;\n return n;\n}\n";
    let program = workspace.compile("gcc", workspace.write("main.c", text), "-O0");
    let mut paths = Vec::new();
    for shard in 0..2 {
        let options = format!("--strategy ga --max-iter 10 --shard {shard}/2 -o s{shard}");
        generate(
            &workspace,
            &format!("--cover all-uses {options} -- {}", program.display()),
        );
        let rows = workspace.rows(format!("s{shard}/test-paths.csv"));
        paths.extend(rows.iter().map(|row| format!("{shard} {}", row["path"])));
    }
    generate(&workspace, "--merge s1 s0");
    let merged = workspace.rows("generated/test-paths.csv");
    let with_part = |row: &Row| format!("{} {}", row["part"], row["path"]);
    assert_eq!(merged.iter().map(with_part).collect::<Vec<_>>(), paths);
    let tests = workspace.rows("generated/suite.csv");
    let covered = merged.iter().filter(|row| row["verdict"] == "covered");
    assert!(covered.clone().count() > 0);
    for row in covered {
        assert!(tests.iter().any(|test| test["name"] == row["test"]));
    }
    assert_eq!(
        workspace.read("generated/unfollowed.csv"),
        "function,variable,line\nmain,kept,3\n"
    );
}

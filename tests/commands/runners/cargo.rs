//! `cargo test`.

use super::project::*;
use crate::support::*;

const CARGO: &str = "cargo test --offline --target-dir target";

#[test]
fn tests_and_doc_tests_get_cargos_verdicts_and_only_the_library_counts() {
    let workspace = built("mv Cargo.toml.in Cargo.toml");
    let printed = workspace
        .shell(&format!("{CARGO} --no-fail-fast"))
        .finish()
        .stdout;
    let result = |line: &str| {
        let (name, result) = line.strip_prefix("test ")?.split_once(" ... ")?;
        let name = name
            .trim_end_matches(" - should panic")
            .trim_end_matches(" - compile fail");
        let verdict = match result {
            "ok" => "passed",
            "ignored" => "skipped",
            _ => "failed",
        };
        Some((name.to_owned(), verdict.to_owned()))
    };
    let mut expected = Verdicts::from_iter(printed.lines().filter_map(result));
    // Two executables have a `low`, and one has no harness to report anything.
    let low = expected.remove("low").unwrap();
    let others = [
        "grade/src/lib.rs/low",
        "grade/tests/outside.rs/low",
        "unharnessed",
    ];
    expected.extend(others.map(|name| (name.to_owned(), low.clone())));
    assert_agrees(&workspace, CARGO, &expected);

    assert_eq!(covered_files(&workspace, ""), ["lib.rs"]);
    let functions = lines(
        &workspace,
        "trace -r traces --format lcov | sed -n 's/^FN:.*,//p'",
    );
    assert_eq!(functions, ["grade::grade"]);
    let reasons = reasons(&workspace, "");
    let alike = [others[0], others[1], "tests::also_low"].map(|name| &reasons[name]);
    assert_eq!(
        alike.iter().filter(|reason| **reason == "similar").count(),
        2,
        "{reasons:?}"
    );
    assert_eq!(reasons["src/lib.rs - grade (line 4)"], "unrecorded");

    let filtered = lines(
        &workspace,
        &format!("trace --tests --list -- {CARGO} --lib -- tests:: --skip panic"),
    );
    assert_eq!(filtered, ["tests::also_low"]);
    let moved =
        format!("echo 'src/lib.rs - grade (line 99)' | trace --tests --list --select - -- {CARGO}");
    assert_eq!(lines(&workspace, &moved).len(), 5);
    let example = format!("trace --tests -- {CARGO} --doc");
    workspace
        .shell(&example)
        .exits_with(1)
        .says("the example is wrong");
}

//! The cases of GoogleTest, Catch2 and doctest.

use super::project::*;
use crate::support::*;

const GTEST: &str = "gcc -g -shared -fPIC grade.c -o libgrade.so
    g++ -g tests/cases_gtest.cc libgrade.so -Wl,-rpath,$PWD -lgtest_main -lgtest -o unit";

fn expect(lists: [&[&str]; 3]) -> Verdicts {
    let kinds = lists.into_iter().zip(["passed", "failed", "skipped"]);
    let pairs = kinds.flat_map(|(names, kind)| {
        names
            .iter()
            .map(move |name| (name.to_string(), kind.to_owned()))
    });
    pairs.collect()
}

#[test]
fn googletests_cases_are_runs_of_their_own_that_hold_what_each_runs_alone() {
    let workspace = built(GTEST);
    let passed = [
        "Grade.Low",
        "Grade.AlsoLow",
        "Process.KnowsItsOwnThread",
        "ProcessDeathTest.Dies",
        "Points/High.Passes/0",
        "Points/High.Passes/1",
        "Typed/0.Zero",
        "Typed/1.Zero",
        "Bad.ComesLast",
    ];
    let expected = expect([
        &passed,
        &["Bad.Fails", "Bad.Crashes"],
        &["Grade.Skips", "Grade.DISABLED_Off"],
    ]);
    assert_agrees(&workspace, "./unit", &expected);
    // The first case of a worker starts the process that the others are copies of.
    for case in ["Grade.Low", "Bad.ComesLast"] {
        let calls = |folder| {
            lines(
                &workspace,
                &format!("trace -r {folder} --format tree | grep -v '{case}'"),
            )
        };
        let alone =
            format!("rm -rf alone; trace -o alone --name {case} ./unit --gtest_filter={case}");
        workspace.shell(&alone).succeeds();
        assert_eq!(calls(format!("traces/{case}-*")), calls("alone".into()));
    }
    let constructed = lines(&workspace, "trace -r traces --reaching set_mark");
    assert_eq!(constructed.len(), expected.len() - 1);

    assert_eq!(covered_files(&workspace, ""), ["grade.c"]);
    assert_eq!(
        covered_files(&workspace, "--file tests"),
        ["cases_gtest.cc"]
    );
    let summary = workspace
        .shell("trace -r traces --format summary")
        .succeeds();
    assert!(
        summary
            .stdout
            .contains("1 file of the tests and their framework"),
        "{}",
        summary.stdout
    );
    let reasons = reasons(&workspace, "");
    assert!([&reasons["Grade.Low"], &reasons["Grade.AlsoLow"]].contains(&&"similar".to_owned()));

    let tests = "add_test(unit ./unit --gtest_filter=Grade.*)
        add_test(found ./unit --gtest_filter=Grade.Low)
        add_test(gone ./unit --gtest_filter=Grade.Gone)
        add_test(whole ./unit --gtest_filter=Bad.F*:Grade.*)
        set_tests_properties(whole PROPERTIES WILL_FAIL TRUE)";
    workspace.write("CTestTestfile.cmake", tests);
    let passed = ["unit/Grade.Low", "unit/Grade.AlsoLow", "found", "whole"];
    let skipped = ["unit/Grade.Skips", "unit/Grade.DISABLED_Off"];
    assert_agrees(&workspace, "ctest", &expect([&passed, &["gone"], &skipped]));
}

#[test]
fn a_case_starts_in_the_folder_that_a_fixture_has_made_anew() {
    let workspace = built("mkdir work");
    workspace.write("tests/in_folder.cc", "#include <doctest/doctest.h>\n#include <unistd.h>\nTEST_CASE(\"here\") { CHECK(getcwd(nullptr, 0)); }");
    workspace
        .shell("g++ -g doctested.cc tests/in_folder.cc -o unit")
        .succeeds();
    let tests = format!(
        "add_test(a {0}/unit -tc=here)\nadd_test(b {0}/unit -tc=here)\nadd_test(c {0}/unit -tc=here)
        add_test(renew sh -c \"sleep 0.5; rmdir work; mkdir work\")
        add_test(d {0}/unit -tc=here)\nadd_test(e {0}/unit -tc=here)
        set_tests_properties(a b c d e PROPERTIES WORKING_DIRECTORY {0}/work)
        set_tests_properties(renew PROPERTIES DEPENDS \"a;b;c\")
        set_tests_properties(d e PROPERTIES DEPENDS renew)",
        workspace.root().display()
    );
    workspace.write("CTestTestfile.cmake", tests);
    workspace
        .shell("trace --tests -j2 -- ctest")
        .succeeds()
        .says("6 passed");
}

#[test]
fn catch2s_cases_are_chosen_by_any_name() {
    let workspace = built("g++ -g tests/cases_catch2.cc -lCatch2WithMain -o unit");
    let odd = [
        "plain, with [odd] \"marks\" and \\ too",
        "~tilde",
        "-dash",
        "#hash",
    ];
    let passed = [
        &odd[..],
        &["plain", "should fail", "sized - char", "exclude:me"],
    ]
    .concat();
    let all = verdicts(&workspace, "-- ./unit");
    assert_eq!(
        all,
        expect([&passed, &["fails", "sized - int", "twin, Twin"], &[]])
    );
    let tagged = verdicts(&workspace, "-- ./unit --order lex '[b],hidden'");
    assert_eq!(tagged, expect([&odd, &["hidden"], &[]]));
}

#[test]
fn doctests_cases_are_told_apart_and_their_bodies_do_not_count() {
    let workspace = built("g++ -g doctested.cc -o unit");
    let expected = expect([
        &["one, *", "known", "unit/twin"],
        &["unit/twin-2"],
        &["off"],
    ]);
    assert_agrees(&workspace, "./unit", &expected);
    let counted = lines(
        &workspace,
        "trace -r traces --format lcov | sed -n 's/^DA:\\([0-9]*\\),.*/\\1/p'",
    );
    assert_eq!(counted, ["4", "5", "6"]);
    // doctest breaks at a failed check if it finds a tracer.
    workspace
        .shell("clang++ -g -O2 doctested.cc -o fast; trace ./fast -tc=known")
        .succeeds();
}

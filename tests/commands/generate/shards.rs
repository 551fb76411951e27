//! `--shard`, `--merge` and `--resume`.

use super::{assert_covered, generate, missed};
use crate::support::*;

#[test]
fn shards_merge_to_every_target_in_any_order() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "generate/verdicts.c", "-O0");
    for shard in 0..3 {
        generate(
            &workspace,
            &format!("--max-iter 8 --shard {shard}/3 -o s{shard}"),
            &program,
        )
        .succeeds();
    }
    workspace
        .shell("generate --merge s0 s2")
        .exits_with(1)
        .says("1/3");
    let merged = workspace.shell("generate --merge s0 s1 s2").succeeds();
    assert_eq!(
        workspace
            .shell("generate --merge s2 s0 s1 s0 -o other")
            .succeeds()
            .stdout,
        merged.stdout
    );
    assert_eq!(
        workspace.read("other/suite.csv"),
        workspace.read("generated/suite.csv")
    );

    let ids = |rows: Vec<Row>| {
        rows.into_iter()
            .map(|row| row["target"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        ids(merged.rows()),
        ids(generate(&workspace, "--list", &program).succeeds().rows())
    );
    assert_covered(&merged.rows(), "keyword");
    let tests = workspace.rows("generated/suite.csv");
    for row in merged
        .rows()
        .iter()
        .filter(|row| row["verdict"] == "covered")
    {
        assert!(
            tests.iter().any(|test| test["name"] == row["test"]),
            "{row:?}"
        );
    }
    workspace
        .trace()
        .args(["--suite", "generated/suite.csv"])
        .arg(&program)
        .succeeds();
}

#[test]
fn a_resumed_search_keeps_its_tests_and_its_iterations() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "generate/verdicts.c", "-O0");
    let first = generate(&workspace, "--max-iter 8 --resume", &program)
        .succeeds()
        .rows();
    // Random search alone would never guess the keyword.
    let resumed = generate(
        &workspace,
        "--max-iter 9 --resume --strategy random --population 1",
        &program,
    )
    .succeeds()
    .rows();
    assert_covered(&resumed, "keyword");
    let impossible = missed(&resumed, "impossible");
    assert_eq!(
        [&impossible["verdict"], &impossible["iterations"]],
        ["likely-infeasible", "9"]
    );
    let runs = |row: &Row| row["executions"].parse::<u64>().unwrap();
    assert!(
        (1..200).contains(&(runs(impossible) - runs(missed(&first, "impossible")))),
        "{impossible:?}"
    );
    let other = workspace.compile("gcc", "generate/verdicts.c", "-O1");
    generate(&workspace, "--resume", &other)
        .exits_with(1)
        .says("another build");
}

#[test]
fn a_killed_search_resumes_with_what_it_had_found() {
    let workspace = Workspace::new();
    let program = workspace.compile("gcc", "generate/verdicts.c", "-O0");
    let mut search = generate(&workspace, "-q --max-time 600", &program);
    let mut search = search.spawn().unwrap();
    let mut is_saved = workspace.shell(
        "cd generated/.pathlode-finds-*; grep -l 'open sesame' $(tail -n +2 suite.csv | cut -d, -f3)",
    );
    wait_until("the keyword is saved", || {
        is_saved.output().unwrap().status.success()
    });
    search.kill().unwrap();
    search.wait().unwrap();

    let blind = "--resume --max-iter 1 --strategy random --population 1";
    assert_covered(
        &generate(&workspace, blind, &program).succeeds().rows(),
        "keyword",
    );
    let mut hidden = workspace.shell("find generated -name '.pathlode-*-*'");
    assert_eq!(hidden.succeeds().stdout, "");
}

#[test]
fn a_generated_folder_of_version_1_still_merges_and_replays() {
    let workspace = Workspace::new();
    let stored = fixture("stored/version-1");
    let merged = workspace.generate().arg("--merge").arg(&stored).succeeds();
    assert_eq!(merged.rows().len(), 2);
    assert_covered(&merged.rows(), "main");

    let program = workspace.compile("gcc", "stored/first.c", "");
    for suite in [stored.join("suite.csv"), "generated/suite.csv".into()] {
        let mut replay = workspace.trace();
        replay.arg("--suite").arg(suite).arg(&program);
        replay.succeeds().says("Recorded 2 runs");
    }
}

#[test]
fn a_proof_does_not_outlive_a_change_to_a_library_of_the_program() {
    let workspace = Workspace::new();
    workspace.write(
        "p.c",
        "void start(void); volatile int ready;
         int main(int argc, char **argv) { start(); ready = 0; if (ready) return 1; return 0; }",
    );
    workspace.write("quiet.c", "void start(void) {}");
    workspace.write(
        "racing.c",
        "#include <pthread.h>
         extern volatile int ready;
         static void *set(void *none) { for (;;) ready = 1; }
         void start(void) { pthread_t t; if (ready) pthread_create(&t, 0, set, 0); }",
    );
    let has_proof = |script: &str| {
        let search = "generate --resume --max-iter 2 --strategy symbolic -- ./p";
        let rows = workspace
            .shell(&format!("{script} && {search}"))
            .succeeds()
            .rows();
        rows.iter().any(|row| row["verdict"] == "infeasible")
    };
    assert!(has_proof(
        "gcc -shared -fPIC quiet.c -o libs.so && gcc -g -rdynamic p.c -L. -ls -Wl,-rpath,$PWD -o p"
    ));
    assert!(!has_proof("gcc -shared -fPIC racing.c -o libs.so"));
}

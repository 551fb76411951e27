//! The commands that the manual prints, run as they stand there.

use crate::support::*;

/// The first block of shell commands under a heading.
fn commands(page: &str, heading: &str) -> String {
    let text = std::fs::read_to_string(repository(page)).unwrap();
    let section = text.split_once(&format!("## {heading}\n")).unwrap().1;
    let block = section.split_once("```sh\n").unwrap().1;
    block.split_once("```").unwrap().0.to_owned()
}

#[test]
fn the_recipes_for_a_projects_tests_rerun_two_of_three() {
    for (page, heading) in [("README.md", "Use it"), ("docs/ci.md", "Fewer tests")] {
        let workspace = Workspace::new();
        let mut copy = workspace.command("cp");
        copy.arg("-R").arg(fixture("project/.")).arg(".").succeeds();
        let build = "cmake -B build -DCMAKE_BUILD_TYPE=Debug; cmake --build build";
        workspace.shell(build).succeeds();
        let finished = workspace.shell(&commands(page, heading)).succeeds();
        finished.says("3 tests: 3 passed").says("2 tests: 2 passed");
    }
}

#[test]
fn the_parallel_recipe_records_every_row_once() {
    let workspace = Workspace::new();
    let rows: String = (0..20).map(|n| format!("t{n:02},{}\n", n - 10)).collect();
    workspace.write("tests/suite.csv", format!("name,args\n{rows}"));
    std::fs::copy(
        workspace.compile("gcc", "project/sign.c", ""),
        workspace.path("gzip"),
    )
    .unwrap();
    std::os::unix::fs::symlink(repository("recipes"), workspace.path("recipes")).unwrap();
    let recipe = commands("docs/clusters.md", "GNU parallel");
    workspace
        .shell(&format!("{recipe}{recipe}mine traces"))
        .env("HOME", workspace.root())
        .succeeds();

    let names: Vec<_> = workspace
        .rows("mined/runs.csv")
        .iter()
        .map(|row| row["name"].clone())
        .collect();
    assert_eq!(
        names,
        (0..20).map(|n| format!("t{n:02}")).collect::<Vec<_>>()
    );
    assert_eq!(workspace.read("shards.joblog").lines().count(), 1 + 8);
}

#[test]
fn the_readmes_pipeline_grows_a_suite_from_one_run() {
    let workspace = Workspace::new();
    let stand_in = workspace.compile("gcc", "stored/first.c", "");
    std::fs::copy(stand_in, workspace.path("gzip")).unwrap();
    let script = commands("README.md", "Tests for a program")
        .replace("./gzip input", "./gzip input < input");
    workspace.write("input", "a");
    workspace.shell(&script).succeeds();
    let tests = workspace.rows("generated/suite.csv");
    let statuses: Vec<_> = tests.iter().map(|test| test["status"].as_str()).collect();
    assert_eq!(statuses, ["0", "3"]);
}

#[test]
fn the_readmes_unit_tests_compile_and_pass() {
    let workspace = Workspace::new();
    std::fs::copy(fixture("subjects/classic.c"), workspace.path("classic.c")).unwrap();
    let script = commands("README.md", "Unit tests for one function");
    let generated = workspace.shell(&script).succeeds();
    generated.says("34 targets: 34 covered");
}

/// The script of a CI job: the lines of the first block scalar under a heading.
fn job_script(heading: &str) -> String {
    let text = std::fs::read_to_string(repository("docs/ci.md")).unwrap();
    let section = text.split_once(&format!("### {heading}\n")).unwrap().1;
    let block = section.split_once(" |\n").unwrap().1;
    let indent = &block[..block.len() - block.trim_start().len()];
    let lines = block.lines().map_while(|line| line.strip_prefix(indent));
    lines.map(|line| format!("{line}\n")).collect()
}

#[test]
fn the_merge_request_recipes_fail_on_a_change_that_no_test_runs() {
    let workspace = Workspace::new();
    let mut copy = workspace.command("cp");
    copy.arg("-R").arg(fixture("project/.")).arg(".").succeeds();
    let history = "commit() { git add -A; git -c user.name=a -c user.email=a@b commit -qm $1; }
        git init -q; commit old; git update-ref refs/remotes/origin/main HEAD
        echo 'int added(void) { return 1; }' >> sign.c; commit new";
    workspace.shell(history).succeeds();
    let job = |heading| {
        let mut job = workspace.shell(&job_script(heading));
        job.env("GITHUB_BASE_REF", "main")
            .env("GITHUB_STEP_SUMMARY", "step.md");
        job.env("CI_MERGE_REQUEST_DIFF_BASE_SHA", "HEAD~")
            .exits_with(1)
    };
    job("GitHub Actions").says("0 of 1 lines ran");
    assert!(
        workspace
            .read("step.md")
            .contains("| `sign.c` | 0.0% (0/1) |")
    );
    assert!(job("GitLab CI").stdout.contains("sign.c: not run: "));
    assert!(
        workspace
            .read("coverage.xml")
            .contains(r#"filename="sign.c""#)
    );
}

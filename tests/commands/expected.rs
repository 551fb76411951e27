//! Suites that state their tests' output and files.

use crate::support::*;

const STEADY: [&str; 7] = ["sum", "name", "path", "locale", "age", "long", "move"];
const UNSTEADY: [&str; 12] = [
    "year", "child", "took", "pid", "folder", "self", "address", "width", "umask", "mode",
    "changed", "coin",
];

fn build(workspace: &Workspace, name: &str, compiler: &str, flags: &str) {
    let program = workspace.compile(compiler, "generate/speaks.c", flags);
    std::fs::copy(program, workspace.path(name)).unwrap();
}

/// A suite as a spreadsheet saves it, after `--update`.
fn updated() -> (Workspace, Finished) {
    let workspace = Workspace::new();
    build(&workspace, "speaks", "gcc", "");
    workspace.write("tests/files/in", "12");
    let verbs = STEADY.iter().chain(&UNSTEADY).chain(&["log", "git"]);
    let rows =
        String::from_iter(verbs.map(|verb| format!("{verb};{verb};files/in;files;\"a; b\"\r\n")));
    workspace.write(
        "tests/suite.csv",
        format!("My tests\r\nName;Args;Stdin;Dir;Remark\r\n{rows}"),
    );
    let finished = workspace
        .shell("trace --suite tests --update ./speaks")
        .succeeds();
    (workspace, finished)
}

#[test]
fn only_what_repeats_is_stored_and_another_build_passes_after_a_checkout() {
    let (workspace, finished) = updated();
    finished
        .says("does not check stdout of 12 tests")
        .says("some files of 2 tests (log, git): not repeatable");
    let text = workspace.read("tests/suite.csv");
    assert!(
        text.starts_with("My tests\r\nName;Args;Stdin;Dir;Remark;status;"),
        "{text}"
    );
    assert!(text.contains("\r\nsum;sum;files/in;files;\"a; b\";0;expected/sum.stdout;expected/empty;expected/unchanged"));
    let stored = |name: &str| workspace.path(format!("tests/expected/{name}")).exists();
    assert!(
        UNSTEADY
            .iter()
            .all(|verb| !stored(&format!("{verb}.stdout")))
    );
    assert_eq!(
        workspace.read("tests/expected/sum.stdout"),
        "sum\n99\nend\n"
    );
    assert_eq!(workspace.read("tests/expected/year.stderr"), "steady\n");
    assert!(
        workspace
            .read("tests/expected/long.stdout")
            .contains("99999 bytes")
    );

    build(&workspace, "speaks-O2", "clang", "-O2");
    let elsewhere = "git init -q; echo '*.log' > .gitignore; git add tests
        git -c user.name=a -c user.email=a@example.org commit -qm suite; umask 077; git clone -q . copy
        find copy/tests -exec touch -d 2001-02-03 {} +
        for locale in C C.UTF-8; do LC_ALL=$locale trace --suite copy/tests ./speaks-O2 || exit; done";
    workspace.shell(elsewhere).succeeds();
    let again = workspace
        .shell("trace --suite tests --update ./speaks")
        .succeeds();
    again.says("Stored new results for 0 of 21 tests");
    assert_eq!(workspace.read("tests/suite.csv"), text);
}

#[test]
fn each_wrong_result_fails_the_suite_with_its_difference_until_it_is_accepted() {
    let (workspace, _) = updated();
    let faults = [
        "sum: stdout differs\n    stdout differs at line 2:\n    - 99\n    + -1\n",
        "long: stdout differs",
        "move: in should not be there",
        "move: out is missing, other should not be there",
        "move: out differs",
    ];
    for (bug, fault) in (1..).zip(faults) {
        build(&workspace, "speaks", "gcc", &format!("-DBUG={bug}"));
        let replay = |options| workspace.shell(&format!("trace --suite tests {options} ./speaks"));
        replay("--junit out.xml")
            .exits_with(1)
            .says(fault)
            .says("1 with other output");
        assert!(workspace.read("out.xml").contains("failures=\"1\""));
        replay("--resume").exits_with(1).says("20 recorded before");
        replay("--status-only").succeeds();
    }
    let accept = "trace --suite tests --update ./speaks; trace --suite tests ./speaks";
    workspace.shell(accept).succeeds().says("for 1 of 21");
    assert_eq!(workspace.read("tests/expected/move.files/out"), "12more");
}

#[test]
fn an_update_keeps_to_the_suites_columns_and_never_writes_over_an_input() {
    let workspace = Workspace::new();
    build(&workspace, "speaks", "gcc", "");
    workspace.write("in", "12");
    workspace.write("own", "old");
    workspace.write(
        "suite.csv",
        "name,args,stdin,expect_stdout\na,sum,in,in\nb,sum,,own\n",
    );
    workspace
        .shell("trace --suite suite.csv ./speaks")
        .exits_with(1);
    workspace
        .shell("trace --suite suite.csv --update ./speaks")
        .succeeds();
    assert_eq!(
        [workspace.read("in"), workspace.read("own")],
        ["12", "sum\n-2\nend\n"]
    );
    workspace.write(
        "linked.csv",
        "name,args,status,expect_stdout\nc,name,3,link\nd,pid,0,own\n",
    );
    workspace
        .shell("ln -s in link; trace --suite linked.csv --update ./speaks")
        .succeeds()
        .says("status of 1 test (c from 3 to 0)")
        .says("emptied an expect_ cell of 1 test (d)");
    assert_eq!(workspace.read("in"), "12");
    let rows = workspace.rows("suite.csv");
    assert_eq!(rows[0]["expect_stdout"], "expected/a.stdout");
    assert!(!rows[0].contains_key("expect_stderr") && !rows[0].contains_key("status"));
}

#[test]
fn the_suites_of_generate_and_of_mine_with_expect_catch_a_wrong_sum() {
    let workspace = Workspace::new();
    build(&workspace, "speaks", "gcc", "");
    build(&workspace, "wrong", "gcc", "-DBUG=1");
    let write = "printf 12 > in; trace ./speaks sum < in
        mine traces -o plain; mine traces --expect | generate --max-iter 20
        for k in 0 1; do generate --max-iter 20 --shard $k/2 -o $k; done; generate --merge 0 1 -o merged";
    workspace.shell(write).succeeds();
    assert!(!workspace.path("plain/expected").exists());
    for suite in ["mined", "generated", "merged"] {
        let replay =
            |program| workspace.shell(&format!("trace --suite {suite} -o replays {program}"));
        replay("./speaks").succeeds();
        replay("./wrong").exits_with(1).says("stdout differs");
    }
    // What an update adds is not in the way of the next results.
    workspace
        .shell("trace --suite plain --update -o replays ./speaks; mine traces -o plain --expect")
        .succeeds();
}

//! The kept set, fed to the tools that it is meant for.

use serde_json::{Value, json};

use super::sketch;
use crate::support::*;

/// The first two are kept. The others have names that a careless pattern would match too.
const NAMES: [&str; 4] = ["c++.io(1)", "parse", "parse2", "ccxio1"];

fn workspace() -> Workspace {
    let w = Workspace::new();
    for (name, calls) in NAMES.into_iter().zip(["a)b)", "c)", "c)c)", "a)a)b)"]) {
        sketch(&w, name, calls);
    }
    w
}

#[test]
fn ctest_runs_just_the_kept_tests() {
    let w = workspace();
    w.write(
        "CTestTestfile.cmake",
        NAMES
            .map(|name| format!("add_test([[{name}]] true)\n"))
            .concat(),
    );
    let output = w
        .shell(r#"ctest --show-only=json-v1 -R "$(mine events --format regex)""#)
        .succeeds();
    let listing: Value = serde_json::from_str(&output.stdout).unwrap();
    let tests: Vec<_> = listing["tests"]
        .as_array()
        .unwrap()
        .iter()
        .map(|test| &test["name"])
        .collect();
    assert_eq!(tests, NAMES[..2]);
}

#[test]
fn names_and_json_are_printed_as_they_are_saved() {
    let w = workspace();
    let names = w.shell("mine events --format names").succeeds().stdout;
    assert_eq!([names, w.read("mined/kept.txt")], ["c++.io(1)\nparse\n"; 2]);
    let printed = w.shell("mine events --format json").succeeds().stdout;
    assert_eq!(printed, w.read("mined/kept.json"));
    let document: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(document["kept"][1]["stands_for"], json!(["parse2"]));
    assert_eq!(document["summary"]["runs"], json!({"all": 4, "kept": 2}));
}

#[test]
fn a_name_is_no_formula_in_a_spreadsheet() {
    let w = Workspace::new();
    sketch(&w, "=1+1", "@)");
    w.shell("mine events --matrix > mined.csv").succeeds();
    for file in [
        "mined.csv",
        "mined/runs.csv",
        "mined/nodes.csv",
        "mined/vectors.csv",
        "mined/patterns.csv",
    ] {
        assert!(
            w.rows(file)[0]
                .values()
                .all(|cell| !cell.starts_with(['=', '@'])),
            "{file}"
        );
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_the_folder_is_still_written() {
    let w = workspace();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = w
        .mine()
        .args(["events", "--quiet"])
        .stdout(writer)
        .succeeds();
    assert_eq!(output.stderr, "");
    assert_eq!(w.rows("mined/runs.csv").len(), 4);
}

#[test]
fn a_file_of_the_users_is_never_replaced() {
    let w = workspace();
    w.write("out/suite.csv", "precious");
    w.shell("mine events -o out")
        .exits_with(1)
        .says("suite.csv is in the way");
    assert_eq!(w.read("out/suite.csv"), "precious");
}

#[test]
fn ctrl_c_while_writing_leaves_the_earlier_results() {
    let w = workspace();
    w.shell("mine events").succeeds();
    (0..9000).for_each(|run| sketch(&w, &run.to_string(), "a)"));
    let script = "mine events --matrix & until [ -e mined/.pathlode-staging-*/similarity.csv ]; do
                    kill -0 $!; sleep 0.01
                  done; kill -INT $!; wait $!";
    w.shell(script).exits_with(130).says("interrupted");
    assert_eq!(w.rows("mined/runs.csv").len(), NAMES.len());
    assert_eq!(
        w.shell("ls -A mined | grep -c staging").finish().stdout,
        "0\n"
    );
}

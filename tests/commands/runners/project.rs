//! The small project that every runner builds, and the results of its tests.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::*;

/// By name: `passed`, `failed` or `skipped`.
pub(super) type Verdicts = BTreeMap<String, String>;

/// A copy of the project, after the script `build`.
pub(super) fn built(build: &str) -> Workspace {
    let workspace = Workspace::new();
    let mut copy = workspace.command("cp");
    copy.arg("-R").arg(fixture("runners/.")).arg(".").succeeds();
    workspace.shell(build).succeeds();
    workspace
}

pub(super) fn runs(finished: &Finished) -> Vec<Value> {
    let results: Value = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
    results["runs"].as_array().unwrap().clone()
}

/// Those of `trace --tests --json` with these further words, having checked its exit status.
#[track_caller]
pub(super) fn verdicts(workspace: &Workspace, words: &str) -> Verdicts {
    let finished = workspace
        .shell(&format!("trace --tests --json {words}"))
        .finish();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let found = Verdicts::from_iter(
        runs(&finished)
            .iter()
            .map(|run| (text(&run["name"]), text(&run["verdict"]))),
    );
    let has_failed = found.values().any(|verdict| verdict == "failed");
    assert_eq!(
        finished.status,
        i32::from(has_failed),
        "{}",
        finished.stderr
    );
    found
}

/// Recorded and not. `expected` must have tests of each kind.
#[track_caller]
pub(super) fn assert_agrees(workspace: &Workspace, command: &str, expected: &Verdicts) {
    for kind in ["passed", "failed", "skipped"] {
        assert!(
            expected.values().any(|verdict| verdict == kind),
            "{expected:?}"
        );
    }
    for options in ["", "--no-record -j4"] {
        let found = verdicts(workspace, &format!("{options} -- {command}"));
        let names = found
            .keys()
            .chain(expected.keys())
            .filter(|it| found.get(*it) != expected.get(*it));
        let differing = Vec::from_iter(names.map(|it| (it, found.get(it), expected.get(it))));
        assert_eq!(differing, [], "with `{options}`");
    }
}

pub(super) fn lines(workspace: &Workspace, script: &str) -> Vec<String> {
    let printed = workspace.shell(script).succeeds().stdout;
    printed.lines().map(str::to_owned).collect()
}

/// The file names in the coverage of `traces/`.
pub(super) fn covered_files(workspace: &Workspace, options: &str) -> Vec<String> {
    lines(
        workspace,
        &format!("trace -r traces --format lcov {options} | sed -n 's|^SF:.*/||p' | sort"),
    )
}

/// By run, why `mine` keeps or drops it.
pub(super) fn reasons(workspace: &Workspace, options: &str) -> BTreeMap<String, String> {
    workspace
        .shell(&format!("mine traces {options}"))
        .succeeds();
    let rows = workspace.rows("mined/runs.csv").into_iter();
    rows.map(|row| (row["name"].clone(), row["reason"].clone()))
        .collect()
}

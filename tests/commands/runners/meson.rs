//! `meson test`.

use serde_json::Value;

use super::project::*;
use crate::support::*;

#[test]
fn every_keyword_and_protocol_gives_the_verdict_that_meson_gives() {
    // Nothing is built yet: that is left to `meson test`.
    let workspace = built("meson setup build");
    let chosen = lines(
        &workspace,
        "trace --tests --list -- meson test -C build --suite good",
    );
    assert!(
        chosen.len() == 2 && chosen[0].ends_with("low"),
        "{chosen:?}"
    );

    workspace.shell("meson test -C build").finish();
    let verdict = |line| {
        let logged: Value = serde_json::from_str(line).unwrap();
        let verdict = match logged["result"].as_str().unwrap() {
            "OK" | "EXPECTEDFAIL" => "passed",
            "SKIP" => "skipped",
            _ => "failed",
        };
        (
            logged["name"].as_str().unwrap().to_owned(),
            verdict.to_owned(),
        )
    };
    let log = workspace.read("build/meson-logs/testlog.json");
    assert_agrees(
        &workspace,
        "meson test -C build",
        &log.lines().map(verdict).collect(),
    );
    assert_eq!(
        lines(&workspace, "trace -r traces --reaching grade.c:16"),
        chosen[1..]
    );
    let short = verdicts(&workspace, "--select <(echo high) -- meson test -C build");
    assert!(short.keys().eq(&chosen[1..]));
}

//! `make check`, with libtool's wrappers, several drivers and both harnesses.

use super::project::*;
use crate::support::*;

const BUILD: &str = r#"
script() { printf '#!/bin/sh\n%s\n' "$2" > "$1"; chmod +x "$1"; }
script fails.sh 'echo it broke; exit 1'; script skips.sh 'exit 77'; script errs.sh 'exit 99'
script known.sh 'exit 1'; script fixed.sh 'exit 0'; script environment.sh './act has MARK has srcdir grade 70'
script suite/passes_in_turn '../act grade 0'; script suite/skips_in_turn 'exit 77'; script suite/fails_in_turn 'exit 1'
echo grade 10 > low.args; echo sleep 100 make first > first.args; echo drop first > second.args
printf '1..2\nok 1\nok 2 # SKIP\n' > good.tap; printf '1..2\nok 1\nnot ok 2\n' > bad.tap
autoreconf -i; mkdir build; cd build; ../configure CFLAGS=-g"#;

#[test]
fn each_test_gets_the_verdict_that_its_driver_gives() {
    let workspace = built(BUILD);
    let names = lines(&workspace, "trace --tests --list -- make -C build check");
    assert_eq!(names.len(), 15, "{names:?}");

    let printed = workspace.shell("make -k -C build check").finish().stdout;
    let mut expected = Verdicts::new();
    for (result, rest) in printed.lines().filter_map(|line| line.split_once(": ")) {
        let verdict = match result {
            "PASS" | "XFAIL" => "passed",
            "SKIP" => "skipped",
            "FAIL" | "XPASS" | "ERROR" => "failed",
            _ => continue,
        };
        let known = expected.entry(rest.split(' ').next().unwrap().to_owned());
        let known = known.or_insert(verdict.to_owned());
        if verdict == "failed" {
            *known = verdict.to_owned();
        }
    }
    assert_agrees(&workspace, "make -C build check", &expected);
    let reaching = |line| {
        lines(
            &workspace,
            &format!("trace -r traces --reaching grade.c:{line}"),
        )
    };
    assert_eq!(
        [reaching(13), reaching(15), reaching(16)],
        [["passes_in_turn"], ["low.args"], ["environment.sh"]]
    );

    let chosen = "printf 'fails.sh\\nsecond.args' | SECRET=hunter2 trace --tests --select - -- make -C build check";
    workspace
        .shell(chosen)
        .exits_with(1)
        .says("    it broke")
        .says("2 passed, 1 failed");
    workspace.shell("grep -r hunter2 traces").exits_with(1);
}

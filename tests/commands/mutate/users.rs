//! `mine --mutants` and `generate --cover mutants`.

use super::{becoming, edited, mutate, recorded};
use crate::support::*;

const EDIT: [&str; 2] = ["condition", "sense"];

#[test]
fn mine_keeps_a_killer_that_coverage_would_drop() {
    let w = recorded();
    let ages = String::from_iter((4..12).map(|age| format!("age{age},{age} 2\n")));
    w.write("suite.csv", format!("name,args\n{ages}"));
    w.shell("rm -r traces; trace --suite suite.csv ./fare")
        .succeeds();
    let caught = |words: &str| {
        let rows = mutate(&w, words)
            .rows()
            .into_iter()
            .filter(|it| !it["killed_by"].is_empty());
        Vec::from_iter(rows.map(|it| it["mutant"].clone()))
    };
    let by_all = caught("");
    w.shell("mine traces -o plain; trace --suite plain/suite.csv -o few ./fare")
        .succeeds();
    assert!(caught("few -o other").len() < by_all.len());
    let kept = w.shell("mine traces --mutants mutants").succeeds().rows();
    assert!(
        kept.len() <= 4
            && kept
                .iter()
                .any(|it| it["name"] == "age6" && it["reason"] == "mutant"),
        "{kept:#?}"
    );
    w.shell("trace --suite mined/suite.csv -o kept ./fare")
        .succeeds();
    assert_eq!(caught("kept -o other"), by_all);
    w.shell("rm traces/age6*; mine traces --mutants mutants")
        .exits_with(1)
        .says("age6 has killed a mutant");
    w.shell("mine traces --mutants absent")
        .exits_with(1)
        .says("run that first");
}

#[test]
fn a_generated_suite_fails_on_each_missed_mutant_when_it_is_rebuilt() {
    let w = recorded();
    let missed = mutate(&w, "")
        .rows()
        .into_iter()
        .filter(|it| matches!(&*it["verdict"], "survived" | "uncovered"));
    let search =
        "mine traces | generate --cover mutants --mutants mutants --vary-args --max-iter 100";
    let rows = w.shell(search).succeeds().rows();
    assert!(
        missed
            .map(|it| it["mutant"].clone())
            .eq(rows.iter().map(|it| it["target"].clone()))
    );
    w.shell("trace --suite generated/suite.csv -o replayed ./fare")
        .succeeds();
    for row in &rows {
        assert_eq!(
            [&row["kind"], &row["verdict"]],
            ["mutant", "covered"],
            "{row:?}"
        );
        w.write("edited/fare.c", edited(&w.read("fare.c"), row, EDIT));
        w.shell("gcc -g edited/fare.c -o edited/fare").succeeds();
        w.shell("trace --suite generated/suite.csv -o replayed edited/fare")
            .exits_with(1);
    }
}

#[test]
fn generated_unit_tests_fail_on_each_killed_mutant_when_it_is_rebuilt() {
    let w = Workspace::new();
    let source = std::fs::read_to_string(fixture("subjects/classic.c")).unwrap();
    w.write("classic.c", &source);
    let rows = w
        .shell("generate --cover mutants --function mid classic.c")
        .succeeds()
        .rows();
    w.shell("gcc -c generated/tests.c").succeeds();
    for row in &rows {
        w.write("edited.c", edited(&source, row, EDIT));
        w.shell("gcc tests.o edited.c").succeeds();
        let passes = w.confined("./a.out").finish().status == 0;
        // A median is the same whichever way ties are broken, and in no other case.
        let expected = if row["target"].ends_with("boundary") {
            "infeasible"
        } else {
            "covered"
        };
        assert_eq!(
            (&*row["verdict"], passes),
            (expected, expected == "infeasible"),
            "{row:?}"
        );
    }
}

/// Each differs from the original for few inputs, or only in what is easily overlooked.
#[test]
fn no_mutant_that_can_differ_is_proved_equivalent() {
    let w = Workspace::new();
    w.write(
        "rare.c",
        "int global; void sink(int);
         int needle(int x) { if (x * 7 < 123456789) return 1; return 2; }
         double zeros(double a, double b) { if (a > b) return a; return b; }
         void effect(int x) { if (x > 1000) global = 1; }
         void alias(int *p, int *q) { *p = 1; if (*q > 0) *p = 2; }
         void call(int x) { if (x < -77) sink(0); }
         int late(unsigned n) { int hits = 0; for (unsigned i = 0; i != n; i++) if (i > 100000) hits = 1; return hits; }
         int same(int c, int d) { if (c > d) return c; return d; }
         void sink(int x) { if (x) global = 3; else global = 4; }
         int main(void) { int a = 5, b = -5; needle(0); zeros(1, 2); effect(0); alias(&a, &b); call(0); late(3); same(1, 2); }",
    );
    for compiler in ["gcc", "clang"] {
        w.shell(&format!(
            "{compiler} -g rare.c -o rare; trace -o {compiler} ./rare"
        ))
        .succeeds();
        let rows = mutate(&w, compiler).rows();
        for edit in [
            "x * 7 <= 123456789",
            "a >= b",
            "x >= 1000",
            "*q >= 0",
            "x <= -77",
            "i >= 100000",
        ] {
            assert_eq!(
                becoming(&rows, edit)["verdict"],
                "survived",
                "{edit} with {compiler}"
            );
        }
        assert_eq!(becoming(&rows, "c >= d")["verdict"], "equivalent");
    }
}

#[test]
fn a_mutant_of_code_that_a_callee_makes_dead_is_proved_and_its_live_twin_is_killed() {
    let w = Workspace::new();
    w.write(
        "dead.c",
        "static int half(int x) { return x < 0 ? 0 : x / 2; }
         int dead(int x) { if (half(x) < 0) return 41; return 7; }
         int live(int x) { if (half(x) < 1) return 51; return 7; }",
    );
    let script = "generate --cover mutants --function dead --function live dead.c";
    let rows = w.shell(script).succeeds().rows();
    let verdict = |text: &str| &rows.iter().find(|it| it["condition"] == text).unwrap()["verdict"];
    assert_eq!([verdict("41"), verdict("51")], ["infeasible", "covered"]);
}

#[test]
fn a_file_of_tests_is_left_out_although_a_macro_hides_its_main() {
    let w = Workspace::new();
    w.write("twice.c", "int twice(int x) { return x + x; }");
    w.write(
        "kit.h",
        "#define KIT_TEST_MAIN(name) int main(void)\nint twice(int);",
    );
    w.write(
        "test.c",
        "#include \"kit.h\"\nKIT_TEST_MAIN(all) { return twice(2) != 4; }\n",
    );
    w.write("CTestTestfile.cmake", "add_test(all ./all)");
    w.shell("cc -g twice.c test.c -o all && trace --tests -- ctest")
        .succeeds();
    let rows = mutate(&w, "--list").rows();
    assert!(!rows.is_empty() && rows.iter().all(|it| it["file"].ends_with("twice.c")));
}

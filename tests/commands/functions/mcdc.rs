//! `--cover mcdc`.

use super::*;

/// Every outcome of it can be taken, but `x > 5` can only be masked or make the decision false.
const COUPLED: &str = "int f(int x, int y, int z) {
    if ((x > 5 || y == 1234567) && x < 3)
        return 1;
    if (!(x == 4 && y == 77) && (y == 77 || z * 3 == 900))
        return 2;
    return 0;
}
";
const MCDC: &str = "--cover mcdc --max-iter 40 --function f";

fn verdicts(rows: &[Row]) -> Vec<[&str; 3]> {
    let columns = ["target", "condition", "verdict"];
    Vec::from_iter(rows.iter().map(|row| columns.map(|it| row[it].as_str())))
}

/// The arguments with which a test of tests.c calls `f`.
fn arguments(w: &Workspace, test: &str) -> Vec<i64> {
    let text = w.read("generated/tests.c");
    let body = text.split_once(&format!(" {test}(void)")).unwrap().1;
    let list = body.split_once("f(").unwrap().1.split_once(')').unwrap().0;
    list.split(", ").map(|it| it.parse().unwrap()).collect()
}

#[test]
fn each_condition_gets_a_pair_of_tests_or_a_proof() {
    let w = Workspace::new();
    w.write("f.c", COUPLED);
    for compiler in ["clang", "gcc"] {
        let script = format!("CC={compiler} generate {MCDC} f.c");
        let rows = w.shell(&script).succeeds().rows();
        let expected = [
            ["f:2:10", "x > 5", "infeasible"],
            ["f:2:19", "y == 1234567", "covered"],
            ["f:2:36", "x < 3", "covered"],
            ["f:4:11", "x == 4", "covered"],
            ["f:4:21", "y == 77", "covered"],
            ["f:4:34", "y == 77", "covered"],
            ["f:4:45", "z * 3 == 900", "covered"],
        ];
        assert_eq!(verdicts(&rows), expected, "{compiler}");
        assert!(rows.iter().all(|row| row["kind"] == "mcdc"));
        assert!(rows[0]["reason"].starts_with("it never decides by being true: "));
        let [yes, no] = ["test", "other_test"].map(|it| arguments(&w, &rows[1][it]));
        assert!(yes[0] < 3 && yes[1] == 1234567, "{yes:?}");
        assert!(no[0] <= 5 && no[1] != 1234567, "{no:?}");
        let [yes, no] = ["test", "other_test"].map(|it| arguments(&w, &rows[4][it]));
        assert_eq!(yes[..2], [4, 77]);
        assert!(no[0] == 4 && no[1] != 77 && (no[2] as i32).wrapping_mul(3) == 900);
    }
    tests_pass(&w, "f.c");

    let whole = w.rows("generated/targets.csv");
    let resumed = generate(&w, &format!("{MCDC} --resume f.c")).rows();
    assert_eq!(verdicts(&resumed), verdicts(&whole));
    assert_eq!(resumed[0]["reason"], whole[0]["reason"]);
    w.write("chosen.txt", "target\nf:4:21\n");
    let chosen = generate(&w, &format!("{MCDC} --targets chosen.txt f.c")).rows();
    assert_eq!(verdicts(&chosen), [["f:4:21", "y == 77", "covered"]]);
    for shard in [0, 1] {
        generate(&w, &format!("{MCDC} --shard {shard}/2 -o {shard} f.c"));
    }
    let merged = generate(&w, "--merge 0 1").rows();
    assert_eq!(verdicts(&merged), verdicts(&whole));
}

#[test]
fn a_decision_is_followed_through_a_recursive_call() {
    let w = Workspace::new();
    w.write(
        "f.c",
        "int f(int n) {\n    if (n == 0)\n        return 1;\n    if (n > 0 && f(n - 1) && n < 3)\n        return 1;\n    return 0;\n}\n",
    );
    let rows = generate(&w, &format!("{MCDC} --arg n=-2..6 f.c")).rows();
    assert_eq!(covered(&rows).len(), 4, "{rows:?}");
    let rows = generate(&w, &format!("{MCDC} --no-search --arg n=-2..6 f.c")).rows();
    assert!(
        rows.iter().all(|it| it["verdict"] != "infeasible"),
        "{rows:?}"
    );
}

#[test]
fn what_no_jump_shows_is_neither_covered_nor_proved() {
    let w = Workspace::new();
    w.write("f.c", "int f(int a, int b) { return a > 0 && b > 0; }\n");
    let rows = w
        .shell(&format!("CC=clang generate {MCDC} f.c"))
        .succeeds()
        .rows();
    assert_eq!(
        verdicts(&rows),
        [
            ["f:1:30", "a > 0", "unknown"],
            ["f:1:39", "b > 0", "unknown"]
        ]
    );
    assert!(rows[0]["reason"].contains("b > 0 has no jump"), "{rows:?}");
    let optimised = "gcc -g -O2 -shared f.c -o f.so && generate --cover mcdc --function f f.so";
    w.shell(optimised)
        .exits_with(1)
        .says("build it with -O0 -g");
}

#[test]
fn a_chain_of_choices_that_gcc_makes_one_decision_keeps_each_jump_with_its_condition() {
    let w = Workspace::new();
    let names = Vec::from_iter((0..14).map(|it| format!("K{it}")));
    let choice = |pair: &[String]| format!("(a == {} &&\n b == {}) ? 0 :\n", pair[0], pair[1]);
    let choices = String::from_iter(names.chunks(2).map(choice));
    let head = format!("enum {{ {} }};\n_Bool f(int a, int b) {{", names.join(", "));
    w.write("f.c", format!("{head} return\n{choices} 1; }}\n"));
    let rows = generate(&w, &format!("{MCDC} f.c")).rows();
    assert_eq!(covered(&rows).len(), 14, "{rows:?}");
    for (value, row) in (0..).zip(&rows) {
        assert_eq!(arguments(&w, &row["test"])[value as usize % 2], value);
    }
}

//! The criteria, and the strategies that meet them.

use std::collections::BTreeSet;

use super::*;

#[test]
fn tritype_gets_a_few_readable_tests_that_take_every_outcome() {
    let w = workspace();
    let rows = generate(&w, "--function tritype classic.c").rows();
    assert_eq!(
        (covered(&rows).len(), gcov(&w, "classic.c").0),
        (rows.len(), rows.len())
    );
    let tests = w.read("generated/tests.c");
    assert!(tests.contains("EXPECT(tritype(1, 1, 1) == 3);"), "{tests}");
    assert!(tests.matches("EXPECT(tritype(").count() <= 14);
    assert!(
        rows.iter()
            .all(|row| tests.contains(&format!("static void {}(void)", row["test"])))
    );
}

#[test]
fn the_ga_and_the_linear_method_each_find_every_path() {
    let w = workspace();
    for strategy in ["ga", "linear"] {
        let options = format!("--cover paths --strategy {strategy} --no-solver --max-iter 60");
        for (subject, paths) in [
            ("tritype classic.c", 14),
            ("mid classic.c", 6),
            ("m1 m1.c", 6),
        ] {
            let rows = generate(&w, &format!("{options} --function {subject}")).rows();
            assert_eq!(covered(&rows).len(), paths, "{strategy} on {subject}");
        }
    }
}

#[test]
fn the_supplement_takes_m1_from_pairs_to_all_six_paths() {
    let w = workspace();
    let listed = generate(&w, "--function m1 --cover edge-pairs --list m1.c").rows();
    assert_eq!(
        listed
            .iter()
            .filter(|row| row["kind"] == "edge-pair")
            .count(),
        6
    );
    let rows = generate(
        &w,
        "--function m1 --cover edge-pairs --strategy linear m1.c",
    )
    .rows();
    assert_eq!(covered(&rows).len(), rows.len());
    assert_eq!(w.read("generated/tests.c").matches("EXPECT(m1(").count(), 6);
}

#[test]
fn there_is_one_path_for_each_order_of_a_sort() {
    let w = workspace();
    w.write("four.c", w.read("sorts.c").replace("i < 6", "i < 4"));
    let rows = generate(&w, "--function insertion_sort --arg 'a[4]' --cover paths --strategy ga --no-solver --max-iter 20 four.c").rows();
    assert_eq!(covered(&rows).len(), 4 * 3 * 2);
}

#[test]
fn the_bounds_on_loops_and_paths_hold() {
    let w = workspace();
    w.write(
        "count.c",
        "int count(int n) { int i = 0; while (i < n) i++; return i; }",
    );
    let paths = |options: &str| {
        generate(
            &w,
            &format!("--function count --arg n=0..99 --cover paths {options} count.c"),
        )
        .rows()
    };
    assert_eq!(covered(&paths("--max-loop 3")).len(), 4);
    assert_eq!(paths("--max-loop 3 --list").len(), 4);
    let cut = paths("--max-paths 2");
    assert!(
        covered(&cut).len() <= 2 && cut.iter().any(|row| row["reason"].contains("--max-paths"))
    );
}

#[test]
fn targets_come_from_a_list_or_are_written_by_hand() {
    let w = workspace();
    let list = generate(&w, "--function mid --cover paths --list classic.c");
    let lines: Vec<&str> = list.stdout.lines().collect();
    assert_eq!(lines.len(), 1 + 6);
    w.write("some.csv", [lines[0], lines[2], lines[5]].join("\r\n"));
    let rows = generate(&w, "--function mid --targets some.csv classic.c").rows();
    assert_eq!(
        covered(&rows),
        [1, 4].map(|row| list.rows()[row]["target"].clone())
    );
    w.write(
        "mine.txt",
        "# y < z, then x < y\n21:fall, 22:Fall\n\nmid 21:jump\n",
    );
    let rows = generate(&w, "--function mid --targets mine.txt classic.c").rows();
    assert_eq!(covered(&rows), ["mid:21:fall/22:fall", "mid:21:jump/*"]);
}

#[test]
fn shards_split_the_targets() {
    let w = workspace();
    let ids = |options: &str| -> Vec<String> {
        let rows = generate(
            &w,
            &format!("--function mid --function tritype {options} classic.c"),
        )
        .rows();
        rows.iter().map(|row| row["target"].clone()).collect()
    };
    let (all, shards) = (
        ids("--list"),
        [ids("--shard 0/2"), ids("--shard 1/2")].concat(),
    );
    assert_eq!(
        (BTreeSet::from_iter(&all), all.len()),
        (BTreeSet::from_iter(&shards), shards.len())
    );
}

#[test]
fn hard_branches_fall_without_a_solver() {
    let w = workspace();
    for row in w
        .rows("hard.csv")
        .iter()
        .filter(|row| row["function"] != "congruences")
    {
        let name = &row["function"];
        let argument = if row["args"].is_empty() {
            String::new()
        } else {
            format!("--arg '{}'", row["args"])
        };
        generate(
            &w,
            &format!("--function {name} {argument} --no-solver --max-iter 100 {name}.c"),
        );
        assert_eq!(
            gcov(&w, &format!("{name}.c")).0.to_string(),
            row["feasible"],
            "{name}"
        );
    }
}

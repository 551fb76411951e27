//! The method of He et al., on its own example and on runs small enough to work out on paper.

use super::{cells, sketch};
use crate::support::*;

fn mine_example(workspace: &Workspace, options: &str) -> Finished {
    workspace
        .mine()
        .arg(fixture("mine/paper"))
        .args(options.split_whitespace())
        .succeeds()
}

#[test]
fn the_papers_example_has_its_similarities_and_merges_the_last_two() {
    for over in ["functions", "patterns"] {
        let w = Workspace::new();
        let output = mine_example(
            &w,
            &format!("--threshold 0.75 --preserve none --matrix --over {over}"),
        );
        assert_eq!(
            cells(&w.rows("mined/similarity.csv"), &["a", "b", "similarity"]),
            ["P1 P2 0.5", "P1 P3 0.5", "P2 P3 0.75"]
        );
        assert_eq!(
            cells(
                &w.rows("mined/runs.csv"),
                &["name", "kept", "similar_to", "similarity"]
            ),
            ["P1 true", "P2 true", "P3 false P2 0.75"]
        );
        assert!(output.stdout.starts_with("name,trace"));
        assert_eq!(
            output.rows()[0]["trace"],
            fixture("mine/paper/P2.csv").to_str().unwrap()
        );
    }
}

#[test]
fn nodes_are_ranked_as_they_first_appear_in_name_order() {
    let w = Workspace::new();
    let files = ["P3", "P1", "P2"].map(|name| fixture(&format!("mine/paper/{name}.csv")));
    w.mine().args(files).succeeds();
    assert_eq!(
        cells(&w.rows("mined/nodes.csv"), &["rank", "function"]).join(","),
        "1 A,2 B,3 C,4 G,5 H,6 D,7 E,8 F"
    );
    assert_eq!(
        cells(&w.rows("mined/vectors.csv"), &["vector"]),
        ["11111000", "11011111", "11110111"]
    );
    assert!(!w.path("mined/similarity.csv").exists());
}

#[test]
fn just_above_their_similarity_nothing_merges() {
    let output = mine_example(&Workspace::new(), "--threshold 0.7501");
    assert_eq!(output.rows().len(), 3);
    output.says(
        "The threshold alone (0.7501 over functions) would keep 3; it takes 2 to lose nothing",
    );
    output.says("hold no branches");
}

#[test]
fn preserving_nothing_says_what_is_lost() {
    let output = mine_example(&Workspace::new(), "--threshold 0.5 --preserve none");
    assert_eq!(cells(&output.rows(), &["name"]), ["P1"]);
    output.says("Lost with --preserve none: 3 of 8 functions (D, E, F)");
}

#[test]
fn a_pinned_run_is_kept_and_others_give_way_to_it() {
    let w = Workspace::new();
    let output = mine_example(&w, "--threshold 0.75 --pin P3");
    assert_eq!(
        cells(&output.rows(), &["name", "reason"]),
        ["P3 pinned", "P1 coverage"]
    );
    w.mine()
        .arg(fixture("mine/paper"))
        .args(["--pin", "P4"])
        .exits_with(1)
        .says("no run is named `P4`");
}

#[test]
fn similarity_does_not_chain() {
    let w = Workspace::new();
    for (name, calls) in [("1", "a)b)"), ("2", "a)b)c)"), ("3", "a)b)c)d)")] {
        sketch(&w, name, calls);
    }
    let output = w
        .shell("mine events --threshold 0.75 --preserve none")
        .succeeds();
    assert_eq!(cells(&output.rows(), &["name"]), ["3", "1"]);
}

#[test]
fn calls_that_differ_only_in_loop_counts_are_one_pattern() {
    let w = Workspace::new();
    sketch(&w, "long", "mfa)a)a))g)fa))g)fa)a))g))");
    sketch(&w, "short", "mfa))g))");
    sketch(&w, "swapped", "mg)fa)))");
    w.shell("mine events --over patterns --threshold 1")
        .succeeds();
    assert_eq!(
        cells(
            &w.rows("mined/runs.csv"),
            &["name", "events", "reduced_events", "similar_to"]
        ),
        ["long 26 8 short", "short 8 8", "swapped 8 8"]
    );
    assert_eq!(
        cells(&w.rows("mined/patterns.csv"), &["pattern", "runs"]),
        ["a 3", "f(a) 3", "g 3", "m(f(a) g) 2", "m(g f(a)) 1"]
    );
}

#[test]
fn calls_nested_100_000_deep_are_mined() {
    let w = Workspace::new();
    sketch(&w, "deep", &("r".repeat(100_000) + &")".repeat(100_000)));
    w.shell("mine events")
        .succeeds()
        .says("left 200000 of 200000 events, in 100000 patterns");
}

#[test]
fn explaining_names_the_stand_in_and_the_differences_and_writes_nothing() {
    let w = Workspace::new();
    let dropped = mine_example(&w, "--threshold 0.75 --explain P3").stdout;
    for part in [
        "P2 stands for it, with similarity 0.75",
        "function C: kept in P1",
        "P2 covers what it does not:\n  function H\n",
    ] {
        assert!(dropped.contains(part), "{dropped}");
    }
    let kept = mine_example(&w, "--threshold 0.75 --explain P2").stdout;
    assert!(
        kept.contains(
            "only it covers:\n  function D\n  function E\n  function F\n\nIt stands for:\n  P3"
        ),
        "{kept}"
    );
    assert!(!w.path("mined").exists());
}

//! The 300-test suites of gzip and cflow, with gcov as the judge.

use super::cells;
use crate::support::*;

fn kept_runs_cover_what_all_do(name: &str) {
    let w = Workspace::new();
    w.make_suites(300);
    let suite = w.path(format!("suites/{name}/suite.csv"));
    w.trace()
        .arg("--suite")
        .arg(&suite)
        .arg(real_program(&format!("{name}-O0")))
        .succeeds();
    let build = real_program(&format!("{name}-gcov"));
    let all = Gcov::new(&build).replay(&suite).coverage();
    assert!(all.taken().len() > 500);

    // The mined suite must need neither the original tests nor the traces.
    w.shell("rm -r suites; mine traces; mine traces -j1 -o serial; mine traces --preserve branches -o least; rm -r traces").succeeds();
    w.shell("diff -r mined serial").succeeds();
    for (folder, most) in [("mined", 150), ("least", 70)] {
        let suite = w.path(folder).join("suite.csv");
        assert!(w.rows(&suite).len() <= most);
        assert_eq!(
            Gcov::new(&build).replay(&suite).coverage().taken(),
            all.taken()
        );
    }
}

#[test]
fn the_kept_runs_of_gzip_cover_the_same_branches_as_all_300() {
    kept_runs_cover_what_all_do("gzip");
}

#[test]
fn the_kept_runs_of_cflow_cover_the_same_branches_as_all_300() {
    kept_runs_cover_what_all_do("cflow");
}

#[test]
fn a_replay_of_runs_that_deleted_their_inputs_covers_the_same_and_touches_no_original() {
    let w = Workspace::new();
    let script = r#"
        originals() { rm -rf data; mkdir -p data/here; seq 999 >data/x; seq 99 | "$GZIP_" >data/y.gz; }
        state() { find data -printf '%p %s %m %T@ %C@\n' | sort; }
        originals
        trace --name absolute "$GZIP_" "$PWD/data/x"
        (cd data/here; trace -o ../../traces --name above "$GZIP_" -d ../y)
        mine traces
        originals
        state >before
        trace --suite mined/suite.csv -o again "$GZIP_"
        state | diff before -
        mine traces --over branches -o first
        mine again --over branches -o second"#;
    w.shell(script)
        .env("GZIP_", real_program("gzip-O0"))
        .succeeds();
    let outcomes = |folder| {
        let mut outcomes = cells(
            &w.rows(format!("{folder}/nodes.csv")),
            &["function", "line", "address", "outcome"],
        );
        // It looks at the length of the path, which differs for the copy.
        outcomes.retain(|outcome| !outcome.starts_with("get_suffix"));
        outcomes.sort();
        outcomes
    };
    assert!(
        outcomes("first")
            .iter()
            .any(|outcome| outcome.starts_with("inflate"))
    );
    assert_eq!(outcomes("first"), outcomes("second"));
}

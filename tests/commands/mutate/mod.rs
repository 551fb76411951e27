//! `pathlode mutate`, and what `mine` and `generate` make of its mutants.

mod fidelity;
mod isolation;
mod options;
mod reports;
mod users;

use crate::support::*;

/// `fare`, with traces of a child and an adult.
fn recorded() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("fare.c", std::fs::read(fixture("mutate/fare.c")).unwrap());
    workspace.write("suite.csv", "name,args\nchild,3 1\nadult,30 2\n");
    let script = "gcc -g fare.c -o fare && trace --suite suite.csv ./fare";
    workspace.shell(script).succeeds();
    workspace
}

#[track_caller]
fn mutate(workspace: &Workspace, words: &str) -> Finished {
    workspace
        .shell(&format!("pathlode mutate {words}"))
        .succeeds()
}

/// The one mutant with this replacement.
#[track_caller]
fn becoming<'a>(rows: &'a [Row], replacement: &str) -> &'a Row {
    let found = Vec::from_iter(rows.iter().filter(|it| it["replacement"] == replacement));
    assert_eq!(found.len(), 1, "{replacement} in {rows:#?}");
    found[0]
}

/// `source` with the edit of a row, whose texts are in the columns `[original, replacement]`.
#[track_caller]
pub(crate) fn edited(source: &str, row: &Row, [original, replacement]: [&str; 2]) -> String {
    let [line, column] = ["line", "column"].map(|it| row[it].parse::<usize>().unwrap() - 1);
    let start: usize = source.split_inclusive('\n').take(line).map(str::len).sum();
    let (before, rest) = source.split_at(start + column);
    let after = rest
        .strip_prefix(&row[original])
        .expect("the original text");
    format!("{before}{}{after}", row[replacement])
}

//! What `generate` must not prove. Each test first shows by a real run that an outcome is taken.

mod assumptions;
mod concurrency;
mod entries;
mod invariants;
mod machine;
mod symbols;

use crate::support::*;

/// The proofs about `f`, for any caller.
const F: &str = "--no-search --function f";

/// The rows that `generate` gives for the line of `source` that ends with `mark`.
#[track_caller]
fn marked(w: &Workspace, source: &str, mark: &str, options: &str) -> Vec<Row> {
    let text = w.read(source);
    let line = 1 + text.lines().position(|line| line.ends_with(mark)).unwrap();
    let mut generate = w.generate();
    generate.args(["-j", "1", "--max-iter", "3"]);
    let mut rows = generate.args(options.split(' ')).succeeds().rows();
    rows.retain(|row| row["line"] == line.to_string() && row["file"].ends_with(source));
    assert!(!rows.is_empty(), "no target at {source}:{line}");
    rows
}

/// `script` builds and runs a program, which succeeds only if it takes the outcome at `// taken`.
#[track_caller]
fn is_not_proved(w: &Workspace, source: &str, script: &str, options: &str) -> Vec<Row> {
    w.shell(script).succeeds();
    let rows = marked(w, source, "// taken", options);
    let proved = rows.iter().find(|row| row["verdict"] == "infeasible");
    assert_eq!(proved, None, "{script}");
    rows
}

/// The reason of the one proof at `// dead`.
#[track_caller]
fn proof(w: &Workspace, source: &str, options: &str) -> String {
    let rows = marked(w, source, "// dead", options);
    let mut proved = rows.iter().filter(|row| row["verdict"] == "infeasible");
    proved.next().unwrap_or_else(|| panic!("{rows:?}"))["reason"].clone()
}

#[track_caller]
fn some_reason_says(rows: &[Row], text: &str) {
    assert!(
        rows.iter().any(|row| row["reason"].contains(text)),
        "{text} in {rows:?}"
    );
}

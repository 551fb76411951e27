//! `generate` with the data-flow criteria.

mod machines;
mod papers;
mod programs;
mod variables;

use crate::support::{Finished, Row, Run, Workspace, fixture};

/// A workspace with the files of `fixtures/dataflow` in it.
fn workspace() -> Workspace {
    let workspace = Workspace::new();
    for file in std::fs::read_dir(fixture("dataflow"))
        .unwrap()
        .map(Result::unwrap)
    {
        workspace.write(file.file_name(), std::fs::read(file.path()).unwrap());
    }
    workspace
}

/// Runs `generate` with arguments as a shell splits them.
#[track_caller]
fn generate(workspace: &Workspace, arguments: &str) -> Finished {
    workspace.shell(&format!("generate {arguments}")).succeeds()
}

/// `word→word verdict` for each row of `variable`, where a line goes by the word in its
/// comment. Rows of lines without one are left out.
fn pairs(workspace: &Workspace, file: &str, rows: &[Row], variable: &str) -> Vec<String> {
    let source = workspace.read(file);
    let word = |line: &str| {
        let text = source.lines().nth(line.parse::<usize>().ok()? - 1)?;
        text.split_once("/* ")?.1.split(' ').next()
    };
    let describe = |row: &Row| {
        Some(format!(
            "{}→{} {}",
            word(&row["def_line"])?,
            word(&row["line"])?,
            row["verdict"]
        ))
    };
    let mut pairs: Vec<String> = rows
        .iter()
        .filter(|row| row["variable"] == variable)
        .filter_map(describe)
        .collect();
    pairs.sort();
    pairs
}

//! The `mine` command.

mod event_files;
mod forms;
mod method;
mod own_code;
mod real_suites;
mod report;
mod traces;

use crate::support::{Row, Workspace};

/// Writes `events/NAME.csv` from a sketch in which a letter is an entry and `)` an exit.
fn sketch(workspace: &Workspace, name: &str, calls: &str) {
    let (mut text, mut open) = (String::from("function,flag\n"), Vec::new());
    for event in calls.chars() {
        text += &match event {
            ')' => format!("{},X\n", open.pop().unwrap()),
            function => {
                open.push(function);
                format!("{function},E\n")
            }
        };
    }
    workspace.write(format!("events/{name}.csv"), text);
}

/// The cells of these columns, joined by spaces, for each row.
fn cells(rows: &[Row], columns: &[&str]) -> Vec<String> {
    let join = |row: &Row| {
        columns
            .iter()
            .map(|&column| &row[column][..])
            .collect::<Vec<_>>()
            .join(" ")
    };
    rows.iter()
        .map(|row| join(row).trim_end().to_owned())
        .collect()
}

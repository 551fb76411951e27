//! `mutants.csv`.

use std::io::{self, Write};
use std::path::Path;

use pathlode_tracer::table::{Table, TableWriter};

use crate::error::{MutationError, Result};
use crate::mutant::{Finding, Mutant, Verdict, key};

pub(super) const FILE: &str = "mutants.csv";

const COLUMNS: [&str; 11] = [
    "mutant",
    "file",
    "line",
    "column",
    "function",
    "operator",
    "original",
    "replacement",
    "verdict",
    "killed_by",
    "reason",
];

/// In a listing, the mutants have no findings.
pub fn write_table<'a>(
    out: impl Write,
    rows: impl IntoIterator<Item = (&'a Mutant, Option<&'a Finding>)>,
) -> io::Result<()> {
    let mut table = TableWriter::new(out, &COLUMNS)?;
    for (mutant, finding) in rows {
        let (line, column, operator) = (
            mutant.line.to_string(),
            mutant.column.to_string(),
            mutant.operator.to_string(),
        );
        let own = [
            &mutant.id,
            &mutant.file,
            &line,
            &column,
            &mutant.function,
            &operator,
            &mutant.original,
            &mutant.replacement,
        ];
        let found = finding.map_or([""; 3], |it| [it.verdict.name(), &it.killed_by, &it.reason]);
        table.row(own.map(String::as_str).into_iter().chain(found))?;
    }
    table.flush()
}

/// What other commands need of a row.
pub struct StoredRow {
    /// As [`Mutant::key`].
    pub key: String,
    pub verdict: Verdict,
    pub killed_by: String,
}

/// The rows of a folder that `mutate` wrote, or of a copy of its table, which the user may have cut.
pub fn read_table(path: &Path) -> Result<Vec<StoredRow>> {
    let file = if path.is_dir() {
        path.join(FILE)
    } else {
        path.to_owned()
    };
    if !file.exists() {
        return Err(MutationError::NoResults(path.into()));
    }
    let needed = [
        "file",
        "line",
        "column",
        "operator",
        "replacement",
        "verdict",
        "killed_by",
    ];
    let (mut table, mut rows) = (Table::open(&file, &needed)?, Vec::new());
    let [
        file,
        line,
        column,
        operator,
        replacement,
        verdict,
        killed_by,
    ] = needed.map(|name| table.column(name));
    while let Some(row) = table.next_row()? {
        let number = |column| {
            row.get(column)
                .parse()
                .map_err(|_| row.error("its line and its column must be numbers"))
        };
        let wrong = |()| {
            row.error(format_args!(
                "`{}` is no verdict of `pathlode mutate`",
                row.get(verdict)
            ))
        };
        rows.push(StoredRow {
            key: key(
                row.get(file),
                number(line)?,
                number(column)?,
                row.get(operator),
                row.get(replacement),
            ),
            verdict: row.get(verdict).parse().map_err(wrong)?,
            killed_by: row.get(killed_by).to_owned(),
        });
    }
    Ok(rows)
}

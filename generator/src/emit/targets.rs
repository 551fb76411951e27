//! targets.csv: one row for each target.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use pathlode_tracer::table::{Table, TableError, TableWriter};

use crate::goals::{Obstacle, Reason, Row, StrategyName, TargetKind, Verdict, Wording};

const COLUMNS: [&str; 19] = [
    "target",
    "kind",
    "function",
    "file",
    "line",
    "variable",
    "def_line",
    "verdict",
    "test",
    "strategy",
    "iterations",
    "executions",
    "reason",
    "behind",
    "closest",
    "column",
    "condition",
    "sense",
    "other_test",
];

impl Row {
    fn cells(&self) -> [String; COLUMNS.len()] {
        let searched = |count: u64| text(self.verdict.map(|_| count));
        [
            self.target.clone(),
            self.kind.to_string(),
            self.function.clone(),
            self.file.clone(),
            text(self.line),
            text(self.variable.as_ref()),
            text(self.def_line),
            text(self.verdict),
            text(self.test.as_ref()),
            text(self.strategy),
            searched(self.iterations),
            searched(self.executions),
            self.reason(),
            text(self.obstacle.as_ref().map(|obstacle| obstacle.behind)),
            text(
                self.obstacle
                    .as_ref()
                    .and_then(|obstacle| obstacle.closest.as_ref()),
            ),
            text(self.column),
            text(self.condition.as_ref()),
            text(self.sense.as_ref()),
            text(self.other_test.as_ref()),
        ]
    }
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Writes the header and `rows`.
pub fn write_targets(sink: impl Write, rows: &[Row]) -> io::Result<()> {
    let mut table = TableWriter::new(sink, &COLUMNS)?;
    for row in rows {
        table.row(row.cells())?;
    }
    table.flush()
}

/// The `target` column of a list or a targets.csv, with the line of each.
pub(crate) fn read_target_ids(path: &Path) -> Result<Vec<(u64, String)>, TableError> {
    let mut table = Table::open(path, &["target"])?;
    let column = table.column("target");
    let mut ids = Vec::new();
    while let Some(row) = table.next_row()? {
        ids.push((row.line(), row.get(column).to_owned()));
    }
    if ids.is_empty() {
        return Err(TableError::new(
            path,
            None,
            "it has a header but no targets: add rows of `generate --list`",
        ));
    }
    Ok(ids)
}

/// The rows of a finished search. Their reasons are plain text now.
pub fn read_targets(path: &Path) -> Result<Vec<Row>, TableError> {
    let mut table = Table::open(path, &["target", "kind", "verdict"])?;
    let columns = COLUMNS.map(|name| table.column(name));
    let mut rows = Vec::new();
    while let Some(row) = table.next_row()? {
        let [
            target,
            kind,
            function,
            file,
            line,
            variable,
            def_line,
            verdict,
            test,
            strategy,
            iterations,
            executions,
            reason,
            behind,
            closest,
            column,
            condition,
            sense,
            other_test,
        ] = columns.map(|column| row.get(column));
        let text = |cell: &str| (!cell.is_empty()).then(|| cell.to_owned());
        let unknown = |what: &str, cell: &str| {
            row.error(format!(
                "`{cell}` is no {what}: search again to write this file anew"
            ))
        };
        rows.push(Row {
            target: target.to_owned(),
            kind: named(TargetKind::ALL, kind).ok_or_else(|| unknown("kind of target", kind))?,
            function: function.to_owned(),
            file: file.to_owned(),
            line: line.parse().ok(),
            variable: text(variable),
            def_line: def_line.parse().ok(),
            verdict: Some(named(Verdict::ALL, verdict).ok_or_else(|| unknown("verdict", verdict))?),
            test: text(test),
            strategy: named(StrategyName::ALL, strategy),
            iterations: iterations.parse().unwrap_or(0),
            executions: executions.parse().unwrap_or(0),
            reasons: text(reason).map(Reason::Remark).into_iter().collect(),
            obstacle: behind.parse().ok().map(|behind| Obstacle {
                behind,
                closest: text(closest),
                wording: Wording::new(text(condition).as_deref(), text(sense).as_deref()),
            }),
            column: column.parse().ok(),
            condition: text(condition),
            sense: text(sense),
            other_test: text(other_test),
            original: None,
        });
    }
    Ok(rows)
}

fn named<T: Display>(all: impl IntoIterator<Item = T>, name: &str) -> Option<T> {
    all.into_iter()
        .find(|item| item.to_string().eq_ignore_ascii_case(name))
}

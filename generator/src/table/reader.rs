//! Reads a targets.csv, or a list of targets, back.

use std::fmt::Display;
use std::path::Path;

use pathlode_tracer::table::{Table, TableError};

use super::{COLUMNS, Obstacle, Row};
use crate::strategy::StrategyName;
use crate::target::{Reason, TargetKind, Verdict};

/// The `target` column of a list or a targets.csv, with the line of each.
pub fn read_target_ids(path: &Path) -> Result<Vec<(u64, String)>, TableError> {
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
            }),
        });
    }
    Ok(rows)
}

fn named<T: Display>(all: impl IntoIterator<Item = T>, name: &str) -> Option<T> {
    all.into_iter()
        .find(|item| item.to_string().eq_ignore_ascii_case(name))
}

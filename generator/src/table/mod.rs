//! targets.csv: one row for each target.

mod reader;

use std::io::{self, Write};

use pathlode_tracer::table::TableWriter;

pub use reader::{read_target_ids, read_targets};

use crate::model::Model;
use crate::strategy::StrategyName;
use crate::target::{Reason, Target, TargetKind, Verdict};

const COLUMNS: [&str; 15] = [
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
];

/// A target and what became of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    pub target: String,
    #[doc(hidden)]
    pub kind: TargetKind,
    pub function: String,
    pub file: String,
    pub line: Option<u32>,
    pub variable: Option<String>,
    pub def_line: Option<u32>,
    /// None in a listing.
    pub verdict: Option<Verdict>,
    pub test: Option<String>,
    #[doc(hidden)]
    pub strategy: Option<StrategyName>,
    pub iterations: u64,
    pub executions: u64,
    #[doc(hidden)]
    pub reasons: Vec<Reason>,
    #[doc(hidden)]
    pub obstacle: Option<Obstacle>,
}

/// What a user needs to get past a branch that the search could not.
#[derive(Clone, Debug)]
pub struct Obstacle {
    /// How many instructions that never ran lie behind the outcome.
    pub behind: usize,
    /// What had to hold, written with the closest operands seen: `31 == 139`.
    pub closest: Option<String>,
}

impl Row {
    /// The row of a target that has not been searched for.
    #[doc(hidden)]
    pub fn listing(model: &Model, target: &Target) -> Self {
        Self {
            target: target.id.clone(),
            kind: target.kind,
            function: text(
                target
                    .function
                    .map(|function| model.function_name(function)),
            ),
            file: text(target.location.map(|location| model.file_name(location))),
            line: target.location.map(|location| location.line),
            variable: target.variable.clone(),
            def_line: target.def_line,
            verdict: None,
            test: None,
            strategy: None,
            iterations: 0,
            executions: 0,
            reasons: Vec::new(),
            obstacle: None,
        }
    }

    /// The `reason` column.
    pub fn reason(&self) -> String {
        self.reasons
            .iter()
            .map(Reason::to_string)
            .collect::<Vec<_>>()
            .join("; ")
    }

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

//! report.html: the verdicts in the margin of the source, how the search went, and flow graphs.

mod graph;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use askama::Template;
use pathlode_miner::report::Page;
use serde_json::{Value, json};

use crate::goals::{Row, Verdict};
pub(crate) use graph::FlowGraph;

/// Source files past these sizes are shown as their line numbers alone.
const LARGEST_SOURCE: u64 = 2 << 20;
const MAX_SOURCE_BYTES: usize = 24 << 20;
const MAX_OBSTACLES: usize = 200;

/// What the report shows.
pub(crate) struct Report<'a> {
    pub subject: &'a str,
    pub rows: &'a [Row],
    /// The rows with an obstacle, in the order in which to list them.
    pub blocked: &'a [&'a Row],
    pub tests: usize,
    /// The file beside the report that holds or lists the tests.
    pub tests_file: &'a str,
    pub failures: &'a [String],
    pub executions: u64,
    /// Seconds into the search, and how many targets were covered by then.
    pub timeline: &'a [(f64, usize)],
    pub graphs: &'a [FlowGraph],
}

#[derive(Template)]
#[template(path = "generate.html")]
struct Body<'a> {
    report: &'a Report<'a>,
    verdicts: [(Verdict, usize); 4],
    /// Each strategy, how many targets it decided, and what percentage of the decided that is.
    strategies: Vec<(String, usize, usize)>,
    blocked: &'a [&'a Row],
    /// What the script draws from, as JSON.
    data: String,
}

impl Report<'_> {
    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let count = |verdict| {
            self.rows
                .iter()
                .filter(|row| row.verdict == Some(verdict))
                .count()
        };
        let body = Body {
            report: self,
            verdicts: Verdict::ALL.map(|verdict| (verdict, count(verdict))),
            strategies: self.strategies(),
            blocked: &self.blocked[..self.blocked.len().min(MAX_OBSTACLES)],
            data: self.data().to_string(),
        };
        Page {
            command: "generate",
            title: &format!(
                "{} of {} targets covered",
                count(Verdict::Covered),
                self.rows.len()
            ),
            subtitle: self.subject,
            body: &body.render().map_err(io::Error::other)?,
            script: include_str!("../../../templates/generate.js"),
        }
        .write(out)
    }

    fn strategies(&self) -> Vec<(String, usize, usize)> {
        let mut counts = BTreeMap::new();
        for strategy in self.rows.iter().filter_map(|row| row.strategy) {
            *counts.entry(strategy).or_insert(0) += 1;
        }
        let all: usize = counts.values().sum();
        counts
            .into_iter()
            .map(|(strategy, count)| (strategy.to_string(), count, 100 * count / all))
            .collect()
    }

    fn data(&self) -> Value {
        let mut by_file: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
        for row in self.rows {
            by_file.entry(&row.file).or_default().push(json!({
                "id": row.target,
                "kind": row.kind.to_string(),
                "function": row.function,
                "line": row.line,
                "variable": row.variable,
                "defined": row.def_line,
                "verdict": row.verdict.map(|verdict| verdict.to_string()),
                "test": row.test,
                "strategy": row.strategy.map(|strategy| strategy.to_string()),
                "reason": row.reason(),
                "closest": row.obstacle.as_ref().and_then(|obstacle| obstacle.closest.as_ref()),
            }));
        }
        let mut room = MAX_SOURCE_BYTES;
        let files = by_file.into_iter().map(|(path, targets)| {
            let text = source(Path::new(path)).filter(|text| text.len() <= room);
            room -= text.as_ref().map_or(0, String::len);
            json!({ "path": path, "text": text, "targets": targets })
        });
        json!({
            "files": files.collect::<Vec<_>>(),
            "timeline": self.timeline,
            "graphs": self.graphs,
            "testsFile": self.tests_file,
        })
    }
}

fn source(path: &Path) -> Option<String> {
    path.metadata()
        .ok()
        .filter(|about| about.is_file() && about.len() <= LARGEST_SOURCE)?;
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
}

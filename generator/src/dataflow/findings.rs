//! What a data-flow search has to tell besides its rows: the test paths, and the variables left out.

use std::io::{self, Write};
use std::sync::atomic::Ordering;

use pathlode_tracer::table::TableWriter;

use super::{Plan, Unfollowed};
use crate::search::Ledger;
use crate::table::Row;
use crate::target::Goal;

/// A walk from entry to exit that the first GA of Khan and Nadeem chose.
#[derive(Clone, Debug)]
pub struct TestPath {
    pub row: Row,
    /// Its decisions in order.
    pub path: Vec<String>,
    /// The targets that it was chosen for.
    pub pairs: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub test_paths: Vec<TestPath>,
    pub unfollowed: Vec<Unfollowed>,
    /// How many pairs have more du-paths than were listed.
    pub pairs_cut_short: usize,
    /// How many states the symbolic searcher took up.
    pub states_explored: u64,
}

impl Findings {
    pub const TEST_PATH_COLUMNS: [&str; 8] = [
        "name",
        "function",
        "verdict",
        "test",
        "iterations",
        "reason",
        "path",
        "pairs",
    ];
    pub const UNFOLLOWED_COLUMNS: [&str; 3] = ["function", "variable", "line"];

    /// Adds what is known of `plan` before any search.
    pub fn add_plan(&mut self, plan: &Plan) {
        let new = plan
            .accesses
            .unfollowed
            .iter()
            .filter(|variable| !self.unfollowed.contains(variable));
        self.unfollowed.extend(new.cloned().collect::<Vec<_>>());
        self.pairs_cut_short += plan.cut_short;
    }

    /// Adds what a search has found, and takes the test paths out of its `rows`.
    pub fn add_search(&mut self, plan: &Plan, ledger: &Ledger, rows: &mut Vec<Row>) {
        self.add_plan(plan);
        self.states_explored += plan.states_explored.load(Ordering::Relaxed);
        rows.retain(|row| {
            let goal = ledger.find(&row.target).map(|id| &ledger.target(id).goal);
            let Some(Goal::TestPath(path, pairs)) = goal else {
                return true;
            };
            self.test_paths.push(TestPath {
                row: row.clone(),
                path: path
                    .iter()
                    .map(|&outcome| plan.model.outcome_name(outcome))
                    .collect(),
                pairs: pairs
                    .iter()
                    .map(|&pair| ledger.target(pair).id.clone())
                    .collect(),
            });
            false
        });
    }

    pub fn write_test_paths(&self, sink: impl Write) -> io::Result<()> {
        let mut table = TableWriter::new(sink, &Self::TEST_PATH_COLUMNS)?;
        for TestPath { row, path, pairs } in &self.test_paths {
            table.row([
                row.target.clone(),
                row.function.clone(),
                row.verdict
                    .map(|verdict| verdict.to_string())
                    .unwrap_or_default(),
                row.test.clone().unwrap_or_default(),
                row.iterations.to_string(),
                row.reason(),
                path.join(" "),
                pairs.join(" "),
            ])?;
        }
        table.flush()
    }

    pub fn write_unfollowed(&self, sink: impl Write) -> io::Result<()> {
        let mut table = TableWriter::new(sink, &Self::UNFOLLOWED_COLUMNS)?;
        for Unfollowed {
            function,
            variable,
            line,
        } in &self.unfollowed
        {
            table.row([function.clone(), variable.clone(), line.to_string()])?;
        }
        table.flush()
    }
}

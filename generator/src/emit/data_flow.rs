//! What a data-flow search has to tell besides its rows: the test paths, and the variables left out.

use std::collections::HashSet;
use std::sync::atomic::Ordering;

use pathlode_miner::wording::counted;
use pathlode_tracer::output::OutputFolder;
use pathlode_tracer::table::TableWriter;

use crate::Result;
use crate::dataflow::access::Unfollowed;
use crate::goals::data_flow::Plan;
use crate::goals::{Goal, GoalTable, Row, Verdict};
use crate::strategies::test_paths::TestPathGoal;

pub(crate) const TEST_PATHS_FILE: &str = "test-paths.csv";
pub(crate) const UNFOLLOWED_FILE: &str = "unfollowed.csv";
pub(crate) const TEST_PATH_COLUMNS: [&str; 8] = [
    "name",
    "function",
    "verdict",
    "test",
    "iterations",
    "reason",
    "path",
    "pairs",
];
pub(crate) const UNFOLLOWED_COLUMNS: [&str; 3] = ["function", "variable", "line"];
/// How many of the variables that cannot be followed are named in a note.
const NAMED: usize = 8;

/// A walk from entry to exit that the first GA of Khan and Nadeem chose.
#[derive(Clone, Debug)]
pub(crate) struct TestPath {
    pub row: Row,
    /// Its decisions in order.
    pub path: Vec<String>,
    /// The targets that it was chosen for.
    pub pairs: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    pub test_paths: Vec<TestPath>,
    pub unfollowed: Vec<Unfollowed>,
    /// How many pairs have more du-paths than were listed.
    pub pairs_cut_short: usize,
    /// How many states the symbolic searcher took up.
    pub states_explored: u64,
}

impl Findings {
    /// Adds what is known of `plan` before any search.
    pub(crate) fn add_plan(&mut self, plan: &Plan) {
        self.append(Self {
            unfollowed: plan.accesses.unfollowed.clone(),
            pairs_cut_short: plan.cut_short,
            ..Self::default()
        });
    }

    /// Adds those of another subject.
    pub(crate) fn append(&mut self, mut other: Self) {
        other
            .unfollowed
            .retain(|variable| !self.unfollowed.contains(variable));
        self.unfollowed.extend(other.unfollowed);
        self.test_paths.extend(other.test_paths);
        self.pairs_cut_short += other.pairs_cut_short;
        self.states_explored += other.states_explored;
    }

    /// Adds what a search has found, and takes the test paths out of its `rows`.
    pub(crate) fn add_search(&mut self, plan: &Plan, goals: &GoalTable, rows: &mut Vec<Row>) {
        self.add_plan(plan);
        self.states_explored += plan.states_explored.load(Ordering::Relaxed);
        rows.retain(|row| {
            let goal = goals.find(&row.target).map(|id| &goals.target(id).goal);
            let Some(TestPathGoal { path, pairs }) = goal.and_then(Goal::opaque) else {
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
                    .map(|&pair| goals.target(pair).id.clone())
                    .collect(),
            });
            false
        });
    }

    /// Writes the files that have something to hold.
    pub(crate) fn write(&self, output: &OutputFolder) -> Result<()> {
        let paths = self.test_paths.iter().map(|TestPath { row, path, pairs }| {
            vec![
                row.target.clone(),
                row.function.clone(),
                row.verdict
                    .map_or(String::new(), |verdict| verdict.to_string()),
                row.test.clone().unwrap_or_default(),
                row.iterations.to_string(),
                row.reason(),
                path.join(" "),
                pairs.join(" "),
            ]
        });
        write_distinct(
            &Vec::from_iter(paths),
            &TEST_PATH_COLUMNS,
            TEST_PATHS_FILE,
            output,
        )?;
        let cells = |left: &Unfollowed| {
            [&left.function, &left.variable, &left.line.to_string()]
                .map(String::clone)
                .to_vec()
        };
        let unfollowed = Vec::from_iter(self.unfollowed.iter().map(cells));
        write_distinct(&unfollowed, &UNFOLLOWED_COLUMNS, UNFOLLOWED_FILE, output)
    }

    /// Lines for the summary.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.test_paths.is_empty() {
            let with_data = self
                .test_paths
                .iter()
                .filter(|path| path.row.verdict == Some(Verdict::Covered));
            let paths = counted(self.test_paths.len(), "test path");
            notes.push(format!(
                "{paths} in test-paths.csv, {} with a test",
                with_data.count()
            ));
        }
        if !self.unfollowed.is_empty() {
            let named = self.unfollowed.iter().take(NAMED);
            let mut names: Vec<String> = named
                .map(|left| format!("{} in {}", left.variable, left.function))
                .collect();
            names.extend(
                (self.unfollowed.len() > NAMED)
                    .then(|| "and more: a search lists all in unfollowed.csv".into()),
            );
            notes.push(format!(
            "{} cannot be followed, having no fixed place in memory; a build with -O0 gives all but `register` and thread-local ones a place: {}",
            counted(self.unfollowed.len(), "variable"),
            names.join(", ")
        ));
        }
        if self.pairs_cut_short > 0 {
            let pairs = counted(self.pairs_cut_short, "pair");
            notes.push(format!(
                "Only the shortest du-paths of {pairs} are targets: raise --max-du-paths for more"
            ));
        }
        notes
    }
}

/// Writes each row once, and no file if there are none.
pub(crate) fn write_distinct(
    rows: &[Vec<String>],
    columns: &[&str],
    name: &str,
    output: &OutputFolder,
) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    Ok(output.write(name, |file| {
        let (mut table, mut seen) = (TableWriter::new(file, columns)?, HashSet::new());
        for row in rows.iter().filter(|&row| seen.insert(row)) {
            table.row(row)?;
        }
        table.flush()
    })?)
}

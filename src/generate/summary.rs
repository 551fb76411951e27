//! Sums a search up, in words for stderr, as JSON for scripts, and as a report.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use pathlode_generator::concolic::EXTERNAL_SOLVER_WANTED;
use pathlode_generator::report::Report;
use pathlode_generator::table::Row;
use pathlode_generator::target::{Reason, Verdict};
use serde::{Deserialize, Serialize};

use super::Arguments;
use super::session::Generated;
use crate::console::{Console, counted, interrupt};

pub(super) const SUMMARY_FILE: &str = "summary.json";
pub(super) const FORMAT_VERSION: u32 = 1;
/// How many obstacles and failures are named on stderr.
const NAMED: usize = 5;

/// What summary.json holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Summary {
    pub version: u32,
    pub subject: String,
    pub build: String,
    /// K and N of `--shard K/N`.
    pub shard: Option<(usize, usize)>,
    pub interrupted: bool,
    pub targets: usize,
    pub verdicts: BTreeMap<String, usize>,
    pub tests: usize,
    pub failures: Vec<String>,
    pub executions: u64,
    pub seconds: f64,
    pub timeline: Vec<(f64, usize)>,
    /// By the searcher for def-use pairs.
    #[serde(default)]
    pub states_explored: u64,
}

impl Generated {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.rows
            .iter()
            .filter(|row| row.verdict == Some(verdict))
            .count()
    }

    /// The share of the targets that are covered or proved infeasible.
    pub fn percent_decided(&self) -> f64 {
        let decided = self.count(Verdict::Covered) + self.count(Verdict::Infeasible);
        if self.rows.is_empty() {
            100.0
        } else {
            100.0 * decided as f64 / self.rows.len() as f64
        }
    }

    /// The rows that have an obstacle, the one with most code behind it first.
    pub fn blocked(&self) -> Vec<&Row> {
        let mut rows: Vec<&Row> = self
            .rows
            .iter()
            .filter(|row| row.obstacle.is_some())
            .collect();
        rows.sort_by_key(|row| Reverse(row.obstacle.as_ref().map(|obstacle| obstacle.behind)));
        rows
    }

    pub fn summary(&self, arguments: &Arguments, seconds: f64) -> Summary {
        Summary {
            version: FORMAT_VERSION,
            subject: self.subject.clone(),
            build: self.build.clone(),
            shard: arguments.shard.map(|shard| (shard.index(), shard.count())),
            interrupted: interrupt::requested(),
            targets: self.rows.len(),
            verdicts: Verdict::ALL
                .iter()
                .map(|&verdict| (verdict.to_string(), self.count(verdict)))
                .collect(),
            tests: self.tests,
            failures: self.failures.clone(),
            executions: self.executions,
            seconds,
            timeline: self.timeline.clone(),
            states_explored: self.flows.states_explored,
        }
    }

    pub fn write_report(&self, out: &mut dyn Write) -> io::Result<()> {
        Report {
            subject: &self.subject,
            rows: &self.rows,
            blocked: &self.blocked(),
            tests: self.tests,
            tests_file: self.tests_file,
            failures: &self.failures,
            executions: self.executions,
            timeline: &self.timeline,
            graphs: &self.graphs,
        }
        .write(out)
    }

    pub fn tell(&self, console: &Console, folder: &Path, seconds: f64) {
        let verdicts = Verdict::ALL
            .into_iter()
            .filter(|&v| v == Verdict::Covered || self.count(v) > 0);
        let verdicts: Vec<String> = verdicts.map(|v| format!("{} {v}", self.count(v))).collect();
        let targets = counted(self.rows.len(), "target");
        console.note(format!(
            "{}: {targets}: {}",
            self.subject,
            verdicts.join(", ")
        ));
        console.note(format!(
            "{} in {}, from {} in {seconds:.1} s",
            counted(self.tests, "test"),
            folder.join(self.tests_file).display(),
            counted(self.executions, "run"),
        ));
        let flow_notes = super::flow::notes(&self.flows);
        self.notes
            .iter()
            .chain(&flow_notes)
            .for_each(|note| console.note(note));

        let wants_solver = |row: &&Row| {
            row.reasons
                .iter()
                .any(|reason| reason.to_string().ends_with(EXTERNAL_SOLVER_WANTED))
        };
        if let count @ 1.. = self.rows.iter().filter(wants_solver).count() {
            console.note(format!(
                "the built-in solver gave up on {}: install z3 or bitwuzla to try further",
                counted(count, "target")
            ));
        }
        if !self.failures.is_empty() {
            let failures = counted(self.failures.len(), "distinct failure");
            console.note(format!(
                "{failures} in {}:",
                folder.join("crashes").display()
            ));
            self.failures
                .iter()
                .take(NAMED)
                .for_each(|line| console.note(format!("  {line}")));
        }
        let blocked = self.blocked().into_iter();
        let mut obstacles: Vec<_> = blocked
            .filter_map(|row| Some((row, row.obstacle.as_ref()?)))
            .collect();
        // Many pairs or paths can wait behind one branch.
        obstacles.dedup_by_key(|&mut (_, obstacle)| (obstacle.behind, &obstacle.closest));
        for (position, (row, obstacle)) in obstacles.into_iter().take(NAMED).enumerate() {
            if position == 0 {
                console.note("Most code that never ran lies behind:");
            }
            let needs = if row.reasons.contains(&Reason::NeverMoved) {
                Some("; no input moves it".to_owned())
            } else {
                obstacle
                    .closest
                    .as_ref()
                    .map(|closest| format!("; nearest miss: {closest}"))
            };
            let behind = counted(obstacle.behind, "instruction");
            console.note(format!(
                "  {} ({behind}{})",
                row.target,
                needs.unwrap_or_default()
            ));
        }
    }
}

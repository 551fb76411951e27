//! Sums a search up, in words for stderr and as JSON for scripts.

use std::cmp::Reverse;
use std::path::Path;

use pathlode_generator::table::Row;
use pathlode_generator::target::Verdict;
use serde_json::{Value, json};

use super::session::Generated;
use crate::console::{Console, counted};

const FORMAT_VERSION: u32 = 1;
/// How many obstacles and failures are named on stderr.
const NAMED: usize = 5;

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

    pub fn json(&self, seconds: f64) -> Value {
        let verdicts =
            Verdict::ALL.map(|verdict| (verdict.to_string(), json!(self.count(verdict))));
        json!({
            "version": FORMAT_VERSION,
            "subject": self.subject,
            "targets": self.rows.len(),
            "verdicts": serde_json::Map::from_iter(verdicts),
            "tests": self.tests,
            "failures": self.failures,
            "executions": self.executions,
            "seconds": seconds,
            "timeline": self.timeline,
        })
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
        self.notes.iter().for_each(|note| console.note(note));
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
        let obstacles = self
            .blocked()
            .into_iter()
            .filter_map(|row| Some((row, row.obstacle.as_ref()?)));
        for (position, (row, obstacle)) in obstacles.take(NAMED).enumerate() {
            if position == 0 {
                console.note("Most code that never ran lies behind:");
            }
            let needs = obstacle
                .closest
                .as_ref()
                .map(|closest| format!("; nearest miss: {closest}"));
            let behind = counted(obstacle.behind, "instruction");
            console.note(format!(
                "  {} ({behind}{})",
                row.target,
                needs.unwrap_or_default()
            ));
        }
    }
}

//! The results of a search as a whole: summary.json, and the files that are made from its rows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use pathlode_coverage::view::Place;
use pathlode_tracer::output::OutputFolder;
use serde::{Deserialize, Serialize};

use super::data_flow::Findings;
use super::report::{BEFORE_FILE, EXHIBITS_FILE, Exhibits, FlowGraph, Report};
use super::targets::write_targets;
use crate::Result;
use crate::goals::{Row, Verdict};

pub(crate) const SUMMARY_FILE: &str = "summary.json";
pub(crate) const FORMAT_VERSION: u32 = 1;

/// Hashes of what a search rested on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    /// The subject's code and data, wherever it was built.
    pub code: String,
    /// That, and all else that a proof depends on.
    pub premises: String,
    /// The whole binary, with its debug information.
    pub file: String,
    /// Which targets were searched for, and by what method.
    pub task: String,
}

/// What summary.json holds.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub(crate) version: u32,
    /// What was tested.
    pub subject: String,
    /// Tells one build of the subject from another.
    pub(crate) build: String,
    /// K and N of `--shard K/N`.
    pub(crate) shard: Option<(usize, usize)>,
    pub(crate) interrupted: bool,
    targets: usize,
    verdicts: BTreeMap<String, usize>,
    pub tests: usize,
    /// One line for each distinct crash or hang.
    pub failures: Vec<String>,
    /// The same for those that the generated calls are likely to be at fault for.
    #[serde(default)]
    pub misuse: Vec<String>,
    pub executions: u64,
    pub seconds: f64,
    /// Seconds into the search, and how many targets were covered by then.
    pub(crate) timeline: Vec<(f64, usize)>,
    /// By the searcher for def-use pairs.
    #[serde(default)]
    states_explored: u64,
    /// The functions that a glob matched, but that cannot be called.
    #[serde(default)]
    pub(crate) refused: Vec<String>,
    /// The other functions that have no test.
    #[serde(default)]
    pub(crate) untested: Vec<String>,
    /// Those that the program was seen to open only during the search.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) libraries: Vec<std::path::PathBuf>,
    /// None if it is not known.
    #[serde(default)]
    pub(crate) fingerprint: Option<Fingerprint>,
}

/// What a search has found.
#[derive(Debug, Default)]
pub struct Generated {
    pub summary: Summary,
    pub rows: Vec<Row>,
    /// The file in the output folder that holds or lists the tests.
    pub tests_file: &'static str,
    /// Further things to tell the user.
    pub notes: Vec<String>,
    /// What the recorded or given runs covered, whether it is among the rows or not.
    pub(crate) before: Vec<Row>,
    pub(crate) exhibits: Exhibits,
    pub(crate) graphs: Vec<FlowGraph>,
    pub(crate) flows: Findings,
}

impl Generated {
    pub fn count(&self, verdict: Verdict) -> usize {
        let rows = self.rows.iter();
        rows.filter(|row| row.verdict == Some(verdict)).count()
    }

    /// The rows that have an obstacle, the one with most code behind it first.
    pub fn blocked(&self) -> Vec<&Row> {
        let mut rows = Vec::from_iter(self.rows.iter().filter(|row| row.obstacle.is_some()));
        rows.sort_by_key(|row| Reverse(row.obstacle.as_ref().map(|obstacle| obstacle.behind)));
        rows
    }

    /// Each difference from the older build, side by side.
    pub fn differences(&self) -> Vec<String> {
        let all = self.exhibits.differences.iter();
        all.map(|it| it.text(&self.rows)).collect()
    }

    /// The functions without a test, with their places and the reasons where those are known.
    fn untested(&self) -> Vec<(Place, String)> {
        let mut all = self.exhibits.untested.clone();
        let Summary {
            refused, untested, ..
        } = &self.summary;
        for (names, why) in [(refused, "it cannot be called"), (untested, "")] {
            for name in names {
                if !all.iter().any(|(place, _)| place.function == *name) {
                    let function = name.clone();
                    all.push((
                        Place {
                            function,
                            ..Place::default()
                        },
                        why.to_owned(),
                    ));
                }
            }
        }
        all
    }

    /// Writes all but the tests and the crashes, which depend on the kind of subject.
    pub(crate) fn write(&mut self, output: &OutputFolder) -> Result<()> {
        self.notes.extend(self.flows.notes());
        self.summary.version = FORMAT_VERSION;
        self.summary.targets = self.rows.len();
        self.summary.verdicts = Verdict::ALL
            .map(|verdict| (verdict.to_string(), self.count(verdict)))
            .into();
        self.summary.states_explored = self.flows.states_explored;
        output.write("targets.csv", |file| write_targets(file, &self.rows))?;
        output.write(SUMMARY_FILE, |file| {
            Ok(serde_json::to_writer(file, &self.summary)?)
        })?;
        output.write(EXHIBITS_FILE, |file| {
            Ok(serde_json::to_writer(file, &self.exhibits)?)
        })?;
        if !self.before.is_empty() {
            output.write(BEFORE_FILE, |file| write_targets(file, &self.before))?;
        }
        let failures = self.summary.failures.iter().chain(&self.summary.misuse);
        let report = Report {
            folder: output.staging(),
            before: &self.before,
            untested: self.untested(),
            exhibits: &self.exhibits,
            shard: self.summary.shard,
            subject: &self.summary.subject,
            rows: &self.rows,
            blocked: &self.blocked(),
            tests: self.summary.tests,
            tests_file: self.tests_file,
            failures: failures.map(|line| self.exhibits.failure(line)).collect(),
            executions: self.summary.executions,
            timeline: &self.summary.timeline,
            graphs: &self.graphs,
        };
        super::differences::write(&self.exhibits.differences, &self.rows, output)?;
        output.write("report.html", |file| report.write(file))?;
        self.flows.write(output)
    }
}

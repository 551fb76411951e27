//! Asks gcov which branch outcomes some runs took.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pathlode_tracer::sandbox::{Limits, Sandbox, Scratch};
use pathlode_tracer::suite::Suite;
use serde_json::Value;

use super::Run;

/// Counts by gcov, without the gnulib code that gzip and cflow bundle.
#[derive(Debug, Default, PartialEq)]
pub struct Coverage {
    /// By source file name, line, and place among the line's outcomes.
    pub outcomes: BTreeMap<(String, u32, usize), u64>,
    /// By source file name and line.
    pub lines: BTreeMap<(String, u32), u64>,
}

/// Collects the counts of a `--coverage` build in a folder of its own.
pub struct Gcov {
    program: PathBuf,
    scratch: Scratch,
}

impl Gcov {
    pub fn new(program: &Path) -> Self {
        Self {
            program: program.to_owned(),
            scratch: Scratch::new().unwrap(),
        }
    }

    /// The program, set up so that its run is counted.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env("GCOV_PREFIX", self.scratch.path().join("counts"));
        command.env("LC_ALL", "C").env("TZ", "UTC");
        command
    }

    /// Runs each test of a suite.csv in the sandbox.
    pub fn replay(&self, suite: &Path) -> &Self {
        let mut limits = Limits::default();
        limits.time = Some(std::time::Duration::from_secs(20));
        let sandbox = Sandbox::new(self.scratch.path(), limits).unwrap();
        for test in Suite::read(suite).unwrap().tests {
            let copy = tempfile::tempdir_in(self.scratch.path()).unwrap();
            let mut command = self.command();
            test.set_up(&mut command, copy.path()).unwrap();
            sandbox.confine(&mut command);
            command.finish();
        }
        self
    }

    /// The sum over all runs so far.
    pub fn coverage(&self) -> Coverage {
        let mut coverage = Coverage::default();
        let counts = self.scratch.path().join("counts");
        let mut find = Command::new("find");
        let found = find
            .arg(&counts)
            .args(["-name", "*.gcda", "-printf", "%P\\n"])
            .succeeds();
        for data in found.stdout.lines().map(Path::new) {
            if data
                .iter()
                .rev()
                .nth(1)
                .is_some_and(|folder| folder == "lib" || folder == "gnu")
            {
                continue;
            }
            let notes = data.with_extension("gcno");
            fs::copy(Path::new("/").join(&notes), counts.join(&notes)).unwrap();
            let mut gcov = Command::new("gcov");
            let report = gcov
                .args(["-b", "--json-format", "--stdout"])
                .arg(counts.join(data));
            coverage.add(&serde_json::from_str(&report.succeeds().stdout).unwrap());
        }
        coverage
    }
}

impl Coverage {
    /// The outcomes that were taken at least once, in order.
    pub fn taken(&self) -> Vec<&(String, u32, usize)> {
        let taken = self.outcomes.iter().filter(|(_, count)| **count > 0);
        taken.map(|(outcome, _)| outcome).collect()
    }

    fn add(&mut self, report: &Value) {
        let list = |value: &'_ Value, key| value[key].as_array().unwrap().clone();
        let count = |value: &Value| value["count"].as_u64().unwrap();
        for file in list(report, "files") {
            let name = file["file"].as_str().unwrap().rsplit('/').next().unwrap();
            for line in list(&file, "lines") {
                let number = line["line_number"].as_u64().unwrap() as u32;
                *self.lines.entry((name.into(), number)).or_default() += count(&line);
                for (place, outcome) in list(&line, "branches").iter().enumerate() {
                    *self
                        .outcomes
                        .entry((name.into(), number, place))
                        .or_default() += count(outcome);
                }
            }
        }
    }
}

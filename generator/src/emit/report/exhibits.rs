//! report.json: what the report shows beyond the tables, kept so that a merge can show it too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use pathlode_coverage::view::Place;
use pathlode_source::State;
use serde::{Deserialize, Serialize};

use crate::emit::differences::Exhibit;
use crate::model::Model;

pub(crate) const EXHIBITS_FILE: &str = "report.json";
/// The rows of what the recorded or given runs covered before the search.
pub(crate) const BEFORE_FILE: &str = "before.csv";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Exhibits {
    /// The absolute path of the program that the suites are for, as a word for the shell.
    pub program: Option<String>,
    pub c_tests: Vec<CTest>,
    pub failures: Vec<Reproduced>,
    pub differences: Vec<Exhibit>,
    /// The functions that have no test, and why.
    pub untested: Vec<(Place, String)>,
    /// The source files that differ from what was compiled, and those that may.
    pub changed: BTreeSet<String>,
    pub newer: BTreeSet<String>,
    /// Where the source files are that are not where they were compiled.
    pub moved: BTreeMap<String, String>,
}

/// A test, or the call that fails, in a C file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CTest {
    pub name: String,
    /// From the output folder.
    pub file: String,
    pub code: String,
    /// The shell's words that stand before and after the file's name, to build it from any folder.
    pub build: (String, String),
    /// Says which of its pointers lead to one object.
    pub aliasing: Option<String>,
    /// The targets that it is for, if another file may have a test of its name.
    pub targets: Vec<String>,
}

/// A crash or a hang.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reproduced {
    /// The path in `crashes/` of a C file, or of a test of a suite.
    pub name: String,
    pub what: String,
    /// Innermost first.
    pub stack: Vec<Place>,
    pub call: Option<CTest>,
}

impl Exhibits {
    /// Nothing for a folder that has no such file, or a damaged one: only the report is the poorer.
    pub(crate) fn read(folder: &Path) -> Self {
        let bytes = std::fs::read(folder.join(EXHIBITS_FILE)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    pub(crate) fn note_sources(&mut self, model: &Model) {
        for (recorded, file) in model.binary().files().iter().zip(model.own_code().files()) {
            let recorded = recorded.display().to_string();
            if file.state != State::Missing && recorded != *file.path {
                self.moved.insert(recorded.clone(), file.path.to_string());
            }
            match file.state {
                State::Changed => self.changed.insert(recorded),
                State::Newer => self.newer.insert(recorded),
                State::Current | State::Missing => continue,
            };
        }
    }

    /// The failure that a line of the summary is about, with no more than the line says if need be.
    pub(crate) fn failure(&self, line: &str) -> Reproduced {
        let (name, what) = line.split_once(": ").unwrap_or((line, ""));
        let known = self.failures.iter().find(|failure| failure.name == name);
        known.cloned().unwrap_or_else(|| Reproduced {
            name: name.to_owned(),
            what: what.to_owned(),
            ..Reproduced::default()
        })
    }
}

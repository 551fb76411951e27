//! What a trace says of a run that is one of a project's own tests.
//!
//! The order of fields and variants is part of the stored format.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::outline::Tallies;
use super::run::{Counts, path_bytes};

/// Where a test came from. Asking `command` in `folder` for its tests finds it again, with its
/// fixtures and its environment, so none of that is stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The runner's command, as the user gave it.
    pub command: Vec<OsString>,
    #[serde(with = "path_bytes")]
    pub folder: PathBuf,
    /// The top of the sources, as far as the runner says.
    #[serde(with = "path_bytes")]
    pub project: PathBuf,
    /// The runner's name for the test. All cases of an executable have the same.
    pub test: String,
    /// The runs that come before it where they are chosen, and that choosing it does not bring.
    pub follows: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Skipped,
    Failed,
}

/// What the runner makes of a test, which its exit status need not show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Empty for a test that simply passed.
    pub reason: String,
}

impl Judgement {
    pub fn passed() -> Self {
        Self::new(Verdict::Passed, "")
    }

    pub fn skipped(reason: impl ToString) -> Self {
        Self::new(Verdict::Skipped, reason)
    }

    pub fn failed(reason: impl ToString) -> Self {
        Self::new(Verdict::Failed, reason)
    }

    fn new(verdict: Verdict, reason: impl ToString) -> Self {
        let reason = reason.to_string();
        Self { verdict, reason }
    }
}

/// The last word on a test. A test's trace without one is incomplete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conclusion {
    pub judgement: Judgement,
    /// How often it was run. The trace holds one of those runs.
    pub runs: u32,
    /// Whether they were not all judged alike.
    pub verdict_varies: bool,
    /// The files and lines that only some of them reached, or left by some way.
    pub varying_lines: Vec<(String, u32)>,
    /// The lowest and the highest of each count, unless all runs counted the same.
    pub bounds: Option<[Counted; 2]>,
}

impl Conclusion {
    pub fn of_one_run(judgement: Judgement) -> Self {
        Self {
            judgement,
            runs: 1,
            verdict_varies: false,
            varying_lines: Vec::new(),
            bounds: None,
        }
    }
}

/// Counts in the numbering of the trace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counted {
    pub counts: Counts,
    pub tallies: Vec<Tallies>,
}

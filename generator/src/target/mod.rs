//! The things that tests should reach, and what is found out about each.

mod branches;
mod mined;
mod verdict;

use std::fmt;

use pathlode_binary::{FunctionId, Location};

use crate::feedback::{Detail, Distance, Feedback};
use crate::model::{Model, OutcomeId, dense_id};
use crate::search::Ledger;
pub use branches::Branches;
pub use mined::MinedPaths;
pub use verdict::{Reason, Verdict};

dense_id!(
    /// A target's position in the ledger.
    TargetId
);

/// One thing to reach.
#[derive(Clone, Debug)]
pub struct Target {
    /// Readable, and stable for one build.
    pub id: String,
    pub kind: TargetKind,
    pub function: Option<FunctionId>,
    pub location: Option<Location>,
    pub variable: Option<String>,
    pub def_line: Option<u32>,
    pub goal: Goal,
}

/// The `kind` column of targets.csv.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TargetKind {
    Mined,
    Branch,
    Path,
    Prefix,
    EdgePair,
    ComputationUse,
    PredicateUse,
    DefUsePath,
}

impl TargetKind {
    pub const ALL: [Self; 8] = [
        Self::Mined,
        Self::Branch,
        Self::Path,
        Self::Prefix,
        Self::EdgePair,
        Self::ComputationUse,
        Self::PredicateUse,
        Self::DefUsePath,
    ];
}

impl fmt::Display for TargetKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Mined => "mined",
            Self::Branch => "branch",
            Self::Path => "path",
            Self::Prefix => "prefix",
            Self::EdgePair => "edge-pair",
            Self::ComputationUse => "c-use",
            Self::PredicateUse => "p-use",
            Self::DefUsePath => "du-path",
        })
    }
}

/// What a run must do to cover a target.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Goal {
    Outcome(OutcomeId),
    /// Enter exactly these functions, in ascending order, of those in the node rank model.
    Mined(Vec<FunctionId>),
    /// Make exactly these decisions.
    Path(Vec<OutcomeId>),
    /// Begin with these decisions.
    Prefix(Vec<OutcomeId>),
    /// Make the second decision straight after the first.
    EdgePair(OutcomeId, OutcomeId),
    /// Make these decisions one straight after another.
    Chain(Vec<OutcomeId>),
    /// Do what this entry of a [`crate::dataflow::Plan`] asks for.
    Flow(u32),
    /// Make exactly these decisions, on a path that was chosen for those data-flow targets.
    TestPath(Vec<OutcomeId>, Vec<TargetId>),
}

/// How far a search has come towards a target, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    InReach,
    /// It needs this outcome, whose branch has run but never gone that way.
    Behind(OutcomeId),
    OutOfReach,
}

/// Judges runs against the targets of one kind.
pub trait Criterion: Send {
    /// What every run must record for it.
    fn detail(&self) -> Detail {
        Detail::COUNTS
    }

    /// Appends every target of its own that the run covers, whether covered before or not. It may
    /// first add targets that the run has brought to light.
    fn covered(
        &mut self,
        model: &Model,
        run: &Feedback,
        ledger: &mut Ledger,
        found: &mut Vec<TargetId>,
    );

    /// How far the run was from `target`; none if the target is of another kind.
    fn distance(&self, model: &Model, target: &Target, run: &Feedback) -> Option<Distance>;

    /// Where the runs so far have left `target`. One of another kind is in reach.
    fn standing(&self, _target: &Target) -> Standing {
        Standing::InReach
    }

    /// `target` as its row should show it, if that depends on the run that is its test.
    fn restate(&self, _target: &Target, _run: &Feedback) -> Option<Target> {
        None
    }

    /// Called when the search is over: the runs that shrink and confirm tests add no targets.
    fn stop_growing(&mut self) {}
}

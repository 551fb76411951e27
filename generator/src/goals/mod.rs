//! The things that tests should reach, and what is found out about each.

pub(crate) mod branches;
pub(crate) mod copies;
pub(crate) mod cover;
pub(crate) mod data_flow;
pub(crate) mod decisions;
pub(crate) mod edge_pairs;
pub(crate) mod entries;
pub(crate) mod mcdc;
pub(crate) mod mined;
pub(crate) mod mutants;
pub(crate) mod notation;
pub(crate) mod patch;
pub(crate) mod paths;
mod row;
mod table;
mod value_pairs;
mod verdict;
mod wording;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use pathlode_binary::{FunctionId, Location};

pub(crate) use row::Obstacle;
pub use row::Row;
pub(crate) use table::{GoalTable, Role, State};
pub(crate) use verdict::StrategyName;
pub use verdict::{Reason, Verdict};
pub(crate) use wording::Wording;

use crate::feedback::{Detail, Distance, Feedback};
use crate::model::{Model, OutcomeId, SourceOutcomeId, dense_id};

dense_id!(
    /// A target's position in the goal table.
    TargetId
);

/// One thing to reach.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    /// Readable, and stable for one build.
    pub id: String,
    pub kind: TargetKind,
    pub function: Option<FunctionId>,
    pub location: Option<Location>,
    pub variable: Option<String>,
    pub def_line: Option<u32>,
    pub goal: Goal,
}

impl Target {
    /// What it is a copy of. Targets that have the same share a row.
    pub(crate) fn original(&self, model: &Model) -> Option<SourceOutcomeId> {
        let copied = || model.copy_of(self.goal.outcome()?);
        Some(mcdc::value_of(model, self).or_else(copied)?.id)
    }

    /// Whether the scope takes it in. One decision that counts is enough for a path or a chain.
    pub(crate) fn counts(&self, model: &Model) -> bool {
        let own = model.own_code();
        let counts = |&outcome: &OutcomeId| own.counts(model.branch_of(outcome).location);
        match (&self.goal, self.goal.path().or(self.goal.in_a_row())) {
            _ if self.kind == TargetKind::Mcdc => own.counts(self.location),
            (&Goal::Outcome(outcome), _) => model.is_own(outcome),
            (_, Some(decisions @ [_, ..])) => decisions.iter().any(counts),
            _ if self.kind.is_data_flow() => own.counts(self.location),
            _ => self.function.is_none_or(|it| model.has_own_lines(it)),
        }
    }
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
    Mutant,
    Line,
    Difference,
    Mcdc,
}

impl TargetKind {
    pub const ALL: [Self; 12] = [
        Self::Mined,
        Self::Branch,
        Self::Path,
        Self::Prefix,
        Self::EdgePair,
        Self::ComputationUse,
        Self::PredicateUse,
        Self::DefUsePath,
        Self::Mutant,
        Self::Line,
        Self::Difference,
        Self::Mcdc,
    ];

    pub(crate) fn is_data_flow(self) -> bool {
        matches!(
            self,
            Self::ComputationUse | Self::PredicateUse | Self::DefUsePath
        )
    }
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
            Self::Mutant => "mutant",
            Self::Line => "line",
            Self::Difference => "difference",
            Self::Mcdc => "mcdc",
        })
    }
}

/// What a run must do to cover a target, as far as a strategy can aim at it. Code outside a
/// criterion asks through the methods, so a new criterion changes no strategy.
#[derive(Clone, Debug)]
pub(crate) enum Goal {
    Outcome(OutcomeId),
    /// Make these two or more decisions one straight after another.
    Chain(Vec<OutcomeId>),
    /// Make exactly these decisions.
    Path(Vec<OutcomeId>),
    /// Begin with these decisions.
    Prefix(Vec<OutcomeId>),
    /// Something that only its criterion understands. Strategies go by its distance.
    Opaque(Arc<dyn Any + Send + Sync>),
}

impl Goal {
    pub(crate) fn outcome(&self) -> Option<OutcomeId> {
        match *self {
            Self::Outcome(outcome) => Some(outcome),
            _ => None,
        }
    }

    /// The decisions, one or more, that a run must make in a row at any point.
    pub(crate) fn in_a_row(&self) -> Option<&[OutcomeId]> {
        match self {
            Self::Outcome(outcome) => Some(std::slice::from_ref(outcome)),
            Self::Chain(chain) if !chain.is_empty() => Some(chain),
            _ => None,
        }
    }

    /// The decisions that a run must begin with.
    pub(crate) fn path(&self) -> Option<&[OutcomeId]> {
        match self {
            Self::Path(path) | Self::Prefix(path) => Some(path),
            _ => None,
        }
    }

    /// What a criterion has put into an opaque goal, if it is a `T`.
    pub(crate) fn opaque<T: Any>(&self) -> Option<&T> {
        match self {
            Self::Opaque(own) => own.downcast_ref(),
            _ => None,
        }
    }
}

/// How far a search has come towards a target, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    InReach,
    /// It needs this outcome, whose branch has run but never gone that way.
    Behind(OutcomeId),
    OutOfReach,
}

/// Judges runs against the targets of one kind.
pub(crate) trait Criterion: Send {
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
        goals: &mut GoalTable,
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

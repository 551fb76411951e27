//! What one run of a subject did, and how near it came to what it did not do.

mod distance;
mod operands;

use pathlode_binary::FunctionId;

use crate::model::{ComparisonId, Model, OutcomeId};
pub use distance::Distance;
pub use operands::{ComparedBytes, Operands};

/// How much a run records beyond its counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Detail {
    /// Every outcome, in order.
    pub decisions: bool,
    /// The operands of every comparison, watched or not, in order. Without `decisions`, a comparison
    /// in a loop gives only its first few hundred.
    pub operands: bool,
    /// With neither of those, the feedback of a run that did nothing new may be left empty.
    pub news_only: bool,
}

impl Detail {
    pub const COUNTS: Self = Self {
        decisions: false,
        operands: false,
        news_only: false,
    };
    pub const DECISIONS: Self = Self {
        decisions: true,
        operands: false,
        news_only: false,
    };
    pub const OPERANDS: Self = Self {
        decisions: false,
        operands: true,
        news_only: false,
    };
    pub const ALL: Self = Self {
        decisions: true,
        operands: true,
        news_only: false,
    };

    pub const NEWS: Self = Self {
        news_only: true,
        ..Self::COUNTS
    };

    pub fn is_sifted(self) -> bool {
        self == Self::NEWS
    }

    /// What either of the two asks for.
    pub fn and(self, other: Self) -> Self {
        Self {
            decisions: self.decisions || other.decisions,
            operands: self.operands || other.operands,
            news_only: self.news_only || other.news_only,
        }
    }
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum End {
    /// With this status. A function that returns counts as status 0.
    Exited(i32),
    /// By this signal.
    Crashed(i32),
    Hung,
}

impl Default for End {
    fn default() -> Self {
        Self::Exited(0)
    }
}

impl End {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Exited(_))
    }

    /// As a suite file gives it.
    pub fn status(self) -> Option<u8> {
        match self {
            Self::Exited(status) => Some(status as u8),
            Self::Crashed(signal) => Some(128 + signal as u8),
            Self::Hung => None,
        }
    }
}

/// One execution of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    pub outcome: OutcomeId,
    /// With [`Detail::ALL`], the position in [`Feedback::compared`] of the operands that decided it.
    pub compared: Option<u32>,
}

/// One execution of a comparison.
#[derive(Clone, Debug, PartialEq)]
pub struct Compared {
    pub comparison: ComparisonId,
    pub operands: Operands,
}

/// The record of one run.
#[derive(Clone, Debug, Default)]
pub struct Feedback {
    pub end: End,
    /// How often each outcome was taken, by outcome; those never taken are left out.
    pub counts: Vec<(OutcomeId, u32)>,
    /// The functions entered, in order of first entry.
    pub functions: Vec<FunctionId>,
    /// Empty without [`Detail::decisions`].
    pub decisions: Vec<Decision>,
    /// In order of execution. Without [`Detail::operands`], only the watched comparisons, each with
    /// the operands that were closest to each other.
    pub compared: Vec<Compared>,
    /// The key of each def-use pair and du-path made, if the probes follow definitions.
    pub flows: Vec<u64>,
    /// The log filled up, so `decisions` and `compared` stop early. The counts are complete.
    pub truncated: bool,
    /// What it cost apart from its branches, as for a process of its own, in ordinary runs.
    pub overhead: u32,
}

impl Feedback {
    pub fn count(&self, outcome: OutcomeId) -> u32 {
        self.counts
            .binary_search_by_key(&outcome, |&(outcome, _)| outcome)
            .map_or(0, |position| self.counts[position].1)
    }

    pub fn took(&self, outcome: OutcomeId) -> bool {
        self.count(outcome) > 0
    }

    /// Whether the branch of `outcome` ran, whichever way it went.
    pub fn reached(&self, model: &Model, outcome: OutcomeId) -> bool {
        let first = OutcomeId(outcome.0 - model.outcome(outcome).index as u32);
        let position = self.counts.partition_point(|&(taken, _)| taken < first);
        self.counts
            .get(position)
            .is_some_and(|&(taken, _)| model.outcome(taken).branch == model.outcome(outcome).branch)
    }

    /// Adds what the subject did before its snapshot. The operands seen there are the same in every
    /// run, so they are left out unless `detail` asks for all.
    pub fn prepend(&mut self, prefix: &Self, detail: Detail) {
        if !prefix.counts.is_empty() {
            self.counts.extend(&prefix.counts);
            self.counts.sort_by_key(|&(outcome, _)| outcome);
            self.counts.dedup_by(|later, first| {
                let is_same = later.0 == first.0;
                first.1 = first.1.saturating_add(if is_same { later.1 } else { 0 });
                is_same
            });
        }
        self.flows.extend(&prefix.flows);
        if !prefix.functions.is_empty() {
            self.functions
                .retain(|function| !prefix.functions.contains(function));
            self.functions.splice(..0, prefix.functions.iter().copied());
        }
        if detail.operands && !detail.decisions {
            self.compared.splice(..0, prefix.compared.iter().cloned());
        }
    }

    /// How many branches ran: a measure of the run's length that does not depend on a clock.
    pub fn steps(&self) -> u64 {
        self.counts.iter().map(|&(_, count)| u64::from(count)).sum()
    }
}

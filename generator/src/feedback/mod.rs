//! What one run of a subject did, and how near it came to what it did not do.

mod distance;
mod operands;

use pathlode_binary::FunctionId;

use pathlode_mutation::switches::Setting;
use rustc_hash::FxHashSet;

use crate::model::{BlockId, ComparisonId, Model, OutcomeId};
pub(crate) use distance::Distance;
pub(crate) use operands::{ComparedBytes, Operands};

/// How much a run records beyond its counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Detail {
    /// Every outcome, in order.
    pub decisions: bool,
    /// The operands of every comparison, watched or not, in order. Without `decisions`, a comparison
    /// in a loop gives only its first few hundred.
    pub operands: bool,
    /// With neither of those, the feedback of a run that did nothing new may be left empty.
    pub news_only: bool,
    /// Whether a mutant runs, or the mutants are observed.
    pub mutation: Setting,
}

impl Detail {
    pub(crate) const COUNTS: Self = Self {
        decisions: false,
        operands: false,
        news_only: false,
        mutation: Setting::Original,
    };
    pub(crate) const DECISIONS: Self = Self {
        decisions: true,
        operands: false,
        news_only: false,
        mutation: Setting::Original,
    };
    pub(crate) const OPERANDS: Self = Self {
        decisions: false,
        operands: true,
        news_only: false,
        mutation: Setting::Original,
    };
    pub(crate) const ALL: Self = Self {
        decisions: true,
        operands: true,
        news_only: false,
        mutation: Setting::Original,
    };

    pub(crate) const NEWS: Self = Self {
        news_only: true,
        ..Self::COUNTS
    };

    pub(crate) fn of(mutation: Setting) -> Self {
        Self {
            mutation,
            ..Self::COUNTS
        }
    }

    pub(crate) fn is_of_mutant(self) -> bool {
        matches!(self.mutation, Setting::Mutant(_))
    }

    pub(crate) fn is_filtered(self) -> bool {
        self == Self::NEWS
    }

    /// What either of the two asks for.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            decisions: self.decisions || other.decisions,
            operands: self.operands || other.operands,
            news_only: self.news_only || other.news_only,
            mutation: self.mutation.max(other.mutation),
        }
    }
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum End {
    /// With this status. A function that returns counts as status 0.
    Exited(i32),
    /// By this signal.
    Crashed(i32),
    /// In a report of a sanitizer or a panic, whatever its status.
    Reported,
    Hung,
}

impl Default for End {
    fn default() -> Self {
        Self::Exited(0)
    }
}

impl End {
    pub(crate) fn is_failure(self) -> bool {
        !matches!(self, Self::Exited(_))
    }

    /// As a suite file gives it.
    pub(crate) fn status(self) -> Option<u8> {
        match self {
            Self::Exited(status) => Some(status as u8),
            Self::Crashed(signal) => Some(128 + signal as u8),
            Self::Reported | Self::Hung => None,
        }
    }
}

/// One execution of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Decision {
    pub outcome: OutcomeId,
    /// With [`Detail::ALL`], the position in [`Feedback::compared`] of the operands that decided it.
    pub compared: Option<u32>,
}

/// One execution of a comparison.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Compared {
    pub comparison: ComparisonId,
    pub operands: Operands,
    /// For numbers, the low half of the stack pointer, which shows how deep the call was.
    pub stack: u32,
}

/// The record of one run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Feedback {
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
    /// If the mutants are observed, the last run of each batch has the marks of them all.
    pub mutants: Option<Box<Marks>>,
}

/// What a run has to do with the mutants, each list in ascending order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Marks {
    pub reached: Vec<u32>,
    /// Those that would have changed a value.
    pub infected: Vec<u32>,
    /// Those of them that have been tried, and on which its test would fail.
    pub killed: Vec<u32>,
}

impl Feedback {
    /// The blocks that follow from the functions that it entered and the outcomes that it took.
    pub(crate) fn blocks(&self, model: &Model) -> FxHashSet<BlockId> {
        let mut pending = Vec::from_iter(self.functions.iter().map(|&it| model.entry_block(it)));
        pending.extend(
            self.counts
                .iter()
                .filter_map(|&(it, _)| model.outcome(it).destination),
        );
        let mut blocks = FxHashSet::default();
        while let Some(block) = pending.pop() {
            let edges = model.block(block).successors.iter();
            if blocks.insert(block) {
                pending.extend(
                    edges
                        .filter(|edge| edge.outcome.is_none())
                        .map(|edge| edge.to),
                );
            }
        }
        blocks
    }

    pub(crate) fn count(&self, outcome: OutcomeId) -> u32 {
        self.counts
            .binary_search_by_key(&outcome, |&(outcome, _)| outcome)
            .map_or(0, |position| self.counts[position].1)
    }

    pub(crate) fn took(&self, outcome: OutcomeId) -> bool {
        self.count(outcome) > 0
    }

    /// Whether the branch of `outcome` ran, whichever way it went.
    pub(crate) fn reached(&self, model: &Model, outcome: OutcomeId) -> bool {
        let first = OutcomeId(outcome.0 - model.outcome(outcome).index as u32);
        let position = self.counts.partition_point(|&(taken, _)| taken < first);
        self.counts
            .get(position)
            .is_some_and(|&(taken, _)| model.outcome(taken).branch == model.outcome(outcome).branch)
    }

    /// Adds what the subject did before its snapshot. The operands seen there are the same in every
    /// run, so they are left out unless `detail` asks for all.
    pub(crate) fn prepend(&mut self, prefix: &Self, detail: Detail) {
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
    pub(crate) fn steps(&self) -> u64 {
        self.counts.iter().map(|&(_, count)| u64::from(count)).sum()
    }
}

/// The bit of the range 1, 2, 3, 4-7, 8-15, 16-31, 32-127 or 128+ that holds `count`.
pub(crate) fn range_bit(count: u32) -> u8 {
    match count {
        0 => 0,
        1..=3 => 1 << (count - 1),
        4..=31 => 2 << count.ilog2(),
        32..=127 => 64,
        _ => 128,
    }
}

#[cfg(test)]
mod tests {
    use super::range_bit;

    #[test]
    fn each_range_of_counts_has_a_bit_of_its_own() {
        let ranges = [
            (1, 1),
            (2, 2),
            (3, 3),
            (4, 7),
            (8, 15),
            (16, 31),
            (32, 127),
            (128, u32::MAX),
        ];
        for (position, (low, high)) in ranges.into_iter().enumerate() {
            assert_eq!([range_bit(low), range_bit(high)], [1 << position; 2]);
        }
    }
}

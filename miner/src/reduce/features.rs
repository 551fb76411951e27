//! What a `--preserve` level asks the kept runs to cover, as one set of features for each run.

use std::collections::BTreeSet;

use pathlode_binary::address::FileAddress;
use pathlode_tracer::format::Status;
use rayon::prelude::*;

use crate::bits::Bits;
use crate::model::{CountRange, Model, Run};
use crate::settings::Preserve;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ending {
    /// Crashes at different addresses are different endings.
    Status(Status, Option<FileAddress>),
    /// One of the model's failures, which its status need not show.
    Failure(usize),
}

pub(crate) fn endings_of(run: &Run) -> impl Iterator<Item = Ending> {
    let status = run
        .end
        .map(|end| Ending::Status(end.status, end.crash_address));
    status
        .into_iter()
        .chain(run.failures.iter().copied().map(Ending::Failure))
}

/// Something that a run covers. Functions, outcomes and points are given by rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Feature {
    Ending(Ending),
    Function(u32),
    Outcome(u32),
    Count(u32, CountRange),
    /// [`Features`] does not number these.
    Point(u32),
}

/// Numbers the features of one level: endings, then functions, then outcomes or their counts.
pub(crate) struct Features {
    level: Preserve,
    endings: Vec<Ending>,
    functions_start: u32,
    outcomes_start: u32,
    /// By outcome, the highest range that a fully recorded run has it in.
    peaks: Vec<Option<CountRange>>,
}

impl Features {
    pub(crate) fn new(model: &Model, level: Preserve) -> Self {
        let endings: BTreeSet<Ending> = model.runs.iter().flat_map(endings_of).collect();
        let mut peaks = Vec::new();
        if level >= Preserve::Peaks {
            peaks.resize(model.outcome_ranks.len() as usize, None);
            let sound = model.runs.iter().filter(|run| run.blindness.is_none());
            for (outcome, range) in sound.flat_map(|run| run.counts.iter().map(CountRange::split)) {
                peaks[outcome as usize] = peaks[outcome as usize].max(Some(range));
            }
        }
        Self {
            level,
            functions_start: endings.len() as u32,
            outcomes_start: endings.len() as u32 + model.function_ranks.len(),
            endings: endings.into_iter().collect(),
            peaks,
        }
    }

    /// The features of each run.
    pub(crate) fn sets(&self, model: &Model) -> Vec<Bits> {
        model.runs.par_iter().map(|run| self.of(run)).collect()
    }

    pub(crate) fn of(&self, run: &Run) -> Bits {
        if self.level == Preserve::None {
            return Bits::default();
        }
        let ending = endings_of(run).filter_map(|ending| self.endings.binary_search(&ending).ok());
        let functions = run.functions.iter().map(|rank| self.functions_start + rank);
        let outcomes = run.counts.iter().filter_map(|bit| {
            let (outcome, range) = CountRange::split(bit);
            match self.level {
                Preserve::None | Preserve::Functions => None,
                Preserve::Branches => Some(outcome),
                Preserve::Peaks => (self.peaks[outcome as usize] == Some(range)).then_some(bit),
                // A count that varies is wanted only where no run has a steady one.
                Preserve::Counts if range == CountRange::VARYING => {
                    (self.peaks[outcome as usize] == Some(range)).then_some(bit)
                }
                Preserve::Counts => Some(bit),
            }
        });
        let ending = ending.map(|index| index as u32);
        ending
            .chain(functions)
            .chain(outcomes.map(|number| self.outcomes_start + number))
            .collect()
    }

    /// What a member of [`Self::of`] stands for.
    pub(crate) fn feature(&self, number: u32) -> Feature {
        match number.checked_sub(self.outcomes_start) {
            Some(outcome) if self.level == Preserve::Branches => Feature::Outcome(outcome),
            Some(bit) => {
                let (outcome, range) = CountRange::split(bit);
                Feature::Count(outcome, range)
            }
            None => match number.checked_sub(self.functions_start) {
                Some(rank) => Feature::Function(rank),
                None => Feature::Ending(self.endings[number as usize]),
            },
        }
    }
}

//! Keeps one input for each path that has been taken, to find the one nearest to any other path.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use crate::goals::decisions::own_decisions;
use crate::model::OutcomeId;
use crate::search::{Entry, Search};
use crate::subjects::function::Function;
use crate::subjects::function::input::Input;

#[derive(Default)]
pub(super) struct Witnesses {
    by_path: BTreeMap<Vec<OutcomeId>, Arc<Entry<Input>>>,
    /// How much of the archive's corpus has been read.
    read: usize,
}

impl Witnesses {
    pub(super) fn catch_up(&mut self, search: &Search<Function>) {
        for entry in &search.archive.corpus()[self.read..] {
            let decisions = own_decisions(
                &search.model,
                search.subject.interface.function,
                &entry.feedback,
            );
            self.by_path.insert(
                decisions.map(|(_, decision)| decision.outcome).collect(),
                entry.clone(),
            );
        }
        self.read = search.archive.corpus().len();
    }

    /// Up to `count` inputs whose paths have the longest start in common with `wanted`.
    pub(super) fn nearest(&self, wanted: &[OutcomeId], count: usize) -> Vec<&Arc<Entry<Input>>> {
        let below = self
            .by_path
            .range::<[OutcomeId], _>((Unbounded, Excluded(wanted)))
            .rev()
            .take(count);
        let above = self
            .by_path
            .range::<[OutcomeId], _>((Included(wanted), Unbounded))
            .take(count);
        let shared: Vec<_> = below
            .chain(above)
            .map(|(path, entry)| (common_prefix(path, wanted), entry))
            .collect();
        let longest = shared.iter().map(|&(length, _)| length).max();
        shared
            .into_iter()
            .filter(|&(length, _)| Some(length) == longest)
            .map(|(_, entry)| entry)
            .take(count)
            .collect()
    }
}

pub(super) fn common_prefix<T: PartialEq>(first: &[T], second: &[T]) -> usize {
    first.iter().zip(second).take_while(|(a, b)| a == b).count()
}

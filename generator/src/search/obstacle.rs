//! What stands before an uncovered outcome, and how much code lies behind it.

use rustc_hash::FxHashSet;

use super::{Search, Subject};
use crate::goals::{Obstacle, Wording};
use crate::model::{BlockId, Model, OutcomeId};

/// Counting stops after this many blocks: by then the outcome ranks near the top anyway.
const MAX_BLOCKS_BEHIND: usize = 20_000;

/// Knows which blocks have run.
pub(crate) struct Obstacles {
    executed: Vec<bool>,
}

impl Obstacles {
    pub(crate) fn new<S: Subject>(search: &Search<S>) -> Self {
        let model = &search.model;
        let taken = model
            .outcomes()
            .filter(|&outcome| search.archive.is_taken(outcome));
        let mut pending: Vec<BlockId> =
            taken.filter_map(|o| model.outcome(o).destination).collect();
        let runs = search.archive.corpus().iter();
        let entered: FxHashSet<_> = runs.flat_map(|entry| &entry.feedback.functions).collect();
        pending.extend(
            entered
                .into_iter()
                .map(|&function| model.entry_block(function)),
        );
        let mut executed = vec![false; model.blocks().len()];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut executed[block.index()], true) {
                let edges = model.block(block).successors.iter();
                pending.extend(
                    edges
                        .filter(|edge| edge.outcome.is_none())
                        .map(|edge| edge.to),
                );
            }
        }
        Self { executed }
    }

    /// The obstacle before an outcome whose branch has run.
    pub(crate) fn before<S: Subject>(
        &self,
        search: &Search<S>,
        outcome: OutcomeId,
    ) -> Option<Obstacle> {
        let closest = search.archive.closest(outcome)?;
        let model = &search.model;
        let comparison = model
            .branch_of(outcome)
            .comparison
            .map(|id| model.comparison(id));
        let needs = || {
            let symbol = model.condition(outcome)?.symbol();
            Some(
                closest
                    .operands
                    .as_ref()?
                    .describe(comparison?.kind, symbol),
            )
        };
        Some(Obstacle {
            behind: self.behind(model, outcome),
            closest: needs(),
            wording: model.in_source(outcome).and_then(Wording::of),
        })
    }

    /// How many instructions that never ran follow `outcome`, in its function and those it calls.
    pub(crate) fn behind(&self, model: &Model, outcome: OutcomeId) -> usize {
        let mut seen = FxHashSet::default();
        let mut pending = Vec::from_iter(model.outcome(outcome).destination);
        let mut instructions = 0;
        while let Some(id) = pending.pop().filter(|_| seen.len() < MAX_BLOCKS_BEHIND) {
            if !self.executed[id.index()] && seen.insert(id) {
                let block = model.block(id);
                instructions += block.instructions.len();
                pending.extend(block.successors.iter().map(|edge| edge.to));
                pending.extend(
                    block
                        .calls
                        .iter()
                        .map(|&function| model.entry_block(function)),
                );
            }
        }
        instructions
    }
}

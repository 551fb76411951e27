//! What has changed since an older build: its code is compared without addresses and line numbers.

mod alignment;
mod builds;
mod items;

use std::sync::Arc;

use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;
use rayon::prelude::*;

use super::{BlockId, ComparisonId, Model, OutcomeId};
use alignment::align;
pub(crate) use builds::Builds;

/// How a model's code differs from an older build's.
pub(crate) struct Change {
    pub old: Arc<Model>,
    pub builds: Arc<Builds>,
    /// The instructions that are new or changed, name changed data, or follow what is gone.
    pub functions: Vec<(FunctionId, Vec<FileAddress>)>,
    /// Those in their blocks.
    pub comparisons: Vec<ComparisonId>,
    /// Those of the old build that decide a branch which is gone or changed.
    pub old_comparisons: Vec<ComparisonId>,
    /// For each old outcome, the same one of the new build.
    pub outcomes: Vec<Option<OutcomeId>>,
    /// For each new outcome, whether it is among those.
    pub is_kept: Vec<bool>,
}

impl Model {
    /// `old` is a model of the old one of `builds`.
    pub(crate) fn against(mut self, old: Arc<Model>, builds: Arc<Builds>) -> Self {
        let compared: Vec<_> = (self.functions.par_iter())
            .map(|&function| (function, self.compare(function, &old, &builds)))
            .collect();
        let mut change = Change {
            outcomes: vec![None; old.outcomes().len()],
            is_kept: vec![false; self.outcomes().len()],
            functions: Vec::new(),
            comparisons: Vec::new(),
            old_comparisons: Vec::new(),
            old,
            builds,
        };
        for (function, (changed, outcomes)) in compared {
            for (old, new) in outcomes {
                (change.outcomes[old.index()], change.is_kept[new.index()]) = (Some(new), true);
            }
            let blocks = self.blocks_at(&changed).into_iter();
            let instructions = blocks.flat_map(|it| self.instructions(it));
            (change.comparisons)
                .extend(instructions.filter_map(|it| self.comparison_at(FileAddress(it.ip()))));
            (change.functions).extend((!changed.is_empty()).then_some((function, changed)));
        }
        let gone = (change.old.outcomes()).filter(|it| change.outcomes[it.index()].is_none());
        change.old_comparisons = gone
            .filter_map(|it| change.old.branch_of(it).comparison)
            .collect();
        for all in [&mut change.comparisons, &mut change.old_comparisons] {
            all.sort_unstable();
            all.dedup();
        }
        self.change = Some(change);
        self
    }

    pub(crate) fn change(&self) -> Option<&Change> {
        self.change.as_ref()
    }

    /// Whether the search is about a diff or an older build.
    pub(crate) fn is_of_patch(&self) -> bool {
        self.change.is_some() || self.own_code.has_diff
    }

    /// The blocks of these instructions, each once.
    pub(crate) fn blocks_at(&self, addresses: &[FileAddress]) -> Vec<BlockId> {
        let mut blocks = Vec::from_iter(addresses.iter().filter_map(|&it| self.block_at(it)));
        blocks.sort_unstable();
        blocks.dedup();
        blocks
    }

    /// The changed instructions of a function, and its old outcomes with their new ones.
    fn compare(
        &self,
        function: FunctionId,
        old: &Model,
        builds: &Builds,
    ) -> (Vec<FileAddress>, Vec<(OutcomeId, OutcomeId)>) {
        let code = self.code(function);
        let address = |index: usize| FileAddress(code.instructions[index].ip());
        let Some(earlier) = builds.old_function(function) else {
            return (
                (0..code.instructions.len()).map(address).collect(),
                Vec::new(),
            );
        };
        let old_code = builds.old().code(earlier);
        let was = builds.old.of_code(earlier, &old_code);
        let is = builds.new.of_code(function, code);
        let partners = align(&was.tokens, &is.tokens);
        let (mut changed, mut outcomes) = (Vec::new(), Vec::new());
        for (index, &partner) in partners.iter().enumerate() {
            let Some(partner) = partner else {
                changed.push(address(index));
                continue;
            };
            let before = index
                .checked_sub(1)
                .map_or(Some(0), |it| Some(partners[it]? + 1));
            let (now, then) = (&is.jumps[index], &was.jumps[partner]);
            // A jump to what is changed itself is no further change.
            let leads_alike =
                |(&now, &then): (&usize, &usize)| partners[now].is_none_or(|it| it == then);
            let jumps_alike = now.len() == then.len() && now.iter().zip(then).all(leads_alike);
            if before.is_some_and(|it| it != partner) || !jumps_alike {
                changed.push(address(index));
            }
            let old_branch = old.branch_at(FileAddress(old_code.instructions[partner].ip()));
            if let Some((then, now)) = old_branch.zip(self.branch_at(address(index))) {
                let (then, now) = (old.branch(then).outcomes(), self.branch(now).outcomes());
                outcomes.extend(
                    (then.len() == now.len())
                        .then(|| then.zip(now))
                        .into_iter()
                        .flatten(),
                );
            }
        }
        (changed, outcomes)
    }
}

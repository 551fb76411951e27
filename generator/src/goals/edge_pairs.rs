//! The edge-pair criterion: each decision followed by each that can come next. By Wu's supplement,
//! two covered pairs that overlap also make their chain of three decisions a target.

use pathlode_binary::FunctionId;
use rustc_hash::FxHashMap;

use super::decisions::{Next, chain_distance, next_after, own_decisions};
use super::{Criterion, Goal, GoalTable, Target, TargetId, notation};
use crate::feedback::{Detail, Distance, Feedback};
use crate::model::{Model, OutcomeId};

pub(crate) struct EdgePairs {
    function: FunctionId,
    pairs: FxHashMap<[OutcomeId; 2], TargetId>,
    chains: FxHashMap<Vec<OutcomeId>, TargetId>,
    longest_chain: usize,
    /// The pairs that some run has taken, while targets are still added.
    taken: Option<Vec<[OutcomeId; 2]>>,
    is_taken: rustc_hash::FxHashSet<[OutcomeId; 2]>,
}

impl EdgePairs {
    /// The pairs of the control-flow graph, feasible or not.
    pub(crate) fn list(model: &Model, function: FunctionId) -> Vec<Target> {
        let mut targets = Vec::new();
        for first in model
            .outcomes()
            .filter(|&outcome| model.branch_of(outcome).function == function)
        {
            if let Next::Branch(branch) = next_after(model, function, Some(first)) {
                let pairs = model
                    .branch(branch)
                    .outcomes()
                    .map(|second| Goal::Chain(vec![first, second]));
                targets.extend(pairs.map(|goal| notation::target(model, function, goal)));
            }
        }
        targets
    }

    /// Takes charge of the pairs and chains in `goals`. With `supplement` it adds more.
    pub(crate) fn new(function: FunctionId, goals: &GoalTable, supplement: bool) -> Self {
        let (mut pairs, mut chains) = (FxHashMap::default(), FxHashMap::default());
        for id in goals.ids() {
            match &goals.target(id).goal {
                Goal::Chain(pair) if pair.len() == 2 => drop(pairs.insert([pair[0], pair[1]], id)),
                Goal::Chain(chain) => drop(chains.insert(chain.clone(), id)),
                _ => {}
            }
        }
        let longest_chain = chains.keys().map(Vec::len).max().unwrap_or(0).max(3);
        Self {
            function,
            pairs,
            chains,
            longest_chain,
            taken: supplement.then(Vec::new),
            is_taken: Default::default(),
        }
    }

    fn supplement(&mut self, model: &Model, pair: [OutcomeId; 2], goals: &mut GoalTable) {
        let Some(taken) = self.taken.as_mut().filter(|_| self.is_taken.insert(pair)) else {
            return;
        };
        taken.push(pair);
        let mut add = |goal| goals.add(notation::target(model, self.function, goal));
        // The graph does not show what follows the return from a recursive call.
        self.pairs
            .entry(pair)
            .or_insert_with(|| add(Goal::Chain(pair.to_vec())));
        for &other in taken.iter() {
            for ([first, middle], [shared, last]) in [(other, pair), (pair, other)] {
                if middle == shared {
                    self.chains.insert(
                        vec![first, middle, last],
                        add(Goal::Chain(vec![first, middle, last])),
                    );
                }
            }
        }
    }
}

impl Criterion for EdgePairs {
    fn detail(&self) -> Detail {
        Detail::ALL
    }

    fn covered(
        &mut self,
        model: &Model,
        run: &Feedback,
        goals: &mut GoalTable,
        found: &mut Vec<TargetId>,
    ) {
        let made: Vec<OutcomeId> = own_decisions(model, self.function, run)
            .map(|(_, decision)| decision.outcome)
            .collect();
        let start = found.len();
        for pair in made.windows(2).map(|pair| [pair[0], pair[1]]) {
            if !run.end.is_failure() {
                self.supplement(model, pair, goals);
            }
            found.extend(self.pairs.get(&pair));
        }
        let windows = (3..=self.longest_chain).flat_map(|length| made.windows(length));
        found.extend(windows.filter_map(|chain| self.chains.get(chain)));
        let mut own = found.split_off(start);
        own.sort_unstable();
        own.dedup();
        found.extend(own);
    }

    fn distance(&self, model: &Model, target: &Target, run: &Feedback) -> Option<Distance> {
        match &target.goal {
            Goal::Chain(wanted) => Some(chain_distance(model, self.function, wanted, run)),
            _ => None,
        }
    }

    fn stop_growing(&mut self) {
        self.taken = None;
    }
}

//! The symbolic strategy for a whole program or library: concolic execution over an input's bytes, and proofs
//! that hold within one function.

use std::collections::BTreeMap;
use std::sync::Arc;

use pathlode_binary::FunctionId;
use pathlode_symbolic::{Effort, Flip, PathCondition};
use rustc_hash::{FxHashMap, FxHashSet};

use super::proofs;
use super::{deadline, outcome_of, solver};
use crate::Result;
use crate::goals::{StrategyName, TargetId};
use crate::model::OutcomeId;
use crate::search::{Entry, Search, Step, Strategy};
use crate::subjects::bytes::Bytewise;
use crate::subjects::bytes::buffer::Buffered;

/// Work is counted in units of about ten nanoseconds. A run of a program takes about this much.
const RUN: u64 = 10_000;
/// For following one input, and for solving its flips.
const REPLAY_WORK: u64 = 15_000_000;
const SOLVING_WORK: u64 = 15_000_000;
/// Beside other strategies, the solver starts once they have had this many runs.
const HEAD_START: u64 = 3000;
/// How often an outcome is tried in one run, and in all.
const TRIES_IN_A_RUN: u32 = 3;
const TRIES: u32 = 24;
/// What is added to an input so that a program that reads on finds something.
const PADDING: [u8; 32] = [b'a'; 32];

pub(crate) struct Concolic {
    is_alone: bool,
    head_start: u64,
    /// The executions whose inputs have been followed.
    followed: FxHashSet<u64>,
    tries: FxHashMap<OutcomeId, u32>,

    proved: FxHashSet<FunctionId>,
    steps: u64,
}

fn outcome<S: Bytewise>(search: &Search<S>, target: TargetId) -> Option<OutcomeId> {
    search.goals.target(target).goal.outcome()
}

impl Concolic {
    /// When it is alone, it also flips branches that have gone both ways, so as to get anywhere.
    pub(crate) fn new(is_alone: bool) -> Self {
        Self {
            is_alone,
            head_start: if is_alone { 0 } else { HEAD_START },
            followed: FxHashSet::default(),
            tries: FxHashMap::default(),

            proved: FxHashSet::default(),
            steps: 0,
        }
    }

    /// The input not yet followed that comes closest to most of `targets`, seldom tried ones above all.
    fn choose<S: Bytewise>(
        &self,
        search: &Search<S>,
        targets: &[TargetId],
    ) -> Option<Arc<Entry<S::Input>>> {
        let mut scores = FxHashMap::<u64, (u32, &Arc<Entry<_>>)>::default();
        for outcome in targets.iter().filter_map(|&target| outcome(search, target)) {
            let has_moved = search
                .model
                .branch_of(outcome)
                .comparison
                .is_none_or(|comparison| search.archive.has_moved(comparison));
            let closest = search
                .archive
                .closest(outcome)
                .filter(|_| has_moved || self.is_alone);
            if let Some(entry) = closest
                .map(|closest| &closest.entry)
                .filter(|entry| !self.followed.contains(&entry.execution))
            {
                scores.entry(entry.execution).or_insert((0, entry)).0 += TRIES
                    >> self
                        .tries
                        .get(&outcome)
                        .map_or(0, |tries| tries.div_ceil(TRIES_IN_A_RUN));
            }
        }
        let best = scores
            .into_values()
            .filter(|scored| scored.0 > 0)
            .max_by_key(|&(score, entry)| (score, entry.execution));
        let mut others = search
            .archive
            .corpus()
            .iter()
            .rev()
            .filter(|entry| !self.followed.contains(&entry.execution));
        best.map(|best| best.1)
            .or_else(|| others.next().filter(|_| self.is_alone))
            .cloned()
    }

    /// Follows one input, runs those that its flips give, and says how much work that was.
    fn follow<S: Bytewise>(
        &mut self,
        search: &mut Search<S>,
        entry: &Entry<S::Input>,
    ) -> Result<u64> {
        self.followed.insert(entry.execution);
        let (input, deadline) = (&entry.input, deadline(search));
        let Some((path, buffers)) = search.subject.follow(input, REPLAY_WORK, &deadline)? else {
            return Ok(RUN);
        };

        let (mut solver, mut inputs) = (solver(search), Vec::new());
        for (flip, effort) in self.worthwhile(search, &path) {
            if solver.statistics().work > SOLVING_WORK || deadline.has_passed() {
                break;
            }
            let mut edits = path.solve(&flip, &mut solver, effort).unwrap_or_default();
            edits.sort_unstable();
            let mut changed = input.clone();
            for edits in edits.chunk_by(|a, b| a.0 == b.0) {
                let buffer = buffers[edits[0].0];
                let mut bytes = input.bytes(buffer).to_vec();
                edits.iter().for_each(|&(_, at, value)| bytes[at] = value);
                changed = changed.with(buffer, bytes).unwrap_or(changed);
            }
            if changed != *input && !inputs.contains(&changed) {
                inputs.push(changed);
            }
        }
        if let Some(&buffer) = buffers.first().filter(|_| self.is_alone) {
            inputs.extend(input.with(buffer, [input.bytes(buffer), &PADDING].concat()));
        }
        search.run_all(&inputs)?;
        Ok(30 * RUN + path.work() + solver.statistics().work)
    }

    /// The flips to solve, those for outcomes that no run has taken first.
    fn worthwhile<S: Bytewise>(
        &mut self,
        search: &Search<S>,
        path: &PathCondition,
    ) -> Vec<(Flip, Effort)> {
        let mut by_outcome: BTreeMap<OutcomeId, Vec<Flip>> = BTreeMap::new();
        for flip in path.flips() {
            if let Some(outcome) = outcome_of(&search.model, flip.decision) {
                by_outcome.entry(outcome).or_default().push(*flip);
            }
        }
        let (mut wanted, mut others) = (Vec::new(), Vec::new());
        for (outcome, flips) in by_outcome {
            let tries = self.tries.entry(outcome).or_default();
            if !search.archive.is_taken(outcome) && *tries < TRIES {
                let effort = if *tries == TRIES_IN_A_RUN {
                    Effort::Normal
                } else {
                    Effort::Quick
                };
                let mut picks = vec![0, flips.len() / 2, flips.len() - 1];
                picks.dedup();
                wanted.extend(picks.into_iter().map(|pick| (flips[pick], effort)));
                *tries += TRIES_IN_A_RUN;
            } else if self.is_alone {
                others.push((flips[self.steps as usize % flips.len()], Effort::Quick));
                others.extend(flips.last().map(|&flip| (flip, Effort::Quick)));
            }
        }
        wanted.sort_by_key(|&(_, effort)| effort);
        [wanted, others].concat()
    }

    /// Tries proofs in the function of one of `targets`, if one is left. Gives the work done.
    fn prove<S: Bytewise>(&mut self, search: &mut Search<S>, targets: &[TargetId]) -> Option<u64> {
        let first = |&target| Some(search.goals.target(target).goal.in_a_row()?[0]);
        let mut functions =
            (targets.iter().filter_map(first)).map(|it| search.model.branch_of(it).function);
        let function = functions.find(|&function| self.proved.insert(function))?;
        Some(proofs::prove_locally(search, function))
    }
}

impl<S: Bytewise> Strategy<S> for Concolic {
    fn name(&self) -> StrategyName {
        StrategyName::Symbolic
    }

    fn step(&mut self, search: &mut Search<S>) -> Result<Step> {
        if self.head_start > 0 {
            return Ok(Step::Worked {
                scored: Vec::new(),
                extra_cost: std::mem::take(&mut self.head_start),
            });
        }
        self.steps += 1;
        let active = search.active();
        let entry = self.choose(search, &active);
        let proof = (entry.is_none() || self.steps.is_multiple_of(2))
            .then(|| self.prove(search, &active))
            .flatten();
        Ok(match (proof, entry) {
            (Some(work), _) => Step::Worked {
                scored: Vec::new(),
                extra_cost: work / RUN,
            },
            (None, Some(entry)) => Step::Worked {
                extra_cost: self.follow(search, &entry)? / RUN,
                scored: active,
            },
            (None, None) => Step::Idle,
        })
    }

    /// Tries to prove each target, and to reach it from the input that came closest.
    fn last_chance(&mut self, search: &mut Search<S>, targets: &[TargetId]) -> Result<()> {
        while !search.should_stop() && self.prove(search, targets).is_some() {}
        loop {
            let is_untried = |&target: &TargetId| {
                search.goals.is_open(target)
                    && outcome(search, target)
                        .is_some_and(|outcome| !self.tries.contains_key(&outcome))
            };
            let untried: Vec<TargetId> = targets.iter().copied().filter(is_untried).collect();
            let Some(entry) = self
                .choose(search, &untried)
                .filter(|_| !untried.is_empty() && !search.should_stop())
            else {
                return Ok(());
            };
            self.follow(search, &entry)?;
            let reached = |outcome: &OutcomeId| {
                search
                    .model
                    .branch_of(*outcome)
                    .outcomes()
                    .any(|other| entry.feedback.took(other))
            };
            for outcome in untried
                .iter()
                .filter_map(|&target| outcome(search, target))
                .filter(reached)
            {
                self.tries.entry(outcome).or_default();
            }
        }
    }

    fn share(&self) -> f64 {
        0.25
    }
}

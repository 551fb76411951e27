//! Wu's method: walks the tree of decisions, and flips each by solving its linearised conditions.
//! The targets come first: uncovered outcomes, then pairs, then chains, as in the paper's supplement.

mod approximation;
mod flip;
mod leaves;
mod modular;
mod program;
mod wrapping;

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::witnesses::Witnesses;
use crate::feedback::{Detail, Feedback};
use crate::goals::decisions::{decision_distance, own_decisions};
use crate::goals::{Reason, StrategyName, TargetId};
use crate::model::OutcomeId;
use crate::search::{Search, Step, Strategy, Subject};
use crate::subjects::function::Function;
use crate::subjects::function::input::Input;
use crate::{Random, Result};
pub(super) use approximation::Approximation;
use flip::{Contradictions, Flip, Flipped, LONGEST_RUN};
pub(super) use leaves::numbers;

/// How many inputs that take a path's prefix are started from, and how many random ones at first.
const STARTS: usize = 3;
const FIRST_INPUTS: usize = 16;
/// The most paths that are kept for the walk, and how deep into each it looks.
const MAX_PATHS: usize = 2048;
const DEEPEST: usize = 256;

type Base = Rc<(Input, Feedback)>;

/// How far the search for one target has come.
#[derive(Default)]
struct Progress {
    attempts: usize,
    /// How many of the paths it has looked at.
    seen: usize,
}

pub(crate) struct Linear {
    random: Random,
    /// Whether it goes on to decisions that are no target, to find further ways to those that are.
    walks: bool,
    witnesses: Witnesses,
    /// One run for each path that it knows, with all its operands.
    paths: Vec<Base>,
    /// How much of the archive's corpus is among them.
    read: usize,
    /// Hashes of the starts of paths that were taken or tried. One that failed is never extended,
    /// which prunes every path through it: Wu's Lemma 1.
    tried: FxHashSet<u64>,
    unwalked: VecDeque<(Base, usize, OutcomeId)>,
    contradictions: Contradictions,
    progress: FxHashMap<TargetId, Progress>,
    /// The targets that have yet to have their turn in this round.
    round: Vec<TargetId>,
}

fn extended(prefix: u64, outcome: OutcomeId) -> u64 {
    let mut hasher = FxHasher::default();
    (prefix, outcome).hash(&mut hasher);
    hasher.finish()
}

/// For each decision of a run, the hash of those before it.
fn prefixes(run: &Feedback) -> impl Iterator<Item = u64> {
    run.decisions.iter().scan(1, |prefix, decision| {
        Some(std::mem::replace(
            prefix,
            extended(*prefix, decision.outcome),
        ))
    })
}

impl Linear {
    /// Beside other strategies it leaves the exploring to them, so `alone` makes it walk.
    pub(crate) fn new(search: &Search<Function>, alone: bool) -> Self {
        Self {
            random: search.stream("linear"),
            walks: alone,
            witnesses: Witnesses::default(),
            paths: Vec::new(),
            read: 0,
            tried: FxHashSet::default(),
            unwalked: VecDeque::new(),
            contradictions: Contradictions::default(),
            progress: FxHashMap::default(),
            round: Vec::new(),
        }
    }

    fn keep(&mut self, search: &Search<Function>, input: Input, run: Feedback) {
        let steps = prefixes(&run).zip(&run.decisions).take(DEEPEST);
        let new = steps
            .filter(|&(prefix, decision)| self.tried.insert(extended(prefix, decision.outcome)))
            .count();
        if new == 0 && !self.paths.is_empty()
            || run.end.is_failure()
            || run.decisions.len() > LONGEST_RUN
            || self.paths.len() == MAX_PATHS
        {
            return;
        }
        let base = Rc::new((input, run));
        for (position, decision) in
            base.1
                .decisions
                .iter()
                .enumerate()
                .take(if self.walks { DEEPEST } else { 0 })
        {
            let others = search
                .model
                .branch_of(decision.outcome)
                .outcomes()
                .filter(|&other| other != decision.outcome);
            self.unwalked
                .extend(others.map(|other| (base.clone(), position, other)));
        }
        self.paths.push(base);
    }

    fn run_and_keep(&mut self, search: &mut Search<Function>, inputs: Vec<Input>) -> Result<()> {
        let runs = search.run_with(&inputs, Detail::ALL)?;
        inputs
            .into_iter()
            .zip(runs)
            .for_each(|(input, run)| self.keep(search, input, run));
        Ok(())
    }

    /// The next way to try for a target, if there is one.
    fn aim_at(&mut self, search: &mut Search<Function>, target: TargetId) -> Result<Option<Flip>> {
        let goal = search.goals.target(target).goal.clone();
        if let Some(path) = goal.path() {
            return self.aim_at_path(search, target, path);
        }
        let Some(ending) = goal.in_a_row() else {
            return Ok(None);
        };
        let fresh: Vec<Input> = search.archive.corpus()[self.read..]
            .iter()
            .map(|entry| entry.input.clone())
            .collect();
        self.read += fresh.len();
        self.run_and_keep(search, fresh)?;
        let progress = self.progress.entry(target).or_default();
        while let Some(base) = self.paths.get(progress.seen) {
            progress.seen += 1;
            if let Some((position, key)) = place_for(search, &base.1, ending, &self.tried) {
                self.tried.insert(key);
                return Ok(Some(Flip {
                    input: base.0.clone(),
                    run: base.1.clone(),
                    position,
                    wanted: ending[ending.len() - 1],
                }));
            }
        }
        Ok(None)
    }

    fn aim_at_path(
        &mut self,
        search: &mut Search<Function>,
        target: TargetId,
        path: &[OutcomeId],
    ) -> Result<Option<Flip>> {
        self.witnesses.catch_up(search);
        let attempts = self.progress.entry(target).or_default().attempts;
        let Some(entry) = (attempts < STARTS)
            .then(|| self.witnesses.nearest(path, STARTS).get(attempts).copied())
            .flatten()
        else {
            return Ok(None);
        };
        let input = entry.input.clone();
        let run = search
            .run_with(std::slice::from_ref(&input), Detail::ALL)?
            .pop();
        Ok(run.and_then(|run| toward(search, path, input, run)))
    }

    /// Flips one decision after another until the target is covered or a flip fails.
    fn pursue(
        &mut self,
        search: &mut Search<Function>,
        target: TargetId,
        flip: Flip,
        cost: &mut u64,
    ) -> Result<()> {
        let mut next = Some(flip);
        self.progress.entry(target).or_default().attempts += 1;
        while let Some(flip) = next
            .take()
            .filter(|_| search.goals.is_open(target) && !search.should_stop())
        {
            let goal = search.goals.target(target).goal.clone();
            match (
                flip.attempt(search, &mut self.contradictions, cost)?,
                goal.path(),
            ) {
                (Flipped::To(input, run), Some(path)) => next = toward(search, path, input, run),
                (Flipped::To(input, run), _) => self.keep(search, input, run),
                (Flipped::Infeasible, Some(_)) => {
                    self.progress.entry(target).or_default().attempts +=
                        usize::from(!self.walks) * STARTS + 1;
                    search.goals.note(
                        target,
                        Reason::Remark("its linearised conditions have no solution".to_owned()),
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Flips the next decision of the tree that has not been tried. Says whether there was one.
    fn walk(&mut self, search: &mut Search<Function>, cost: &mut u64) -> Result<bool> {
        while let Some((base, position, wanted)) = self.unwalked.pop_front() {
            if prefixes(&base.1)
                .nth(position)
                .is_some_and(|prefix| self.tried.insert(extended(prefix, wanted)))
            {
                let flip = Flip {
                    input: base.0.clone(),
                    run: base.1.clone(),
                    position,
                    wanted,
                };
                if let Flipped::To(input, run) =
                    flip.attempt(search, &mut self.contradictions, cost)?
                {
                    self.tried.remove(
                        &prefixes(&run)
                            .nth(position)
                            .map_or(0, |prefix| extended(prefix, wanted)),
                    );
                    self.keep(search, input, run);
                }
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The flip that takes a run one decision further along `path`.
fn toward(
    search: &Search<Function>,
    path: &[OutcomeId],
    input: Input,
    run: Feedback,
) -> Option<Flip> {
    let own = own_decisions(&search.model, search.subject.interface.function, &run);
    let ((position, _), &wanted) = own
        .zip(path)
        .find(|((_, made), wanted)| made.outcome != **wanted)?;
    Some(Flip {
        input,
        run,
        position,
        wanted,
    })
}

/// Where in `run` one flip would give the decisions `ending`: of the places not tried, the nearest.
fn place_for(
    search: &Search<Function>,
    run: &Feedback,
    ending: &[OutcomeId],
    tried: &FxHashSet<u64>,
) -> Option<(usize, u64)> {
    let (model, (&wanted, before)) = (&search.model, ending.split_last()?);
    if !run.reached(model, wanted) {
        return None;
    }
    let own: Vec<_> = own_decisions(model, model.branch_of(wanted).function, run).collect();
    let hashes: Vec<u64> = prefixes(run).collect();
    let places = own.windows(ending.len()).filter(|window| {
        window
            .iter()
            .zip(before)
            .all(|((_, made), wanted)| made.outcome == *wanted)
    });
    let places = places
        .map(|window| window[before.len()])
        .filter(|(_, made)| model.outcome(made.outcome).branch == model.outcome(wanted).branch);
    let scored = places.map(|(position, made)| {
        (
            decision_distance(model, run, made, wanted),
            position,
            extended(hashes[position], wanted),
        )
    });
    scored
        .filter(|(_, _, key)| !tried.contains(key))
        .min()
        .map(|(_, position, key)| (position, key))
}

impl Strategy<Function> for Linear {
    fn name(&self) -> StrategyName {
        StrategyName::Linear
    }

    fn step(&mut self, search: &mut Search<Function>) -> Result<Step> {
        let mut extra_cost = 0;
        for is_new_round in [false, true] {
            if is_new_round {
                self.round = search.active();
                self.round.reverse();
            }
            while let Some(target) = self.round.pop().filter(|_| !search.should_stop()) {
                if search.goals.is_open(target)
                    && let Some(flip) = self.aim_at(search, target)?
                {
                    self.pursue(search, target, flip, &mut extra_cost)?;
                    return Ok(Step::Worked {
                        scored: vec![target],
                        extra_cost,
                    });
                }
            }
        }
        let Some(scored) = search.next_generation().filter(|_| self.walks) else {
            return Ok(Step::Idle);
        };
        // With the tree walked, it starts again from other inputs, whose pointers and lengths differ.
        if !self.walk(search, &mut extra_cost)? {
            let inputs = (0..FIRST_INPUTS)
                .map(|_| search.subject.random(&mut self.random))
                .collect();
            self.run_and_keep(search, inputs)?;
        }
        Ok(Step::Worked { scored, extra_cost })
    }
}

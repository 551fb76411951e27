//! Explores path by path for the targets that are still open, starting from the inputs that came closest.
//!
//! A path first runs to its end as its model leads it, which needs no solver. Of the ways that it
//! did not take, one is then chosen: of a wanted outcome or of one that leads there, and seldom tried.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use pathlode_binary::FunctionId;
use pathlode_symbolic::{
    Control, Decision, Effort, Engine, Event, Model as Values, Searcher, State,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::SymbolicCall;
use crate::model::{Model, OutcomeId};
use crate::search::Search;
use crate::strategies::symbolic::proofs::{self, Aim};
use crate::strategies::symbolic::{decision_of, outcome_of};
use crate::subjects::function::Function;
use crate::subjects::function::input::Input;

/// After this many forks a path waits like any other, even if its model leads on.
const FORKS_IN_A_RUN: u32 = 400;
/// The most states that wait at one decision.
const WAITING: usize = 512;
/// A path that has reached a target may change course this often in search of a clean return.
const DETOURS: u8 = 1;
/// How many inputs of the search are followed for one target.
const SEEDS: u32 = 4;

#[derive(Clone, Default)]
pub(super) struct Progress {
    /// The function's own latest decisions.
    recent: [Option<OutcomeId>; 2],
    forks: u32,
    /// Whether it has reached a target, so that the input with which it returns is worth running.
    has_scored: bool,
    /// How often it has left its model's way since.
    detours: u8,
}

#[derive(Default)]
struct Queue {
    states: VecDeque<(State, Progress)>,
    tries: u64,
    undecided: u32,
}

struct Frontier {
    model: Arc<Model>,
    function: FunctionId,
    running: Vec<(State, Progress)>,
    queues: BTreeMap<Option<Decision>, Queue>,
    waiting: usize,
    aims: FxHashMap<Decision, Vec<Vec<OutcomeId>>>,
    /// The decisions that control a wanted one.
    approaches: FxHashSet<Decision>,
    found: Vec<Values>,
}

pub(super) struct DirectedExploration {
    pub call: SymbolicCall,
    frontier: Frontier,
    /// How many inputs have been followed for each outcome, and the executions that they came from.
    seeds: FxHashMap<OutcomeId, u32>,
    seeded: FxHashSet<u64>,
}

impl DirectedExploration {
    pub(super) fn new(call: SymbolicCall, model: Arc<Model>) -> Self {
        let frontier = Frontier {
            model,
            function: call.start.function(),
            running: vec![(call.start.clone(), Progress::default())],
            queues: BTreeMap::new(),
            waiting: 0,
            aims: FxHashMap::default(),
            approaches: FxHashSet::default(),
            found: Vec::new(),
        };
        Self {
            call,
            frontier,
            seeds: FxHashMap::default(),
            seeded: FxHashSet::default(),
        }
    }

    /// Explores for about `work`. Gives the inputs to run, or nothing once it can do no more.
    pub(super) fn advance(&mut self, search: &Search<Function>, work: u64) -> Option<Vec<Input>> {
        let aims = proofs::aims(search);
        self.frontier.aim_at(&aims);
        self.seed(search, &aims);
        (self.frontier.waiting() > 0 && !aims.is_empty()).then_some(())?;
        let result = self.call.engine.explore(&mut self.frontier, work);
        let inputs: Vec<Input> = self
            .frontier
            .found
            .drain(..)
            .flat_map(|values| self.call.inputs(&values))
            .collect();
        (result != Err(pathlode_symbolic::Limit::Memory) || !inputs.is_empty()).then_some(inputs)
    }

    /// Follows one more input that has come closest to some target.
    fn seed(&mut self, search: &Search<Function>, aims: &[Aim]) {
        let closest = aims
            .iter()
            .filter_map(|aim| Some((aim.last(), &search.archive.closest(aim.last())?.entry)));
        let fresh = closest.filter(|(_, entry)| !self.seeded.contains(&entry.execution));
        let count = |outcome: &OutcomeId| self.seeds.get(outcome).copied().unwrap_or(0);
        let Some((outcome, entry)) = fresh
            .filter(|(outcome, _)| count(outcome) < SEEDS)
            .min_by_key(|(outcome, _)| count(outcome))
        else {
            return;
        };
        *self.seeds.entry(outcome).or_default() += 1;
        self.seeded.insert(entry.execution);
        let mut state = self.call.start.clone();
        state.set_hint(self.call.values(&entry.input));
        self.frontier
            .running
            .insert(0, (state, Progress::default()));
    }
}

impl Frontier {
    fn aim_at(&mut self, aims: &[Aim]) {
        let model = &*self.model;
        self.aims.clear();
        self.approaches.clear();
        for aim in aims {
            self.aims
                .entry(decision_of(model, aim.last()))
                .or_default()
                .push(aim.outcomes.clone());
            let earlier = model
                .approach(aim.last())
                .iter()
                .map(|entry| entry.0)
                .chain(aim.outcomes.iter().copied());
            self.approaches
                .extend(earlier.map(|outcome| decision_of(model, outcome)));
        }
    }

    fn is_aimed_at(&self, decision: Decision, progress: &Progress) -> bool {
        let is_met = |aim: &Vec<OutcomeId>| {
            aim.iter()
                .rev()
                .skip(1)
                .zip(progress.recent)
                .all(|(&wanted, made)| Some(wanted) == made)
        };
        self.aims
            .get(&decision)
            .is_some_and(|aims| aims.iter().any(is_met))
    }

    /// How seldom a decision's states get a turn.
    fn weight(&self, decision: Option<Decision>) -> u64 {
        match decision {
            Some(decision) if self.aims.contains_key(&decision) => 1,
            Some(decision) if self.approaches.contains(&decision) => 4,
            _ => 8,
        }
    }
}

impl Searcher for Frontier {
    type Data = Progress;

    fn push(&mut self, _: &Engine, state: State, mut progress: Progress) {
        progress.forks += 1;
        if state.is_witnessed() && progress.forks < FORKS_IN_A_RUN {
            return self.running.push((state, progress));
        }
        let queue = self.queues.entry(state.decision()).or_default();
        if queue.states.len() == WAITING {
            queue.states.remove(WAITING / 2);
            self.waiting -= 1;
        }
        queue.states.push_back((
            state,
            Progress {
                forks: 0,
                has_scored: progress.has_scored && progress.detours < DETOURS,
                detours: progress.detours + u8::from(progress.has_scored),
                ..progress
            },
        ));
        self.waiting += 1;
    }

    fn pop(&mut self, _: &Engine) -> Option<(State, Progress)> {
        if let Some(next) = self.running.pop() {
            return Some(next);
        }
        let queues = self
            .queues
            .iter()
            .filter(|(_, queue)| !queue.states.is_empty());
        let (&decision, _) = queues.min_by_key(|&(&decision, queue)| {
            (queue.tries + 1 + 8 * u64::from(queue.undecided)) * self.weight(decision)
        })?;
        let queue = self.queues.get_mut(&decision)?;
        queue.tries += 1;
        self.waiting -= 1;
        // The newest state goes deeper into a loop, and the oldest keeps the search broad.
        if queue.tries % 2 == 1 {
            queue.states.pop_back()
        } else {
            queue.states.pop_front()
        }
    }

    fn waiting(&self) -> usize {
        self.running.len() + self.waiting
    }

    fn observe(
        &mut self,
        _: &Engine,
        state: &State,
        progress: &mut Progress,
        event: Event,
    ) -> Control {
        match event {
            Event::Decided(decision) => {
                if self.is_aimed_at(decision, progress) {
                    self.found
                        .extend((!progress.has_scored).then(|| state.model().clone()));
                    (progress.has_scored, progress.detours) = (true, 0);
                }
                let outcome = outcome_of(&self.model, decision);
                if outcome
                    .is_some_and(|outcome| self.model.branch_of(outcome).function == self.function)
                {
                    progress.recent = [outcome, progress.recent[0]];
                }
            }
            Event::Returned | Event::Ended | Event::Unfollowed(_) if progress.has_scored => {
                self.found.push(state.model().clone());
                if matches!(event, Event::Returned) {
                    return Control::Pause;
                }
            }
            Event::Undecided { decision, .. } => {
                self.queues.entry(decision).or_default().undecided += 1
            }
            _ => {}
        }
        Control::Continue
    }

    fn effort(&self, state: &State, progress: &Progress) -> Effort {
        let failures = self
            .queues
            .get(&state.decision())
            .map_or(0, |queue| queue.undecided);
        match (
            state
                .decision()
                .is_some_and(|decision| self.is_aimed_at(decision, progress)),
            failures,
        ) {
            (true, 1) => Effort::Thorough,
            (true, 0..4) | (false, 0) => Effort::Normal,
            _ => Effort::Quick,
        }
    }
}

//! State merging: goes over a function once, merging the paths that meet, so that all of them are covered at a
//! cost that grows with the code and not with their number.
//!
//! For a proof, a loop that runs past its bound is widened until one round stands for all.

mod join;
mod reentry;

mod widen;

use std::collections::BTreeMap;

use pathlode_binary::FunctionId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::engine::{Engine, Executed, HISTORY, Policy, Position, State, Step};
use crate::explain::Refutation;
use crate::routine::Decision;
use crate::{Answer, Effort, Limit, Model, Origin, Term};
pub use reentry::Unseen;
use widen::Generalisation;

/// How far state merging goes.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// How many calls deep to go. A proof takes a deeper call to do anything.
    pub depth: usize,
    /// How many rounds of a loop to follow exactly, if the inputs decide when it ends.
    pub rounds: usize,
    /// For the decisions that are asked about.
    pub effort: Effort,
    /// As [`Engine::work`] counts it.
    pub work: u64,
}

/// A round that adds no condition counts for this fraction of one that does.
const PLAIN_ROUNDS: usize = 16;

/// What state merging found out about one aim.
#[derive(Clone, Debug)]
pub enum Reach {
    /// These values lead there, unless something on the way was approximated.
    Model(Model),
    /// No run makes the decision. There is a refutation for each way of coming to its branch.
    Never(Vec<Refutation>),
    Unknown(Limit),
}

/// Sees the states as they are merged, and keeps their [`State::definitions`].
pub trait Watcher {
    fn executed(&mut self, engine: &Engine, state: &mut State, executed: &Executed);
    /// The state's conditions may not have been checked.
    fn decided(&mut self, engine: &Engine, state: &State, decision: Decision);
    /// Whether nothing is left to find out.
    fn is_satisfied(&self) -> bool;
}

/// Where a state waits: for each call under way and then for itself, a rank and a function.
/// The least runs first. States that have called stubs differently are kept apart.
type Key = (Vec<(u32, FunctionId, usize)>, Vec<usize>);

#[derive(Default)]
struct Loop {
    /// In sixteenths.
    rounds: usize,
    /// The last condition when the head was last passed.
    condition: Option<Term>,
    general: Option<Generalisation>,
}

struct Merger<'a> {
    engine: &'a Engine,
    bounds: Bounds,
    aims: &'a [Vec<Decision>],
    findings: Vec<Reach>,
    /// The aims that end with each decision.
    endings: FxHashMap<Decision, Vec<usize>>,
    /// The function whose decisions make up a state's history, if any aim needs one.
    root: Option<FunctionId>,
    /// How many of them the longest aim needs.
    remembered: usize,
    /// Each with whether it has come round a loop.
    waiting: BTreeMap<Key, (State, bool)>,
    loops: FxHashMap<Key, Loop>,
    unseen: FxHashSet<Limit>,
    watcher: Option<&'a mut dyn Watcher>,
    /// The engine's work at which to give up.
    end: u64,
}

impl Engine {
    /// Finds out, for each aim, whether a run from `start` can make its decisions. An aim of several
    /// is of the starting function alone, which must make them one straight after another.
    /// Only under [`crate::Approximation::Over`] is any of them [`Reach::Never`].
    pub fn merge_paths(&self, start: &State, aims: &[Vec<Decision>], bounds: Bounds) -> Vec<Reach> {
        let mut merger = Merger::new(self, start, aims, bounds);
        let failure = merger
            .run()
            .err()
            .or((!self.proves()).then_some(Limit::Steps));
        let unseen = Unseen::new(self, start, &merger.unseen);
        for (aim, reach) in aims.iter().zip(&mut merger.findings) {
            if let (Reach::Never(_), Some(limit)) = (
                &reach,
                failure.or_else(|| unseen.hides(aim[aim.len() - 1].branch)),
            ) {
                *reach = Reach::Unknown(limit);
            }
        }
        merger.findings
    }

    /// Under [`crate::Approximation::Over`], shows `watcher` every run from `start`, unless it is satisfied first.
    pub fn watch(
        &self,
        start: &State,
        bounds: Bounds,
        watcher: &mut dyn Watcher,
    ) -> Result<Unseen, Limit> {
        let mut merger = Merger::new(self, start, &[], bounds);
        merger.watcher = Some(watcher);
        merger.run()?;
        Ok(Unseen::new(self, start, &merger.unseen))
    }
}

/// What stands for a decision in a state's history. Two that shared it would only prove less.
fn number(decision: Decision) -> Term {
    Term::constant(decision.branch.0 << 8 ^ decision.outcome as u64, 32)
}

fn key(state: &State, has_come_round: bool) -> Key {
    let place = |position: &Position| (position.note().rank, position.routine.id, position.index);
    let mut places: Vec<_> = state.calls.iter().map(place).collect();
    let (rank, function, index) = place(&state.position);
    places.push((
        state
            .position
            .note()
            .loop_end
            .filter(|_| has_come_round)
            .unwrap_or(rank),
        function,
        index,
    ));
    (places, state.stub_calls.clone())
}

impl<'a> Merger<'a> {
    fn new(engine: &'a Engine, start: &State, aims: &'a [Vec<Decision>], bounds: Bounds) -> Self {
        let mut merger = Merger {
            engine,
            bounds,
            aims,
            findings: vec![Reach::Never(Vec::new()); aims.len()],
            endings: FxHashMap::default(),
            root: aims
                .iter()
                .any(|aim| aim.len() > 1)
                .then(|| start.function()),
            remembered: (aims.iter().map(|aim| aim.len() - 1).max())
                .map_or(0, |it| it.min(HISTORY)),
            waiting: BTreeMap::new(),
            loops: FxHashMap::default(),
            unseen: FxHashSet::default(),
            watcher: None,
            end: engine.work().saturating_add(bounds.work),
        };
        for (index, aim) in aims.iter().enumerate() {
            let ending = merger.endings.entry(aim[aim.len() - 1]);
            ending.or_default().push(index);
        }
        let mut state = start.clone();
        merger.forget_history(&mut state);
        merger.wait(state, false);
        merger
    }

    fn policy(&self) -> Policy {
        Policy {
            depth: self.bounds.depth,
            splits_indices: false,
        }
    }

    fn run(&mut self) -> Result<(), Limit> {
        while let Some((_, (state, has_come_round))) = self.waiting.pop_first() {
            self.engine.within_limits(self.end)?;
            if self
                .findings
                .iter()
                .all(|reach| matches!(reach, Reach::Model(_)))
                && self
                    .watcher
                    .as_ref()
                    .is_none_or(|watcher| watcher.is_satisfied())
            {
                break;
            }
            if let Some(state) = self.pass_loop_head(state, has_come_round) {
                self.run_straight(state)?;
            }
        }
        Ok(())
    }

    /// Executes a state until it forks or comes to where another may join it.
    fn run_straight(&mut self, mut state: State) -> Result<(), Limit> {
        loop {
            let (from, depth) = (state.position.clone(), state.calls.len());
            self.engine.within_limits(self.end)?;
            let conditions = state.path.len();
            let step = self.engine.step(&mut state, self.policy());
            if let Some(watcher) = &mut self.watcher {
                let accesses = self.engine.accesses.take();
                let executed = Executed {
                    instruction: from.instruction(),
                    accesses: &accesses,
                    conditions,
                };
                watcher.executed(self.engine, &mut state, &executed);
            }
            if !matches!(step, Step::Next)
                || state.position.note().is_join
                || state.calls.len() != depth
            {
                return self.settle(state, step, &from, depth);
            }
        }
    }

    fn settle(
        &mut self,
        mut state: State,
        step: Step,
        from: &Position,
        depth: usize,
    ) -> Result<(), Limit> {
        match step {
            Step::Next => {
                let has_come_round =
                    state.calls.len() == depth && state.position.note().rank <= from.note().rank;
                let is_return_to_head = state.calls.len() < depth && self.returns_to_head(&state);
                self.wait(state, has_come_round || is_return_to_head);
            }
            Step::Unseen(limit, step) => {
                self.unseen.insert(limit);
                state.definitions.note_unseen();
                self.forget_history(&mut state);
                self.settle(state, *step, from, depth)?;
            }
            Step::Fork(ways) => {
                for way in ways {
                    self.engine.within_limits(self.end)?;
                    let mut state = state.clone();
                    let step = self.engine.follow(&mut state, &way, self.policy());
                    if self.may_take(&mut state, way.condition, from.routine.id) {
                        self.settle(state, step, from, depth)?;
                    }
                }
            }
            Step::Lost(limit)
                if self.engine.proves() && !self.is_refuted(&mut state, Effort::Normal) =>
            {
                return Err(limit);
            }
            Step::Returned | Step::Ended | Step::Lost(_) => {}
        }
        Ok(())
    }

    /// Whether a state that has just returned from a call has thereby come round a loop.
    fn returns_to_head(&self, state: &State) -> bool {
        let Position { routine, index } = &state.position;
        index
            .checked_sub(1)
            .is_some_and(|call| routine.notes[call].rank >= routine.notes[*index].rank)
    }

    fn is_refuted(&self, state: &mut State, effort: Effort) -> bool {
        matches!(self.engine.check(state, effort), Answer::Unsatisfiable(_))
    }

    /// Asks the solver only about the decisions that are still in question.
    fn may_take(&mut self, state: &mut State, condition: Term, function: FunctionId) -> bool {
        let Some(decision) = state.decision.take() else {
            return condition != Term::FALSE;
        };
        if let Some(watcher) = &mut self.watcher {
            watcher.decided(self.engine, state, decision);
        }
        let mut is_possible = condition != Term::FALSE;
        for index in self.endings.get(&decision).cloned().unwrap_or_default() {
            is_possible &= self.may_reach(state, index) || self.aims[index].len() > 1;
        }
        if self.root == Some(function) {
            state.history[..self.remembered].rotate_right(1);
            state.history[0] = number(decision);
        }
        is_possible
    }

    /// Whether a state that has just made an aim's last decision may have made them all.
    fn may_reach(&mut self, state: &mut State, index: usize) -> bool {
        let terms = self.engine.terms();
        let effort = match self.findings[index] {
            Reach::Model(_) => return true,
            Reach::Never(_) => self.bounds.effort,
            Reach::Unknown(_) => Effort::Quick,
        };
        let earlier = self.aims[index].iter().rev().skip(1).zip(state.history);
        let mut aimed = (earlier.len() > 0).then(|| state.clone());
        let state = aimed.as_mut().unwrap_or(state);
        for (&decision, made) in earlier {
            state.assume(terms.eq(made, number(decision)), Origin::Decision(decision));
        }
        match (self.engine.check(state, effort), &mut self.findings[index]) {
            (Answer::Satisfiable(model), reach) => *reach = Reach::Model(model),
            (Answer::Unknown(limit), reach) => *reach = Reach::Unknown(limit),
            (Answer::Unsatisfiable(conditions), Reach::Never(refutations)) => {
                refutations.push(Refutation::new(state, &conditions));
                return false;
            }
            (Answer::Unsatisfiable(_), _) => return false,
        }
        true
    }

    /// The root's latest decisions are unknown wherever another call of it may just have run.
    fn forget_history(&self, state: &mut State) {
        if self
            .root
            .is_some_and(|root| self.engine.proves() && self.engine.is_reentrant(root))
        {
            state.history[..self.remembered].fill_with(|| self.engine.terms().variable(32));
        }
    }

    fn wait(&mut self, state: State, has_come_round: bool) {
        let key = key(&state, has_come_round);
        let merged = match self.waiting.remove(&key) {
            Some((other, _)) => join::merge(self.engine, other, &state),
            None => state,
        };
        self.waiting.insert(key, (merged, has_come_round));
    }

    /// Gives the state with which to run the next round, if one is needed.
    fn pass_loop_head(&mut self, mut state: State, has_come_round: bool) -> Option<State> {
        if !has_come_round && state.position.note().loop_end.is_none() {
            return Some(state);
        }
        let key = (key(&state, false).0, Vec::new());
        let mut record = self
            .loops
            .remove(&key)
            .filter(|_| has_come_round)
            .unwrap_or_default();
        let condition = state
            .path
            .iter()
            .rfind(|condition| !matches!(condition.origin, Origin::Survival(_)))
            .map(|condition| condition.term);
        let is_plain = condition == record.condition;
        if has_come_round && !is_plain && self.is_refuted(&mut state, Effort::Quick) {
            return None;
        }
        record.condition = condition;
        record.rounds += if is_plain || !has_come_round {
            1
        } else {
            PLAIN_ROUNDS
        };
        if record.rounds > PLAIN_ROUNDS * self.bounds.rounds {
            self.engine.proves().then_some(())?;
            let general = match record.general {
                Some(general) => general.widen(self.engine, state)?,
                None => Generalisation::of(self.engine, state),
            };
            state = general.state().clone();
            record.general = Some(general);
        }
        self.loops.insert(key, record);
        Some(state)
    }
}

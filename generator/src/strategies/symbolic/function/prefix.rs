//! Zhu, Xu and Jiao's constraints of a group's common prefix, which keep its population on it.
//!
//! They are relaxed by the paper's two rules. A condition that is costly to solve is left out, as
//! the result of an outside call is left free. And nothing is collected past a loop's k-th round.

use std::collections::VecDeque;

use pathlode_symbolic::{Answer, Control, Decision, Effort, Engine, Event, Searcher, State, Term};
use rand::seq::IndexedRandom;
use rustc_hash::FxHashMap;

use super::{Plain, SymbolicCall, runs};
use crate::model::OutcomeId;
use crate::search::Search;
use crate::strategies::path_ga::PrefixConstraints;
use crate::strategies::symbolic::{decision_of, solver};
use crate::subjects::function::Function;
use crate::subjects::function::input::Input;
use crate::{Random, Result};

/// Callees and indices can split one prefix into several paths. This many are kept.
const ALTERNATIVES: usize = 16;
/// The most work for one prefix.
const WORK: u64 = 5_000_000;
const CACHED_PREFIXES: usize = 1024;

pub(crate) struct PrefixRepair {
    /// The paper's k.
    rounds: usize,
    call: Option<SymbolicCall>,
    constraints: FxHashMap<Vec<OutcomeId>, Vec<Vec<Term>>>,
}

/// Follows one sequence of decisions. A path's data is how many of them it has made.
struct Follower<'a> {
    wanted: Vec<Decision>,
    is_own: &'a dyn Fn(Decision) -> bool,
    states: VecDeque<(State, usize)>,
    arrived: Vec<Vec<Term>>,
    /// The conditions up to the furthest decision, for when no path gets to the end.
    furthest: (usize, Vec<Term>),
}

impl PrefixRepair {
    pub(crate) fn new(rounds: usize) -> Self {
        Self {
            rounds,
            call: None,
            constraints: FxHashMap::default(),
        }
    }
}

/// The conditions of each way to make the decisions of `prefix`.
fn collect(call: &SymbolicCall, search: &Search<Function>, prefix: &[OutcomeId]) -> Vec<Vec<Term>> {
    let model = &search.model;
    let is_own = |decision: Decision| {
        model.binary().function_at(decision.branch) == Some(call.start.function())
    };
    let wanted = prefix
        .iter()
        .map(|&outcome| decision_of(model, outcome))
        .collect();
    let states = VecDeque::from([(call.start.clone(), 0)]);
    let mut follower = Follower {
        wanted,
        is_own: &is_own,
        states,
        arrived: Vec::new(),
        furthest: (0, Vec::new()),
    };
    // What has been collected when a limit is reached still holds of the prefix.
    let _ = call.engine.explore(&mut follower, WORK);
    if follower.arrived.is_empty() {
        vec![follower.furthest.1]
    } else {
        follower.arrived
    }
}

impl PrefixConstraints for PrefixRepair {
    fn repair(
        &mut self,
        search: &mut Search<Function>,
        prefix: &[OutcomeId],
        inputs: &mut [Input],
        random: &mut Random,
    ) -> Result<u64> {
        let is_in_bounds = |&end: &usize| {
            prefix[..end]
                .iter()
                .filter(|&&outcome| outcome == prefix[end])
                .count()
                < self.rounds
        };
        let prefix = &prefix[..(0..prefix.len()).take_while(is_in_bounds).count()];
        if self.call.is_none() || self.constraints.len() > CACHED_PREFIXES {
            self.call = SymbolicCall::new(&search.subject, Some(Plain::Apart), solver(search)).ok();
            self.constraints.clear();
        }
        let Some(call) = self.call.as_ref().filter(|_| !prefix.is_empty()) else {
            return Ok(0);
        };
        let (terms, before) = (call.engine.terms(), call.engine.work());
        let alternatives = self
            .constraints
            .entry(prefix.to_vec())
            .or_insert_with(|| collect(call, search, prefix));
        let any = alternatives.iter().fold(Term::FALSE, |any, conditions| {
            terms.or(any, terms.all(conditions.iter().copied()))
        });
        for input in inputs.iter_mut() {
            let values = call.values(input);
            let Some(conditions) = alternatives
                .choose(random)
                .filter(|_| values.evaluate(terms, any) == 0)
            else {
                continue;
            };
            let answer =
                call.engine
                    .solver()
                    .check_afresh(terms, conditions, &values, Effort::Quick);
            if let Answer::Satisfiable(values) = answer {
                *input = call.inputs(&values).swap_remove(0);
            }
        }
        Ok(runs(call.engine.work() - before) + 10 * inputs.len() as u64)
    }
}

impl Follower<'_> {
    /// Counts a decision, and says whether the path is to go on.
    fn pass(&mut self, state: &State, made: &mut usize, decision: Option<Decision>) -> bool {
        let Some(decision) = decision.filter(|&decision| (self.is_own)(decision)) else {
            return true;
        };
        if self.wanted.get(*made) != Some(&decision) {
            return false;
        }
        *made += 1;
        if *made == self.wanted.len() {
            self.arrived.push(state.conditions().collect());
        } else if *made > self.furthest.0 {
            self.furthest = (*made, state.conditions().collect());
        }
        *made < self.wanted.len()
    }
}

impl Searcher for Follower<'_> {
    type Data = usize;

    fn push(&mut self, _: &Engine, state: State, made: usize) {
        if state.decision().is_none_or(|decision| {
            !(self.is_own)(decision) || self.wanted.get(made) == Some(&decision)
        }) {
            self.states.push_back((state, made));
        }
    }

    fn pop(&mut self, _: &Engine) -> Option<(State, usize)> {
        self.states
            .pop_front()
            .filter(|_| self.arrived.len() < ALTERNATIVES)
    }

    fn waiting(&self) -> usize {
        self.states.len()
    }

    fn observe(&mut self, _: &Engine, state: &State, made: &mut usize, event: Event) -> Control {
        match event {
            Event::Decided(decision) if !self.pass(state, made, Some(decision)) => {
                return Control::Drop;
            }
            Event::Undecided { decision, .. } => {
                let mut relaxed = state.clone();
                relaxed.relax();
                if self.pass(&relaxed, made, decision) {
                    self.states.push_back((relaxed, *made));
                }
            }
            _ => {}
        }
        Control::Continue
    }

    fn effort(&self, _: &State, _: &usize) -> Effort {
        Effort::Quick
    }
}

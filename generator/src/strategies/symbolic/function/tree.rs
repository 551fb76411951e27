//! Explores the tree of a function's decisions as far as the open paths and prefixes reach.
//!
//! A prefix is infeasible once no state can come to it any more and none has. That rules out every
//! path through it at once.

use std::collections::VecDeque;
use std::sync::Arc;

use pathlode_binary::FunctionId;
use pathlode_symbolic::{
    Approximation, Control, Decision, Effort, Engine, Event, Limit, Model as Values, Refutation,
    Searcher, State,
};

use super::SymbolicCall;
use crate::goals::{Reason, TargetId, TargetKind};
use crate::model::{Model, OutcomeId};
use crate::search::Search;
use crate::strategies::symbolic::{outcome_of, reason, undecided};
use crate::subjects::function::Function;
use crate::subjects::function::input::Input;

/// How many models are run for one target, if different states come to it.
const ATTEMPTS: u8 = 4;
/// How many undecided states get the greatest effort.
const THOROUGH: u32 = 4;

/// One sequence of the function's own decisions.
#[derive(Default)]
struct Node {
    children: Vec<(OutcomeId, usize)>,
    /// Whether some target lies beyond it, and how many more models its own target may get.
    leads_on: bool,
    attempts: u8,
    is_whole_path: bool,
    is_reached: bool,
    /// How many states are here, or will be if their last decision is feasible.
    states: usize,
    parked: Vec<(State, usize)>,
    refutations: Vec<Refutation>,
    /// Why some runs that come here have not been followed.
    gap: Option<Limit>,
}

struct Nodes {
    model: Arc<Model>,
    function: FunctionId,
    nodes: Vec<Node>,
    ready: VecDeque<(State, usize)>,
    /// The node that the running state is counted at.
    running: Option<usize>,
    undecided: u32,
    found: Vec<Values>,
}

pub(super) struct Tree {
    pub call: SymbolicCall,
    nodes: Nodes,
    /// How many targets of the goal table have been entered in the tree.
    entered: usize,
}

fn path_of(search: &Search<Function>, target: TargetId) -> Option<&[OutcomeId]> {
    search.goals.target(target).goal.path()
}

pub(super) fn has_open_paths(search: &Search<Function>) -> bool {
    undecided(search).any(|target| path_of(search, target).is_some())
}

impl Tree {
    pub(super) fn new(call: SymbolicCall, model: Arc<Model>) -> Self {
        let root = Node {
            states: 1,
            leads_on: true,
            is_reached: true,
            ..Node::default()
        };
        let (function, ready) = (
            call.start.function(),
            VecDeque::from([(call.start.clone(), 0)]),
        );
        let nodes = Nodes {
            model,
            function,
            nodes: vec![root],
            ready,
            running: None,
            undecided: 0,
            found: Vec::new(),
        };
        Self {
            call,
            nodes,
            entered: 0,
        }
    }

    /// Explores for about `work`, and records the proofs. Gives the inputs to run, or nothing if
    /// there was nothing to do.
    pub(super) fn advance(
        &mut self,
        search: &mut Search<Function>,
        work: u64,
    ) -> Option<Vec<Input>> {
        for target in undecided(search).filter(|target| target.index() >= self.entered) {
            if let Some(path) = path_of(search, target) {
                self.nodes
                    .enter(path, search.goals.target(target).kind == TargetKind::Path);
            }
        }
        self.entered = search.goals.ids().len();
        let had_work = self.nodes.waiting() > 0;
        let result = self.call.engine.explore(&mut self.nodes, work);
        self.nodes.release();
        if self.call.engine.approximation() == Approximation::Over {
            self.judge(search, result.err());
        }
        let inputs: Vec<Input> = self
            .nodes
            .found
            .drain(..)
            .flat_map(|values| self.call.inputs(&values))
            .collect();
        (!inputs.is_empty() || (had_work && result != Err(Limit::Memory))).then_some(inputs)
    }

    fn judge(&self, search: &mut Search<Function>, stop: Option<Limit>) {
        for target in undecided(search).collect::<Vec<_>>() {
            match path_of(search, target)
                .map(|path| self.verdict(path, stop.unwrap_or(Limit::Steps)))
            {
                Some(Ok(proof)) => search.prove_infeasible(target, proof),
                Some(Err(limit)) => search
                    .goals
                    .note(target, reason::unproved(&self.call.engine, limit)),
                None => {}
            }
        }
    }

    fn verdict(&self, path: &[OutcomeId], stop: Limit) -> Result<Reason, Limit> {
        let nodes = &self.nodes.nodes;
        let mut node = Some(&nodes[0]);
        for step in path.iter().map(Some).chain([None]) {
            let Some(here) = node else { break };
            here.gap
                .or((here.states > 0 && !(here.is_reached && step.is_none())).then_some(stop))
                .map_or(Ok(()), Err)?;
            let Some(outcome) = step.filter(|_| here.is_reached) else {
                break;
            };
            node = here
                .children
                .iter()
                .find(|child| child.0 == *outcome)
                .map(|child| &nodes[child.1]);
        }
        if node.is_some_and(|node| node.is_reached) {
            return Err(Limit::Approximation);
        }
        let explanation = self
            .call
            .engine
            .explain(node.map_or(&[], |node| &node.refutations));
        Ok(reason::proof(
            &self.nodes.model,
            reason::Claim::default(),
            &explanation,
            &self.call.premises,
        ))
    }
}

impl Nodes {
    fn child(&mut self, node: usize, outcome: OutcomeId) -> usize {
        let known = self.nodes[node]
            .children
            .iter()
            .find(|child| child.0 == outcome)
            .map(|child| child.1);
        known.unwrap_or_else(|| {
            let child = self.nodes.len();
            self.nodes.push(Node::default());
            self.nodes[node].children.push((outcome, child));
            child
        })
    }

    /// Where a decision leads from a node: nowhere new if it is a callee's.
    fn after(&mut self, node: usize, decision: Option<Decision>) -> usize {
        let outcome = decision.and_then(|decision| outcome_of(&self.model, decision));
        match outcome.filter(|&outcome| self.model.branch_of(outcome).function == self.function) {
            Some(outcome) => self.child(node, outcome),
            None => node,
        }
    }

    fn enter(&mut self, path: &[OutcomeId], is_whole_path: bool) {
        let mut node = 0;
        for &outcome in path {
            self.nodes[node].leads_on = true;
            self.ready.extend(self.nodes[node].parked.drain(..));
            node = self.child(node, outcome);
        }
        let last = &mut self.nodes[node];
        (last.attempts, last.is_whole_path) = (ATTEMPTS, is_whole_path);
        self.found.extend(
            last.parked
                .iter()
                .filter(|(state, _)| state.is_witnessed())
                .map(|(state, _)| state.model().clone())
                .take(1),
        );
        self.ready.extend(last.parked.drain(..));
    }

    /// Takes the state that has been running out of the count. If it goes on, it has been pushed again.
    fn release(&mut self) {
        if let Some(node) = self.running.take() {
            self.nodes[node].states -= 1;
        }
    }

    fn offer(&mut self, node: usize, state: &State) {
        if let Some(left) = self.nodes[node].attempts.checked_sub(1) {
            self.nodes[node].attempts = left;
            self.found.push(state.model().clone());
        }
    }
}

impl Searcher for Nodes {
    /// The node of the decisions that have been reported.
    type Data = usize;

    fn push(&mut self, _: &Engine, state: State, node: usize) {
        let next = self.after(node, state.decision());
        let next = &mut self.nodes[next];
        next.states += 1;
        if next.leads_on
            || (next.attempts > 0
                && (!next.is_reached || next.is_whole_path || state.decision().is_some()))
        {
            self.ready.push_back((state, node));
        } else {
            next.parked.push((state, node));
        }
    }

    fn pop(&mut self, _: &Engine) -> Option<(State, usize)> {
        self.release();
        let (state, node) = self.ready.pop_front()?;
        self.running = Some(self.after(node, state.decision()));
        Some((state, node))
    }

    fn waiting(&self) -> usize {
        self.ready.len()
    }

    fn observe(
        &mut self,
        engine: &Engine,
        state: &State,
        node: &mut usize,
        event: Event,
    ) -> Control {
        match event {
            Event::Decided(decision) => {
                let next = self.after(*node, Some(decision));
                if std::mem::replace(node, next) != next {
                    self.nodes[next].is_reached = true;
                    self.offer(next, state);
                    if !self.nodes[next].leads_on && !self.nodes[next].is_whole_path {
                        return Control::Yield;
                    }
                }
            }
            Event::Refuted {
                decision,
                conditions,
            } => {
                let refuted = self.after(*node, decision);
                let refutation = if conditions
                    .iter()
                    .all(|condition| state.conditions().any(|known| known == *condition))
                {
                    Refutation::new(state, conditions)
                } else {
                    Refutation::evident(decision)
                };
                self.nodes[refuted].refutations.push(refutation);
            }
            Event::Undecided { decision, limit } => {
                let unsure = self.after(*node, decision);
                self.nodes[unsure].gap = Some(limit);
                self.undecided += 1;
            }
            // Code that runs unseen matters only if it can make decisions of this function.
            Event::Unfollowed(Limit::Callback | Limit::CallDepth)
                if !engine.is_reentrant(self.function) => {}
            Event::Unfollowed(limit) => self.nodes[*node].gap = Some(limit),
            Event::Returned => self.offer(*node, state),
            _ => {}
        }
        Control::Continue
    }

    fn effort(&self, _: &State, _: &usize) -> Effort {
        match self.undecided {
            ..THOROUGH => Effort::Thorough,
            _ => Effort::Normal,
        }
    }
}

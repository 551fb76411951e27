//! Asks the solver, at each read and each decision of a symbolic run, which targets it may cover.

use pathlode_binary::address::FileAddress;
use pathlode_symbolic::{
    Decision, Definitions, Effort, Engine, Executed, Origin, Refutation, State, Term, Watcher,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::finding::Finding;
use super::route;
use super::tracker::{Start, Tracked, Tracker, condition, pending_key};
use crate::dataflow::pairs::Link;
use crate::goals::TargetId;
use crate::goals::data_flow::{Aim, Plan};
use crate::model::OutcomeId;
use crate::strategies::symbolic::outcome_of;

pub(super) struct Question<'a> {
    pub target: TargetId,
    pub aim: &'a Aim,
    /// Whether any path joins the pair.
    pub pair: Finding,
    /// For a du-path, whether that one does.
    pub route: Option<Finding>,
}

impl Question<'_> {
    pub(super) fn refutations(&self) -> Option<&[Refutation]> {
        self.route
            .iter()
            .chain([&self.pair])
            .find_map(|finding| match finding {
                Finding::Never(refutations) => Some(&refutations[..]),
                _ => None,
            })
    }
}

/// A link, and the position of the question that it belongs to.
type Asked = (usize, Link);

pub(super) struct Questions<'a> {
    plan: &'a Plan,
    start: Start,
    effort: Effort,
    pub questions: Vec<Question<'a>>,
    by_read: FxHashMap<FileAddress, Vec<Asked>>,
    by_outcome: FxHashMap<OutcomeId, Vec<Asked>>,
    /// The du-paths that start at each write, or with none, at the entry.
    routes: FxHashMap<Option<FileAddress>, Vec<Asked>>,
    writes: FxHashSet<FileAddress>,
    /// How many questions may still end in a proof.
    hopeful: usize,
}

impl<'a> Questions<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        start: Start,
        effort: Effort,
        aims: Vec<(TargetId, &'a Aim)>,
    ) -> Self {
        let mut all = Self {
            plan,
            start,
            effort,
            questions: Vec::new(),
            by_read: FxHashMap::default(),
            by_outcome: FxHashMap::default(),
            routes: FxHashMap::default(),
            writes: FxHashSet::default(),
            hopeful: aims.len(),
        };
        for (position, (target, aim)) in aims.into_iter().enumerate() {
            let has_known_start = |&link: &Link| {
                plan.writing_instruction(link).is_some()
                    || link.write.is_none() && matches!(start, Start::Root(_))
            };
            let follows_route = aim.route.is_some() && aim.links.iter().all(has_known_start);
            for &link in &aim.links {
                all.by_read
                    .entry(plan.reading_instruction(link))
                    .or_default()
                    .push((position, link));
                all.writes.extend(plan.writing_instruction(link));
                if let Some(outcome) = link.outcome {
                    all.by_outcome
                        .entry(outcome)
                        .or_default()
                        .push((position, link));
                }
                if follows_route {
                    all.routes
                        .entry(plan.writing_instruction(link))
                        .or_default()
                        .push((position, link));
                }
            }
            let never = || Finding::Never(Vec::new());
            all.questions.push(Question {
                target,
                aim,
                pair: never(),
                route: follows_route.then(never),
            });
        }
        all
    }

    /// Changes a question's findings, and counts it out if no proof is left.
    fn update(&mut self, position: usize, change: impl FnOnce(&mut Question)) {
        let question = &mut self.questions[position];
        let was_hopeful = question.refutations().is_some();
        change(question);
        self.hopeful -= usize::from(was_hopeful && question.refutations().is_none());
    }

    fn ask(
        &mut self,
        engine: &Engine,
        position: usize,
        condition: Term,
        state: impl FnOnce() -> State,
    ) {
        if condition != Term::FALSE {
            let (mut state, effort) = (state(), self.effort);
            state.assume(condition, Origin::Join);
            self.update(position, |question| {
                question.pair.consider(engine, state, effort)
            });
        }
    }

    fn still_asked(&self, asked: Option<&Vec<Asked>>) -> Vec<Asked> {
        asked
            .into_iter()
            .flatten()
            .copied()
            .filter(|&(position, _)| self.questions[position].pair.is_never())
            .collect()
    }

    /// Follows the du-paths that start at `from`, where `state` is.
    pub(super) fn follow_routes(
        &mut self,
        engine: &Engine,
        state: &State,
        definitions: &Definitions,
        from: Option<FileAddress>,
    ) {
        let (plan, start, effort) = (self.plan, self.start, self.effort);
        for (position, link) in self.routes.get(&from).cloned().unwrap_or_default() {
            self.update(position, |question| {
                let tracker = Tracker {
                    plan,
                    start,
                    link,
                    route: question.aim.route.as_deref(),
                };
                if let Some(finding) = question.route.as_mut().filter(|finding| finding.is_never())
                {
                    route::follow(
                        engine,
                        state,
                        Tracked::from_here(state, definitions),
                        tracker,
                        finding,
                        effort,
                    );
                }
            });
        }
    }

    /// Whether no question can end in a proof any more.
    pub(super) fn is_hopeless(&self) -> bool {
        self.hopeful == 0
    }

    pub(super) fn after(
        &mut self,
        engine: &Engine,
        state: &State,
        definitions: &mut Definitions,
        executed: &Executed,
    ) {
        let address = FileAddress(executed.instruction.ip());
        for (position, link) in self.still_asked(self.by_read.get(&address)) {
            let seen = condition(
                self.plan,
                self.start,
                link,
                engine,
                state,
                definitions,
                executed,
            );
            match link.outcome {
                Some(_) => definitions.remember(pending_key(link), seen),
                None => self.ask(engine, position, seen, || state.before(executed)),
            }
        }
        let is_watched = self.writes.contains(&address);
        definitions.record(engine, executed, is_watched);
        if is_watched {
            self.follow_routes(engine, state, definitions, Some(address));
        }
    }

    pub(super) fn after_decision(
        &mut self,
        engine: &Engine,
        state: &State,
        definitions: &Definitions,
        decision: Decision,
    ) {
        let asked = outcome_of(&self.plan.model, decision)
            .and_then(|outcome| self.by_outcome.get(&outcome));
        for (position, link) in self.still_asked(asked) {
            self.ask(
                engine,
                position,
                definitions.recall(pending_key(link)),
                || state.clone(),
            );
        }
    }
}

impl Watcher for Questions<'_> {
    fn executed(&mut self, engine: &Engine, state: &mut State, executed: &Executed) {
        let mut definitions = std::mem::take(&mut state.definitions);
        self.after(engine, state, &mut definitions, executed);
        state.definitions = definitions;
    }

    fn decided(&mut self, engine: &Engine, state: &State, decision: Decision) {
        self.after_decision(engine, state, &state.definitions, decision);
    }

    fn is_satisfied(&self) -> bool {
        self.is_hopeless()
    }
}

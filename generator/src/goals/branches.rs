//! The branch criterion: one target for each outcome, or one for a function that has none.

use std::sync::Arc;

use pathlode_binary::FunctionId;

use super::paths::Paths;
use super::{Criterion, Goal, GoalTable, Target, TargetId, TargetKind};
use crate::feedback::{Distance, Feedback};
use crate::model::{Model, OutcomeId};

/// The goal of any call that ends well, whichever of the compiler's jumps it takes.
struct AnyCall;

/// Judges the targets whose goal is one outcome.
pub(crate) struct Branches {
    by_outcome: Vec<Option<TargetId>>,
    any_call: Option<TargetId>,
}

impl Branches {
    /// Takes charge of the outcome targets that are in `goals` by now.
    pub(crate) fn new(model: &Model, goals: &GoalTable) -> Self {
        let mut by_outcome = vec![None; model.outcomes().len()];
        for id in goals.ids() {
            if let Goal::Outcome(outcome) = goals.target(id).goal {
                by_outcome[outcome.index()] = Some(id);
            }
        }
        let is_any_call = |&id: &TargetId| goals.target(id).goal.opaque::<AnyCall>().is_some();
        let any_call = goals.ids().find(is_any_call);
        Self {
            by_outcome,
            any_call,
        }
    }

    /// The one target of a function whose source has no condition.
    pub(crate) fn straight(model: &Model, function: FunctionId) -> Target {
        let mut target = Paths::straight(model, function);
        if (model.outcomes()).any(|it| model.branch_of(it).function == function) {
            target.goal = Goal::Opaque(Arc::new(AnyCall));
        }
        target
    }

    /// The target of taking `outcome`.
    pub(crate) fn target(model: &Model, outcome: OutcomeId) -> Target {
        let branch = model.branch_of(outcome);
        Target {
            id: model.outcome_name(outcome),
            kind: TargetKind::Branch,
            function: Some(branch.function),
            location: branch.location,
            variable: None,
            def_line: None,
            goal: Goal::Outcome(outcome),
        }
    }
}

impl Criterion for Branches {
    fn covered(&mut self, _: &Model, run: &Feedback, _: &mut GoalTable, found: &mut Vec<TargetId>) {
        found.extend(self.any_call);
        found.extend(
            run.counts
                .iter()
                .filter_map(|(outcome, _)| self.by_outcome[outcome.index()]),
        );
    }

    fn distance(&self, model: &Model, target: &Target, run: &Feedback) -> Option<Distance> {
        Some(run.distance(model, target.goal.outcome()?))
    }
}

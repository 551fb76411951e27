//! The branch criterion: one target for each outcome.

use super::{Criterion, Goal, Target, TargetId, TargetKind};
use crate::feedback::{Distance, Feedback};
use crate::model::{Model, OutcomeId};
use crate::search::Ledger;

/// Judges the targets whose goal is one outcome.
pub struct Branches {
    by_outcome: Vec<Option<TargetId>>,
}

impl Branches {
    /// Takes charge of the outcome targets that are in `ledger` by now.
    pub fn new(model: &Model, ledger: &Ledger) -> Self {
        let mut by_outcome = vec![None; model.outcomes().len()];
        for id in ledger.ids() {
            if let Goal::Outcome(outcome) = ledger.target(id).goal {
                by_outcome[outcome.index()] = Some(id);
            }
        }
        Self { by_outcome }
    }

    /// The target of taking `outcome`.
    pub fn target(model: &Model, outcome: OutcomeId) -> Target {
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
    fn covered(&mut self, _: &Model, run: &Feedback, _: &mut Ledger, found: &mut Vec<TargetId>) {
        found.extend(
            run.counts
                .iter()
                .filter_map(|(outcome, _)| self.by_outcome[outcome.index()]),
        );
    }

    fn distance(&self, model: &Model, target: &Target, run: &Feedback) -> Option<Distance> {
        match target.goal {
            Goal::Outcome(outcome) => Some(run.distance(model, outcome)),
            _ => None,
        }
    }
}

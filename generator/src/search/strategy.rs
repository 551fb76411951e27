//! The interface of a search strategy, and the strategies that suit any subject.

use super::{Search, Subject};
use crate::Result;
use crate::goals::{StrategyName, TargetId};

/// What came of asking a strategy for one step.
#[derive(Debug)]
pub(crate) enum Step {
    /// It has nothing to try until another strategy has had a turn.
    Idle,
    Worked {
        /// The targets, open when the step began, for which it counts as an iteration. A strategy
        /// that scores none must turn idle by itself, or the search never ends.
        scored: Vec<TargetId>,
        /// Work other than running the subject, as a number of runs that would take as long. It
        /// must not come from a clock.
        extra_cost: u64,
    },
}

impl Step {
    /// A step whose only cost was its runs.
    pub(crate) fn scored(scored: Vec<TargetId>) -> Self {
        Self::Worked {
            scored,
            extra_cost: 0,
        }
    }
}

/// One way of finding inputs or proofs.
pub(crate) trait Strategy<S: Subject> {
    fn name(&self) -> StrategyName;

    /// Does one iteration's work.
    fn step(&mut self, search: &mut Search<S>) -> Result<Step>;

    /// Called with the targets whose iterations are spent, just before they are given up.
    fn last_chance(&mut self, _search: &mut Search<S>, _targets: &[TargetId]) -> Result<()> {
        Ok(())
    }

    /// Its part of the budget beside other strategies that yield as much.
    fn share(&self) -> f64 {
        1.0
    }
}

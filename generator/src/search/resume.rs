//! Carries the account of an earlier search of the same build into a new one.

use rustc_hash::FxHashMap;

use super::{Search, Subject};
use crate::goals::{Reason, Row, State, Verdict};

impl<S: Subject> Search<S> {
    /// Takes over the proofs, the iterations and the credit of `rows`. Call it once the earlier
    /// tests have been run again: only they can make a target covered. Gives the runs that
    /// they had taken, which now count as this search's.
    pub(crate) fn resume(&mut self, rows: &[Row]) -> u64 {
        let rows: FxHashMap<&str, &Row> =
            rows.iter().map(|row| (row.target.as_str(), row)).collect();
        let executions = rows.values().map(|row| row.executions).max().unwrap_or(0);
        self.executions += executions;
        for id in self.goals.ids() {
            let Some(row) = rows.get(self.goals.target(id).id.as_str()) else {
                continue;
            };
            self.goals.add_iterations(id, row.iterations);
            let is_spent = self
                .settings
                .max_iterations
                .is_some_and(|most| row.iterations >= most);
            let state = match (row.verdict, self.goals.is_covered(id)) {
                (Some(Verdict::Covered), true) => State::Covered,
                (_, true) => continue,
                (Some(Verdict::Infeasible), _) if self.goals.account(id).feasible.is_none() => {
                    State::Infeasible(Reason::Proved(row.reason()))
                }
                (Some(Verdict::Covered), _) => {
                    self.goals.mark_feasible(id, Reason::NotReproduced);
                    State::Open
                }
                _ if is_spent => State::GivenUp,
                _ => State::Open,
            };
            self.goals.settle(id, state, row.strategy, row.executions);
            if let Some(outcome) = self.goals.target(id).goal.outcome()
                && let Some(comparison) = self.model.branch_of(outcome).comparison
                && row.verdict == Some(Verdict::LikelyInfeasible)
            {
                self.archive.assume_moved(comparison);
            }
        }
        executions
    }
}

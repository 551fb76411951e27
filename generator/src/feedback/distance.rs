//! Fitness: the approach level and branch distance of a run to an outcome.

use super::Feedback;
use crate::model::{Model, OutcomeId};

/// How far a run was from a target. Less is nearer; the order is by level first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Distance {
    /// How many deciding branches were still ahead when the run turned away.
    pub level: u32,
    /// The branch distance where it turned away.
    pub branch: u64,
}

impl Distance {
    pub(crate) const ZERO: Self = Self {
        level: 0,
        branch: 0,
    };
    /// The run came near nothing that leads to the target.
    pub(crate) const UNREACHED: Self = Self {
        level: u32::MAX,
        branch: u64::MAX,
    };

    /// Approach level plus d/(d+1), as one number.
    pub(crate) fn fitness(self) -> f64 {
        let branch = self.branch as f64;
        f64::from(self.level) + branch / (branch + 1.0)
    }
}

impl Feedback {
    /// 0 if the run took `outcome`, none if it never ran its branch, else at least 1. Where the
    /// comparison is unknown or was not watched, it is `u64::MAX`.
    pub(crate) fn branch_distance(&self, model: &Model, outcome: OutcomeId) -> Option<u64> {
        if !self.reached(model, outcome) {
            return None;
        }
        if self.took(outcome) {
            return Some(0);
        }
        let nearest = model
            .branch_of(outcome)
            .comparison
            .zip(model.condition(outcome));
        let nearest = nearest.and_then(|(comparison, condition)| {
            let kind = model.comparison(comparison).kind;
            self.compared
                .iter()
                .filter(|compared| compared.comparison == comparison)
                .map(|compared| compared.operands.distance(kind, condition))
                .min()
        });
        Some(nearest.map_or(u64::MAX, |distance| distance.max(1)))
    }

    /// The approach level and branch distance to `outcome`.
    pub(crate) fn distance(&self, model: &Model, outcome: OutcomeId) -> Distance {
        self.distance_along(model, model.approach(outcome))
    }

    /// The distance to the end of a chain from [`Model::approach`] or [`Model::approach_to_block`].
    pub(crate) fn distance_along(&self, model: &Model, chain: &[(OutcomeId, u32)]) -> Distance {
        let mut nearest = Distance::UNREACHED;
        for &(outcome, level) in chain {
            if level > nearest.level {
                break;
            }
            if let Some(branch) = self.branch_distance(model, outcome) {
                nearest = nearest.min(Distance { level, branch });
            }
        }
        nearest
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::random::seeded_cases;

    proptest! {
        #![proptest_config(seeded_cases(256))]

        #[test]
        fn fitness_ranks_runs_as_their_distances_do(pairs in [(0..4u32, 0..100_000u64), (0..4u32, 0..100_000u64)]) {
            let [a, b] = pairs.map(|(level, branch)| Distance { level, branch });
            prop_assert_eq!(a.fitness().total_cmp(&b.fitness()), a.cmp(&b));
            prop_assert!(a.fitness() < Distance::UNREACHED.fitness());
        }
    }

    #[test]
    fn no_branch_distance_outweighs_an_approach_level() {
        let fitness = |level, branch| Distance { level, branch }.fitness();
        assert_eq!(Distance::ZERO.fitness(), 0.0);
        assert!(fitness(0, u64::MAX) < fitness(1, 1));
    }
}

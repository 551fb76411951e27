//! Tells a run that is only slow from one that hangs.

use rustc_hash::FxHashMap;

use super::executor::Limits;
use super::{Program, ProgramInput};
use crate::Result;
use crate::feedback::{Detail, End, Feedback};
use crate::model::{Model, OutcomeId};

/// A loop that has more rounds than this to go is as good as endless.
const MOST_ROUNDS: f64 = 1e11;
/// A run that mostly waits gets so many times the limit.
const PATIENCE: u32 = 4;
/// It has made fewer rounds than this in its time.
const FEW_ROUNDS: u32 = 10_000;

/// How far the run's comparisons stayed from each way that it did not take.
fn gaps(model: &Model, run: &Feedback) -> FxHashMap<OutcomeId, u64> {
    let mut gaps = FxHashMap::default();
    for compared in &run.compared {
        let comparison = model.comparison(compared.comparison);
        let outcomes = comparison
            .branches
            .iter()
            .flat_map(|&it| model.branch(it).outcomes());
        gaps.extend(outcomes.filter(|&it| !run.took(it)).filter_map(|outcome| {
            Some((
                outcome,
                compared
                    .operands
                    .distance(comparison.kind, model.condition(outcome)?),
            ))
        }));
    }
    gaps
}

impl Program {
    /// Whether `input`, whose `run` was cut off, draws steadily nearer to a way out of its loop, or
    /// ends when it is given longer.
    pub(super) fn makes_progress(&mut self, input: &ProgramInput, run: &Feedback) -> Result<bool> {
        let (limits, model) = (self.executor.limits, self.executor.launcher.model.clone());
        let rounds = run.counts.iter().map(|it| it.1).max().unwrap_or(0);
        let first = match rounds >= limits.loops {
            true => limits.loops.saturating_mul(4),
            false => rounds / 4,
        };
        let mut seen = Vec::new();
        let watched = std::mem::replace(
            &mut self.executor.watched,
            vec![true; model.comparisons().len()],
        );
        for factor in [1, 2, 4].into_iter().filter(|_| first > 0) {
            self.executor.limits = Limits {
                loops: first.saturating_mul(factor),
                search_time: limits.hang_time,
                ..limits
            };
            let runs = self
                .executor
                .run(std::slice::from_ref(input), Detail::COUNTS)?;
            seen.extend(runs.iter().map(|it| gaps(&model, &it.feedback)));
        }
        (self.executor.limits, self.executor.watched) = (limits, watched);
        if let [early, middle, late] = &seen[..] {
            let closes = |(outcome, &last): (&OutcomeId, &u64)| {
                let (before, between) = (early.get(outcome)?, middle.get(outcome)?);
                let (first_gain, gain) =
                    (before.checked_sub(*between)?, between.checked_sub(last)?);
                let left = last as f64 / gain as f64 * 2.0 * f64::from(first);
                Some(first_gain > 0 && gain >= first_gain && left < MOST_ROUNDS)
            };
            if late.iter().any(|it| closes(it) == Some(true)) {
                return Ok(true);
            }
        }
        if rounds >= FEW_ROUNDS {
            return Ok(false);
        }
        let longer = self.fresh.plain(input, PATIENCE * limits.hang_time)?;
        Ok(longer.is_some_and(|it| it.end != End::Hung))
    }
}

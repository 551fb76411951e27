//! Makes an input as simple as it can be while it still does what it is kept for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Entry, Search, Subject};
use crate::Result;
use crate::feedback::Feedback;

/// Candidates run together. It is fixed, so that the number of workers cannot change the result.
const BATCH: usize = 8;
/// What making one parent small may cost, in ordinary runs.
const TRIMMING_COST: u64 = 1000;

impl<S: Subject> Search<S> {
    /// Takes [`Subject::simpler`] inputs for as long as one still covers `targets`, within a `budget` of
    /// ordinary runs and until `deadline`. These runs cover nothing and are not counted.
    pub(crate) fn shrink(
        &mut self,
        input: S::Input,
        budget: u64,
        deadline: Option<Instant>,
        targets: &[u32],
    ) -> Result<S::Input> {
        self.shrink_while(input, budget, deadline, |search, input, run| {
            let cost = search.add_kills(input, run, targets, true)?;
            let covered = search.targets_of(run, false);
            let covers = targets.iter().all(|it| covered.binary_search(it).is_ok());
            Ok((covers && search.subject.is_sound(input)?, cost))
        })
    }

    /// A cheaper parent in place of `input`, whose run ends well and `is_good`. It joins the corpus.
    pub(crate) fn trim(
        &mut self,
        input: &S::Input,
        is_good: impl Fn(&Feedback) -> bool,
    ) -> Result<Option<Arc<Entry<S::Input>>>> {
        let small = self.shrink_while(
            input.clone(),
            TRIMMING_COST,
            self.deadline(),
            |search, _, run| {
                search.cost += search.subject.cost(run);
                Ok((!run.end.is_failure() && is_good(run), 0))
            },
        )?;
        match self.subject.size(&small) < self.subject.size(input) {
            true => self.adopt(small),
            false => Ok(None),
        }
    }

    /// A time limit on the search leaves a part as much again for shrinking.
    pub(super) fn shrinking_deadline(&self) -> Option<Instant> {
        let allowance = self.settings.max_time? / S::SHRINKING_SHARE;
        Instant::now().checked_add(allowance.max(Duration::from_secs(1)))
    }

    /// `is_good` judges an input with its run, and says what that has cost.
    pub(super) fn shrink_while(
        &mut self,
        mut input: S::Input,
        mut budget: u64,
        deadline: Option<Instant>,
        mut is_good: impl FnMut(&mut Self, &S::Input, &mut Feedback) -> Result<(bool, u64)>,
    ) -> Result<S::Input> {
        // After a success the same position is tried again, since the candidates before it failed.
        let (mut position, mut pass_helped) = (0, false);
        let mut candidates = self.subject.simpler(&input);
        while budget > 0
            && !self.is_interrupted()
            && deadline.is_none_or(|end| Instant::now() < end)
        {
            let mut batch: Vec<S::Input> = candidates.by_ref().take(BATCH).collect();
            if batch.is_empty() {
                if !std::mem::take(&mut pass_helped) {
                    break;
                }
                (position, candidates) = (0, self.subject.simpler(&input));
                continue;
            }
            let mut runs = self.subject.run(&batch, self.detail)?;
            budget = budget.saturating_sub(runs.iter().map(|run| self.subject.cost(run)).sum());
            let mut good = None;
            for (index, run) in runs.iter_mut().enumerate() {
                let (is_good, cost) = is_good(self, &batch[index], run)?;
                budget = budget.saturating_sub(cost);
                if is_good {
                    good = Some(index);
                    break;
                }
            }
            match good {
                Some(index) => {
                    input = batch.swap_remove(index);
                    (position, pass_helped) = (position + index, true);
                    candidates = Box::new(self.subject.simpler(&input).skip(position));
                }
                None => position += batch.len(),
            }
        }
        Ok(input)
    }
}

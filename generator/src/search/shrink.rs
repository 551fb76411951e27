//! Makes an input as simple as it can be while it still does what it is kept for.

use std::time::Instant;

use super::{Search, Subject};
use crate::Result;

/// Candidates run together. It is fixed, so that the number of workers cannot change the result.
const BATCH: usize = 8;

impl<S: Subject> Search<S> {
    /// Takes [`Subject::simpler`] inputs for as long as one still covers `targets`, within a `budget` of
    /// ordinary runs and until `deadline`. These runs cover nothing and are not counted.
    pub(crate) fn shrink(
        &mut self,
        mut input: S::Input,
        mut budget: u64,
        deadline: Option<Instant>,
        targets: &[u32],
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
                budget =
                    budget.saturating_sub(self.add_kills(&batch[index], run, targets, true)?);
                let covered = self.targets_of(run, false);
                if targets.iter().all(|it| covered.binary_search(it).is_ok())
                    && self.subject.is_sound(&batch[index])?
                {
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

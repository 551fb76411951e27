//! Cuts each new input of the corpus down to what was new in it, so that its offspring are changed
//! where it matters. A sequence of calls gathers many that have no part in that.

use pathlode_binary::FunctionId;
use rustc_hash::FxHashSet;

use crate::Result;
use crate::feedback::{Feedback, range_bit};
use crate::goals::StrategyName;
use crate::model::OutcomeId;
use crate::search::{Search, Step, Strategy, Subject};

/// So many of the simpler inputs are tried at once, and in all for one entry.
const BATCH: usize = 12;
const RUNS: usize = 96;
const ENTRIES_A_STEP: usize = 16;

#[derive(Default)]
pub(crate) struct Trimming {
    /// How many entries of the corpus have had their turn, and what those did.
    seen: usize,
    ranges: FxHashSet<(OutcomeId, u8)>,
    functions: FxHashSet<FunctionId>,
}

impl Trimming {
    fn trim<S: Subject>(&mut self, search: &mut Search<S>, index: usize) -> Result<()> {
        let entry = search.archive.corpus()[index].clone();
        let ranges = entry
            .feedback
            .counts
            .iter()
            .map(|it| (it.0, range_bit(it.1)));
        let ranges = Vec::from_iter(ranges.filter(|&it| self.ranges.insert(it)));
        let functions = entry.feedback.functions.iter();
        let functions = Vec::from_iter(functions.filter(|&&it| self.functions.insert(it)));
        if ranges.is_empty() && functions.is_empty() || entry.feedback.mutants.is_some() {
            return Ok(());
        }
        let keeps = |run: &Feedback| {
            !run.end.is_failure()
                && ranges
                    .iter()
                    .all(|&(it, bit)| range_bit(run.count(it)) >= bit)
                && functions.iter().all(|it| run.functions.contains(it))
        };
        let (mut best, mut position) = (None, 0);
        for _ in 0..RUNS / BATCH {
            let input = best.as_ref().map_or(&entry.input, |(input, _)| input);
            let simpler = search.subject.simpler(input).skip(position);
            let mut batch = Vec::from_iter(simpler.take(BATCH));
            if batch.is_empty() {
                break;
            }
            let mut runs = search.run(&batch)?;
            let good = runs.iter().position(keeps);
            position += good.unwrap_or(BATCH);
            best = good
                .map(|at| (batch.swap_remove(at), runs.swap_remove(at)))
                .or(best);
        }
        if let Some((input, run)) = best
            && search.subject.is_sound(&input)?
        {
            let size = search.subject.size(&input);
            search.archive.replace(index, input, run, size);
        }
        Ok(())
    }
}

impl<S: Subject> Strategy<S> for Trimming {
    fn name(&self) -> StrategyName {
        StrategyName::Ga
    }

    fn step(&mut self, search: &mut Search<S>) -> Result<Step> {
        let due = self.seen
            ..search
                .archive
                .corpus()
                .len()
                .min(self.seen + ENTRIES_A_STEP);
        if due.is_empty() {
            return Ok(Step::Idle);
        }
        self.seen = due.end;
        due.into_iter()
            .try_for_each(|index| self.trim(search, index))?;
        Ok(Step::scored(Vec::new()))
    }

    fn share(&self) -> f64 {
        2.0
    }
}

//! The inputs worth keeping, whichever strategy made them: those that did something new, those that
//! came closest to an outcome not yet taken, and those that failed in a new way.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::feedback::{Compared, End, Feedback, Operands, range_bit};
use crate::model::{ComparisonId, Condition, Model, OutcomeId};

/// Past this many, further crashes and hangs are counted but not kept.
const MAX_FAILURES: usize = 256;

/// An input and what it did.
#[derive(Debug)]
pub(crate) struct Entry<I> {
    pub input: I,
    pub feedback: Feedback,
    /// Which execution it was. No two entries share it.
    pub execution: u64,
    pub size: usize,
}

/// The run that came nearest to making a comparison go another way.
#[derive(Debug)]
pub(crate) struct Closest<I> {
    pub entry: Arc<Entry<I>>,
    pub distance: u64,
    /// None where the branch has no known comparison.
    pub operands: Option<Operands>,
}

/// What a run may be closest to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Aim {
    Outcome(OutcomeId),
    Flag(ComparisonId, Condition),
}

/// Whether the operands of a comparison have ever differed between runs.
#[derive(Clone, Default)]
struct Movement {
    /// The closest pair of the first run, and the first pair of the first run that logged them all.
    first: [Option<Operands>; 2],
    last_execution: u64,
    moved: bool,
}

/// Shared by all strategies, so that any run can serve any target.
pub(crate) struct Archive<I> {
    corpus: Vec<Arc<Entry<I>>>,
    finds: Vec<Arc<Entry<I>>>,
    failures: Vec<Arc<Entry<I>>>,
    /// For each outcome, a bit for each range of counts in which a run took it.
    ranges: Vec<u8>,
    /// For each outcome, a bit for each kind of failure in which a run took it.
    failed: Vec<u8>,
    runs_taking: Vec<u64>,
    closest: Vec<Option<Closest<I>>>,
    /// For each comparison, the wishes of its `setcc` and `cmov` that no run has met.
    unmet_flags: Vec<Vec<Condition>>,
    closest_flags: FxHashMap<(ComparisonId, Condition), Closest<I>>,
    movements: Vec<Movement>,
    watch_is_stale: bool,
}

/// One finished run, before it is known whether it is worth an [`Entry`].
pub(super) struct Run<'a, I> {
    pub input: &'a I,
    pub feedback: &'a Feedback,
    pub execution: u64,
    pub size: usize,
    pub entry: Option<Arc<Entry<I>>>,
}

impl<I: Clone> Run<'_, I> {
    pub(super) fn entry(&mut self) -> Arc<Entry<I>> {
        let make = || {
            Arc::new(Entry {
                input: self.input.clone(),
                feedback: self.feedback.clone(),
                execution: self.execution,
                size: self.size,
            })
        };
        self.entry.get_or_insert_with(make).clone()
    }
}

impl<I: Clone> Archive<I> {
    pub(super) fn new(model: &Model) -> Self {
        let outcomes = model.outcomes().len();
        let both_ways =
            |flags: &[Condition]| flags.iter().flat_map(|c| [*c, c.negated()]).collect();
        Self {
            corpus: Vec::new(),
            finds: Vec::new(),
            failures: Vec::new(),
            ranges: vec![0; outcomes],
            failed: vec![0; outcomes],
            runs_taking: vec![0; outcomes],
            closest: model.outcomes().map(|_| None).collect(),
            unmet_flags: model
                .comparisons()
                .iter()
                .map(|c| both_ways(&c.flags))
                .collect(),
            closest_flags: FxHashMap::default(),
            movements: vec![Movement::default(); model.comparisons().len()],
            watch_is_stale: true,
        }
    }

    /// The runs that covered a target or did something new, oldest first. It only grows.
    pub(crate) fn corpus(&self) -> &[Arc<Entry<I>>] {
        &self.corpus
    }

    /// Adds the latest run to the corpus, unless it is there.
    pub(super) fn keep(&mut self, entry: Entry<I>) -> Arc<Entry<I>> {
        match self
            .corpus
            .last()
            .filter(|it| it.execution == entry.execution)
        {
            Some(kept) => kept.clone(),
            None => self.corpus.push_mut(Arc::new(entry)).clone(),
        }
    }

    /// Puts a smaller input in the place of one of the corpus. It must do all that was new in that.
    pub(crate) fn replace(&mut self, index: usize, input: I, feedback: Feedback, size: usize) {
        let execution = self.corpus[index].execution;
        self.corpus[index] = Arc::new(Entry {
            input,
            feedback,
            execution,
            size,
        });
    }

    /// Those of the corpus that were the first to cover a target.
    pub(crate) fn finds(&self) -> &[Arc<Entry<I>>] {
        &self.finds
    }

    /// The crashes and hangs that took an outcome which no earlier one of their kind took.
    pub(crate) fn failures(&self) -> &[Arc<Entry<I>>] {
        &self.failures
    }

    /// Whether a run that ended well has taken `outcome`.
    pub(crate) fn is_taken(&self, outcome: OutcomeId) -> bool {
        self.ranges[outcome.index()] != 0
    }

    /// How many runs have taken `outcome`: few, if it is hard to get to.
    pub(crate) fn runs_taking(&self, outcome: OutcomeId) -> u64 {
        self.runs_taking[outcome.index()]
    }

    /// For an outcome that is not taken although its branch has run, the best run so far.
    pub(crate) fn closest(&self, outcome: OutcomeId) -> Option<&Closest<I>> {
        self.closest[outcome.index()].as_ref()
    }

    /// The same for what a `setcc` or `cmov` has not yet seen hold.
    pub(crate) fn closest_flags(
        &self,
    ) -> impl Iterator<Item = (ComparisonId, Condition, &Closest<I>)> {
        self.closest_flags
            .iter()
            .map(|(&(id, condition), closest)| (id, condition, closest))
    }

    /// Whether two runs have given the comparison different operands while it was watched.
    pub(crate) fn has_moved(&self, comparison: ComparisonId) -> bool {
        self.movements[comparison.index()].moved
    }

    /// Takes an earlier search's word for it that the comparison moves.
    pub(super) fn assume_moved(&mut self, comparison: ComparisonId) {
        self.movements[comparison.index()].moved = true;
    }

    /// Whether a comparison still has a way to go that no run has gone.
    pub(crate) fn is_unsettled(&self, model: &Model, comparison: ComparisonId) -> bool {
        let mut branches = model.comparison(comparison).branches.iter();
        !self.unmet_flags[comparison.index()].is_empty()
            || branches.any(|&branch| model.branch(branch).outcomes().any(|o| !self.is_taken(o)))
    }

    /// The comparisons to watch, if that has changed since the last call.
    pub(super) fn take_watch(&mut self, model: &Model) -> Option<Vec<bool>> {
        let ids = (0..model.comparisons().len()).map(ComparisonId::at);
        std::mem::take(&mut self.watch_is_stale)
            .then(|| ids.map(|id| self.is_unsettled(model, id)).collect())
    }

    /// Learns from a run that crashed or hung.
    pub(super) fn observe_failure(&mut self, run: &mut Run<'_, I>) {
        let kind = match run.feedback.end {
            End::Crashed(libc::SIGSEGV) => 1,
            End::Crashed(libc::SIGABRT) => 2,
            End::Crashed(libc::SIGFPE) => 4,
            End::Crashed(_) => 8,
            End::Reported => 32,
            _ => 16,
        };
        let mut is_new = !self
            .failures
            .iter()
            .any(|known| known.feedback.end == run.feedback.end);
        for &(outcome, _) in &run.feedback.counts {
            is_new |= self.failed[outcome.index()] & kind == 0;
            self.failed[outcome.index()] |= kind;
        }
        if is_new && self.failures.len() < MAX_FAILURES {
            self.failures.push(run.entry());
        }
    }

    /// Learns from a run that ended well, and keeps it if `covers` or if it did something new.
    /// `all_operands` says that it logged more than the closest operands.
    pub(super) fn observe(
        &mut self,
        model: &Model,
        run: &mut Run<'_, I>,
        covers: bool,
        all_operands: bool,
    ) {
        let mut is_new = covers || self.corpus.is_empty();
        for &(outcome, count) in &run.feedback.counts {
            self.runs_taking[outcome.index()] += 1;
            let (seen, bit) = (self.ranges[outcome.index()], range_bit(count));
            if seen & bit == 0 {
                is_new = true;
                self.ranges[outcome.index()] |= bit;
                if seen == 0 {
                    self.open_siblings(model, outcome, run);
                }
            }
        }
        for compared in &run.feedback.compared {
            self.note_movement(compared, run.execution, all_operands);
            is_new |= self.score(model, compared, run);
        }
        if is_new {
            self.corpus.push(run.entry());
        }
        if covers {
            self.finds.push(run.entry());
        }
    }

    /// Notes that `outcome` is taken, and that the other outcomes of its branch are now in reach.
    fn open_siblings(&mut self, model: &Model, outcome: OutcomeId, run: &mut Run<'_, I>) {
        self.watch_is_stale = true;
        self.closest[outcome.index()] = None;
        for sibling in model.branch_of(outcome).outcomes() {
            if !self.is_taken(sibling) && self.closest(sibling).is_none() {
                let closest = Closest {
                    entry: run.entry(),
                    distance: u64::MAX,
                    operands: None,
                };
                self.closest[sibling.index()] = Some(closest);
            }
        }
    }

    fn note_movement(&mut self, compared: &Compared, execution: u64, all_operands: bool) {
        let movement = &mut self.movements[compared.comparison.index()];
        if !movement.moved && movement.last_execution != execution {
            movement.last_execution = execution;
            let first = movement.first[usize::from(all_operands)]
                .get_or_insert_with(|| compared.operands.clone());
            movement.moved = *first != compared.operands;
        }
    }

    /// Offers one pair of operands to everything that waits on its comparison. Returns whether it
    /// met a flag's wish for the first time.
    fn score(&mut self, model: &Model, compared: &Compared, run: &mut Run<'_, I>) -> bool {
        let comparison = model.comparison(compared.comparison);
        let distance = |condition| compared.operands.distance(comparison.kind, condition);
        for &branch in &comparison.branches {
            for outcome in model.branch(branch).outcomes() {
                if self.closest(outcome).is_some()
                    && let Some(condition) = model.condition(outcome)
                    && (comparison.branches.len() == 1 || run.feedback.reached(model, outcome))
                {
                    self.offer(
                        Aim::Outcome(outcome),
                        distance(condition).max(1),
                        compared,
                        run,
                    );
                }
            }
        }
        let mut met = false;
        for position in (0..self.unmet_flags[compared.comparison.index()].len()).rev() {
            let condition = self.unmet_flags[compared.comparison.index()][position];
            match distance(condition) {
                0 => {
                    self.unmet_flags[compared.comparison.index()].remove(position);
                    self.closest_flags.remove(&(compared.comparison, condition));
                    (met, self.watch_is_stale) = (true, true);
                }
                gap => self.offer(
                    Aim::Flag(compared.comparison, condition),
                    gap,
                    compared,
                    run,
                ),
            }
        }
        met
    }

    fn offer(&mut self, aim: Aim, distance: u64, compared: &Compared, run: &mut Run<'_, I>) {
        let best = match aim {
            Aim::Outcome(outcome) => self.closest(outcome),
            Aim::Flag(comparison, condition) => self.closest_flags.get(&(comparison, condition)),
        };
        let known = best.filter(|best| best.operands.is_some());
        if known.is_some_and(|best| (best.distance, best.entry.size) <= (distance, run.size)) {
            return;
        }
        let closest = Closest {
            entry: run.entry(),
            distance,
            operands: Some(compared.operands.clone()),
        };
        match aim {
            Aim::Outcome(outcome) => self.closest[outcome.index()] = Some(closest),
            Aim::Flag(comparison, condition) => {
                self.closest_flags.insert((comparison, condition), closest);
            }
        }
    }
}

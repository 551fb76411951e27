//! What the runs of one piece of changed code have shown, and which of them are worth a comparison.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Random;
use crate::feedback::{Feedback, range_bit};
use crate::model::{Change, ComparisonId, Condition, Model, OutcomeId};

/// So many parents of each kind are kept.
const POOL: usize = 64;
/// An outcome that only one build has is rare if fewer than one run in so many takes it.
const RARE: u64 = 8;

/// Why an input is worth a comparison, the best reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Promise {
    OtherEnd,
    NewDeparture,
    Departure,
    Boundary,
    NewPath,
    None,
}

/// For each promise, how many of one batch are compared at first, and after how many in vain that halves.
const TRIALS: [(u32, u32); 6] = [(3, 64), (8, 256), (3, 64), (2, 32), (4, 32), (2, 16)];

/// Something that a run of changed code has done. A build is 0 if it is the old one.
#[derive(PartialEq, Eq, Hash)]
enum Feature {
    Took(usize, OutcomeId, u8),
    /// How many bits the gap between a changed comparison's operands has.
    Gap(usize, ComparisonId, u32),
    /// With the range of counts in each build.
    Departed(OutcomeId, u8, u8),
}

/// The search for one difference.
pub(super) struct Trail<I> {
    /// With their costs: those that run its code, and those on which the builds part or nearly do.
    pools: [Vec<(Arc<I>, u64)>; 2],
    features: FxHashSet<Feature>,
    /// How many runs there have been, and how many took each outcome that only one build has.
    runs: u64,
    takers: FxHashMap<(usize, OutcomeId), u64>,
    /// By promise.
    trials: [u32; TRIALS.len()],
}

/// The outcomes that both builds have, and that they took unequally often.
fn departures(change: &Change, old: &Feedback, new: &Feedback) -> Vec<Feature> {
    let mut counts = BTreeMap::<_, [u32; 2]>::new();
    for &(outcome, count) in &old.counts {
        if let Some(outcome) = change.outcomes[outcome.index()] {
            counts.entry(outcome).or_default()[0] = count;
        }
    }
    for &(outcome, count) in new.counts.iter().filter(|it| change.is_kept[it.0.index()]) {
        counts.entry(outcome).or_default()[1] = count;
    }
    let unequal = counts.into_iter().filter(|(_, [old, new])| old != new);
    Vec::from_iter(
        unequal.map(|(it, [old, new])| Feature::Departed(it, range_bit(old), range_bit(new))),
    )
}

/// `changed` is in ascending order.
fn gaps(build: usize, (model, changed): (&Model, &[ComparisonId]), run: &Feedback) -> Vec<Feature> {
    let compared = run
        .compared
        .iter()
        .filter(|it| changed.binary_search(&it.comparison).is_ok());
    Vec::from_iter(compared.map(|it| {
        let gap = (it.operands).distance(model.comparison(it.comparison).kind, Condition::Equal);
        Feature::Gap(build, it.comparison, u64::BITS - gap.leading_zeros())
    }))
}

impl<I: Clone> Trail<I> {
    pub(super) fn new() -> Self {
        Self {
            pools: [Vec::new(), Vec::new()],
            features: FxHashSet::default(),
            runs: 0,
            takers: FxHashMap::default(),
            trials: [0; TRIALS.len()],
        }
    }

    pub(super) fn is_begun(&self) -> bool {
        !self.pools[0].is_empty()
    }

    fn learn(&mut self, features: impl IntoIterator<Item = Feature>) -> bool {
        let known = self.features.len();
        self.features.extend(features);
        self.features.len() > known
    }

    pub(super) fn keep(&mut self, (input, cost): (&I, u64), is_close: bool, random: &mut Random) {
        let pool = &mut self.pools[usize::from(is_close && self.is_begun())];
        if pool.len() == POOL {
            let [a, b] = [(); 2].map(|()| random.random_range(0..POOL));
            pool.swap_remove(if pool[a].1 > pool[b].1 { a } else { b });
        }
        pool.push((Arc::new(input.clone()), cost));
    }

    /// Keeps an input that has run the changed code, if it has done so in a new way.
    pub(super) fn offer(
        &mut self,
        (model, change): (&Model, &Change),
        input: (&I, u64),
        (old, new): (Option<&Feedback>, &Feedback),
        random: &mut Random,
    ) -> Promise {
        if old.is_some_and(|old| old.end != new.end) {
            return Promise::OtherEnd;
        }
        if new.end.is_failure() {
            return Promise::None;
        }
        let mut near = gaps(1, (model, &change.comparisons), new);
        near.extend(
            old.into_iter()
                .flat_map(|it| gaps(0, (&change.old, &change.old_comparisons), it)),
        );
        let is_near = near
            .iter()
            .any(|it| matches!(it, Feature::Gap(_, _, 0 | 1)));
        let is_nearer = self.learn(near);
        let gone = old.into_iter().flat_map(|it| &it.counts);
        let gone = gone
            .filter(|it| change.outcomes[it.0.index()].is_none())
            .map(|it| (0, it));
        let added = new.counts.iter().filter(|it| !change.is_kept[it.0.index()]);
        let mut parting = old
            .map(|old| departures(change, old, new))
            .unwrap_or_default();
        let mut departs = !parting.is_empty();
        self.runs += 1;
        for (build, &(outcome, count)) in gone.chain(added.map(|it| (1, it))) {
            let takers = self.takers.entry((build, outcome)).or_default();
            *takers += 1;
            departs |= RARE * *takers < self.runs;
            parting.push(Feature::Took(build, outcome, range_bit(count)));
        }
        let departs_anew = self.learn(parting);
        let is_new = self.learn(
            new.counts
                .iter()
                .map(|it| Feature::Took(1, it.0, range_bit(it.1))),
        );
        if is_new || is_nearer || departs_anew || !self.is_begun() {
            self.keep(input, departs || departs_anew || is_nearer, random);
        }
        match () {
            () if departs_anew => Promise::NewDeparture,
            () if departs => Promise::Departure,
            () if is_near && (is_new || is_nearer) => Promise::Boundary,
            () if is_new || is_near => Promise::NewPath,
            () => Promise::None,
        }
    }

    /// How many of `count` inputs with one promise are to be compared.
    pub(super) fn allow(&mut self, promise: Promise, count: usize, random: &mut Random) -> usize {
        let ((most, halving), made) =
            (TRIALS[promise as usize], &mut self.trials[promise as usize]);
        // Even the poorest promise keeps a small share.
        let odds = (halving, halving + (*made).min(16 * halving));
        let allowed = (0..count.min(most as usize))
            .filter(|_| random.random_ratio(odds.0, odds.1))
            .count();
        *made += allowed as u32;
        allowed
    }

    pub(super) fn parent(&self, random: &mut Random) -> Option<&(Arc<I>, u64)> {
        let is_close = !self.pools[1].is_empty() && random.random_ratio(2, 3);
        let pool = &self.pools[usize::from(is_close)];
        [pool.choose(random)?, pool.choose(random)?]
            .into_iter()
            .min_by_key(|it| it.1)
    }
}

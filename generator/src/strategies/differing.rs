//! Searches for inputs on which the subject and its older build differ.
//!
//! It breeds from the inputs that run changed code, above all from those on which the builds take
//! other paths. Both run them in plain batches, and only the most promising are compared in full.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rustc_hash::FxHashSet;

use super::operands::{Boundaries, around};
use crate::feedback::{Feedback, range_bit};
use crate::goals::patch::Place;
use crate::goals::{StrategyName, TargetId};
use crate::model::{Change, ComparisonId, Condition, Model, OutcomeId};
use crate::search::{Search, Step, Strategy, Subject};
use crate::{Random, Result};

/// What the offspring of one step may cost, in ordinary runs.
const POPULATION: u64 = 256;
/// So many parents of each kind are kept for a target.
const POOL: usize = 128;
/// So many entries of the corpus are compared in one step. Of those that run no changed code, one in
/// `UNCHANGED` is, since the change may lie where the code does not show it.
const ENTRIES_A_STEP: usize = 32;
const UNCHANGED: usize = 16;
/// A parent of more bytes than this is worth making smaller.
const SMALL: usize = 256;

/// Why an input is worth a comparison, the best reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Promise {
    OtherEnd,
    NewDeparture,
    Departure,
    Boundary,
    NewPath,
    None,
}

/// For each promise, how many of one batch are compared.
const TRIALS: [usize; 6] = [3, 8, 3, 3, 4, 2];

/// Something that a run of changed code has done.
#[derive(PartialEq, Eq, Hash)]
enum Feature {
    Took(OutcomeId, u8),
    /// How many bits the gap between a changed comparison's operands has.
    Gap(ComparisonId, u32),
    /// With the range of counts in each build.
    Departed(OutcomeId, u8, u8),
}

/// The search for one difference.
struct Trail<I> {
    /// With their costs: those that run its code, and those on which the builds part.
    pools: [Vec<(Arc<I>, u64)>; 2],
    features: FxHashSet<Feature>,
}

pub(crate) struct Differing<S: Subject> {
    random: Random,
    /// Whether it makes random inputs only.
    is_blind: bool,
    trails: BTreeMap<TargetId, Trail<S::Input>>,
    /// How many entries of the corpus, and how many failures, have been looked at.
    seen: [usize; 2],
    turn: usize,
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

impl<I: Clone> Trail<I> {
    fn learn(&mut self, features: impl IntoIterator<Item = Feature>) -> bool {
        let known = self.features.len();
        self.features.extend(features);
        self.features.len() > known
    }

    /// Keeps an input that has run the changed code, if it has done so in a new way.
    fn offer(
        &mut self,
        model: &Model,
        (input, cost): (&I, u64),
        (old, new): (Option<&Feedback>, &Feedback),
        random: &mut Random,
    ) -> Promise {
        let Some(change) = model.change() else {
            return Promise::None;
        };
        if old.is_some_and(|old| old.end != new.end) {
            return Promise::OtherEnd;
        }
        if new.end.is_failure() {
            return Promise::None;
        }
        let compared = new.compared.iter();
        let compared = compared.filter(|it| change.comparisons.contains(&it.comparison));
        let gaps = Vec::from_iter(compared.map(|it| {
            let gap =
                (it.operands).distance(model.comparison(it.comparison).kind, Condition::Equal);
            (it.comparison, u64::BITS - gap.leading_zeros())
        }));
        let is_near = gaps.iter().any(|it| it.1 <= 1);
        let counts = new
            .counts
            .iter()
            .map(|it| Feature::Took(it.0, range_bit(it.1)));
        let is_new = self.learn(counts.chain(gaps.iter().map(|it| Feature::Gap(it.0, it.1))));
        let departures = old
            .map(|old| departures(change, old, new))
            .unwrap_or_default();
        let departs = !departures.is_empty();
        let departs_anew = self.learn(departures);
        if is_new || departs_anew || self.pools[0].is_empty() {
            let is_close = departs || is_near && is_new;
            let pool = &mut self.pools[usize::from(is_close && !self.pools[0].is_empty())];
            if pool.len() == POOL {
                let [a, b] = [(); 2].map(|()| random.random_range(0..POOL));
                pool.swap_remove(if pool[a].1 > pool[b].1 { a } else { b });
            }
            pool.push((Arc::new(input.clone()), cost));
        }
        match () {
            () if departs_anew => Promise::NewDeparture,
            () if departs => Promise::Departure,
            () if is_new => Promise::NewPath,
            () if is_near => Promise::Boundary,
            () => Promise::None,
        }
    }

    fn parent(&self, random: &mut Random) -> Option<&(Arc<I>, u64)> {
        let is_departing = !self.pools[1].is_empty() && random.random_ratio(2, 3);
        let pool = &self.pools[usize::from(is_departing)];
        [pool.choose(random)?, pool.choose(random)?]
            .into_iter()
            .min_by_key(|it| it.1)
    }
}

impl<S: Boundaries> Differing<S> {
    pub(crate) fn new(search: &Search<S>, is_blind: bool) -> Self {
        let trail = || Trail {
            pools: [Vec::new(), Vec::new()],
            features: FxHashSet::default(),
        };
        Self {
            random: search.stream("differing"),
            trails: search
                .difference_targets()
                .map(|it| (it.0, trail()))
                .collect(),
            seen: [0, 0],
            turn: 0,
            is_blind,
        }
    }

    fn enters(search: &Search<S>, target: TargetId, run: &Feedback) -> bool {
        let place = search.goals.target(target).goal.opaque::<Place>();
        place.is_some_and(|it| it.is_entered_by(run))
    }

    /// Compares the builds on some of what the other strategies have found. Says whether more waits.
    fn catch_up(&mut self, search: &mut Search<S>) -> Result<bool> {
        let mut trials = 0;
        for kind in 0..2 {
            while let Some(entry) = ([search.archive.corpus(), search.archive.failures()][kind])
                .get(self.seen[kind])
                .cloned()
            {
                if trials == ENTRIES_A_STEP || search.should_stop() {
                    return Ok(true);
                }
                self.seen[kind] += 1;
                let (run, mut is_wanted) =
                    (&entry.feedback, self.seen[kind].is_multiple_of(UNCHANGED));
                for (&target, trail) in &mut self.trails {
                    if search.goals.is_open(target) && Self::enters(search, target, run) {
                        let input = (&entry.input, search.subject.cost(run));
                        trail.offer(&search.model, input, (None, run), &mut self.random);
                        // It may be what has been made small, and do nothing new.
                        if entry.size <= SMALL && kind == 0 && trail.pools[0].len() < POOL {
                            trail.pools[0].push((Arc::new(entry.input.clone()), input.1));
                        }
                        is_wanted = true;
                    }
                }
                // A failure that the old build shares can take long, and its quick run shows that.
                if is_wanted && kind == 1 {
                    let old = search.run_old(std::slice::from_ref(&entry.input))?;
                    is_wanted = old.first().is_none_or(|it| !it.end.is_failure());
                }
                if is_wanted {
                    trials += 1;
                    search.contrast(&entry.input, run)?;
                }
            }
        }
        Ok(false)
    }

    fn offspring(&mut self, search: &Search<S>, target: TargetId) -> Vec<S::Input> {
        let (trail, random, subject) = (&self.trails[&target], &mut self.random, &search.subject);
        let mut room = search
            .settings
            .population
            .map_or(POPULATION, |it| it as u64);
        let mut inputs = Vec::new();
        while room > 0 {
            let Some((parent, cost)) = trail.parent(random).filter(|_| !self.is_blind) else {
                inputs.push(subject.random(random));
                room -= 1;
                continue;
            };
            let mate = search.archive.corpus().choose(random).map(|it| &it.input);
            let mut child = match (random.random_range(0..10), mate) {
                (0, Some(mate)) => subject.crossover(mate, parent, random),
                (1, Some(mate)) => subject.crossover(parent, mate, random),
                _ => S::Input::clone(parent),
            };
            subject.mutate(&mut child, random);
            inputs.push(child);
            room = room.saturating_sub(*cost);
        }
        inputs
    }

    /// For the comparisons in changed blocks. Now and then, it also makes their parent small.
    fn boundaries(&mut self, search: &mut Search<S>, target: TargetId) -> Result<Vec<S::Input>> {
        let (model, random) = (search.model.clone(), &mut self.random);
        let changed = model.change().map_or(&[][..], |it| &it.comparisons);
        let parent = self.trails[&target].parent(random);
        let Some((parent, _)) = parent.filter(|_| !self.is_blind) else {
            return Ok(Vec::new());
        };
        let (goal, turns) = (
            search.goals.target(target).goal.clone(),
            search.goals.account(target).iterations,
        );
        if turns.is_power_of_two() && search.subject.size(parent) > SMALL {
            let enters = |run: &Feedback| {
                goal.opaque::<Place>()
                    .is_some_and(|it| it.is_entered_by(run))
            };
            search.trim(parent, enters)?;
        }
        around(search, &**parent, |it| changed.contains(&it), random)
    }

    fn try_batch(
        &mut self,
        search: &mut Search<S>,
        target: TargetId,
        inputs: Vec<S::Input>,
    ) -> Result<()> {
        if inputs.is_empty() {
            return Ok(());
        }
        let runs = search.run(&inputs)?;
        let entering = inputs.into_iter().zip(runs);
        let entering = entering.filter(|it| Self::enters(search, target, &it.1));
        let (inputs, runs): (Vec<_>, Vec<_>) = entering.unzip();
        let Some(trail) = self.trails.get_mut(&target).filter(|_| !inputs.is_empty()) else {
            return Ok(());
        };
        let old = search.run_old(&inputs)?;
        let mut ranked = Vec::from_iter((0..inputs.len()).map(|at| {
            let input = (&inputs[at], search.subject.cost(&runs[at]));
            (
                trail.offer(
                    &search.model,
                    input,
                    (old.get(at), &runs[at]),
                    &mut self.random,
                ),
                at,
            )
        }));
        ranked.retain(|it| {
            it.0 == Promise::OtherEnd || !runs[it.1].end.is_failure() || old.is_empty()
        });
        ranked.shuffle(&mut self.random);
        ranked.sort_by_key(|it| it.0);
        for alike in ranked.chunk_by(|a, b| a.0 == b.0) {
            for &(_, at) in alike.iter().take(TRIALS[alike[0].0 as usize]) {
                search.contrast(&inputs[at], &runs[at])?;
            }
        }
        Ok(())
    }
}

impl<S: Boundaries> Strategy<S> for Differing<S> {
    fn name(&self) -> StrategyName {
        match self.is_blind {
            true => StrategyName::Random,
            false => StrategyName::Ga,
        }
    }

    fn step(&mut self, search: &mut Search<S>) -> Result<Step> {
        self.trails
            .retain(|&target, _| search.goals.is_open(target));
        if self.trails.is_empty() {
            return Ok(Step::Idle);
        }
        if self.catch_up(search)? {
            return Ok(Step::scored(Vec::new()));
        }
        // The turns of code that no run reaches count once the other strategies have given up.
        let has_waited = search.active().is_empty();
        let due = self
            .trails
            .iter()
            .filter(|it| has_waited || !it.1.pools[0].is_empty());
        let due = Vec::from_iter(due.map(|it| *it.0).filter(|&it| search.goals.is_open(it)));
        self.turn += 1;
        let Some(&target) = due.get(self.turn % due.len().max(1)) else {
            return Ok(Step::Idle);
        };
        let boundaries = self.boundaries(search, target)?;
        self.try_batch(search, target, boundaries)?;
        if search.goals.is_open(target) {
            let offspring = self.offspring(search, target);
            self.try_batch(search, target, offspring)?;
        }
        Ok(Step::scored(vec![target]))
    }

    fn share(&self) -> f64 {
        6.0
    }
}

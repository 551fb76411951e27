//! Searches for inputs on which the subject and its older build differ.
//!
//! It breeds from the inputs that run changed code, above all from those on which the builds take
//! other paths. Both run them in plain batches, and only the most promising are compared in full.

mod trail;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::operands::{Boundaries, around};
use crate::feedback::{Detail, Feedback};
use crate::goals::patch::Place;
use crate::goals::{StrategyName, TargetId};
use crate::search::{Entry, Search, Step, Strategy, Subject};
use crate::{Random, Result};
use trail::{Promise, Trail};

/// What the offspring of one step may cost, in ordinary runs.
const POPULATION: u64 = 256;
/// So many entries of the corpus are screened in one step, and so many of the starting ones compared.
const SCREENED: usize = 64;
const STARTS_A_STEP: usize = 4;
/// Of the starting inputs that run no changed code, one in so many is compared all the same, since a
/// change may lie where the code does not show it.
const UNCHANGED: usize = 8;
/// A parent of more bytes than this is worth making smaller.
const SMALL: usize = 16;

pub(crate) struct Differing<S: Subject> {
    random: Random,
    /// Whether it makes random inputs only.
    is_blind: bool,
    trails: BTreeMap<TargetId, Trail<S::Input>>,
    /// How many entries of the corpus, and how many failures, have been screened.
    seen: [usize; 2],
    /// The starting inputs that are yet to be compared, whatever their promise.
    starts: VecDeque<Arc<Entry<S::Input>>>,
    turn: usize,
}

fn enters<S: Subject>(search: &Search<S>, target: TargetId, run: &Feedback) -> bool {
    let place = search.goals.target(target).goal.opaque::<Place>();
    place.is_some_and(|it| it.is_entered_by(run))
}

impl<S: Boundaries> Differing<S> {
    pub(crate) fn new(search: &Search<S>, is_blind: bool) -> Self {
        let targets = Vec::from_iter(search.difference_targets().map(|it| it.0));
        let is_due = |(at, entry): &(usize, &Arc<Entry<S::Input>>)| {
            at.is_multiple_of(UNCHANGED)
                || targets
                    .iter()
                    .any(|&it| enters(search, it, &entry.feedback))
        };
        let starts = search.archive.corpus().iter().enumerate().filter(is_due);
        Self {
            random: search.stream("differing"),
            starts: starts.map(|it| it.1.clone()).collect(),
            trails: targets.iter().map(|&it| (it, Trail::new())).collect(),
            seen: [0, 0],
            turn: 0,
            is_blind,
        }
    }

    fn work_off(&mut self, search: &mut Search<S>) -> Result<()> {
        let mut due = self.starts.drain(..STARTS_A_STEP.min(self.starts.len()));
        due.try_for_each(|it| search.contrast(&it.input, &it.feedback))
    }

    /// Screens some of what the other strategies have found. Says whether more waits.
    fn catch_up(&mut self, search: &mut Search<S>) -> Result<bool> {
        let lists = [search.archive.corpus(), search.archive.failures()];
        let mut entries = Vec::new();
        for (list, seen) in lists.into_iter().zip(&mut self.seen) {
            let fresh = &list[*seen..list.len().min(*seen + SCREENED)];
            *seen += fresh.len();
            entries.extend_from_slice(fresh);
        }
        let is_behind = self.seen != lists.map(<[_]>::len);
        for target in Vec::from_iter(self.trails.keys().copied()) {
            let own = entries
                .iter()
                .filter(|it| enters(search, target, &it.feedback));
            let own = own
                .map(|it| (it.input.clone(), it.feedback.clone()))
                .collect();
            self.screen(search, target, own)?;
        }
        Ok(is_behind)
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

    /// For the changed comparisons of either build. Now and then, it also makes their parent small.
    fn boundaries(&mut self, search: &mut Search<S>, target: TargetId) -> Result<Vec<S::Input>> {
        let (model, random) = (search.model.clone(), &mut self.random);
        let trail = self.trails.get_mut(&target).filter(|_| !self.is_blind);
        let Some((trail, change)) = trail.zip(model.change()) else {
            return Ok(Vec::new());
        };
        let Some((parent, _)) = trail.parent(random).cloned() else {
            return Ok(Vec::new());
        };
        let (goal, turns) = (
            search.goals.target(target).goal.clone(),
            search.goals.account(target).iterations,
        );
        if (turns.is_power_of_two() || turns % 32 == 31) && search.subject.size(&parent) > SMALL {
            let enters = |run: &Feedback| {
                goal.opaque::<Place>()
                    .is_some_and(|it| it.is_entered_by(run))
            };
            if let Some(small) = search.trim(&parent, enters)? {
                trail.keep(
                    (&small.input, search.subject.cost(&small.feedback)),
                    true,
                    random,
                );
            }
        }
        let alone = std::slice::from_ref(&*parent);
        let (model, changed, runs) = match !change.old_comparisons.is_empty() && random.random() {
            true => (
                &change.old,
                &change.old_comparisons,
                search.run_old(alone, Detail::OPERANDS)?,
            ),
            false => (
                &model,
                &change.comparisons,
                search.run_with(alone, Detail::OPERANDS)?,
            ),
        };
        let is_changed = |it| changed.binary_search(&it).is_ok();
        Ok(around(
            &search.subject,
            (model, &*parent, &runs),
            is_changed,
            random,
        ))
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
        let entering = inputs
            .into_iter()
            .zip(runs)
            .filter(|it| enters(search, target, &it.1));
        self.screen(search, target, entering.collect())
    }

    /// Runs the old build on inputs that have entered the target's code, and compares the best in full.
    fn screen(
        &mut self,
        search: &mut Search<S>,
        target: TargetId,
        ran: Vec<(S::Input, Feedback)>,
    ) -> Result<()> {
        let (model, random) = (search.model.clone(), &mut self.random);
        let is_due = !ran.is_empty() && search.goals.is_open(target);
        let trail = self.trails.get_mut(&target).filter(|_| is_due);
        let Some((trail, change)) = trail.zip(model.change()) else {
            return Ok(());
        };
        let (inputs, runs): (Vec<_>, Vec<_>) = ran.into_iter().unzip();
        let old = search.run_old(&inputs, Detail::COUNTS)?;
        let mut ranked = Vec::from_iter((0..inputs.len()).map(|at| {
            let input = (&inputs[at], search.subject.cost(&runs[at]));
            (
                trail.offer((&model, change), input, (old.get(at), &runs[at]), random),
                at,
            )
        }));
        // A failure that the old build shares can take long.
        ranked.retain(|it| {
            it.0 == Promise::OtherEnd || !runs[it.1].end.is_failure() || old.is_empty()
        });
        ranked.shuffle(random);
        ranked.sort_by_key(|it| it.0);
        for alike in ranked.chunk_by(|a, b| a.0 == b.0) {
            for &(_, at) in &alike[..trail.allow(alike[0].0, alike.len(), random)] {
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
        self.work_off(search)?;
        // The turns of code that no run reaches count once the other strategies have given up.
        let has_waited = search.active().is_empty();
        let due = self
            .trails
            .iter()
            .filter(|it| has_waited || it.1.is_begun());
        let due = Vec::from_iter(due.map(|it| *it.0).filter(|&it| search.goals.is_open(it)));
        self.turn += 1;
        let Some(&target) = due.get(self.turn % due.len().max(1)) else {
            return Ok(match self.starts.is_empty() {
                true => Step::Idle,
                false => Step::scored(Vec::new()),
            });
        };
        let boundaries = self.boundaries(search, target)?;
        self.try_batch(search, target, boundaries)?;
        if search.goals.is_open(target) {
            let offspring = self.offspring(search, target);
            self.try_batch(search, target, offspring)?;
        }
        Ok(Step::scored(vec![target]))
    }

    /// It seldom decides a target, and so pays the highest price.
    fn share(&self) -> f64 {
        32.0
    }
}

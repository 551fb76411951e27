//! Brings runs to the changed code that none has reached, from those that come nearest to it.
//!
//! It also tells the other strategies which outcomes stand in the way.

use std::sync::Arc;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashSet;

use super::operands::{Boundaries, around};
use crate::feedback::{Detail, Distance, Feedback};
use crate::goals::patch::Place;
use crate::goals::{StrategyName, TargetId};
use crate::model::{Model, OutcomeId};
use crate::search::{Search, Step, Strategy, Subject};
use crate::{Random, Result};

/// So many blocks of one target are aimed at.
const BLOCKS: usize = 32;
/// So many inputs are kept for each.
const NEAREST: usize = 12;
/// What the offspring of one step may cost, in ordinary runs.
const POPULATION: u64 = 128;
/// A parent of more bytes than this is worth making smaller.
const SMALL: usize = 64;

/// A block that no run has entered.
struct Aim<I> {
    target: TargetId,
    place: Place,
    approach: Vec<(OutcomeId, u32)>,
    /// Each with what it costs to run. The nearest first, and of equals the latest.
    nearest: Vec<(Distance, Arc<I>, u64)>,
    /// The outcomes at which the nearest run has turned away.
    way: Vec<OutcomeId>,
    is_reached: bool,
    /// Its steps since a run last came nearer.
    futile: u64,
}

pub(crate) struct Steering<S: Subject> {
    random: Random,
    aims: Vec<Aim<S::Input>>,
    /// How many entries of the corpus have been looked at.
    seen: usize,
}

impl<I: Clone> Aim<I> {
    /// Only a run that `is_novel` is kept for being as near as the others.
    fn offer(&mut self, model: &Model, (input, run, cost): (&I, &Feedback, u64), is_novel: bool) {
        self.is_reached |= self.place.is_entered_by(run);
        let distance = run.distance_along(model, &self.approach);
        let best = self.nearest.first().map_or(Distance::UNREACHED, |it| it.0);
        if distance < best {
            let ahead = self.approach.iter().filter(|it| it.1 == distance.level);
            self.way = ahead.map(|it| it.0).filter(|&it| !run.took(it)).collect();
            self.futile = 0;
        } else if !is_novel || distance == Distance::UNREACHED {
            return;
        }
        let at = self.nearest.partition_point(|it| it.0 < distance);
        if at < NEAREST {
            (self.nearest).insert(at, (distance, Arc::new(input.clone()), cost));
            self.nearest.truncate(NEAREST);
        }
    }
}

impl<S: Boundaries> Steering<S> {
    pub(crate) fn new(search: &Search<S>) -> Self {
        let (model, mut seen, mut aims) = (&search.model, FxHashSet::default(), Vec::new());
        let rows = search.goals.ids();
        for target in rows.filter(|&it| !search.goals.account(it).is_stepping_stone()) {
            let goal = &search.goals.target(target).goal;
            let changed = goal.opaque::<Place>().into_iter().flat_map(|it| &it.blocks);
            let of_branch = goal.outcome().map(|it| model.branch_of(it).block);
            let blocks = changed.copied().chain(of_branch).take(BLOCKS);
            aims.extend(blocks.filter(|&it| seen.insert(it)).map(|block| Aim {
                target,
                place: Place::new(model, vec![block]),
                approach: model.approach_to_block(block),
                nearest: Vec::new(),
                way: Vec::new(),
                is_reached: false,
                futile: 0,
            }));
        }
        Self {
            random: search.stream("steering"),
            aims,
            seen: 0,
        }
    }

    fn offspring(&mut self, search: &mut Search<S>, aim: usize) -> Result<Vec<S::Input>> {
        let (aim, random) = (&self.aims[aim], &mut self.random);
        let parent = |random: &mut Random| {
            let [a, b] = [(); 2].map(|()| random.random_range(0..aim.nearest.len()));
            &aim.nearest[a.min(b)]
        };
        let (model, first) = (search.model.clone(), parent(random).1.clone());
        let is_in_way = |id| {
            aim.way
                .iter()
                .any(|&it| model.branch_of(it).comparison == Some(id))
        };
        let runs = search.run_with(std::slice::from_ref(&*first), Detail::OPERANDS)?;
        let mut inputs = around(&search.subject, (&model, &*first, &runs), is_in_way, random);
        let mut room = POPULATION;
        while room > 0 {
            let (_, input, cost) = parent(random);
            let mate =
                (search.archive.corpus().choose(random)).filter(|_| random.random_ratio(1, 5));
            let mut child = match mate {
                Some(mate) => search.subject.crossover(input, &mate.input, random),
                None => S::Input::clone(input),
            };
            search.subject.mutate(&mut child, random);
            inputs.push(child);
            room = room.saturating_sub(*cost);
        }
        Ok(inputs)
    }
}

impl<S: Boundaries> Strategy<S> for Steering<S> {
    fn name(&self) -> StrategyName {
        StrategyName::Ga
    }

    fn step(&mut self, search: &mut Search<S>) -> Result<Step> {
        for entry in &search.archive.corpus()[self.seen..] {
            let ran = (
                &entry.input,
                &entry.feedback,
                search.subject.cost(&entry.feedback),
            );
            (self.aims.iter_mut()).for_each(|it| it.offer(&search.model, ran, true));
            self.aims.retain(|it| !it.is_reached);
        }
        self.seen = search.archive.corpus().len();
        (self.aims).retain(|it| !it.is_reached && search.goals.is_open(it.target));
        search.way = self.aims.iter().flat_map(|it| &it.way).copied().collect();
        let patience = search.settings.max_iterations.unwrap_or(u64::MAX);
        let is_due = |it: &Aim<_>| !it.nearest.is_empty() && it.futile < patience;
        let due = (0..self.aims.len()).filter(|&it| is_due(&self.aims[it]));
        let Some(next) = due.min_by_key(|&it| self.aims[it].futile) else {
            return Ok(Step::Idle);
        };
        let (aim, model) = (&self.aims[next], search.model.clone());
        let (distance, parent, _) = &aim.nearest[0];
        if aim.futile.is_power_of_two() && search.subject.size(parent) > SMALL {
            search.trim(parent, |run| {
                aim.place.is_entered_by(run)
                    || run.distance_along(&model, &aim.approach).level <= distance.level
            })?;
        }
        let inputs = self.offspring(search, next)?;
        let (runs, aim) = (search.run(&inputs)?, &mut self.aims[next]);
        aim.futile += 1;
        for (input, run) in inputs.iter().zip(&runs) {
            if run.end.is_failure() {
                continue;
            }
            aim.offer(&search.model, (input, run, search.subject.cost(run)), false);
        }
        Ok(Step::scored(Vec::new()))
    }

    /// It seldom decides a target, and so pays the highest price. Where it comes no nearer, the way may
    /// lead through other code, which the other strategies look for.
    fn share(&self) -> f64 {
        let begun = self.aims.iter().filter(|it| !it.nearest.is_empty());
        let futile = begun.map(|it| it.futile).min().unwrap_or(0);
        2.0 + 64.0 / (futile as f64 + 2.0)
    }
}

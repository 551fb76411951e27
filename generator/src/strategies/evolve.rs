//! A many-objective genetic algorithm. Each target in reach is one objective, and its fittest input
//! so far always survives, as in DynaMOSA (Panichella et al.). The rest of the population is the
//! archive's corpus, which keeps it varied.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::RngExt;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashMap;

use crate::feedback::{Detail, Distance, Feedback};
use crate::goals::{StrategyName, TargetId};
use crate::search::{Entry, Obstacles, Search, Step, Strategy, Subject};
use crate::{Random, Result};

const CROSSOVER_RATE: f64 = 0.15;
/// How many offspring a parent has in a row. Choosing parents takes longer than most runs.
const LITTER: usize = 8;
/// So much of a generation is bred even when the time is up, so that the shortest turn gives tests.
const LEAST_GENERATION: u64 = 32;
/// The part of each generation whose parents are the fittest for some target.
const ELITE_RATE: f64 = 0.35;
/// How much more an outcome counts that stands before changed code.
const ON_THE_WAY: f64 = 32.0;
/// How many of the targets that the archive does not score are scored in one generation.
const SCORED_AT_ONCE: usize = 64;
/// The distance to a def-use pair is dear, and the outcomes before it are targets as well.
const PAIRS_SCORED_AT_ONCE: usize = 4;
/// The weights of parents are worked out again after this many generations, or after a find.
const WEIGHTS_LAST: u64 = 16;

type Parent<S> = Arc<Entry<<S as Subject>::Input>>;

/// Parents, each with its chance to be drawn.
struct Pool<S: Subject> {
    parents: Vec<Parent<S>>,
    weights: Option<WeightedIndex<f64>>,
}

impl<S: Subject> Pool<S> {
    fn new(weighted: Vec<(Parent<S>, f64)>) -> Self {
        let weights = WeightedIndex::new(weighted.iter().map(|(_, weight)| *weight)).ok();
        Self {
            parents: weighted.into_iter().map(|(parent, _)| parent).collect(),
            weights,
        }
    }

    fn draw(&self, random: &mut Random) -> Option<&Parent<S>> {
        Some(&self.parents[self.weights.as_ref()?.sample(random)])
    }
}

/// The genetic algorithm over the shared archive.
pub(crate) struct Evolve<S: Subject> {
    random: Random,
    population: usize,
    generation: u64,
    /// The fittest input for each target that is not a single outcome.
    fittest: BTreeMap<TargetId, (Distance, Parent<S>)>,
    /// What the offspring of each entry have cost, by its execution.
    spent: FxHashMap<u64, u64>,
    /// How many instructions lie behind each outcome target, as of when it came into reach.
    behind: FxHashMap<TargetId, usize>,
    corpus: Pool<S>,
}

impl<S: Subject> Evolve<S> {
    /// `population` applies unless the settings name one.
    pub(crate) fn new(search: &Search<S>, population: usize) -> Self {
        Self {
            random: search.stream("evolve"),
            population: search.settings.population.unwrap_or(population),
            generation: 0,
            fittest: BTreeMap::new(),
            spent: FxHashMap::default(),
            behind: FxHashMap::default(),
            corpus: Pool::new(Vec::new()),
        }
    }

    /// Favours the entries that take rarely taken outcomes, are cheap, and have had few offspring.
    fn weigh_corpus(&self, search: &Search<S>) -> Pool<S> {
        let weigh = |entry: &Parent<S>| {
            let counts = entry.feedback.counts.iter();
            let rarest = counts
                .map(|&(outcome, _)| search.archive.runs_taking(outcome))
                .min();
            let rarity = 1.0 / (rarest.unwrap_or(u64::MAX) as f64 + 16.0).sqrt();
            (entry.clone(), rarity * self.promise(search, entry))
        };
        Pool::new(search.archive.corpus().iter().map(weigh).collect())
    }

    fn promise(&self, search: &Search<S>, entry: &Parent<S>) -> f64 {
        let spent = self.spent.get(&entry.execution).copied().unwrap_or(0) as f64;
        let cost = search.subject.cost(&entry.feedback) as f64;
        1.0 / ((spent + 64.0).sqrt() * cost * (entry.size as f64 + 64.0).sqrt())
    }

    /// The fittest input of each objective. An objective counts for more if much code lies behind it,
    /// and for less if no input has been seen to move it.
    fn weigh_elite(&mut self, search: &Search<S>, active: &[TargetId]) -> Pool<S> {
        let mut obstacles = None;
        let mut elite = Vec::new();
        for &target in active {
            let Some(outcome) = search.goals.target(target).goal.outcome() else {
                elite.extend(
                    self.fittest
                        .get(&target)
                        .map(|(_, entry)| (entry.clone(), 8.0)),
                );
                continue;
            };
            let Some(closest) = search.archive.closest(outcome) else {
                continue;
            };
            let behind = *self.behind.entry(target).or_insert_with(|| {
                obstacles
                    .get_or_insert_with(|| Obstacles::new(search))
                    .behind(&search.model, outcome)
            });
            let comparison = search.model.branch_of(outcome).comparison;
            let moves = comparison.is_none_or(|comparison| search.archive.has_moved(comparison));
            let weight = f64::from((behind + 4).ilog2()) * if moves { 1.0 } else { 0.02 };
            let urgency = if search.way.contains(&outcome) {
                ON_THE_WAY
            } else {
                1.0
            };
            elite.push((closest.entry.clone(), weight * urgency));
        }
        for (comparison, _, closest) in search.archive.closest_flags() {
            if search.archive.has_moved(comparison) {
                elite.push((closest.entry.clone(), 2.0));
            }
        }
        for (entry, weight) in &mut elite {
            *weight *= self.promise(search, entry);
        }
        Pool::new(elite)
    }

    /// One generation, and the execution of each member's parent. Costly parents fill it sooner.
    fn breed(&mut self, search: &Search<S>, elite: &Pool<S>) -> (Vec<S::Input>, Vec<u64>) {
        let (subject, random) = (&search.subject, &mut self.random);
        let (mut offspring, mut parents) = (Vec::with_capacity(self.population), Vec::new());
        let mut room = self.population as u64;
        let may_end = room.saturating_sub(LEAST_GENERATION);
        while room > 0 && (room > may_end || !search.should_stop()) {
            let fittest = random
                .random_bool(ELITE_RATE)
                .then(|| elite.draw(random))
                .flatten();
            let Some(parent) = fittest.or_else(|| self.corpus.draw(random)) else {
                offspring.push(subject.random(random));
                parents.push(0);
                room -= 1;
                continue;
            };
            for _ in 0..LITTER {
                let mate = random
                    .random_bool(CROSSOVER_RATE)
                    .then(|| self.corpus.parents.choose(random));
                let mut child = match mate.flatten() {
                    Some(mate) => subject.crossover(&parent.input, &mate.input, random),
                    None => parent.input.clone(),
                };
                subject.mutate(&mut child, random);
                offspring.push(child);
                parents.push(parent.execution);
                room = room.saturating_sub(subject.cost(&parent.feedback));
                if room == 0 {
                    break;
                }
            }
        }
        (offspring, parents)
    }

    /// Keeps the fittest input for some of the targets that the archive does not score, in turns.
    fn select(
        &mut self,
        search: &Search<S>,
        active: &[TargetId],
        inputs: &[S::Input],
        runs: &[Feedback],
    ) {
        self.fittest
            .retain(|&target, _| search.goals.is_open(target));
        let others: Vec<TargetId> = (active.iter().copied())
            .filter(|&id| search.goals.target(id).goal.outcome().is_none())
            .collect();
        let is_pair = |&id: &TargetId| search.goals.target(id).kind.is_data_flow();
        let at_once = if others.first().is_some_and(is_pair) {
            PAIRS_SCORED_AT_ONCE
        } else {
            SCORED_AT_ONCE
        };
        let turn = self.generation as usize % others.len().div_ceil(at_once).max(1);
        let scored = others.iter().skip(turn * at_once).take(at_once);
        for &target in scored.take_while(|_| !search.should_stop()) {
            let sound = (0..runs.len()).filter(|&index| !runs[index].end.is_failure());
            let scores = sound.map(|index| {
                (
                    search.distance(target, &runs[index]),
                    search.subject.size(&inputs[index]),
                    index,
                )
            });
            let Some((distance, size, index)) = scores.min() else {
                continue;
            };
            if self
                .fittest
                .get(&target)
                .is_none_or(|(best, _)| distance <= *best)
            {
                let entry = Entry {
                    input: inputs[index].clone(),
                    feedback: runs[index].clone(),
                    execution: search.executions() + 1 + index as u64 - runs.len() as u64,
                    size,
                };
                self.fittest.insert(target, (distance, Arc::new(entry)));
            }
        }
    }
}

impl<S: Subject> Strategy<S> for Evolve<S> {
    fn name(&self) -> StrategyName {
        StrategyName::Ga
    }

    fn step(&mut self, search: &mut Search<S>) -> Result<Step> {
        let Some(active) = search.next_generation() else {
            return Ok(Step::Idle);
        };
        let elite = self.weigh_elite(search, &active);
        let (known, found) = (self.corpus.parents.len(), search.archive.corpus().len());
        if found > known + known / 64 || self.generation.is_multiple_of(WEIGHTS_LAST) {
            self.corpus = self.weigh_corpus(search);
            let alive = self.corpus.parents.iter().chain(&elite.parents);
            let spent = alive.filter_map(|entry| self.spent.get_key_value(&entry.execution));
            self.spent = spent
                .map(|(execution, spent)| (*execution, *spent))
                .collect();
        }
        let (offspring, parents) = self.breed(search, &elite);
        let runs = search.run_with(&offspring, Detail::NEWS)?;
        for (run, parent) in runs.iter().zip(parents) {
            *self.spent.entry(parent).or_default() += search.subject.cost(run);
        }
        self.select(search, &active, &offspring, &runs);
        self.generation += 1;
        Ok(Step::scored(active))
    }
}

//! The first GA of Khan and Nadeem: it breeds walks of the graph, and picks few that together pass
//! the wanted pairs. It runs nothing.

use std::cmp::Reverse;

use rand::RngExt;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::Graph;
use super::walk::{LONGEST_WALK, Walk};
use crate::Random;
use crate::goals::TargetId;
use crate::goals::data_flow::{FlowCriterion, Plan};
use crate::model::OutcomeId;

const POPULATION: usize = 32;
const CROSSOVER_RATE: f64 = 0.5;
/// The best walk is taken once this many generations have not bettered it.
const PATIENCE: usize = 6;
/// Breeding ends once this many generations have found no walk that passes a wanted pair.
const LAST_PATIENCE: usize = 40;

/// A test path, and the pairs that it is there for.
#[derive(Clone)]
pub(super) struct Choice {
    pub walk: Walk,
    pub claims: Vec<TargetId>,
}

/// The starts of paths that no data was found for.
#[derive(Default)]
pub(super) struct DeadEnds {
    /// A trie: the node that follows each node by each outcome. Node 0 is the entry.
    next: FxHashMap<(usize, OutcomeId), usize>,
    ends: FxHashSet<usize>,
}

impl DeadEnds {
    pub(super) fn add(&mut self, prefix: &[OutcomeId]) {
        let end = prefix.iter().fold(0, |node, &outcome| {
            let new = self.next.len() + 1;
            *self.next.entry((node, outcome)).or_insert(new)
        });
        self.ends.insert(end);
    }

    pub(super) fn holds(&self, mut decisions: impl Iterator<Item = OutcomeId>) -> bool {
        let mut nodes = std::iter::successors(Some(0), |&node| {
            self.next.get(&(node, decisions.next()?)).copied()
        });
        nodes.any(|node| self.ends.contains(&node))
    }
}

pub(super) struct Breeder<'a> {
    pub plan: &'a Plan,
    pub graph: &'a Graph,
    pub by_key: &'a FxHashMap<u64, TargetId>,
    pub dead_ends: &'a DeadEnds,
    /// The targets that no chosen walk passes yet.
    pub wanted: FxHashSet<TargetId>,
    pub random: &'a mut Random,
}

/// More new pairs are fitter, and among equals a shorter walk, which is likelier to be feasible.
fn fitness(choice: &Choice) -> (usize, Reverse<usize>) {
    (choice.claims.len(), Reverse(choice.walk.len()))
}

impl Breeder<'_> {
    /// Up to `most` walks. `seeds` join the first population.
    pub(super) fn choose(
        mut self,
        seeds: &[Walk],
        most: usize,
        should_stop: impl Fn() -> bool,
    ) -> Vec<Choice> {
        let mut walks: Vec<Walk> = seeds.iter().rev().take(POPULATION / 2).cloned().collect();
        walks.resize_with(POPULATION, || Walk::random(self.graph, self.random));
        let mut population: Vec<Choice> = walks.into_iter().map(|walk| self.judge(walk)).collect();
        let (mut chosen, mut stale) = (Vec::new(), 0);
        while !self.wanted.is_empty()
            && chosen.len() < most
            && stale < LAST_PATIENCE
            && !should_stop()
        {
            let before = population
                .iter()
                .map(fitness)
                .max()
                .filter(|best| best.0 > 0);
            population = self.next_generation(population, seeds);
            let best = population[0].clone();
            stale = if !best.claims.is_empty() && Some(fitness(&best)) > before {
                0
            } else {
                stale + 1
            };
            if stale >= PATIENCE && !best.claims.is_empty() {
                self.wanted
                    .retain(|target| best.claims.binary_search(target).is_err());
                population
                    .iter_mut()
                    .for_each(|other| other.claims.retain(|target| self.wanted.contains(target)));
                chosen.push(best);
                stale = 0;
            }
        }
        chosen
    }

    fn judge(&self, walk: Walk) -> Choice {
        let mut claims = Vec::new();
        if walk.len() <= LONGEST_WALK && !self.dead_ends.holds(walk.decisions()) {
            let Plan {
                model,
                accesses,
                criterion,
                ..
            } = self.plan;
            let paths = matches!(criterion, FlowCriterion::AllDuPaths { .. });
            walk.flows(self.graph, model, accesses, paths, |key| {
                claims.extend(
                    self.by_key
                        .get(&key)
                        .filter(|target| self.wanted.contains(target)),
                );
            });
        }
        claims.sort_unstable();
        claims.dedup();
        Choice { walk, claims }
    }

    /// The fittest comes first.
    fn next_generation(&mut self, mut parents: Vec<Choice>, seeds: &[Walk]) -> Vec<Choice> {
        parents.sort_by_key(|choice| Reverse(fitness(choice)));
        let mut offspring = vec![parents[0].clone()];
        while offspring.len() < POPULATION {
            let mut tournament = || {
                let [first, second] = [(); 2].map(|()| self.random.random_range(0..parents.len()));
                &parents[first.min(second)]
            };
            let (parent, mate) = (tournament(), tournament());
            let walk = if parent.claims.is_empty() {
                // Nothing is learnt from a walk that passes nothing, so look elsewhere.
                match seeds.get(self.random.random_range(0..=2 * seeds.len())) {
                    Some(seed) => seed.mutated(self.graph, self.random),
                    None => Walk::random(self.graph, self.random),
                }
            } else if self.random.random_bool(CROSSOVER_RATE) {
                parent.walk.crossed(&mate.walk, self.random)
            } else {
                parent.walk.mutated(self.graph, self.random)
            };
            offspring.push(self.judge(walk));
        }
        offspring.sort_by_key(|choice| Reverse(fitness(choice)));
        offspring
    }
}

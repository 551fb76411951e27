//! Zhu, Xu and Jiao's genetic algorithm for many paths: one population for each group of similar
//! paths, kept on the group's common prefix. All groups' offspring run as one batch, in parallel.

mod grouping;

use std::rc::Rc;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashMap;

use super::witnesses::{Witnesses, common_prefix};
use crate::feedback::{Detail, Distance, Feedback};
use crate::goals::decisions::{decision_distance, own_decisions};
use crate::goals::{StrategyName, TargetId};
use crate::model::OutcomeId;
use crate::search::{Search, Step, Strategy, Subject};
use crate::subjects::function::Function;
use crate::subjects::function::input::Input;
use crate::{Random, Result};

const POPULATION: usize = 20;
/// The most targets that are grouped at once. The others wait their turn.
const COHORT: usize = 128;
/// While targets wait, the groups are formed anew after this many generations.
const TURN: u64 = 10;

/// The operators and their rates.
#[derive(Clone, Copy, Debug)]
pub struct Genetics {
    pub groups: usize,
    pub equal_groups: bool,
    /// Roulette selection, and a mutation that draws one value afresh. Otherwise a parent is the
    /// fittest for one target, and mutations also swap, copy and take small steps.
    pub paper_operators: bool,
    pub crossover_rate: Option<f64>,
    pub mutation_rate: Option<f64>,
    pub elitism: bool,
    /// After how many rounds of a loop a prefix gives no more constraints. None for no constraints.
    pub prefix_rounds: Option<usize>,
}

/// Moves inputs onto a group's common prefix before they are run.
pub(crate) trait PrefixConstraints {
    /// Changes those of `inputs` that would leave `prefix`, where it can. It is called with a
    /// group's first population and with each generation of offspring. Gives its cost, in runs.
    fn repair(
        &mut self,
        search: &mut Search<Function>,
        prefix: &[OutcomeId],
        inputs: &mut [Input],
        random: &mut Random,
    ) -> Result<u64>;
}

struct Individual {
    input: Input,
    run: Feedback,
    /// The function's own decisions, and where each stands among the run's.
    path: Vec<OutcomeId>,
    positions: Vec<usize>,
}

struct Objective {
    target: TargetId,
    path: Vec<OutcomeId>,
}

struct Group {
    objectives: Vec<Objective>,
    prefix: Vec<OutcomeId>,
    population: Vec<Rc<Individual>>,
}

pub(crate) struct PathGa<'a> {
    genetics: Genetics,
    constraints: Option<Box<dyn PrefixConstraints + 'a>>,
    random: Random,
    size: usize,
    groups: Vec<Group>,
    /// The fittest individual for each open target, from any group.
    elite: FxHashMap<TargetId, (Distance, Rc<Individual>)>,
    witnesses: Witnesses,
    /// Generations since the groups were formed.
    age: u64,
}

impl Individual {
    fn new(search: &Search<Function>, input: Input, run: Feedback) -> Rc<Self> {
        let own = own_decisions(&search.model, search.subject.interface.function, &run);
        let (positions, path) = own
            .map(|(position, decision)| (position, decision.outcome))
            .unzip();
        Rc::new(Self {
            input,
            run,
            path,
            positions,
        })
    }

    /// The approach level and the branch distance.
    fn distance(&self, search: &Search<Function>, wanted: &[OutcomeId]) -> Distance {
        let shared = common_prefix(&self.path, wanted);
        if self.run.end.is_failure() {
            return Distance::UNREACHED;
        }
        let turn = self.positions.get(shared).zip(wanted.get(shared));
        let branch = turn.map_or(u64::MAX, |(&position, &outcome)| {
            decision_distance(
                &search.model,
                &self.run,
                &self.run.decisions[position],
                outcome,
            )
        });
        Distance {
            level: (wanted.len() - shared).saturating_sub(1) as u32,
            branch,
        }
    }
}

impl Group {
    /// Each uncovered path is one objective, and fitness is the least of them.
    fn fitness(&self, search: &Search<Function>, individual: &Individual) -> Distance {
        let distances = self
            .objectives
            .iter()
            .map(|objective| individual.distance(search, &objective.path));
        distances.min().unwrap_or(Distance::UNREACHED)
    }

    /// Drops the targets that are decided. Those that are left may have more in common.
    fn narrow(&mut self, search: &Search<Function>) {
        self.objectives
            .retain(|objective| search.goals.is_open(objective.target));
        let first = self
            .objectives
            .first()
            .map_or(&[][..], |objective| &objective.path);
        let shared = self
            .objectives
            .iter()
            .map(|objective| {
                common_prefix(first, &objective.path).min(objective.path.len().saturating_sub(1))
            })
            .min();
        self.prefix = first[..shared.unwrap_or(0)].to_vec();
    }
}

impl<'a> PathGa<'a> {
    pub(crate) fn new(
        search: &Search<Function>,
        genetics: Genetics,
        constraints: Option<Box<dyn PrefixConstraints + 'a>>,
    ) -> Self {
        Self {
            genetics,
            constraints,
            random: search.stream("paths"),
            size: search.settings.population.unwrap_or(POPULATION),
            groups: Vec::new(),
            elite: FxHashMap::default(),
            witnesses: Witnesses::default(),
            age: 0,
        }
    }

    /// Groups the open paths that have had the fewest iterations.
    fn form_groups(&mut self, search: &Search<Function>) {
        let path_of = |target| {
            let path = search.goals.target(target).goal.path()?;
            search.goals.is_open(target).then_some((target, path))
        };
        let mut open: Vec<(TargetId, &[OutcomeId])> =
            search.goals.ids().filter_map(path_of).collect();
        open.sort_by_key(|&(target, _)| search.goals.account(target).iterations / TURN);
        open.truncate(COHORT);
        self.witnesses.catch_up(search);
        self.elite.retain(|&target, _| search.goals.is_open(target));
        for &(target, path) in &open {
            if let Some(entry) = self.witnesses.nearest(path, 1).first() {
                let witness = Individual::new(search, entry.input.clone(), entry.feedback.clone());
                self.offer(target, witness.distance(search, path), &witness);
            }
        }
        let paths: Vec<&[OutcomeId]> = open.iter().map(|&(_, path)| path).collect();
        let sizes = grouping::sizes(open.len(), self.genetics.groups, self.genetics.equal_groups);
        let group = |members: Vec<usize>| {
            let objectives: Vec<Objective> = members
                .iter()
                .map(|&member| Objective {
                    target: open[member].0,
                    path: open[member].1.to_vec(),
                })
                .collect();
            let known = objectives
                .iter()
                .filter_map(|objective| Some(self.elite.get(&objective.target)?.1.clone()));
            let mut group = Group {
                population: known.collect(),
                objectives,
                prefix: Vec::new(),
            };
            group.narrow(search);
            group
        };
        (self.groups, self.age) = (
            grouping::group(&paths, &sizes)
                .into_iter()
                .map(group)
                .collect(),
            0,
        );
    }

    fn offer(&mut self, target: TargetId, distance: Distance, individual: &Rc<Individual>) {
        // An equal takes over, so that the search drifts where the distance is flat.
        if self
            .elite
            .get(&target)
            .is_none_or(|(best, _)| distance <= *best)
        {
            self.elite.insert(target, (distance, individual.clone()));
        }
    }

    /// One generation of a group, each child with its first parent.
    fn breed(
        &mut self,
        search: &Search<Function>,
        index: usize,
    ) -> (Vec<Input>, Vec<Option<Rc<Individual>>>) {
        let (group, subject, random) = (&self.groups[index], &search.subject, &mut self.random);
        let paper = self.genetics.paper_operators;
        let crossover_rate = self
            .genetics
            .crossover_rate
            .unwrap_or(if paper { 0.9 } else { 0.1 });
        let mutation_rate = self
            .genetics
            .mutation_rate
            .unwrap_or(if paper { 0.3 } else { 1.0 });
        let weigh = |individual: &Rc<Individual>| {
            (
                individual.clone(),
                1.0 / (1.0 + group.fitness(search, individual).fitness()),
            )
        };
        let wheel: Vec<(Rc<Individual>, f64)> = group
            .population
            .iter()
            .filter(|_| paper)
            .map(weigh)
            .collect();
        let select = |random: &mut Random| match group.objectives.choose(random) {
            _ if paper => wheel
                .choose_weighted(random, |slot| slot.1)
                .ok()
                .map(|slot| slot.0.clone()),
            Some(objective) if self.genetics.elitism && random.random_ratio(9, 10) => self
                .elite
                .get(&objective.target)
                .map(|(_, best)| best.clone()),
            Some(objective) => group
                .population
                .sample(random, 3)
                .min_by_key(|rival| rival.distance(search, &objective.path))
                .cloned(),
            None => None,
        };
        let child = |_| {
            let Some(parent) = select(random).filter(|parent| !parent.run.end.is_failure()) else {
                return (subject.random(random), None);
            };
            let mut child = match random
                .random_bool(crossover_rate)
                .then(|| select(random))
                .flatten()
            {
                Some(mate) => subject.crossover(&parent.input, &mate.input, random),
                None => parent.input.clone(),
            };
            match random.random_bool(mutation_rate) {
                true if paper => subject.signature().redraw_one(&mut child, random),
                true => subject.mutate(&mut child, random),
                false => {}
            }
            (child, Some(parent))
        };
        (0..self.size).map(child).unzip()
    }

    /// Makes the next population: a child that has left the prefix gives way to its parent, and with
    /// elitism the fittest for each target survives.
    fn reinsert(
        &mut self,
        search: &Search<Function>,
        index: usize,
        children: &[Rc<Individual>],
        parents: Vec<Option<Rc<Individual>>>,
    ) {
        let group = &mut self.groups[index];
        let is_on_prefix = |individual: &Individual| individual.path.starts_with(&group.prefix);
        let survivor = |(child, parent): (&Rc<Individual>, Option<Rc<Individual>>)| {
            parent
                .filter(|parent| !is_on_prefix(child) && is_on_prefix(parent))
                .unwrap_or_else(|| child.clone())
        };
        let mut population: Vec<Rc<Individual>> =
            children.iter().zip(parents).map(survivor).collect();
        if self.genetics.elitism {
            population.sort_by_cached_key(|individual| group.fitness(search, individual));
            let best = group
                .objectives
                .iter()
                .filter_map(|objective| Some(self.elite.get(&objective.target)?.1.clone()));
            population.splice(..0, best.take(self.size.div_ceil(2)));
            population.truncate(self.size);
        }
        group.population = population;
    }
}

impl Strategy<Function> for PathGa<'_> {
    fn name(&self) -> StrategyName {
        StrategyName::Ga
    }

    fn step(&mut self, search: &mut Search<Function>) -> Result<Step> {
        self.groups
            .iter_mut()
            .for_each(|group| group.narrow(search));
        self.groups.retain(|group| !group.objectives.is_empty());
        let grouped: usize = self.groups.iter().map(|group| group.objectives.len()).sum();
        if grouped == 0
            || grouped < search.goals.open_count() && (self.age >= TURN || grouped < COHORT / 4)
        {
            self.form_groups(search);
        }
        let scored: Vec<TargetId> = self
            .groups
            .iter()
            .flat_map(|group| &group.objectives)
            .map(|objective| objective.target)
            .collect();
        if scored.is_empty() {
            return Ok(Step::Idle);
        }
        let (mut inputs, mut parents, mut extra_cost) =
            (Vec::new(), Vec::new(), scored.len() as u64);
        for index in 0..self.groups.len() {
            if search.should_stop() {
                return Ok(Step::Idle);
            }
            let (mut offspring, of_group) = self.breed(search, index);
            if let Some(constraints) = &mut self.constraints {
                extra_cost += constraints.repair(
                    search,
                    &self.groups[index].prefix,
                    &mut offspring,
                    &mut self.random,
                )?;
            }
            inputs.extend(offspring);
            parents.push(of_group);
        }
        let runs = search.run_with(&inputs, Detail::ALL)?;
        let children: Vec<Rc<Individual>> = inputs
            .into_iter()
            .zip(runs)
            .map(|(input, run)| Individual::new(search, input, run))
            .collect();
        let fittest = |objective: &Objective| {
            let scores = children
                .iter()
                .map(|child| (child.distance(search, &objective.path), child));
            scores
                .min_by_key(|&(distance, _)| distance)
                .map(|(distance, child)| (objective.target, distance, child))
        };
        let fittest: Vec<_> = self
            .groups
            .iter()
            .flat_map(|group| &group.objectives)
            .filter_map(fittest)
            .collect();
        fittest
            .into_iter()
            .for_each(|(target, distance, child)| self.offer(target, distance, child));
        for (index, (children, parents)) in children.chunks(self.size).zip(parents).enumerate() {
            self.reinsert(search, index, children, parents);
        }
        self.age += 1;
        Ok(Step::Worked { scored, extra_cost })
    }
}

//! The method of Khan and Nadeem: one GA finds test paths in the graph, and a second finds data for
//! each. A path without data is set aside, and its pairs are tried on other paths.

mod breeding;
mod data;
mod graph;
mod walk;

use std::sync::Arc;

use pathlode_binary::FunctionId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::evolve::Evolve;
use crate::feedback::{Detail, Distance, Feedback};
use crate::goals::data_flow::{Plan, targets_by_key};
use crate::goals::{
    Criterion, Goal, GoalTable, Reason, Role, State, StrategyName, Target, TargetId, TargetKind,
};
use crate::model::{Model, OutcomeId};
use crate::search::{Search, Step, Strategy, Subject};
use crate::{Random, Result};
use breeding::{Breeder, Choice, DeadEnds};
use data::Population;
use graph::Graph;
use walk::Walk;

/// The paper's limit, which applies where the search has none.
const ITERATIONS: u64 = 250;
const POPULATION: usize = 20;
const PATHS_AT_ONCE: usize = 32;
/// A pair is left alone once this many of its paths have failed it.
const MAX_ATTEMPTS: u32 = 3;

/// A test path whose data is being looked for.
struct Pursuit<I> {
    target: TargetId,
    path: Vec<OutcomeId>,
    claims: Vec<TargetId>,
    population: Population<I>,
    iterations: u64,
}

/// `--strategy ga` for data-flow targets.
pub(crate) struct WalkSearch<S: Subject> {
    plan: Arc<Plan>,
    root: FunctionId,
    graph: Graph,
    by_key: FxHashMap<u64, TargetId>,
    dead_ends: DeadEnds,
    attempts: FxHashMap<TargetId, u32>,
    pursuits: Vec<Pursuit<S::Input>>,
    /// The walks of runs, which are feasible, and how much of the corpus they are from.
    feasible: Vec<Walk>,
    harvested: usize,
    paths_made: usize,
    random: Random,
    /// Takes over for the pairs that no walk passes, such as those of a recursive call.
    afterwards: Option<Evolve<S>>,
}

/// Judges the test paths.
struct TestPaths {
    functions: FxHashSet<FunctionId>,
    paths: FxHashMap<Vec<OutcomeId>, TargetId>,
    /// How many of the goal table's targets have been looked at.
    known: usize,
}

impl Criterion for TestPaths {
    fn detail(&self) -> Detail {
        Detail::DECISIONS
    }

    fn covered(
        &mut self,
        model: &Model,
        run: &Feedback,
        goals: &mut GoalTable,
        found: &mut Vec<TargetId>,
    ) {
        let Self {
            functions,
            paths,
            known,
        } = self;
        for id in goals
            .ids()
            .skip(std::mem::replace(known, goals.ids().len()))
        {
            if let Some(TestPathGoal { path, .. }) = goals.target(id).goal.opaque() {
                paths.insert(path.clone(), id);
            }
        }
        let made: Vec<OutcomeId> = data::steps(model, functions, run)
            .map(|decision| decision.outcome)
            .collect();
        found.extend(paths.get(&made).filter(|_| !run.truncated));
    }

    fn distance(&self, model: &Model, target: &Target, run: &Feedback) -> Option<Distance> {
        let TestPathGoal { path, .. } = target.goal.opaque()?;
        Some(data::distance(model, &self.functions, path, run))
    }
}

impl<S: Subject> WalkSearch<S> {
    /// The walks start at `root`: the function under test, or a program's `main`.
    pub(crate) fn new(plan: &Arc<Plan>, root: FunctionId, search: &mut Search<S>) -> Self {
        let graph = Graph::new(&plan.model, &plan.accesses, root);
        search.add_criterion(Box::new(TestPaths {
            functions: graph.functions.clone(),
            paths: FxHashMap::default(),
            known: 0,
        }));
        Self {
            plan: plan.clone(),
            root,
            graph,
            by_key: targets_by_key(plan, &search.goals).collect(),
            dead_ends: DeadEnds::default(),
            attempts: FxHashMap::default(),
            pursuits: Vec::new(),
            feasible: Vec::new(),
            harvested: 0,
            paths_made: 0,
            random: search.stream("test paths"),
            afterwards: None,
        }
    }

    /// Has the first GA choose paths for the pairs that are still open.
    fn choose_paths(&mut self, search: &mut Search<S>) {
        let model = &self.plan.model;
        for entry in &search.archive.corpus()[self.harvested..] {
            let steps = data::steps(model, &self.graph.functions, &entry.feedback);
            self.feasible.extend(Walk::of_run(
                &self.graph,
                steps.map(|decision| decision.outcome),
            ));
        }
        self.harvested = search.archive.corpus().len();
        let is_wanted = |id: &TargetId| {
            search.goals.is_open(*id) && self.attempts.get(id) < Some(&MAX_ATTEMPTS)
        };
        let breeder = Breeder {
            plan: &self.plan,
            graph: &self.graph,
            by_key: &self.by_key,
            dead_ends: &self.dead_ends,
            wanted: self.by_key.values().copied().filter(is_wanted).collect(),
            random: &mut self.random,
        };
        if self.graph.node(self.graph.entry).to_exit.is_some() {
            for choice in breeder.choose(&self.feasible, PATHS_AT_ONCE, || search.should_stop()) {
                if !search.should_stop() {
                    self.pursue(search, choice);
                }
            }
        }
    }

    fn pursue(&mut self, search: &mut Search<S>, Choice { walk, claims }: Choice) {
        let model = &self.plan.model;
        let path: Vec<OutcomeId> = walk.decisions().collect();
        self.paths_made += 1;
        let target = Target {
            id: format!("test-path-{}", self.paths_made),
            kind: TargetKind::Path,
            function: Some(self.root),
            location: Some(model.binary().function(self.root).location),
            variable: None,
            def_line: None,
            goal: Goal::Opaque(Arc::new(TestPathGoal {
                path: path.clone(),
                pairs: claims.clone(),
            })),
        };
        let target = search.goals.add_as(target, Role::Row);
        let mut population = Population::new(search.settings.population.unwrap_or(POPULATION));
        for entry in search.archive.corpus() {
            population.offer(
                data::distance(model, &self.graph.functions, &path, &entry.feedback),
                &entry.input,
            );
        }
        self.pursuits.push(Pursuit {
            target,
            path,
            claims,
            population,
            iterations: 0,
        });
    }

    /// One generation for each path.
    fn breed_data(&mut self, search: &mut Search<S>) -> Result<()> {
        let size = search.settings.population.unwrap_or(POPULATION);
        let mut inputs = Vec::new();
        for pursuit in self.pursuits.iter().take_while(|_| !search.should_stop()) {
            inputs.extend(
                pursuit
                    .population
                    .breed(&search.subject, size, &mut self.random),
            );
        }
        let runs = search.run_with(&inputs, Detail::ALL)?;
        let broods = inputs.chunks(size).zip(runs.chunks(size));
        for (pursuit, (inputs, runs)) in self.pursuits.iter_mut().zip(broods) {
            for (input, run) in inputs
                .iter()
                .zip(runs)
                .filter(|(_, run)| !run.end.is_failure())
            {
                pursuit.population.offer(
                    data::distance(&self.plan.model, &self.graph.functions, &pursuit.path, run),
                    input,
                );
            }
            pursuit.iterations += 1;
            search.goals.add_iterations(pursuit.target, 1);
        }
        Ok(())
    }

    /// Ends the pursuit of the paths that have data or have spent their iterations.
    fn retire(&mut self, search: &mut Search<S>) {
        let limit = search.settings.max_iterations.unwrap_or(ITERATIONS);
        let is_over = |pursuit: &Pursuit<S::Input>| {
            !search.goals.is_open(pursuit.target) || pursuit.iterations >= limit
        };
        let over: Vec<_> = self
            .pursuits
            .extract_if(.., |pursuit| is_over(pursuit))
            .collect();
        for pursuit in over {
            let missing = pursuit
                .population
                .best()
                .map_or(0, |best| best.level as usize);
            let followed = (pursuit.path.len() + 1 - missing).min(pursuit.path.len());
            self.dead_ends.add(&pursuit.path[..followed]);
            if search.goals.is_open(pursuit.target) {
                let last = pursuit.path[..followed].last().filter(|_| missing > 0);
                if let Some(&last) = last {
                    let name = self.plan.model.outcome_name(last);
                    let remark = format!("no input went on by {name}, its decision {followed}");
                    search.goals.note(pursuit.target, Reason::Remark(remark));
                }
                search.give_up(pursuit.target);
            }
            for claim in pursuit.claims {
                *self.attempts.entry(claim).or_default() += 1;
                if search.goals.account(claim).state == State::Open {
                    search.goals.add_iterations(claim, pursuit.iterations);
                }
            }
        }
    }
}

impl<S: Subject> Strategy<S> for WalkSearch<S> {
    fn name(&self) -> StrategyName {
        StrategyName::Ga
    }

    fn step(&mut self, search: &mut Search<S>) -> Result<Step> {
        if self.pursuits.is_empty() && self.afterwards.is_none() {
            self.choose_paths(search);
        }
        if self.pursuits.is_empty() {
            let evolve = self
                .afterwards
                .get_or_insert_with(|| Evolve::new(search, PATHS_AT_ONCE * POPULATION));
            return evolve.step(search);
        }
        self.breed_data(search)?;
        self.retire(search);
        Ok(Step::scored(Vec::new()))
    }
}

/// Make exactly the decisions of `path`, which was chosen for the data-flow targets `pairs`.
pub(crate) struct TestPathGoal {
    pub path: Vec<OutcomeId>,
    pub pairs: Vec<TargetId>,
}

//! The method of Zhang et al.: a bounded check removes the pairs that it can prove infeasible, and
//! symbolic execution, guided by cut points, looks for a test of each of the others.

mod check;
mod exhaust;
mod finding;
mod guides;
mod invariants;
mod questions;
mod route;
mod searcher;
mod splicing;
mod tracker;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use guides::Distances;
use pathlode_binary::FunctionId;
use pathlode_symbolic::{Bounds, Effort, Limit, Setup};

use super::symbolic::{Plain, SymbolicCall, for_any_caller, setup, solver, undecided};
use crate::goals::data_flow::Plan;
use crate::goals::{StrategyName, TargetId};
use crate::search::{Search, Step, Strategy, Subject};
use crate::subjects::function::Function;
use crate::{Random, Result};
use check::{check, check_each_path};
pub(crate) use invariants::Invariants;
use searcher::PairSearcher;
pub use searcher::{Heuristics, Order};
pub(crate) use splicing::Splicing;
use tracker::{Start, Tracker};

/// Work is counted in units of about ten nanoseconds, and a run of a function takes this
/// many once its definitions are followed.
const WORK_A_RUN: u64 = 600;
/// A run of larger code takes longer by about this much for each target that the search has covered.
const WORK_A_TARGET: u64 = 4;
/// Beside other strategies, the solver starts once they have had this many runs.
const HEAD_START: u64 = 4000;
/// How many of the inputs that the solver offers for one pair are tried.
const MODELS_A_PAIR: usize = 4;

/// Each loop by induction. It finds most proofs.
const SHORT_CHECK: Bounds = Bounds {
    depth: 4,
    rounds: 1,
    effort: Effort::Normal,
    work: 60_000_000,
};
const LOCAL_CHECK: Bounds = Bounds {
    depth: 1,
    work: 40_000_000,
    ..SHORT_CHECK
};
const LONG_CHECK: Bounds = Bounds {
    depth: 8,
    rounds: 12,
    work: 150_000_000,
    ..SHORT_CHECK
};

/// Unless only time limits the search, a stage ends once this much work has covered nothing.
const PATIENCE: u64 = 500_000_000;
const ALL_PATHS_WORK: u64 = 600_000_000;

/// How much work takes as long as one run of the function.
fn work_a_call(search: &Search<Function>) -> u64 {
    WORK_A_RUN + WORK_A_TARGET * search.goals.covered_count() as u64
}

/// Proves pairs infeasible function by function, whatever ran before. It suits any subject.
pub(crate) struct LocalProofs {
    plan: Arc<Plan>,
    setup: Setup,
    done: BTreeSet<FunctionId>,
}

impl LocalProofs {
    pub(crate) fn for_program(plan: &Arc<Plan>) -> Self {
        Self::new(plan, Setup::default())
    }

    fn new(plan: &Arc<Plan>, setup: Setup) -> Self {
        Self {
            plan: plan.clone(),
            setup,
            done: BTreeSet::new(),
        }
    }

    /// Checks the next function that one of `targets` is in, and gives the work done.
    fn advance<S: Subject>(&mut self, search: &mut Search<S>, targets: &[TargetId]) -> Option<u64> {
        let pairs = targets
            .iter()
            .map(|&id| search.goals.target(id))
            .filter(|target| self.plan.aim_of(target).is_some());
        let function = pairs
            .filter_map(|target| target.function)
            .find(|&function| self.done.insert(function))?;
        Some(for_any_caller(
            search,
            function,
            self.setup.clone(),
            |search, setting| {
                check(
                    search,
                    &self.plan,
                    setting,
                    Start::Anywhere(function),
                    LOCAL_CHECK,
                );
            },
        ))
    }
}

impl<S: Subject> Strategy<S> for LocalProofs {
    fn name(&self) -> StrategyName {
        StrategyName::Symbolic
    }

    fn step(&mut self, search: &mut Search<S>) -> Result<Step> {
        let targets: Vec<TargetId> = undecided(search).collect();
        // A run of a whole program takes as long as a hundred of a function.
        let worked = |work| Step::Worked {
            scored: Vec::new(),
            extra_cost: work / (100 * WORK_A_RUN),
        };
        Ok(self.advance(search, &targets).map_or(Step::Idle, worked))
    }

    fn last_chance(&mut self, search: &mut Search<S>, targets: &[TargetId]) -> Result<()> {
        while !search.should_stop() && self.advance(search, targets).is_some() {}
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Stage {
    Check(Bounds),
    CheckEachFunction,
    CheckEachPath,
    /// Each pair in turn, with this much work for each.
    Search(Plain, u64),
}

const STAGES: [Stage; 7] = [
    Stage::Check(SHORT_CHECK),
    Stage::CheckEachFunction,
    Stage::Search(Plain::Apart, 1_000_000),
    Stage::CheckEachPath,
    Stage::Check(LONG_CHECK),
    Stage::Search(Plain::Aliased, 1_000_000),
    Stage::Search(Plain::Apart, 8_000_000),
];

/// `--strategy symbolic` for the data-flow targets of a function.
pub(crate) struct GuidedSearch {
    plan: Arc<Plan>,
    order: Order,
    /// Whether it has the search to itself. Then every test comes from the searcher.
    is_alone: bool,
    head_start: u64,
    stages: VecDeque<Stage>,
    local: LocalProofs,
    /// The first target that the present stage has yet to search for, and the engine that it uses.
    next: TargetId,
    call: Option<SymbolicCall>,
    /// The work of the present stage since it last covered a target.
    fruitless: u64,
    distances: Distances,
    random: Random,
}

impl GuidedSearch {
    pub(crate) fn new(
        plan: &Arc<Plan>,
        search: &Search<Function>,
        order: Order,
        is_alone: bool,
    ) -> Self {
        let may_alias = SymbolicCall::may_alias(search.subject.signature());
        Self {
            plan: plan.clone(),
            order,
            is_alone,
            head_start: if is_alone { 0 } else { HEAD_START },
            stages: STAGES
                .into_iter()
                .filter(|stage| may_alias || !matches!(stage, Stage::Search(Plain::Aliased, _)))
                .collect(),
            local: LocalProofs::new(plan, setup(&search.subject, false)),
            next: TargetId(0),
            call: None,
            fruitless: 0,
            distances: Distances::default(),
            random: search.stream("searcher"),
        }
    }

    /// Does the next piece of work, and gives its amount; none if all is done.
    fn advance(&mut self, search: &mut Search<Function>) -> Result<Option<u64>> {
        let Some(&stage) = self.stages.front() else {
            return Ok(None);
        };
        let covered = search.goals.covered_count();
        let (work, is_over) = match stage {
            Stage::Check(bounds) => (self.check_from_root(search, Some(bounds))?, true),
            Stage::CheckEachPath => (self.check_from_root(search, None)?, true),
            Stage::CheckEachFunction => {
                let targets: Vec<TargetId> = undecided(search).collect();
                self.local
                    .advance(search, &targets)
                    .map_or((0, true), |work| (work, false))
            }
            Stage::Search(plain, work) => self
                .search_next(search, plain, work)?
                .map_or((0, true), |work| (work, false)),
        };
        self.fruitless = if search.goals.covered_count() > covered {
            0
        } else {
            self.fruitless + work
        };
        // The longer checks have no chance where the short one could not finish.
        if matches!(stage, Stage::Check(bounds) if work >= bounds.work) {
            let is_check = |it: &Stage| matches!(it, Stage::Check(_) | Stage::CheckEachPath);
            let later = self.stages.split_off(1).into_iter();
            let (checks, others): (Vec<_>, Vec<_>) = later.partition(is_check);
            self.stages.extend(others.into_iter().chain(checks));
        }
        let is_spent = matches!(stage, Stage::Search(..))
            && self.fruitless > PATIENCE
            && search.settings.max_iterations.is_some();
        if is_over || is_spent {
            self.stages.pop_front();
            (self.next, self.call, self.fruitless) = (TargetId(0), None, 0);
        }
        Ok(Some(work))
    }

    /// By state merging within `bounds`, or else path by path.
    fn check_from_root(
        &self,
        search: &mut Search<Function>,
        bounds: Option<Bounds>,
    ) -> Result<u64> {
        let Ok(call) = SymbolicCall::new(&search.subject, None, solver(search)) else {
            return Ok(0);
        };
        let start = Start::Root(search.subject.interface.function);
        let models = match bounds {
            Some(bounds) => check(search, &self.plan, call.setting(), start, bounds),
            None => check_each_path(search, &self.plan, call.setting(), ALL_PATHS_WORK),
        };
        let inputs: Vec<_> = models
            .iter()
            .filter(|_| !self.is_alone)
            .flat_map(|values| call.inputs(values))
            .collect();
        if !inputs.is_empty() {
            search.run(&inputs)?;
        }
        Ok(call.engine.work())
    }

    /// Searches for the next undecided target, if there is one.
    fn search_next(
        &mut self,
        search: &mut Search<Function>,
        plain: Plain,
        budget: u64,
    ) -> Result<Option<u64>> {
        let plan = &*self.plan;
        let aim_of = |target| Some((target, plan.aim_of(search.goals.target(target))?));
        let Some((target, aim)) = undecided(search)
            .filter(|&target| target >= self.next)
            .find_map(aim_of)
        else {
            return Ok(None);
        };
        self.next = TargetId(target.0 + 1);
        let Some(call) = self
            .call
            .take()
            .or_else(|| SymbolicCall::new(&search.subject, Some(plain), solver(search)).ok())
        else {
            return Ok(None);
        };
        let (engine, start) = (&call.engine, Start::Root(search.subject.interface.function));
        let (began, mut is_full) = (engine.work(), false);
        for (tried, &link) in aim.links.iter().enumerate() {
            let end = engine.work()
                + (began + budget).saturating_sub(engine.work())
                    / (aim.links.len() - tried).min(2) as u64;
            let tracker = Tracker {
                plan,
                start,
                link,
                route: aim.route.as_deref(),
            };
            let mut searcher =
                PairSearcher::new(tracker, self.order, &mut self.distances, &mut self.random);
            searcher.begin(engine, &call.start);
            for _ in 0..MODELS_A_PAIR {
                if search.goals.is_covered(target) {
                    break;
                }
                match searcher.next_model(engine, end.saturating_sub(engine.work())) {
                    Ok(Some(values)) => drop(search.run(&call.inputs(&values))?),
                    outcome => {
                        is_full |= outcome.is_err_and(|limit| limit == Limit::Memory);
                        break;
                    }
                }
            }
            plan.states_explored
                .fetch_add(searcher.explored, Ordering::Relaxed);
        }
        search.goals.add_iterations(target, 1);
        let work = engine.work() - began;
        self.call = (!is_full).then_some(call);
        Ok(Some(work))
    }
}

impl Strategy<Function> for GuidedSearch {
    fn name(&self) -> StrategyName {
        StrategyName::Symbolic
    }

    fn step(&mut self, search: &mut Search<Function>) -> Result<Step> {
        let run = work_a_call(search);
        let extra_cost = match std::mem::take(&mut self.head_start) {
            0 => self.advance(search)?.map(|work| work / run),
            head_start => Some(head_start),
        };
        Ok(extra_cost.map_or(Step::Idle, |extra_cost| Step::Worked {
            scored: Vec::new(),
            extra_cost,
        }))
    }

    /// Goes through all the stages that are left, unless they decide these targets sooner.
    fn last_chance(&mut self, search: &mut Search<Function>, targets: &[TargetId]) -> Result<()> {
        let is_open = |search: &Search<Function>, target| {
            search.goals.is_open(target) && !search.goals.account(target).is_stepping_stone()
        };
        while targets.iter().any(|&target| is_open(search, target))
            && !search.should_stop()
            && self.advance(search)?.is_some()
        {}
        Ok(())
    }
}

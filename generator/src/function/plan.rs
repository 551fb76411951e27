//! Chooses the targets, the criteria and the strategies for one function.

use std::sync::Arc;

use pathlode_binary::FunctionId;

use super::Function;
use super::criteria::{Bounds, EdgePairs, Paths};
use super::strategy::{Genetics, Linear, Operands, PathGa};
use crate::concolic::{PrefixRepair, Symbolic};
use crate::dataflow::{GuidedSearch, Order, Plan, WalkSearch};
use crate::model::Model;
use crate::search::{Ledger, Search};
use crate::strategy::{Evolve, RandomSearch, Strategy};
use crate::target::{Branches, Criterion, Goal, Target};

/// A generation this large makes the waking of the subject's process a small part of its cost.
const POPULATION: usize = 512;
/// Each call in a process of its own takes a thousand times as long.
const POPULATION_IN_ISOLATION: usize = 32;
/// As in Zhu's experiment.
const POPULATION_FOR_PATHS: usize = 20;

#[derive(Clone, Copy, Debug)]
pub enum Cover {
    /// With `callees`, also the branches of the functions that it calls.
    Branches {
        callees: bool,
    },
    Paths(Bounds),
    EdgePairs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Auto,
    /// All but symbolic execution.
    AutoWithoutSolver,
    Ga,
    Linear,
    Symbolic,
    Random,
}

impl Cover {
    /// The targets that the control-flow graph shows.
    pub fn list(self, model: &Model, function: FunctionId) -> Vec<Target> {
        let outcomes = |callees: bool| {
            let outcomes = model
                .outcomes()
                .filter(move |&outcome| callees || model.branch_of(outcome).function == function);
            outcomes.map(|outcome| Branches::target(model, outcome))
        };
        let mut targets: Vec<Target> = match self {
            Self::Branches { callees } => outcomes(callees).collect(),
            Self::Paths(bounds) => Paths::list(model, function, bounds),
            Self::EdgePairs => outcomes(false)
                .chain(EdgePairs::list(model, function))
                .collect(),
        };
        // A function without branches still deserves a test.
        if targets.is_empty() {
            targets.push(Paths::straight(model, function));
        }
        targets
    }

    /// All targets, those that come to light during the search included.
    pub fn everything(
        self,
        model: &Model,
        function: FunctionId,
    ) -> (Ledger, Vec<Box<dyn Criterion>>) {
        let Self::Paths(bounds) = self else {
            return judges(model, function, self.list(model, function), true);
        };
        let mut ledger = Ledger::default();
        let paths = Paths::growing(model, function, bounds, &mut ledger);
        (ledger, vec![Box::new(paths)])
    }
}

/// Just these targets.
pub fn only(
    model: &Model,
    function: FunctionId,
    targets: Vec<Target>,
) -> (Ledger, Vec<Box<dyn Criterion>>) {
    judges(model, function, targets, false)
}

fn judges(
    model: &Model,
    function: FunctionId,
    targets: Vec<Target>,
    supplement: bool,
) -> (Ledger, Vec<Box<dyn Criterion>>) {
    let ledger: Ledger = targets.into_iter().collect();
    let mut criteria: Vec<Box<dyn Criterion>> = vec![Box::new(Branches::new(model, &ledger))];
    if has_goal(&ledger, is_path) {
        criteria.push(Box::new(Paths::given(function, &ledger)));
    }
    if has_goal(&ledger, |goal| {
        matches!(goal, Goal::EdgePair(..) | Goal::Chain(_))
    }) {
        criteria.push(Box::new(EdgePairs::new(function, &ledger, supplement)));
    }
    (ledger, criteria)
}

fn has_goal(ledger: &Ledger, wanted: impl Fn(&Goal) -> bool) -> bool {
    ledger.ids().any(|id| wanted(&ledger.target(id).goal))
}

fn is_path(goal: &Goal) -> bool {
    matches!(goal, Goal::Path(_) | Goal::Prefix(_))
}

/// The strategies of a method, cheapest first.
pub fn strategies(
    search: &Search<Function>,
    method: Method,
    genetics: Genetics,
) -> Vec<Box<dyn Strategy<Function>>> {
    let (paths, others) = (
        has_goal(&search.ledger, is_path),
        has_goal(&search.ledger, |goal| !is_path(goal)),
    );
    let population = if search.subject.interface.isolated {
        POPULATION_IN_ISOLATION
    } else {
        POPULATION
    };
    let mut strategies: Vec<Box<dyn Strategy<Function>>> = Vec::new();
    if matches!(
        method,
        Method::Auto | Method::AutoWithoutSolver | Method::Ga
    ) {
        if others {
            strategies.push(Box::new(Evolve::new(search, population)));
        }
        if paths {
            let repair = genetics
                .prefix_rounds
                .map(|rounds| Box::new(PrefixRepair::new(rounds)) as _);
            strategies.push(Box::new(PathGa::new(search, genetics, repair)));
        }
    }
    match method {
        Method::Auto | Method::AutoWithoutSolver => {
            strategies.push(Box::new(Linear::new(search, false)));
            if others {
                strategies.push(Box::new(Operands::default()));
            }
            if method == Method::Auto {
                strategies.push(Box::new(Symbolic::new(false)));
            }
        }
        Method::Ga => {}
        Method::Symbolic => strategies.push(Box::new(Symbolic::new(true))),
        Method::Linear => strategies.push(Box::new(Linear::new(search, true))),
        Method::Random => {
            let population = if others {
                population
            } else {
                POPULATION_FOR_PATHS * genetics.groups
            };
            strategies.push(Box::new(RandomSearch::new(search, population)));
        }
    }
    strategies
}

/// The strategies of a method for data-flow targets. `ga` and `symbolic` are each paper's alone.
pub fn flow_strategies(
    search: &mut Search<Function>,
    plan: &Arc<Plan>,
    method: Method,
    genetics: Genetics,
    order: Order,
) -> Vec<Box<dyn Strategy<Function>>> {
    match method {
        Method::Ga => vec![Box::new(WalkSearch::new(
            plan,
            search.subject.interface.function,
            search,
        ))],
        Method::Symbolic => vec![Box::new(GuidedSearch::new(plan, search, order, true))],
        Method::Auto => {
            let mut strategies = strategies(search, method, genetics);
            strategies.insert(1, Box::new(GuidedSearch::new(plan, search, order, false)));
            strategies
        }
        Method::AutoWithoutSolver | Method::Linear | Method::Random => {
            strategies(search, method, genetics)
        }
    }
}

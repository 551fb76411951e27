//! Chooses the strategies for one function. A new strategy for functions is named here.

use crate::driver::pipeline::Strategies;
use crate::driver::request::{FunctionRequest, Method};
use crate::goals::cover::Targets;
use crate::search::Search;
use crate::strategies::cut_points::{GuidedSearch, Invariants, Splicing};
use crate::strategies::evolve::Evolve;
use crate::strategies::linear::Linear;
use crate::strategies::operands::Operands;
use crate::strategies::path_ga::{Genetics, PathGa};
use crate::strategies::random::RandomSearch;
use crate::strategies::symbolic::{PrefixRepair, Symbolic};
use crate::strategies::test_paths::WalkSearch;
use crate::subjects::function::Function;

/// A generation this large makes the waking of the subject's process a small part of its cost.
const POPULATION: usize = 512;
/// Each call in a process of its own takes a thousand times as long.
const POPULATION_IN_ISOLATION: usize = 32;
/// As in Zhu's experiment.
const POPULATION_FOR_PATHS: usize = 20;

/// For data-flow targets, `Ga` and `Symbolic` are each paper's method alone.
pub(super) fn choose(
    search: &mut Search<Function>,
    targets: &Targets,
    method: Method,
    wanted: &FunctionRequest,
) -> Strategies<Function> {
    let root = search.subject.interface.function;
    let mut strategies: Strategies<Function> = match (&targets.flows, method) {
        (Some(plan), Method::Ga) => vec![Box::new(WalkSearch::new(plan, root, search))],
        (Some(plan), Method::Symbolic) => vec![Box::new(GuidedSearch::new(
            plan,
            search,
            wanted.order,
            true,
        ))],
        (Some(plan), Method::Auto) => {
            let mut strategies = for_decisions(search, method, wanted.genetics);
            strategies.insert(
                1,
                Box::new(GuidedSearch::new(plan, search, wanted.order, false)),
            );
            strategies.push(Box::new(Splicing::new(plan, search)));
            strategies
        }
        _ => {
            let population = if search.subject.interface.isolated {
                POPULATION_IN_ISOLATION
            } else {
                POPULATION
            } / 4;
            let killer = method.killer(search, population);
            for_decisions(search, method, wanted.genetics)
                .into_iter()
                .chain(killer)
                .collect()
        }
    };
    if matches!(method, Method::Auto | Method::Symbolic | Method::ProofsOnly) {
        let invariants = Box::new(Invariants::new(
            targets.flows.as_ref(),
            method == Method::Auto,
        ));

        let position = if targets.flows.is_some() {
            0
        } else {
            strategies.len()
        };
        strategies.insert(position, invariants);
    }
    strategies
}

fn for_decisions(
    search: &Search<Function>,
    method: Method,
    genetics: Genetics,
) -> Strategies<Function> {
    let paths = search.goals.has(|target| target.goal.path().is_some());
    let others = search.goals.has(|target| target.goal.path().is_none());
    let population = match search.subject.interface.isolated {
        _ if !others => POPULATION_FOR_PATHS * genetics.groups,
        true => POPULATION_IN_ISOLATION,
        false => POPULATION,
    };
    match method {
        Method::Linear => return vec![Box::new(Linear::new(search, true))],
        Method::Symbolic => return vec![Box::new(Symbolic::new(true))],
        Method::ProofsOnly => return vec![Box::new(Symbolic::proofs_only())],
        Method::Random => return vec![Box::new(RandomSearch::new(search, population))],
        Method::Auto | Method::AutoWithoutSolver | Method::Ga => {}
    }
    let mut strategies: Strategies<Function> = Vec::new();
    if others {
        strategies.push(Box::new(Evolve::new(search, population)));
    }
    if paths {
        let repair =
            (genetics.prefix_rounds).map(|rounds| Box::new(PrefixRepair::new(rounds)) as _);
        strategies.push(Box::new(PathGa::new(search, genetics, repair)));
    }
    if method != Method::Ga {
        strategies.push(Box::new(Linear::new(search, false)));
        strategies.extend(others.then(|| Box::new(Operands::default()) as _));
    }
    if method == Method::Auto {
        strategies.push(Box::new(Symbolic::new(false)));
    }
    strategies
}

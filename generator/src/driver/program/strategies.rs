//! Chooses the strategies for a whole program. A new strategy for programs is named here.

use crate::driver::pipeline::Strategies;
use crate::driver::request::Method;
use crate::goals::cover::Targets;
use crate::search::Search;
use crate::strategies::cut_points::{Invariants, LocalProofs};
use crate::strategies::evolve::Evolve;
use crate::strategies::operands::OperandSearch;
use crate::strategies::parsing::Parsing;
use crate::strategies::random::RandomSearch;
use crate::strategies::surveys::Surveys;
use crate::strategies::symbolic::Concolic;
use crate::strategies::test_paths::WalkSearch;
use crate::subjects::program::Program;

pub(super) fn choose(
    search: &mut Search<Program>,
    targets: &Targets,
    method: Method,
) -> Strategies<Program> {
    // A search that counts its iterations should end soon. One that runs against the clock loses
    // less time between generations if they are large.
    let population = match search.settings.max_iterations {
        Some(_) => search.subject.population() / 2,
        None => search.subject.population() * 2,
    };
    let ga = || Box::new(Evolve::new(search, population));
    let mut strategies: Strategies<Program> = match method {
        Method::Auto => vec![
            ga(),
            Box::new(OperandSearch::new(search)),
            Box::new(Concolic::new(false)),
        ],
        Method::AutoWithoutSolver => vec![ga(), Box::new(OperandSearch::new(search))],
        Method::Ga => vec![ga()],
        Method::Linear => vec![Box::new(OperandSearch::linear(search))],
        Method::Symbolic | Method::ProofsOnly => vec![Box::new(Concolic::new(true))],
        Method::Random => vec![Box::new(RandomSearch::new(search, population))],
    };
    let mut functions = targets.model.functions().iter().copied();
    let main = functions.find(|&function| targets.model.function_name(function) == "main");
    match (&targets.flows, method, main) {
        (Some(plan), Method::Ga, Some(main)) => {
            strategies = vec![Box::new(WalkSearch::new(plan, main, search))]
        }
        (Some(plan), Method::Auto | Method::Symbolic, _) => {
            strategies.push(Box::new(LocalProofs::for_program(plan)))
        }
        _ => {}
    }
    if matches!(method, Method::Auto | Method::Symbolic | Method::ProofsOnly) {
        strategies.push(Box::new(Invariants::new(
            targets.flows.as_ref(),
            method == Method::Auto,
        )));
    }
    let (varied, is_auto) = (
        search.subject.varied(),
        matches!(method, Method::Auto | Method::AutoWithoutSolver),
    );
    if is_auto || varied.variables || varied.faults {
        strategies.insert(0, Box::new(Surveys::new(search)));
    }
    if is_auto {
        strategies.push(Box::new(Parsing::default()));
    }
    strategies.extend(method.killer(search, population / 8));
    strategies
}

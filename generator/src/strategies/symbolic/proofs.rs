//! Merges the paths of a function for the targets that name one decision or a few in a row, and records the proofs.

use pathlode_binary::FunctionId;
use pathlode_symbolic::{
    Approximation, Bounds, Effort, Engine, Limit, Model as Values, Reach, Setup, State,
};

use super::{decision_of, reason, undecided};
use crate::goals::decisions::calls_after;
use crate::goals::{Reason, TargetId, TargetKind};
use crate::model::{Model, OutcomeId};
use crate::search::{Search, Subject};

/// Treats every loop by induction and enters few calls. It finds most proofs.
pub(super) const SHALLOW: Bounds = Bounds {
    depth: 2,
    rounds: 1,
    effort: Effort::Normal,
    work: 40_000_000,
};
/// For where the callees are too much for state merging.
pub(super) const LOCAL: Bounds = Bounds {
    depth: 0,
    ..SHALLOW
};
pub(super) const DEEP: Bounds = Bounds {
    depth: 8,
    rounds: 40,
    effort: Effort::Thorough,
    work: 150_000_000,
};

/// A target, and the decisions that a run must make for it in a row.
pub(super) struct Aim {
    pub target: TargetId,
    pub outcomes: Vec<OutcomeId>,
}

impl Aim {
    pub(super) fn last(&self) -> OutcomeId {
        self.outcomes[self.outcomes.len() - 1]
    }
}

pub(super) fn aims<S: Subject>(search: &Search<S>) -> Vec<Aim> {
    let aim = |target| {
        let outcomes = search.goals.target(target).goal.in_a_row()?.to_vec();
        Some(Aim { target, outcomes })
    };
    undecided(search).filter_map(aim).collect()
}

/// An engine with the state that it starts from, and what that assumes, in the user's words.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub engine: &'a Engine,
    pub state: &'a State,
    pub premises: &'a [String],
}

/// Records what is proved, and gives a model for each other aim that has one.
pub(super) fn merge_paths<S: Subject>(
    search: &mut Search<S>,
    setting: Setting,
    aims: &[Aim],
    bounds: Bounds,
) -> Vec<(TargetId, Values)> {
    let (model, engine) = (search.model.clone(), setting.engine);
    // The engine remembers the decisions of the starting function, whichever call of it made them.
    // Those of a way of MC/DC are of one call, so only an end of it may be known to come in a row.
    let decisions = |aim: &Aim| {
        let (function, last) = (model.branch_of(aim.last()).function, aim.outcomes.len() - 1);
        let is_way = search.goals.target(aim.target).kind == TargetKind::Mcdc;
        let is_cut = |&outcome: &OutcomeId| {
            function != setting.state.function()
                || calls_after(&model, outcome) && engine.is_reentrant(function)
        };
        let cut = (aim.outcomes[..last].iter()).rposition(|it| is_way && is_cut(it));
        let outcomes = aim.outcomes[cut.map_or(0, |at| at + 1)..].iter();
        outcomes.map(|&it| decision_of(&model, it)).collect()
    };
    let findings = engine.merge_paths(
        setting.state,
        &aims.iter().map(decisions).collect::<Vec<_>>(),
        bounds,
    );
    let is_dead = |outcome| {
        aims.iter().zip(&findings).any(|(aim, reach)| {
            aim.outcomes == [outcome]
                && matches!(reach, Reach::Never(refutations) if !refutations.is_empty())
        })
    };
    let mut models = Vec::new();
    for (aim, reach) in aims.iter().zip(&findings) {
        let limit = match reach {
            Reach::Never(refutations) => {
                let dead = refutations
                    .is_empty()
                    .then(|| dominating(&model, aim.last()).find(|&outcome| is_dead(outcome)))
                    .flatten();
                let mut premises = setting.premises.to_vec();
                if model.branch_of(aim.last()).function != setting.state.function() {
                    premises.push(format!(
                        "a call from {}",
                        model.function_name(setting.state.function())
                    ));
                }
                let claim = reason::Claim {
                    outcome: (aim.outcomes.len() == 1).then(|| aim.last()),
                    has_several_paths: refutations.len() > 1,
                };
                let proof = match dead {
                    Some(dead) => reason::behind(&model, engine, claim, dead, &premises),
                    None => reason::proof(&model, claim, &engine.explain(refutations), &premises),
                };
                search.prove_infeasible(aim.target, proof);
                continue;
            }
            Reach::Model(values) => {
                models.push((aim.target, values.clone()));
                Limit::Approximation
            }
            Reach::Unknown(limit) => *limit,
        };
        if engine.approximation() == Approximation::Over {
            search
                .goals
                .note(aim.target, reason::unproved(engine, limit));
        }
    }
    models
}

/// The outcomes that every way to this one's branch takes, the nearest first.
fn dominating(model: &Model, outcome: OutcomeId) -> impl Iterator<Item = OutcomeId> {
    let blocks = std::iter::successors(Some(model.branch_of(outcome).block), |&block| {
        model.block(block).dominator
    });
    blocks.filter_map(|block| {
        let [only] = model.block(block).predecessors[..] else {
            return None;
        };
        let mut edges = model
            .block(only)
            .successors
            .iter()
            .filter(|edge| edge.to == block);
        edges.next().filter(|_| edges.next().is_none())?.outcome
    })
}

/// Tries to prove the aims that lie in `function` with nothing known of its inputs, which holds
/// wherever it is called from. Gives the work done.
pub(super) fn prove_alone<S: Subject>(
    search: &mut Search<S>,
    function: FunctionId,
    setup: Setup,
    bounds: Bounds,
) -> u64 {
    let mut aims = aims(search);
    aims.retain(|aim| search.model.branch_of(aim.last()).function == function);
    for_any_caller(search, function, setup, |search, setting| {
        if !aims.is_empty() {
            merge_paths(search, setting, &aims, bounds);
        }
    })
}

/// The same at little cost, for one function of a program.
pub(crate) fn prove_locally<S: Subject>(search: &mut Search<S>, function: FunctionId) -> u64 {
    let bounds = Bounds {
        effort: Effort::Quick,
        work: 3_000_000,
        ..LOCAL
    };
    prove_alone(search, function, Setup::default(), bounds)
}

/// Lets `prove` start from any call of `function`. Gives the work done.
pub(crate) fn for_any_caller<S: Subject>(
    search: &mut Search<S>,
    function: FunctionId,
    setup: Setup,
    prove: impl FnOnce(&mut Search<S>, Setting),
) -> u64 {
    let stubs = setup.stubs.iter();
    let premises: &Vec<String> = &stubs.map(|stub| format!("--stub {}", stub.name)).collect();
    let engine = &Engine::new(search.model.binary().clone(), setup, super::solver(search));
    match &engine.start(function) {
        Ok(state) => prove(
            search,
            Setting {
                engine,
                state,
                premises,
            },
        ),
        &Err(limit) => note_refusal(search, function, &reason::unproved(engine, limit)),
    }
    engine.work()
}

/// Says why the undecided targets of `function` have no proof.
pub(super) fn note_refusal<S: Subject>(search: &mut Search<S>, function: FunctionId, why: &Reason) {
    for target in undecided(search).collect::<Vec<_>>() {
        if search.goals.target(target).function == Some(function) {
            search.goals.note(target, why.clone());
        }
    }
}

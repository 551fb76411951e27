//! The uses of symbolic execution: inputs for what search cannot reach, and proofs for what is dead.

mod concolic;
mod function;
mod proofs;
pub(crate) mod reason;

use pathlode_symbolic::{Deadline, Decision, ExternalSolver, Solver};

use crate::goals::{State, TargetId};
use crate::model::{Model, OutcomeId};
use crate::search::{Search, Subject};
pub(crate) use concolic::Concolic;
pub(crate) use function::setup;
pub(crate) use function::{Plain, PrefixRepair, Symbolic, SymbolicCall};

pub(crate) use proofs::{Setting, for_any_caller, prove_locally};
pub use reason::EXTERNAL_SOLVER_WANTED;

fn deadline<S: Subject>(search: &Search<S>) -> Deadline {
    Deadline {
        time: search.deadline(),
        interrupt: search.settings.interrupt.clone(),
    }
}

/// A solver that stops when the search must.
pub(crate) fn solver<S: Subject>(search: &Search<S>) -> Solver {
    Solver::new(ExternalSolver::find(), deadline(search))
}

pub(crate) fn decision_of(model: &Model, outcome: OutcomeId) -> Decision {
    Decision {
        branch: model.branch_of(outcome).address,
        outcome: model.outcome(outcome).index,
    }
}

pub(crate) fn outcome_of(model: &Model, decision: Decision) -> Option<OutcomeId> {
    model.outcome_at((decision.branch, decision.outcome as u32))
}

/// Whether a target is neither reached nor proved, even if the other strategies have given it up.
pub(crate) fn is_undecided<S: Subject>(search: &Search<S>, target: TargetId) -> bool {
    let account = search.goals.account(target);
    account.state == State::Open || (account.state == State::GivenUp && account.feasible.is_none())
}

pub(crate) fn undecided<S: Subject>(search: &Search<S>) -> impl Iterator<Item = TargetId> {
    search
        .goals
        .ids()
        .filter(|&target| is_undecided(search, target))
}

//! The order of one function's decisions, which paths and edge pairs are made of.

use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;

use crate::feedback::{Decision, Feedback};
use crate::model::{BlockId, BranchId, Model, OutcomeId};

/// The decisions of one function in a run, each with its position among all of the run's.
/// Those of the functions that it calls are left out; those of a recursive call are not.
pub(crate) fn own_decisions<'r>(
    model: &'r Model,
    function: FunctionId,
    run: &'r Feedback,
) -> impl Iterator<Item = (usize, &'r Decision)> {
    let is_alone = model.functions().len() == 1;
    let decisions = run.decisions.iter().enumerate();
    decisions.filter(move |(_, decision)| {
        is_alone || model.branch_of(decision.outcome).function == function
    })
}

/// The branch distance from a decision that a run made to the outcome `wanted` of the same branch.
pub(crate) fn decision_distance(
    model: &Model,
    run: &Feedback,
    decision: &Decision,
    wanted: OutcomeId,
) -> u64 {
    let known = || {
        let compared = &run.compared[decision.compared? as usize];
        Some(compared.operands.distance(
            model.comparison(compared.comparison).kind,
            model.condition(wanted)?,
        ))
    };
    if decision.outcome == wanted {
        0
    } else {
        known().map_or(u64::MAX, |distance| distance.max(1))
    }
}

/// What a function does after one of its decisions, or after its entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    Branch(BranchId),
    /// It returns, or stops, or loops for ever, with no further decision.
    End,
}

pub(super) fn next_after(model: &Model, function: FunctionId, outcome: Option<OutcomeId>) -> Next {
    let entry = model.entry_block(function);
    let mut block: Option<BlockId> =
        outcome.map_or(Some(entry), |outcome| model.outcome(outcome).destination);
    for _ in model.blocks_of(function) {
        let Some(id) = block else { break };
        let last = model
            .instructions(id)
            .last()
            .and_then(|last| model.branch_at(FileAddress(last.ip())));
        block = match last {
            _ if model.block(id).calls.contains(&function) => Some(entry),
            Some(branch) => return Next::Branch(branch),
            None => model.block(id).successors.first().map(|edge| edge.to),
        };
    }
    Next::End
}

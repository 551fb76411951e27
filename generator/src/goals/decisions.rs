//! The order of one function's decisions, which paths and edge pairs are made of.

use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;

use crate::feedback::{Decision, Distance, Feedback};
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

/// How far a run was from making the decisions `wanted` of `function` in a row.
pub(super) fn chain_distance(
    model: &Model,
    function: FunctionId,
    wanted: &[OutcomeId],
    run: &Feedback,
) -> Distance {
    let before = run.distance(model, wanted[0]);
    let mut nearest = Distance {
        level: before.level.saturating_add(wanted.len() as u32),
        ..before
    };
    let made: Vec<&Decision> = match run.took(wanted[0]) {
        true => own_decisions(model, function, run)
            .map(|(_, decision)| decision)
            .collect(),
        false => Vec::new(),
    };
    for start in (0..made.len()).filter(|&start| made[start].outcome == wanted[0]) {
        let matched = made[start..]
            .iter()
            .zip(wanted)
            .take_while(|(made, wanted)| made.outcome == **wanted)
            .count();
        let Some(&missed) = wanted.get(matched) else {
            return Distance::ZERO;
        };
        let branch = made
            .get(start + matched)
            .map_or(u64::MAX, |made| decision_distance(model, run, made, missed));
        nearest = nearest.min(Distance {
            level: (wanted.len() - matched - 1) as u32,
            branch,
        });
    }
    nearest
}

/// What a function does after one of its decisions, or after its entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    Branch(BranchId),
    /// It returns, or stops, or loops for ever, with no further decision.
    End,
}

/// The blocks from `start` to the next branch, which ends the last of them.
fn straight_blocks(
    model: &Model,
    function: FunctionId,
    start: Option<BlockId>,
) -> impl Iterator<Item = BlockId> {
    let next = |&id: &BlockId| {
        let edge = model.block(id).successors.first();
        Some(edge.filter(|_| branch_ending(model, id).is_none())?.to)
    };
    std::iter::successors(start, next).take(model.blocks_of(function).count())
}

fn branch_ending(model: &Model, block: BlockId) -> Option<BranchId> {
    model.branch_at(FileAddress(model.instructions(block).last()?.ip()))
}

fn blocks_after(model: &Model, outcome: OutcomeId) -> impl Iterator<Item = BlockId> {
    let function = model.branch_of(outcome).function;
    straight_blocks(model, function, model.outcome(outcome).destination)
}

/// The next decision of the same call, if it makes one.
pub(super) fn branch_after(model: &Model, outcome: OutcomeId) -> Option<BranchId> {
    branch_ending(model, blocks_after(model, outcome).last()?)
}

/// Whether a function is called between a decision and the next of the same call.
pub(crate) fn calls_after(model: &Model, outcome: OutcomeId) -> bool {
    let mut code = blocks_after(model, outcome).flat_map(|it| model.instructions(it));
    code.any(|it| it.mnemonic() == iced_x86::Mnemonic::Call)
}

/// A recursive call leads to the function's first decision.
pub(super) fn next_after(model: &Model, function: FunctionId, outcome: Option<OutcomeId>) -> Next {
    let entry = Some(model.entry_block(function));
    let start = outcome.map_or(entry, |outcome| model.outcome(outcome).destination);
    let blocks = Vec::from_iter(straight_blocks(model, function, start));
    let recurs = |&id: &BlockId| model.block(id).calls.contains(&function);
    match (blocks.iter().any(recurs), outcome) {
        (true, Some(_)) => next_after(model, function, None),
        (true, None) => Next::End,
        (false, _) => (blocks.last())
            .and_then(|&last| branch_ending(model, last))
            .map_or(Next::End, Next::Branch),
    }
}

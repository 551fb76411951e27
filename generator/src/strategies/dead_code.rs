//! Proves a mutant equivalent from the outcomes that are proved infeasible: it lies behind one, or
//! forces a branch the only way that it goes.

use iced_x86::Mnemonic;
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Change, Code};

use crate::goals::{Reason, State};
use crate::model::OutcomeId;
use crate::search::{Search, Subject};

/// It holds for every copy of the mutant's code that the subject can run.
pub(super) fn proof<S: Subject>(search: &Search<S>, mutant: u32) -> Option<Reason> {
    let model = &search.model;
    let variants = model.mutants()?.plantings[0].variants_of(mutant);
    let changes = variants.iter().flat_map(|variant| &variant.changes);
    let dead = changes.map(|change| behind(search, change).or_else(|| forced(search, change)));
    let mut proofs = Vec::from_iter(dead.collect::<Option<Vec<_>>>()?.into_iter().flatten());
    proofs.dedup();
    let claim = "it changes only what cannot run";
    (!proofs.is_empty()).then(|| Reason::Proved(format!("{claim}: {}", proofs.join("; "))))
}

fn infeasible<S: Subject>(search: &Search<S>, outcome: OutcomeId) -> Option<String> {
    let name = search.model.outcome_name(outcome);
    match &search.goals.account(search.goals.find(&name)?).state {
        State::Infeasible(reason) => Some(format!("{name} is infeasible, since {reason}")),
        _ => None,
    }
}

/// The proof of an outcome that is the only way into a block that dominates the change.
fn behind<S: Subject>(search: &Search<S>, change: &Change) -> Option<Vec<String>> {
    let model = &search.model;
    let mut dominators =
        std::iter::successors(model.block_at(change.at), |&it| model.block(it).dominator);
    dominators.find_map(|block| {
        let [before] = model.block(block).predecessors[..] else {
            return None;
        };
        model.block(block).dominator?;
        let edges = model.block(before).successors.iter();
        let ways = edges.filter(|edge| edge.to == block);
        ways.map(|edge| infeasible(search, edge.outcome?)).collect()
    })
}

/// The proof of the other outcome, if the change makes one conditional jump go a fixed way.
fn forced<S: Subject>(search: &Search<S>, change: &Change) -> Option<Vec<String>> {
    let model = &search.model;
    let ([before @ .., jump], [kept @ .., taken, fallen]) =
        (change.original.as_deref()?, &change.code[..])
    else {
        return None;
    };
    let branch = model.branch(model.branch_at(FileAddress(jump.ip()))?);
    let destination = Code::direct_target(fallen).filter(|_| fallen.mnemonic() == Mnemonic::Jmp)?;
    let is_straight = before.iter().all(|it| Code::direct_target(it).is_none());
    (is_straight && before == kept && Code::direct_target(taken) == Some(destination))
        .then_some(())?;
    let leads_elsewhere = |&outcome: &OutcomeId| {
        let block = model.outcome(outcome).destination;
        block.is_none_or(|block| model.block(block).start != destination)
    };
    let others = Vec::from_iter(branch.outcomes().filter(leads_elsewhere));
    (others.len() == 1 && !change.is_behind).then_some(())?;
    Some(vec![infeasible(search, others[0])?])
}

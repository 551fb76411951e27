//! The def-use pairs of a model, in the terms of the source.

mod naming;
mod reaching;
mod routes;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub(crate) use naming::{Definition, Namer, Use};
pub(crate) use reaching::{MAX_ARRIVALS, Reaching};
pub(crate) use routes::routes;

use super::access::{Accesses, ReadId, WriteId};
use crate::model::{Model, OutcomeId};

/// One write and one read of the machine code that make a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Link {
    /// None for the value from before the run.
    pub write: Option<WriteId>,
    pub read: ReadId,
    /// For a p-use, the way that its branch goes.
    pub outcome: Option<OutcomeId>,
}

/// What tells pairs apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PairName {
    pub variable: Arc<str>,
    pub definition: Definition,
    pub usage: Use,
}

/// A pair, and the links that a path may join it by.
#[derive(Debug)]
pub(crate) struct Pair {
    pub name: PairName,
    pub links: Vec<Link>,
}

/// Lists the pairs in the order of their uses. None if there are more than `most`.
pub(crate) fn list(
    model: &Model,
    accesses: &Accesses,
    namer: &Namer,
    reaching: &mut Reaching,
    most: usize,
) -> Option<Vec<Pair>> {
    let mut pairs: Vec<Pair> = Vec::new();
    let mut positions: FxHashMap<PairName, usize> = FxHashMap::default();
    let mut reads: Vec<ReadId> = (0..accesses.reads.len()).map(ReadId::at).collect();
    reads.sort_by_key(|&id| {
        let site = &accesses.read(id).site;
        (
            site.function,
            site.location.map(|at| (at.file, at.line)),
            site.instruction,
        )
    });
    for id in reads {
        let read = accesses.read(id);
        let outcomes = read
            .branches
            .iter()
            .flat_map(|&branch| model.branch(branch).outcomes());
        let outcomes: Vec<_> = outcomes
            .map(Some)
            .chain(read.branches.is_empty().then_some(None))
            .collect();
        for write in reaching.definitions(read) {
            for &outcome in &outcomes {
                let link = Link {
                    write,
                    read: id,
                    outcome,
                };
                let Some(name) = namer.name(link) else {
                    continue;
                };
                let position = *positions.entry(name).or_insert_with_key(|name| {
                    pairs.push(Pair {
                        name: name.clone(),
                        links: Vec::new(),
                    });
                    pairs.len() - 1
                });
                pairs[position].links.push(link);
            }
        }
        if pairs.len() > most {
            return None;
        }
    }
    Some(pairs)
}

//! The du-paths of a link: the ways from its write to its read that pass no block twice and no
//! redefinition (Rapps and Weyuker).

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{BlockId, Model, OutcomeId};

/// How many partial paths are looked at for each one asked for.
const EFFORT: usize = 256;

/// A block, and the address of an instruction in it.
type Point = (BlockId, u64);

/// The decisions of each path from `from` to `to`, shortest first, and whether those are all.
/// `kills` gives the redefinitions in each block.
pub(crate) fn routes(
    model: &Model,
    kills: &FxHashMap<BlockId, Vec<u64>>,
    from: Point,
    to: Point,
    most: usize,
) -> (Vec<Vec<OutcomeId>>, bool) {
    let is_clear = |block, after: u64, before: u64| {
        !kills
            .get(&block)
            .into_iter()
            .flatten()
            .any(|&kill| after < kill && kill < before)
    };
    if from.0 == to.0 && from.1 < to.1 {
        return (
            Vec::from_iter(is_clear(from.0, from.1, to.1).then(Vec::new)),
            true,
        );
    }
    if !is_clear(from.0, from.1, u64::MAX) || !is_clear(to.0, 0, to.1) {
        return (Vec::new(), true);
    }
    let passable = leading_to(model, to.0, |block| {
        block != from.0 && is_clear(block, 0, u64::MAX)
    });
    // A tree of partial paths, each a block, the outcome that led to it, and the path before.
    let mut steps: Vec<(BlockId, Option<OutcomeId>, usize)> = vec![(from.0, None, 0)];
    let mut queue = VecDeque::from([0]);
    let mut found = Vec::new();
    while let Some(last) = queue.pop_front() {
        for edge in &model.block(steps[last].0).successors {
            let mut path =
                std::iter::successors(Some(last), |&step| (step > 0).then(|| steps[step].2));
            if edge.to == to.0 {
                let mut route: Vec<OutcomeId> = path.filter_map(|step| steps[step].1).collect();
                route.reverse();
                route.extend(edge.outcome);
                found.push(route);
            } else if passable.contains(&edge.to) && !path.any(|step| steps[step].0 == edge.to) {
                queue.push_back(steps.len());
                steps.push((edge.to, edge.outcome, last));
            }
        }
        if found.len() > most || steps.len() > EFFORT * most + passable.len() {
            found.truncate(most);
            return (found, false);
        }
    }
    (found, true)
}

/// The blocks from which `end` is reached through blocks that are all `passable`.
fn leading_to(
    model: &Model,
    end: BlockId,
    passable: impl Fn(BlockId) -> bool,
) -> FxHashSet<BlockId> {
    let mut found = FxHashSet::default();
    let mut pending = vec![end];
    while let Some(block) = pending.pop() {
        let before = model.block(block).predecessors.iter();
        pending.extend(
            before.filter(|&&before| before != end && passable(before) && found.insert(before)),
        );
    }
    found
}

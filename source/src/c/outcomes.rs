//! The ways on which a test is true and false: those of its own fork, or of its parts' forks.

use rustc_hash::FxHashMap;

use super::model::{Kind, Parsed};
use crate::reading::Ways;

/// For each site whose sense is known, its fork and the true way.
pub(super) type Decided = FxHashMap<usize, (u32, u32)>;

/// Nothing if the site is no condition, or if any of its ways is not known. `has_fork` says whether
/// a site was compiled to one.
pub(super) fn of(
    parsed: &Parsed,
    site: usize,
    decided: &Decided,
    has_fork: &dyn Fn(usize) -> bool,
) -> Option<[Ways; 2]> {
    let leaf = |site: usize| match &parsed.sites[site].kind {
        Kind::Leaf(leaf) => Some(leaf),
        Kind::Switch(_) => None,
    };
    let whole = leaf(site).filter(|leaf| !leaf.is_arm && !leaf.is_asserted)?;
    let (mut ways, mut next) = ([Ways::new(), Ways::new()], site + 1);
    // A site comes behind its parts.
    while next
        > if whole.parts.is_empty() {
            site
        } else {
            whole.parts.start
        }
    {
        next -= 1;
        let Some(part) = leaf(next) else { continue };
        let sense = |goal: usize| {
            let is_it = |&it: &usize| it == goal || Some(it) == parsed.goals[goal].yields;
            whole.goals.iter().position(is_it)
        };
        let senses = part.goals.map(sense);
        match decided.get(&next) {
            Some(&(fork, way)) => {
                for (sense, way) in senses.into_iter().zip([way, 1 - way]) {
                    sense
                        .into_iter()
                        .for_each(|sense| ways[sense].push((fork, way)));
                }
                next = if part.parts.is_empty() {
                    next
                } else {
                    part.parts.start
                };
            }
            // The compiler knew which arm of a `?:` it is, as it does in a template's instance.
            None if !has_fork(next) && part.goals.iter().all(|&it| parsed.goals[it].is_tested) => {}
            None if part.parts.is_empty() && senses != [None; 2] => return None,
            None => {}
        }
    }
    // An arm whose value is not known has neither a site nor a way.
    let is_lost = |part: usize| {
        let goals = leaf(part).into_iter().flat_map(|leaf| leaf.goals);
        goals
            .map(|goal| &parsed.goals[goal])
            .any(|goal| goal.is_tested && goal.operand.is_empty() && goal.yields.is_none())
    };
    let is_whole = decided.contains_key(&site) || !whole.parts.clone().any(is_lost);
    (is_whole && ways.iter().any(|it| !it.is_empty())).then_some(ways)
}

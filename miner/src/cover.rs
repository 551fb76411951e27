//! Picks few sets that together hold every member of them all.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::bits::{Bits, DenseBits};

/// A test that [`minimal_cover`] may pick.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    /// What it covers, in any order. Memory grows with the highest number.
    pub features: &'a [u32],
    /// Of two that add as much, the cheaper is picked, and then the earlier.
    pub cost: u64,
    /// Picked whatever it adds.
    pub pinned: bool,
}

/// The indices of candidates that together have every feature, those that add most first. Unless
/// pinned, each has a feature that no other of them has.
pub fn minimal_cover(candidates: &[Candidate<'_>]) -> Vec<usize> {
    let bits = |candidate: &Candidate<'_>| candidate.features.iter().copied().collect();
    let sets: Vec<Bits> = candidates.iter().map(bits).collect();
    let costs: Vec<u64> = candidates.iter().map(|candidate| candidate.cost).collect();
    let all: Vec<usize> = (0..candidates.len()).collect();
    let pinned: Vec<usize> = all
        .iter()
        .copied()
        .filter(|&i| candidates[i].pinned)
        .collect();
    let family = Family {
        sets: &sets,
        costs: &costs,
    };
    let picked = family.cover(&all, &pinned);
    family.order(Vec::new(), &picked)
}

/// Sets with costs, named by index.
#[derive(Clone, Copy)]
pub(crate) struct Family<'a> {
    pub sets: &'a [Bits],
    pub costs: &'a [u64],
}

impl Family<'_> {
    /// `pinned`, and then few of the `candidates`, which together cover all the candidates.
    pub(crate) fn cover(self, candidates: &[usize], pinned: &[usize]) -> Vec<usize> {
        // The only holder of a member must be picked anyway, and picking it first spares others.
        let holders = self.holders(candidates);
        let is_sole_holder = |&&i: &&usize| {
            self.sets[i]
                .iter()
                .any(|member| holders[member as usize] == 1)
        };
        let mut picked = pinned.to_vec();
        picked.extend(
            self.others(candidates, pinned)
                .iter()
                .filter(is_sole_holder),
        );
        self.extend_greedily(&mut picked, candidates);
        self.drop_redundant(picked, pinned.len())
    }

    /// `first`, then the rest of `all`: at each step, the one that adds most.
    pub(crate) fn order(self, mut first: Vec<usize>, all: &[usize]) -> Vec<usize> {
        self.extend_greedily(&mut first, all);
        let mut rest = self.others(all, &first);
        rest.sort_unstable();
        first.extend(rest);
        first
    }

    /// Appends the candidate that adds most to `picked`, until none adds anything.
    pub(crate) fn extend_greedily(self, picked: &mut Vec<usize>, candidates: &[usize]) {
        let mut covered = DenseBits::union_of(picked.iter().map(|&i| &self.sets[i]));
        let entry = |i: usize, covered: &DenseBits| {
            (covered.missing(&self.sets[i]), Reverse((self.costs[i], i)))
        };
        let mut queue: BinaryHeap<_> = candidates.iter().map(|&i| entry(i, &covered)).collect();
        // Gains only fall, so an entry that is still the best once it is updated is the true best.
        while let Some((1.., Reverse((_, i)))) = queue.pop() {
            let updated = entry(i, &covered);
            if updated.0 == 0 {
                continue;
            }
            if queue.peek().is_some_and(|best| *best > updated) {
                queue.push(updated);
            } else {
                covered.add(&self.sets[i]);
                picked.push(i);
            }
        }
    }

    fn holders(self, among: &[usize]) -> Vec<u32> {
        holders(among.iter().map(|&i| &self.sets[i]))
    }

    /// Drops the picks that later ones made redundant, except the first `fixed`.
    fn drop_redundant(self, mut picked: Vec<usize>, fixed: usize) -> Vec<usize> {
        let mut holders = self.holders(&picked);
        let optional = picked.split_off(fixed);
        for i in optional.into_iter().rev() {
            let set = &self.sets[i];
            if set.iter().all(|member| holders[member as usize] > 1) {
                set.iter().for_each(|member| holders[member as usize] -= 1);
            } else {
                picked.push(i);
            }
        }
        picked
    }

    fn others(self, all: &[usize], excluded: &[usize]) -> Vec<usize> {
        let mut wanted = vec![true; self.sets.len()];
        for &i in excluded {
            wanted[i] = false;
        }
        all.iter().copied().filter(|&i| wanted[i]).collect()
    }
}

/// For each member, how many of `sets` hold it.
pub(crate) fn holders(sets: impl Iterator<Item: Borrow<Bits>>) -> Vec<u32> {
    let mut holders = Vec::new();
    for set in sets {
        let set = set.borrow();
        holders.resize(holders.len().max(set.bound()), 0);
        set.iter().for_each(|member| holders[member as usize] += 1);
    }
    holders
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::naive::seeded(300))]

        #[test]
        fn a_cover_is_complete_and_has_nothing_to_spare(
            tests in vec((vec((0..30u32).prop_map(|n| n * 7), 0..12), 0..3u64, prop::bool::weighted(0.1)), 0..25),
        ) {
            let candidates: Vec<_> = tests
                .iter()
                .map(|(features, cost, pinned)| Candidate { features, cost: *cost, pinned: *pinned })
                .collect();
            let picked = minimal_cover(&candidates);
            let union = |among: &[usize], except: Option<usize>| -> BTreeSet<u32> {
                let others = among.iter().filter(|&&i| Some(i) != except);
                others.flat_map(|&i| tests[i].0.clone()).collect()
            };
            let everything = union(&Vec::from_iter(0..tests.len()), None);
            prop_assert_eq!(&union(&picked, None), &everything);
            for (i, candidate) in candidates.iter().enumerate() {
                let needed = candidate.pinned || union(&picked, Some(i)) != everything;
                prop_assert_eq!(picked.iter().filter(|&&pick| pick == i).count(), usize::from(needed));
            }
        }
    }
}

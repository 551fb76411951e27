//! Finds the kept vectors near a given one, in a time that does not grow with their number.
//!
//! The first kept vectors are all compared. Later ones are found through a multi-index: the bits
//! are dealt into blocks, and two vectors that differ in fewer bits than there are blocks agree in
//! a whole block. A neighbour that is missed only means that one more run is kept.

use rustc_hash::FxHashMap;

use crate::bits::{Bits, Probe};
use crate::fold::mix;

/// Up to this many distinct kept vectors, the search is exact.
const COMPARED_IN_FULL: usize = 2048;
const MAX_BLOCKS: u32 = 32;
/// A value of a block that more vectors share than this says little, and takes no more of them.
const BUCKET_SIZE: usize = 64;

/// The vectors that have been kept, by their index in a list of distinct vectors.
pub(super) struct Neighbours<'a> {
    vectors: &'a [Bits],
    reach: u32,
    is_kept: Vec<bool>,
    first: Vec<usize>,
    buckets: FxHashMap<u64, Vec<u32>>,
}

impl<'a> Neighbours<'a> {
    pub(super) fn new(vectors: &'a [Bits], reach: u32) -> Self {
        Self {
            vectors,
            reach,
            is_kept: vec![false; vectors.len()],
            first: Vec::new(),
            buckets: FxHashMap::default(),
        }
    }

    pub(super) fn keep(&mut self, vector: usize) {
        if std::mem::replace(&mut self.is_kept[vector], true) {
            return;
        }
        if self.first.len() < COMPARED_IN_FULL {
            self.first.push(vector);
            return;
        }
        for key in self.block_keys(vector) {
            let bucket = self.buckets.entry(key).or_default();
            if bucket.len() < BUCKET_SIZE {
                bucket.push(vector as u32);
            }
        }
    }

    /// Kept vectors within reach of `vector`, with their distances. Keeping more never hides one.
    pub(super) fn within_reach(&self, vector: usize) -> impl Iterator<Item = (u32, usize)> + '_ {
        let itself = self.is_kept[vector].then_some(vector);
        let search = itself.is_none() && self.reach > 0;
        let first = if search { &self.first[..] } else { &[] };
        let keys = if search && !self.buckets.is_empty() {
            self.block_keys(vector)
        } else {
            Vec::new()
        };
        let later = keys
            .into_iter()
            .filter_map(|key| self.buckets.get(&key))
            .flatten();
        let candidates = itself
            .into_iter()
            .chain(first.iter().copied())
            .chain(later.map(|&kept| kept as usize));
        let (probe, len) = (
            Probe::new(&self.vectors[vector]),
            self.vectors[vector].len(),
        );
        candidates
            .filter(move |&kept| self.vectors[kept].len().abs_diff(len) <= self.reach)
            .map(move |kept| (probe.distance(&self.vectors[kept]), kept))
            .filter(|&(distance, _)| distance <= self.reach)
    }

    fn block_keys(&self, vector: usize) -> Vec<u64> {
        let blocks = MAX_BLOCKS.min(self.reach + 1);
        let mut keys: Vec<u64> = (0..blocks)
            .map(|block| mix(block.into(), u64::MAX))
            .collect();
        for bit in self.vectors[vector].iter() {
            let key = &mut keys[(bit % blocks) as usize];
            *key = mix(*key, bit.into());
        }
        keys
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn close_vectors_are_found_among_more_than_are_compared_in_full() {
        let count = 2 * COMPARED_IN_FULL;
        let random =
            |seed: usize| (0..200u32).filter(move |&bit| mix(seed as u64, bit.into()) & 1 == 1);
        let kept = (0..count).map(|seed| random(seed).collect());
        let near = (0..count).map(|seed| random(seed).skip(5).collect());
        let vectors: Vec<Bits> = kept.chain(near).collect();
        let mut neighbours = Neighbours::new(&vectors, 5);
        (0..count).for_each(|vector| neighbours.keep(vector));
        for seed in (0..count).step_by(7) {
            assert_eq!(
                neighbours.within_reach(count + seed).next(),
                Some((5, seed))
            );
        }
    }
}

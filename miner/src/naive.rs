//! Slow and obvious versions of the method, which the tests compare the real one with.

use std::collections::BTreeSet;

use proptest::test_runner::{Config, RngSeed};

/// Settings for a property test that tries the same cases every time.
pub(crate) fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A call with everything beneath it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Call(pub u32, pub Vec<Call>);

/// Deletes the repeat of a block of up to eight calls that ends first, until there is none.
pub(crate) fn fold(calls: &[Call]) -> Vec<Call> {
    let mut calls: Vec<Call> = calls
        .iter()
        .map(|call| Call(call.0, fold(&call.1)))
        .collect();
    'again: loop {
        for end in 0..=calls.len() {
            for block in 1..=(end / 2).min(8) {
                if calls[end - 2 * block..end - block] == calls[end - block..end] {
                    calls.drain(end - block..end);
                    continue 'again;
                }
            }
        }
        return calls;
    }
}

/// Every call at any depth, in order of entry.
pub(crate) fn flatten(calls: &[Call]) -> Vec<&Call> {
    calls
        .iter()
        .flat_map(|call| [vec![call], flatten(&call.1)].concat())
        .collect()
}

pub(crate) fn functions(calls: &[Call]) -> BTreeSet<u32> {
    flatten(calls).iter().map(|call| call.0).collect()
}

pub(crate) fn patterns(calls: &[Call]) -> BTreeSet<Call> {
    flatten(&fold(calls)).into_iter().cloned().collect()
}

/// The share of `nodes` that are in both sets or in neither.
pub(crate) fn similarity<T: Ord>(nodes: &BTreeSet<T>, a: &BTreeSet<T>, b: &BTreeSet<T>) -> f64 {
    let equal = nodes
        .iter()
        .filter(|node| a.contains(node) == b.contains(node));
    if nodes.is_empty() {
        1.0
    } else {
        equal.count() as f64 / nodes.len() as f64
    }
}

/// The lowest count in the range of `count`.
pub(crate) fn range(count: u64) -> u64 {
    match count {
        0..=3 => count,
        4..=7 => 4,
        8..=15 => 8,
        16..=31 => 16,
        32..=127 => 32,
        _ => 128,
    }
}

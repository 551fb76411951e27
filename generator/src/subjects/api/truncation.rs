//! Cuts the data of a search short, for the parsers that are told its length. That is where they read
//! too far, and it covers nothing new, so that the search itself seldom tries it.

use std::collections::BTreeSet;

use super::interface::{Api, Flavour, Role};
use super::sequence::{Composer, Sequence, Value};
use crate::Random;
use crate::subjects::bytes::buffer::Buffered;
use crate::subjects::words::{has_word, last_name};

const PARSING: [&str; 12] = [
    "parse",
    "load",
    "loadb",
    "decode",
    "read",
    "scan",
    "unpack",
    "deserialize",
    "execute",
    "feed",
    "decompress",
    "uncompress",
];
const LONGEST: usize = 96;
const RUNS: usize = 24_000;
/// A parser that no sequence of the corpus ends in is given the simplest of so many new ones.
const DRAWS: usize = 16;

/// Where the last call takes data with a length, if nothing is amiss.
fn position(api: &Api, sequence: &Sequence) -> Option<usize> {
    let last = sequence.calls.last()?;
    let is_plain =
        (sequence.calls.iter()).all(|it| it.failing == 0 && !it.values.contains(&Value::Null));
    let is_input = |it: &Role| matches!(it, Role::Data(it) if it.is_sized && !it.is_output && it.flavour == Flavour::Plain);
    let at = last.parameters(api).position(|it| is_input(&it.role))?;
    is_plain.then_some(at)
}

/// Each parser with each start of the data in `corpus`, the shortest first.
pub(super) fn truncated(
    composer: &Composer,
    corpus: &[&Sequence],
    random: &mut Random,
) -> Vec<Sequence> {
    let mut parsers = Vec::new();
    let is_parser =
        |&&it: &&usize| has_word(last_name(&composer.api.operations[it].name), &PARSING);
    for &operation in composer.callable.iter().filter(is_parser) {
        let known = corpus
            .iter()
            .filter(|it| it.calls.last().is_some_and(|it| it.operation == operation));
        let drawn = (0..DRAWS).map(|_| composer.sequence_for(operation, random));
        let all = known.map(|&it| it.clone()).chain(drawn);
        let fit = all.filter_map(|it| Some((position(&composer.api, &it)?, it)));
        parsers.extend(fit.min_by_key(|it| it.1.size()));
    }
    let data = corpus
        .iter()
        .flat_map(|it| it.buffers(false).into_iter().map(|buffer| it.bytes(buffer)));
    let starts =
        data.flat_map(|it| (1..=it.len().min(LONGEST)).map(move |length| (length, &it[..length])));
    let with = |bytes: &[u8], (position, sequence): &(usize, Sequence)| {
        let mut changed = sequence.clone();
        changed.call_mut(sequence.calls.len() - 1).values[*position] = Value::bytes(bytes);
        changed
    };
    let all = BTreeSet::from_iter(starts).into_iter();
    all.flat_map(|it| parsers.iter().map(move |parser| with(it.1, parser)))
        .take(RUNS)
        .collect()
}

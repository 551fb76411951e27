//! The inputs that are one step simpler than a given one.

use std::ops::Range;
use std::sync::Arc;

use crate::subjects::bytes::mutate::length_fields;
use crate::subjects::program::input::{Part, ProgramInput, Varied};

/// Each lacks a fault, a variable, an argument or a file, if that may vary or `is_added`, or a block
/// of data, the longest first.
pub(super) fn simpler(
    input: ProgramInput,
    varied: Varied,
    is_added: impl Fn(&Part) -> bool,
) -> Box<dyn Iterator<Item = ProgramInput>> {
    let input = Arc::new(input);
    let mut smaller = Vec::new();
    for position in (0..input.surroundings.faults.len()).filter(|_| varied.faults) {
        let fewer = smaller.push_mut(ProgramInput::clone(&input));
        Arc::make_mut(&mut fewer.surroundings)
            .faults
            .remove(position);
    }
    for (position, (name, value)) in input.surroundings.variables.iter().enumerate() {
        let fewer = smaller.push_mut(ProgramInput::clone(&input));
        Arc::make_mut(&mut fewer.surroundings)
            .variables
            .remove(position);
        let shorter = [value.len() / 2, value.len().saturating_sub(1)]
            .map(|it| &value.as_encoded_bytes()[..it]);
        let shorter = shorter
            .into_iter()
            .filter(|_| varied.variables && !value.is_empty());
        smaller.extend(shorter.filter_map(|it| input.with_variable(name, it)));
    }
    if varied.arguments {
        for (position, length) in (0..input.arguments.len()).flat_map(|at| [(at, 2), (at, 1)]) {
            let mut fewer = ProgramInput::clone(&input);
            if position + length <= input.arguments.len() {
                Arc::make_mut(&mut fewer.arguments).drain(position..position + length);
                smaller.push(fewer);
            }
        }
    }
    for part in (0..input.parts.len()).filter(|&it| varied.arguments || is_added(&input.parts[it]))
    {
        smaller
            .push_mut(ProgramInput::clone(&input))
            .parts
            .remove(part);
    }
    let longest = input
        .data_parts()
        .map(|part| input.parts[part].bytes.len())
        .max()
        .unwrap_or(0);
    let lengths = (0..=longest.next_power_of_two().ilog2())
        .rev()
        .map(|bits| 1 << bits);
    let parts: Vec<usize> = input.data_parts().collect();
    let cuts =
        lengths.flat_map(move |length| parts.clone().into_iter().map(move |part| (part, length)));
    let cuts = cuts.flat_map(move |(part, length)| without_blocks(input.clone(), part, length));
    Box::new(smaller.into_iter().chain(cuts))
}

/// From the end backwards, since what comes last is least often needed.
fn without_blocks(
    input: Arc<ProgramInput>,
    part: usize,
    length: usize,
) -> impl Iterator<Item = ProgramInput> {
    let total = input.parts[part].bytes.len();
    let ends = (1..=total)
        .rev()
        .step_by(length)
        .filter(move |_| length < 2 * total);
    ends.flat_map(move |end| without(&input, part, end.saturating_sub(length)..end))
}

/// Without `block`, and also with each byte that may be its length field made to fit.
fn without(input: &ProgramInput, part: usize, block: Range<usize>) -> Vec<ProgramInput> {
    let bytes = &input.parts[part].bytes;
    let rest = [&bytes[..block.start], &bytes[block.end..]].concat();
    let fitted = length_fields(bytes, &block)
        .into_iter()
        .take(2)
        .map(|field| {
            let mut rest = rest.clone();
            rest[field] -= block.len() as u8;
            rest
        });
    [rest.clone()]
        .into_iter()
        .chain(fitted)
        .map(|bytes| input.with_bytes(part, bytes))
        .collect()
}

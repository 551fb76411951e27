//! The inputs that are one step simpler than a given one.

use std::ops::Range;
use std::sync::Arc;

use crate::subjects::bytes::mutate::length_fields;
use crate::subjects::program::ProgramInput;

/// Each lacks an argument or a file, if those may vary, or a block of data, the longest first.
pub(crate) fn simpler(
    input: ProgramInput,
    arguments_vary: bool,
) -> impl Iterator<Item = ProgramInput> {
    let input = Arc::new(input);
    let mut smaller = Vec::new();
    if arguments_vary {
        for (position, length) in (0..input.arguments.len()).flat_map(|at| [(at, 2), (at, 1)]) {
            let mut fewer = ProgramInput::clone(&input);
            if position + length <= input.arguments.len() {
                Arc::make_mut(&mut fewer.arguments).drain(position..position + length);
                smaller.push(fewer);
            }
        }
        for part in 0..input.parts.len() {
            let mut fewer = ProgramInput::clone(&input);
            fewer.parts.remove(part);
            smaller.push(fewer);
        }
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
    smaller
        .into_iter()
        .chain(cuts.flat_map(move |(part, length)| without_blocks(input.clone(), part, length)))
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

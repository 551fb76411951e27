//! Byte gradients: finds which bytes each comparison depends on by changing one at a time, takes the
//! operand for a linear function of them, as in Wu's method, and solves for the wanted value.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::IteratorRandom;
use rustc_hash::FxHashMap;

use super::input_to_state::{offsets, wanted_values};
use crate::Random;
use crate::feedback::{Feedback, Operands};
use crate::model::{ComparisonId, ComparisonKind, Model};
use crate::subjects::bytes::buffer::{Buffer, Buffered};

/// How many bytes are changed in turn: the first so many of each buffer, the last, and some others.
const HEAD: usize = 96;
const TAIL: usize = 16;
const OTHERS: usize = 48;
const MAX_PERTURBATIONS: usize = 256;
/// How many executions of one comparison are followed.
const INSTANCES: u32 = 24;
const LONGEST_GROWTH: i128 = 64 << 10;

/// One small change to an input.
#[derive(Clone, Copy)]
pub(super) struct Perturbation {
    buffer: Buffer,
    /// The byte whose lowest bit is flipped; none for one more byte at the end.
    at: Option<usize>,
}

/// The perturbations for `input`, each with the input that it gives.
pub(super) fn perturbations<I: Buffered>(
    input: &I,
    buffers: &[Buffer],
    random: &mut Random,
) -> (Vec<Perturbation>, Vec<I>) {
    let mut perturbations = Vec::new();
    for &buffer in buffers {
        let length = buffer.of(input).len();
        let (head, tail) = (
            length.min(HEAD),
            length.saturating_sub(TAIL).max(length.min(HEAD)),
        );
        let others = if tail > head {
            random.random_range(head..tail)
        } else {
            tail
        };
        let places = (0..head)
            .chain(others..tail.min(others + OTHERS))
            .chain(tail..length);
        perturbations.extend(
            places
                .map(Some)
                .chain([None])
                .map(|at| Perturbation { buffer, at }),
        );
    }
    let perturbed = perturbations
        .into_iter()
        .sample(random, MAX_PERTURBATIONS.min(input.max_copies()))
        .into_iter()
        .filter_map(|one| {
            let bytes = one.buffer.of(input);
            let changed = match one.at {
                Some(at) => one.buffer.replace(input, at, 1, &[bytes[at] ^ 1]),
                None => one.buffer.replace(input, bytes.len(), 0, b"a"),
            };
            Some((one, changed?))
        });
    perturbed.unzip()
}

/// One execution of a comparison: which, and the how-manyth.
type Instance = (ComparisonId, u32);

fn instances<'a>(
    run: &'a Feedback,
    wanted: &'a [bool],
) -> impl Iterator<Item = (Instance, [u64; 2])> + 'a {
    let mut seen: FxHashMap<ComparisonId, u32> = FxHashMap::default();
    run.compared
        .iter()
        .filter(|compared| wanted[compared.comparison.index()])
        .filter_map(move |compared| {
            let Operands::Integers(left, right) = compared.operands else {
                return None;
            };
            let count = seen.entry(compared.comparison).or_default();
            *count += 1;
            (*count <= INSTANCES).then_some(((compared.comparison, *count), [left, right]))
        })
}

/// How much one operand changes with each unit of one byte, or of a buffer's length.
struct Term {
    of: Perturbation,
    gradient: i128,
}

/// Inputs that should turn the `wanted` comparisons another way.
pub(super) fn solve<I: Buffered>(
    model: &Model,
    (input, base): (&I, &Feedback),
    (perturbations, runs): (&[Perturbation], &[Feedback]),
    wanted: &[bool],
    should_stop: impl Fn() -> bool,
) -> Vec<I> {
    let before: FxHashMap<Instance, [u64; 2]> = instances(base, wanted).collect();
    let mut terms: BTreeMap<(Instance, usize), Vec<Term>> = BTreeMap::new();
    for (&one, run) in perturbations.iter().zip(runs) {
        let step = one
            .at
            .map_or(1, |at| 1 - 2 * i128::from(one.buffer.of(input)[at] & 1));
        for (instance, after) in instances(run, wanted) {
            let Some(before) = before.get(&instance) else {
                continue;
            };
            // A byte that moves both operands, like the data under a checksum, is of no use.
            let side = usize::from(before[0] == after[0]);
            if before[side] != after[side] && before[1 - side] == after[1 - side] {
                let gradient = i128::from(after[side].wrapping_sub(before[side]) as i64) * step;
                terms
                    .entry((instance, side))
                    .or_default()
                    .push(Term { of: one, gradient });
            }
        }
    }
    let mut solutions = Vec::new();
    for ((instance, side), mut terms) in terms {
        let (comparison, operands) = (model.comparison(instance.0), before[&instance]);
        let ComparisonKind::Integer { bytes, .. } = comparison.kind else {
            continue;
        };
        terms.sort_by_key(|term| std::cmp::Reverse(term.gradient.abs()));
        for value in wanted_values(comparison, operands[1 - side], offsets(model, comparison)) {
            let change = i128::from(value.wrapping_sub(operands[side]) as i64);
            if solutions.len() >= input.max_copies() || should_stop() {
                return solutions;
            }
            if change != 0 {
                solutions.extend(solve_one(input, &terms, change, 8 * u32::from(bytes)));
            }
        }
    }
    solutions
}

/// Ways to change an operand of `bits` bits by `change`: by all its bytes, by its length, or by one byte.
fn solve_one<I: Buffered>(
    input: &I,
    terms: &[Term],
    change: i128,
    bits: u32,
) -> impl Iterator<Item = I> {
    let buffer = terms[0].of.buffer;
    let bytes = buffer.of(input);
    let digits = terms
        .iter()
        .filter(|term| term.of.buffer == buffer)
        .filter_map(|term| Some((term.of.at?, term.gradient)));
    let digits: Vec<(usize, i128)> = digits.collect();
    let mut found = Vec::new();
    for wrap in [0, 1 << bits, -(1 << bits)] {
        found.extend(set_digits(bytes, &digits, change + wrap, b'0'..=b'9'));
        found.extend(set_digits(bytes, &digits, change + wrap, 0..=255));
    }
    if found.is_empty() {
        for &(at, gradient) in digits
            .iter()
            .rev()
            .take(4)
            .filter(|(_, gradient)| change % gradient == 0)
        {
            let mut changed = bytes.to_vec();
            changed[at] = changed[at].wrapping_add((change / gradient) as u8);
            found.push(changed);
        }
    }
    let mut found: Vec<I> = found
        .into_iter()
        .filter_map(|bytes| input.with(buffer, bytes))
        .collect();
    for term in terms
        .iter()
        .filter(|term| term.of.at.is_none() && change / term.gradient <= LONGEST_GROWTH)
    {
        let mut resized = term.of.buffer.of(input).to_vec();
        if let Ok(length) = usize::try_from(resized.len() as i128 + change / term.gradient) {
            resized.resize(length, b'a');
            found.extend(input.with(term.of.buffer, resized));
        }
    }
    found.into_iter()
}

/// Treats the bytes as the digits of a number, steepest first, each within `range`. That covers
/// fields of either byte order, decimal text, and sums.
fn set_digits(
    bytes: &[u8],
    digits: &[(usize, i128)],
    change: i128,
    range: std::ops::RangeInclusive<u8>,
) -> Option<Vec<u8>> {
    let (low, sign) = (i128::from(*range.start()), digits.first()?.1.signum());
    let digits: Vec<_> = digits
        .iter()
        .filter(|(at, gradient)| gradient.signum() == sign && range.contains(&bytes[*at]))
        .collect();
    let present: i128 = digits
        .iter()
        .map(|(at, gradient)| gradient.abs() * (i128::from(bytes[*at]) - low))
        .sum();
    let mut rest = Some(present + change * sign).filter(|&rest| rest >= 0)?;
    let mut changed = bytes.to_vec();
    for (at, gradient) in digits {
        let digit = (rest / gradient.abs()).min(i128::from(*range.end()) - low);
        changed[*at] = (low + digit) as u8;
        rest -= digit * gradient.abs();
    }
    (rest == 0).then_some(changed)
}

#[cfg(test)]
mod tests {
    use super::set_digits;

    #[test]
    fn decimal_text_and_binary_fields_are_set_to_the_wanted_value() {
        let decimal = set_digits(
            b"n=120",
            &[(2, 100), (3, 10), (4, 1)],
            857 - 120,
            b'0'..=b'9',
        );
        assert_eq!(decimal.as_deref(), Some(&b"n=857"[..]));
        let little_endian = set_digits(&[0xff, 0x01], &[(1, 256), (0, 1)], 0x1234 - 0x1ff, 0..=255);
        assert_eq!(little_endian, Some(vec![0x34, 0x12]));
        assert_eq!(set_digits(&[1], &[(0, 1)], 300, 0..=255), None);
    }
}

//! Checksums and lengths: fields of an input that must equal something computed from the rest of it.
//! A change to the rest breaks such a field, and the code behind it is lost unless it is repaired.

use rustc_hash::FxHashMap;

use super::Bytewise;
use super::buffer::{Buffer, Buffered, Encoding, occurrences};
use crate::Result;
use crate::feedback::{Detail, Feedback, Operands};
use crate::model::{ComparisonId, ComparisonKind, Condition, Model};
use crate::search::Search;

/// A comparison that runs more often than this is taken for part of a loop over the data.
const MAX_INSTANCES: usize = 8;
const MAX_SUSPECTS: usize = 96;
const PLACES: usize = 3;
/// Repairing one field can break another that covers it.
const REPAIR_ROUNDS: usize = 3;

/// A field that a comparison checks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ChecksumField {
    comparison: ComparisonId,
    /// Which execution of the comparison checks it.
    instance: usize,
    /// Which operand is read from the field.
    side: usize,
    bytes: u8,
    encoding: Encoding,
    buffer: Buffer,
    offset: usize,
    from_end: usize,
}

impl ChecksumField {
    fn operands(&self, run: &Feedback) -> Option<[u64; 2]> {
        let mut executions = run
            .compared
            .iter()
            .filter(|compared| compared.comparison == self.comparison);
        match executions.nth(self.instance)?.operands {
            Operands::Integers(left, right) => Some([left, right]),
            _ => None,
        }
    }

    /// `input` with both ends of the field changed, so that a field of another width shows.
    fn broken<I: Buffered>(&self, input: &I) -> I {
        let mut bytes = self.buffer.of(input).to_vec();
        bytes[self.offset] ^= 1;
        if let Encoding::LittleEndian(width @ 2..) | Encoding::BigEndian(width @ 2..) =
            self.encoding
        {
            bytes[self.offset + width - 1] ^= 1;
        }
        input
            .with(self.buffer, bytes)
            .unwrap_or_else(|| input.clone())
    }

    /// `input` with the field set to what `run` computed, if the two differed.
    fn repair<I: Buffered>(&self, input: &I, run: &Feedback) -> Option<I> {
        let operands = self.operands(run).filter(|[left, right]| left != right)?;
        let stored = self.encoding.encode(operands[self.side], self.bytes)?;
        let computed = self.encoding.encode(operands[1 - self.side], self.bytes)?;
        let bytes = self.buffer.of(input);
        let drift = |at: &usize| {
            at.abs_diff(self.offset)
                .min((bytes.len() - at).abs_diff(self.from_end))
        };
        let at = occurrences(bytes, &stored).min_by_key(drift)?;
        self.buffer.replace(input, at, stored.len(), &computed)
    }
}

/// The checksum fields of `input`, whose run with all operands is `base`. A suspect is a comparison of two
/// variables that were equal and whose value stands in the input. It is one if changing that
/// place changes one operand to match.
pub(crate) fn find<S: Bytewise>(
    search: &mut Search<S>,
    input: &S::Input,
    base: &Feedback,
) -> Result<Vec<ChecksumField>> {
    let suspects = suspects(&search.model, input, base);
    let broken: Vec<S::Input> = suspects.iter().map(|field| field.broken(input)).collect();
    let runs = search.run_with(&broken, Detail::OPERANDS)?;
    let mut fields: Vec<ChecksumField> = Vec::new();
    for ((suspect, broken), run) in suspects.iter().zip(&broken).zip(&runs) {
        let repairs = |field: &ChecksumField| field.repair(broken, run).as_ref() == Some(input);
        let is_known = fields.iter().any(|field| {
            (field.comparison, field.instance) == (suspect.comparison, suspect.instance)
        });
        let mut sides = (0..2).map(|side| ChecksumField { side, ..*suspect });
        fields.extend(sides.find(repairs).filter(|_| !is_known));
    }
    Ok(fields)
}

fn suspects(model: &Model, input: &impl Buffered, base: &Feedback) -> Vec<ChecksumField> {
    let mut executions: FxHashMap<ComparisonId, usize> = FxHashMap::default();
    let mut equal = Vec::new();
    for compared in base
        .compared
        .iter()
        .filter(|compared| tests_two_variables(model, compared.comparison))
    {
        let count = executions.entry(compared.comparison).or_default();
        if let Operands::Integers(left, right) = compared.operands
            && left == right
        {
            equal.push((compared.comparison, *count, left));
        }
        *count += 1;
    }
    equal.retain(|(comparison, ..)| executions[comparison] <= MAX_INSTANCES);
    let mut suspects = Vec::new();
    let most = MAX_SUSPECTS.min(input.max_copies());
    for (comparison, instance, value) in equal {
        if suspects.len() >= most {
            break;
        }
        let ComparisonKind::Integer { bytes, .. } = model.comparison(comparison).kind else {
            continue;
        };
        for (buffer, encoding) in input
            .buffers(false)
            .into_iter()
            .flat_map(|b| Encoding::up_to(bytes).map(move |e| (b, e)))
        {
            let (data, Some(pattern)) = (buffer.of(input), encoding.encode(value, bytes)) else {
                continue;
            };
            let places: Vec<usize> = occurrences(data, &pattern).collect();
            let ends = places
                .iter()
                .enumerate()
                .filter(|(nth, _)| *nth < PLACES - 1 || nth + 1 == places.len());
            suspects.extend(ends.map(|(_, &offset)| ChecksumField {
                comparison,
                instance,
                side: 0,
                bytes,
                encoding,
                buffer,
                offset,
                from_end: data.len() - offset,
            }));
        }
    }
    suspects.truncate(most);
    suspects
}

fn tests_two_variables(model: &Model, comparison: ComparisonId) -> bool {
    let comparison = model.comparison(comparison);
    let of_branches = comparison
        .branches
        .iter()
        .filter_map(|&branch| model.branch(branch).condition);
    let mut conditions = of_branches.chain(comparison.flags.iter().copied());
    !comparison.constant
        && conditions.any(|condition| matches!(condition, Condition::Equal | Condition::NotEqual))
}

/// Runs `inputs`, then repairs and runs again those that broke a checksum. Each is left as it last ran.
pub(crate) fn run_repaired<S: Bytewise>(
    search: &mut Search<S>,
    inputs: &mut [S::Input],
    fields: &[ChecksumField],
    detail: Detail,
) -> Result<Vec<Feedback>> {
    if fields.is_empty() {
        return search.run_with(inputs, detail);
    }
    let mut runs = search.run_with(inputs, Detail::OPERANDS)?;
    let mut pending: Vec<usize> = (0..runs.len()).collect();
    for _ in 0..REPAIR_ROUNDS {
        let repair = |index: usize| {
            let repair = |field: &ChecksumField| field.repair(&inputs[index], &runs[index]);
            Some((index, fields.iter().find_map(repair)?))
        };
        let repaired: Vec<S::Input>;
        (pending, repaired) = pending.into_iter().filter_map(repair).unzip();
        let again = search.run_with(&repaired, Detail::OPERANDS)?;
        for ((&index, input), run) in pending.iter().zip(repaired).zip(again) {
            (inputs[index], runs[index]) = (input, run);
        }
    }
    Ok(runs)
}

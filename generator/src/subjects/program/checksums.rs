//! Checksums and lengths: fields of an input that must equal something computed from the rest of it.
//! A change to the rest breaks such a seal, and the code behind it is lost unless it is mended.

use rustc_hash::FxHashMap;

use super::buffer::{Buffer, Encoding, occurrences};
use super::{Program, ProgramInput};
use crate::Result;
use crate::feedback::{Detail, Feedback, Operands};
use crate::model::{ComparisonId, ComparisonKind, Condition, Model};
use crate::search::Search;

/// A comparison that runs more often than this is taken for part of a loop over the data.
const MAX_INSTANCES: usize = 8;
const MAX_SUSPECTS: usize = 96;
const PLACES: usize = 3;
/// Mending one seal can break another that covers it.
const MENDING_ROUNDS: usize = 3;

/// A field that a comparison checks.
#[derive(Clone, Debug)]
pub(crate) struct Seal {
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

impl Seal {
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
    fn broken(&self, input: &ProgramInput) -> ProgramInput {
        let mut bytes = self.buffer.of(input).to_vec();
        bytes[self.offset] ^= 1;
        if let Encoding::LittleEndian(width @ 2..) | Encoding::BigEndian(width @ 2..) =
            self.encoding
        {
            bytes[self.offset + width - 1] ^= 1;
        }
        self.buffer
            .with(input, bytes)
            .unwrap_or_else(|| input.clone())
    }

    /// `input` with the field set to what `run` computed, if the two differed.
    fn mend(&self, input: &ProgramInput, run: &Feedback) -> Option<ProgramInput> {
        let operands = self.operands(run).filter(|[left, right]| left != right)?;
        let stored = self.encoding.encode(operands[self.side], self.bytes)?;
        let computed = self.encoding.encode(operands[1 - self.side], self.bytes)?;
        let bytes = self.buffer.of(input);
        let drift = |at: &usize| {
            at.abs_diff(self.offset)
                .min((bytes.len() - at).abs_diff(self.from_end))
        };
        self.buffer.replace(
            input,
            occurrences(bytes, &stored).min_by_key(drift)?,
            stored.len(),
            &computed,
        )
    }
}

/// The seals of `input`, whose run with all operands is `base`. A suspect is a comparison of two
/// variables that were equal and whose value stands in the input. It is a seal if changing that
/// place changes one operand to match.
pub(crate) fn find(
    search: &mut Search<Program>,
    input: &ProgramInput,
    base: &Feedback,
) -> Result<Vec<Seal>> {
    let suspects = suspects(&search.model, input, base);
    let broken: Vec<ProgramInput> = suspects.iter().map(|seal| seal.broken(input)).collect();
    let runs = search.run_with(&broken, Detail::OPERANDS)?;
    let mut seals: Vec<Seal> = Vec::new();
    for ((suspect, broken), run) in suspects.iter().zip(&broken).zip(&runs) {
        let mends = |seal: &Seal| seal.mend(broken, run).as_ref() == Some(input);
        let is_known = seals
            .iter()
            .any(|seal| (seal.comparison, seal.instance) == (suspect.comparison, suspect.instance));
        seals.extend(
            (0..2)
                .map(|side| Seal {
                    side,
                    ..suspect.clone()
                })
                .find(mends)
                .filter(|_| !is_known),
        );
    }
    Ok(seals)
}

fn suspects(model: &Model, input: &ProgramInput, base: &Feedback) -> Vec<Seal> {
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
    for (comparison, instance, value) in equal {
        let ComparisonKind::Integer { bytes, .. } = model.comparison(comparison).kind else {
            continue;
        };
        for (buffer, encoding) in Buffer::all(input, false)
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
            suspects.extend(ends.map(|(_, &offset)| Seal {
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
    suspects.truncate(MAX_SUSPECTS);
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

/// Runs `inputs`, then mends and runs again those that broke a seal. Each is left as it last ran.
pub(crate) fn run_mended(
    search: &mut Search<Program>,
    inputs: &mut [ProgramInput],
    seals: &[Seal],
    detail: Detail,
) -> Result<Vec<Feedback>> {
    if seals.is_empty() {
        return search.run_with(inputs, detail);
    }
    let mut runs = search.run_with(inputs, Detail::OPERANDS)?;
    let mut pending: Vec<usize> = (0..runs.len()).collect();
    for _ in 0..MENDING_ROUNDS {
        let mend = |index: usize| {
            Some((
                index,
                seals
                    .iter()
                    .find_map(|seal| seal.mend(&inputs[index], &runs[index]))?,
            ))
        };
        let mended: Vec<ProgramInput>;
        (pending, mended) = pending.into_iter().filter_map(mend).unzip();
        let again = search.run_with(&mended, Detail::OPERANDS)?;
        for ((&index, input), run) in pending.iter().zip(mended).zip(again) {
            (inputs[index], runs[index]) = (input, run);
        }
    }
    Ok(runs)
}

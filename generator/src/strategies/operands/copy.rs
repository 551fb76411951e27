//! Where one operand of a comparison stands in the input, writes the other in its place, as in
//! RedQueen (Aschermann et al.).

use rand::seq::IteratorRandom;

use crate::Random;
use crate::feedback::{ComparedBytes, Operands};
use crate::model::{Comparison, ComparisonKind, Model};
use crate::subjects::program::ProgramInput;
use crate::subjects::program::buffer::{Buffer, Encoding, occurrences};

/// In how many places one value is tried, if it stands in more.
const PLACES: usize = 6;
const LARGEST_TABLE: u64 = 255;

/// The values worth giving one operand, if the other is `other`.
pub(super) fn wanted_values(model: &Model, comparison: &Comparison, other: u64) -> Vec<u64> {
    if comparison.guards_table && other <= LARGEST_TABLE {
        return (0..=other + 1).collect();
    }
    let of_branches = comparison
        .branches
        .iter()
        .filter_map(|&branch| model.branch(branch).condition);
    if of_branches
        .chain(comparison.flags.iter().copied())
        .any(|condition| condition.is_signed().is_some())
    {
        vec![other, other.wrapping_add(1), other.wrapping_sub(1)]
    } else {
        vec![other]
    }
}

pub(super) struct Copier<'a> {
    pub model: &'a Model,
    pub input: &'a ProgramInput,
    pub buffers: &'a [Buffer],
    pub random: &'a mut Random,
    pub candidates: Vec<ProgramInput>,
}

impl Copier<'_> {
    /// Adds the candidates for one execution of a comparison.
    pub(super) fn copy(&mut self, comparison: &Comparison, operands: &Operands) {
        match (operands, comparison.kind) {
            (&Operands::Integers(left, right), ComparisonKind::Integer { bytes, .. }) => {
                self.copy_integer(left, &wanted_values(self.model, comparison, right), bytes);
                if !comparison.constant {
                    self.copy_integer(right, &wanted_values(self.model, comparison, left), bytes);
                }
            }
            (&Operands::Floats(left, right), kind) => {
                self.copy_float(left, right, kind);
                self.copy_float(right, left, kind);
            }
            (Operands::Bytes(bytes), _) => {
                let ComparedBytes { left, right } = &**bytes;
                self.copy_bytes(left, right);
                self.copy_bytes(right, left);
            }
            _ => {}
        }
    }

    /// Says whether `old` stands anywhere.
    fn substitute(&mut self, old: &[u8], new: &[Vec<u8>]) -> bool {
        let input = self.input;
        let places = self
            .buffers
            .iter()
            .flat_map(|&buffer| occurrences(buffer.of(input), old).map(move |at| (buffer, at)));
        let places = places.sample(self.random, (PLACES * 3 / new.len().max(3)).max(1));
        for &(buffer, at) in &places {
            let changed = new
                .iter()
                .filter(|new| *new != old)
                .filter_map(|new| buffer.replace(input, at, old.len(), new));
            self.candidates.extend(changed);
        }
        !places.is_empty()
    }

    fn copy_integer(&mut self, old: u64, wanted: &[u64], bytes: u8) {
        for encoding in Encoding::up_to(bytes) {
            let new: Vec<Vec<u8>> = wanted
                .iter()
                .filter_map(|&value| encoding.encode(value, bytes))
                .collect();
            if let Some(old) = encoding.encode(old, bytes).filter(|_| !new.is_empty()) {
                let is_whole_word = bytes > 1 && encoding == Encoding::LittleEndian(bytes.into());
                if !self.substitute(&old, &new) && is_whole_word {
                    self.extend(&old, &new[0]);
                }
            }
        }
    }

    /// A word that was read across the end of the input holds its last bytes, and then zeros.
    fn extend(&mut self, old: &[u8], new: &[u8]) {
        let length = old
            .iter()
            .rposition(|&byte| byte != 0)
            .map_or(0, |last| last + 1);
        for &buffer in self.buffers {
            if let Some(head) = buffer.of(self.input).strip_suffix(&old[..length]) {
                self.candidates
                    .extend(buffer.replace(self.input, head.len(), length, new));
            }
        }
    }

    fn copy_float(&mut self, old: f64, new: f64, kind: ComparisonKind) {
        let near = [
            new,
            new + new.abs().max(1.0) / 8.0,
            new - new.abs().max(1.0) / 8.0,
        ];
        let binary = |value: f64| match kind {
            ComparisonKind::Float => (value as f32).to_le_bytes().to_vec(),
            _ => value.to_le_bytes().to_vec(),
        };
        self.substitute(&binary(old), &near.map(binary));
        self.substitute(
            old.to_string().as_bytes(),
            &near.map(|value| format!("{value:?}").into_bytes()),
        );
    }

    /// The operand may run on past the end of the input, or have been cut out of a longer word.
    fn copy_bytes(&mut self, old: &[u8], new: &[u8]) {
        let new = [new.to_vec()];
        let shorter = [
            old.len(),
            old.len().min(new[0].len()),
            old.len().min(4),
            old.len().min(2),
        ];
        let is_found = shorter
            .into_iter()
            .any(|length| length > 0 && self.substitute(&old[..length], &new));
        if !is_found && old.iter().all(|&byte| byte == 0) {
            let appended = self.buffers.iter().filter_map(|&buffer| {
                buffer.replace(self.input, buffer.of(self.input).len(), 0, &new[0])
            });
            self.candidates.extend(appended);
        }
    }
}

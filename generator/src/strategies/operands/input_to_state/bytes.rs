//! Finds operands among the bytes of an input, in each encoding that they may have there.

use rand::seq::IteratorRandom;

use super::{InputToState, LARGEST_TABLE, MAX_PLACES};
use crate::Random;
use crate::model::{Comparison, ComparisonKind};
use crate::subjects::bytes::buffer::{Buffer, Buffered, Encoding, occurrences};

/// The values worth giving one operand, if the other is `other`.
pub(crate) fn wanted_values(comparison: &Comparison, other: u64, offsets: &[i64]) -> Vec<u64> {
    if comparison.guards_table && other <= LARGEST_TABLE {
        return (0..=other + 1).collect();
    }
    (offsets.iter().map(|&by| other.wrapping_add_signed(by))).collect()
}

pub(crate) struct InBuffers<'a, I> {
    pub input: &'a I,
    pub buffers: &'a [Buffer],
    pub random: &'a mut Random,
    pub candidates: Vec<I>,
}

impl<I: Buffered> InBuffers<'_, I> {
    /// Says whether `old` stands anywhere.
    fn substitute(&mut self, old: &[u8], new: &[Vec<u8>]) -> bool {
        let input = self.input;
        let places = self
            .buffers
            .iter()
            .flat_map(|&buffer| occurrences(buffer.of(input), old).map(move |at| (buffer, at)));
        let places = places.sample(self.random, (MAX_PLACES * 3 / new.len().max(3)).max(1));
        for &(buffer, at) in &places {
            let changed = new
                .iter()
                .filter(|new| *new != old)
                .filter_map(|new| buffer.replace(input, at, old.len(), new));
            let room = input.max_copies().saturating_sub(self.candidates.len());
            self.candidates.extend(changed.take(room));
        }
        !places.is_empty()
    }

    fn integer(&mut self, old: u64, wanted: &[u64], bytes: u8) {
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
        let has_room = self.candidates.len() < self.input.max_copies();
        for &buffer in self.buffers.iter().filter(|_| has_room) {
            if let Some(head) = buffer.of(self.input).strip_suffix(&old[..length]) {
                self.candidates
                    .extend(buffer.replace(self.input, head.len(), length, new));
            }
        }
    }
}

impl<I: Buffered> InputToState for InBuffers<'_, I> {
    fn integers(&mut self, of: &Comparison, pairs: &[(u64, u64)], offsets: &[i64], bytes: u8) {
        for &(seen, other) in pairs {
            self.integer(seen, &wanted_values(of, other, offsets), bytes);
        }
    }

    fn floats(&mut self, of: &Comparison, pairs: [(f64, f64); 2], _: &[i64]) {
        let binary = |value: f64| match of.kind {
            ComparisonKind::Float => (value as f32).to_le_bytes().to_vec(),
            _ => value.to_le_bytes().to_vec(),
        };
        let decimal = |value: f64| format!("{value:?}").into_bytes();
        for (old, new) in pairs {
            let step = new.abs().max(1.0) / 8.0;
            let near = [new, new + step, new - step];
            self.substitute(&binary(old), &near.map(binary));
            self.substitute(old.to_string().as_bytes(), &near.map(decimal));
        }
    }

    /// The operand may run on past the end of the input, or have been cut out of a longer word.
    fn text(&mut self, old: &[u8], new: &[u8]) {
        let new = [new.to_vec()];
        let shorter = [usize::MAX, new[0].len(), 4, 2].map(|most| old.len().min(most));
        let is_found = shorter
            .into_iter()
            .any(|length| length > 0 && self.substitute(&old[..length], &new));
        let has_room = self.candidates.len() < self.input.max_copies();
        if !is_found && has_room && old.iter().all(|&byte| byte == 0) {
            let appended = self.buffers.iter().filter_map(|&buffer| {
                buffer.replace(self.input, buffer.of(self.input).len(), 0, &new[0])
            });
            self.candidates.extend(appended);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::feedback::{ComparedBytes, Operands};
    use crate::random::{seeded_cases, stream};
    use crate::subjects::program::ProgramInput;

    const WORD: ComparisonKind = ComparisonKind::Integer {
        bytes: 4,
        signed: false,
    };

    /// What stdin becomes, if a run on `data` compared `operands`, the right one a constant.
    fn replaced(data: &[u8], operands: Operands, offsets: &[i64]) -> Vec<Vec<u8>> {
        let comparison = Comparison {
            kind: WORD,
            branches: Vec::new(),
            flags: Vec::new(),
            constant: true,
            guards_table: false,
        };
        let input = ProgramInput::default().with_main_data(data.to_vec());
        let mut replacer = InBuffers {
            input: &input,
            buffers: &[Buffer::Part(0)],
            random: &mut stream(1, "test"),
            candidates: Vec::new(),
        };
        replacer.replace_operands(&comparison, &operands, offsets);
        replacer
            .candidates
            .iter()
            .map(|input| input.parts[0].bytes.to_vec())
            .collect()
    }

    proptest! {
        #![proptest_config(seeded_cases(256))]

        #[test]
        fn a_field_gets_the_other_operand_in_its_own_encoding(
            head in "[a-z]{0,9}", tail in "[a-z]{0,9}", seen in 1u32 << 24..1 << 25, wanted in 1u32 << 25..1 << 30,
        ) {
            let encodings: [fn(u32) -> Vec<u8>; 3] =
                [|n| n.to_le_bytes().into(), |n| n.to_be_bytes().into(), |n| n.to_string().into()];
            for encode in encodings {
                let holding = |value| [head.as_bytes(), &encode(value), tail.as_bytes()].concat();
                let operands = Operands::Integers(seen.into(), wanted.into());
                let candidates = replaced(&holding(seen), operands, &[0, 1, -1]);
                for value in [wanted - 1, wanted, wanted + 1] {
                    prop_assert!(candidates.contains(&holding(value)));
                }
            }
        }
    }

    #[test]
    fn a_constant_is_not_looked_for() {
        assert!(replaced(b"a 77 b", Operands::Integers(1234, 77), &[0]).is_empty());
    }

    #[test]
    fn a_word_read_across_the_end_makes_the_input_longer() {
        let operands = Operands::Integers(0x6261, u32::from_le_bytes(*b"RIFF").into());
        assert!(replaced(b"..ab", operands, &[0]).contains(&b"..RIFF".to_vec()));
    }

    #[test]
    fn a_word_of_text_becomes_the_keyword_that_it_was_compared_with() {
        let (left, right) = (b"abc".to_vec(), b"while".to_vec());
        let operands = Operands::Bytes(Box::new(ComparedBytes { left, right }));
        assert_eq!(replaced(b"x abc y", operands, &[0]), [b"x while y"]);
    }
}

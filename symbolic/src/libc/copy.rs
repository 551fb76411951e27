//! The functions that copy and fill.

use super::{Call, Library};
use crate::Term;

/// The most bytes of a known length, and of an unknown one, that a summary writes.
const KNOWN_BYTES: u64 = 1 << 16;
const UNKNOWN_BYTES: u64 = 64;

impl<L: Library> Call<'_, L> {
    /// The offsets and sizes of pieces that cover `length` bytes: whole words where it is known.
    fn pieces(&mut self, length: Term) -> Option<Vec<(u64, u8)>> {
        let Some(known) = length.value() else {
            return Some(
                (0..self.library.bound(length, UNKNOWN_BYTES)?)
                    .map(|offset| (offset, 1))
                    .collect(),
            );
        };
        let words = (0..known / 8).map(|word| (8 * word, 8));
        (known <= KNOWN_BYTES).then(|| {
            words
                .chain((known / 8 * 8..known).map(|offset| (offset, 1)))
                .collect()
        })
    }

    /// Writes those of the values whose offsets lie below `length`.
    fn write(&mut self, start: Term, length: Term, values: Vec<(u64, Term)>) {
        let terms = self.terms;
        for (offset, value) in values {
            let (address, is_inside) = (
                terms.offset(start, offset),
                terms.ult(Term::word(offset), length),
            );
            let value = if is_inside == Term::TRUE {
                value
            } else {
                terms.ite(is_inside, value, self.library.load(address, 1))
            };
            self.library.store(address, value);
        }
    }

    pub(super) fn copy(&mut self, to: Term, from: Term, length: Term) -> Option<()> {
        let pieces = self.pieces(length)?.into_iter();
        let values = pieces
            .map(|(offset, bytes)| {
                (
                    offset,
                    self.library.load(self.terms.offset(from, offset), bytes),
                )
            })
            .collect();
        self.write(to, length, values);
        Some(())
    }

    pub(super) fn fill(&mut self, start: Term, byte: Term, length: Term) -> Option<()> {
        let word = (0..3).fold(byte, |part, _| self.terms.concat(part, part));
        let values = self
            .pieces(length)?
            .into_iter()
            .map(|(offset, bytes)| (offset, if bytes == 1 { byte } else { word }))
            .collect();
        self.write(start, length, values);
        Some(())
    }

    /// Gives the text's length.
    pub(super) fn copy_text(&mut self, to: Term, from: Term) -> Option<Term> {
        let length = self.length(from, Term::word(u64::MAX));
        self.copy(to, from, self.terms.offset(length, 1))
            .map(|()| length)
    }

    pub(super) fn copy_padded(&mut self, to: Term, from: Term, length: Term) -> Option<()> {
        let (terms, mut has_ended) = (self.terms, Term::FALSE);
        let count = self.library.bound(
            length,
            if length.value().is_some() {
                16 * UNKNOWN_BYTES
            } else {
                UNKNOWN_BYTES
            },
        )?;
        let values = (0..count).map(|offset| {
            let byte = if has_ended == Term::TRUE {
                Term::constant(0, 8)
            } else {
                self.byte(from, offset)
            };
            has_ended = terms.or(has_ended, terms.is_zero(byte));
            (offset, terms.ite(has_ended, byte.like(0), byte))
        });
        let values = values.collect();
        self.write(to, length, values);
        Some(())
    }

    pub(super) fn append(&mut self, to: Term, from: Term) -> Option<()> {
        let length = self.length(to, Term::word(u64::MAX)).value()?;
        self.copy_text(self.terms.offset(to, length), from)
            .map(drop)
    }

    pub(super) fn duplicate(&mut self, text: Term) -> Option<Term> {
        let block = self.library.allocate()?;
        self.copy_text(block, text).map(|_| block)
    }
}

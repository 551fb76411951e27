//! SSE instructions that move and rearrange data.

use iced_x86::Mnemonic;

use super::{Bus, Execution};
use crate::term::{Term, Terms};

impl<B: Bus> Execution<'_, B> {
    pub(super) fn sse_move(&mut self) -> Option<()> {
        use Mnemonic::*;
        let between_registers = self.is_vector(0) && self.is_vector(1);
        match self.mnemonic {
            Movss if between_registers => self.move_lane(32, 0, 0),
            Movsd if between_registers => self.move_lane(64, 0, 0),
            Movaps | Movups | Movapd | Movupd | Movdqa | Movdqu | Lddqu | Movntdq | Movntps
            | Movntpd | Movntdqa | Movss | Movsd => {
                let value = self.read_vector(1);
                self.write_vector(value);
            }
            Movd | Movq => {
                let [low, _] = self.read_vector(1);
                self.write_vector([low, Term::word(0)]);
            }
            Movlps | Movlpd => self.move_lane(64, 0, 0),
            Movhps | Movhpd if self.is_memory(0) => self.move_lane(64, 1, 0),
            Movhps | Movhpd | Movlhps => self.move_lane(64, 0, 1),
            Movhlps => self.move_lane(64, 1, 0),
            Pinsrb => self.move_lane(8, 0, self.selector() % 16),
            Pinsrw => self.move_lane(16, 0, self.selector() % 8),
            Pinsrd => self.move_lane(32, 0, self.selector() % 4),
            Pinsrq => self.move_lane(64, 0, self.selector() % 2),
            Pextrb => self.move_lane(8, self.selector() % 16, 0),
            Pextrw => self.move_lane(16, self.selector() % 8, 0),
            Pextrd | Extractps => self.move_lane(32, self.selector() % 4, 0),
            Pextrq => self.move_lane(64, self.selector() % 2, 0),
            Insertps => self.insert_float(),
            Pblendw => self.blend(16),
            Blendps => self.blend(32),
            Blendpd => self.blend(64),
            Pblendvb => self.blend_by_signs(8),
            Blendvps => self.blend_by_signs(32),
            Blendvpd => self.blend_by_signs(64),
            Pshufb => self.shuffle_bytes(),
            Palignr => {
                let bytes = [self.lanes(1, 8), self.lanes(0, 8)].concat();
                let rest = bytes
                    .into_iter()
                    .skip(self.selector())
                    .chain([Term::constant(0, 8)]);
                self.set_lanes(rest.take(16));
            }
            Punpcklbw => self.interleave(8, 0),
            Punpcklwd => self.interleave(16, 0),
            Punpckldq | Unpcklps => self.interleave(32, 0),
            Punpcklqdq | Unpcklpd => self.interleave(64, 0),
            Punpckhbw => self.interleave(8, 8),
            Punpckhwd => self.interleave(16, 4),
            Punpckhdq | Unpckhps => self.interleave(32, 2),
            Punpckhqdq | Unpckhpd => self.interleave(64, 1),
            Pshufd | Pshuflw | Pshufhw | Shufps | Shufpd | Movddup | Movsldup | Movshdup => {
                self.shuffle()
            }
            Pslldq | Psrldq => self.shift_bytes(),
            _ => return None,
        }
        Some(())
    }

    pub(super) fn selector(&self) -> usize {
        self.instruction.immediate8().into()
    }

    fn move_lane(&mut self, width: u8, from: usize, to: usize) {
        let value = self.lanes(1, width)[from];
        if !self.is_vector(0) {
            return self.write(0, self.terms.zext(value, self.width(0)));
        }
        let mut lanes = self.lanes(0, width);
        lanes[to] = value;
        self.set_lanes(lanes);
    }

    fn interleave(&mut self, width: u8, first: usize) {
        let (a, b) = (self.lanes(0, width), self.lanes(1, width));
        self.set_lanes((first..first + a.len() / 2).flat_map(|lane| [a[lane], b[lane]]));
    }

    fn shuffle(&mut self) {
        use Mnemonic::*;
        let (mnemonic, selector, half) = (self.mnemonic, self.selector(), self.half);
        let width = match mnemonic {
            Pshuflw | Pshufhw => 16,
            Pshufd | Shufps | Movsldup | Movshdup => 32,
            _ => 64,
        };
        let (a, b) = (self.lanes(0, width), self.lanes(1, width));
        let chosen = |lane: usize| selector >> (2 * (lane % 4)) & 3;
        self.set_lanes((0..a.len()).map(|lane| match (mnemonic, lane) {
            (Movddup, _) => b[0],
            (Movsldup, _) => b[lane & !1],
            (Movshdup, _) => b[lane | 1],
            (Shufpd, 0) => a[selector >> (2 * half) & 1],
            (Shufpd, _) => b[selector >> (2 * half + 1) & 1],
            (Shufps, 0 | 1) => a[chosen(lane)],
            (Pshuflw, 4..) | (Pshufhw, ..4) => b[lane],
            _ => b[lane / 4 * 4 + chosen(lane)],
        }));
    }

    fn shift_bytes(&mut self) {
        let (bytes, count) = (self.lanes(0, 8), self.selector());
        let is_left = self.mnemonic == Mnemonic::Pslldq;
        let source = |lane: usize| {
            if is_left {
                lane.wrapping_sub(count)
            } else {
                lane + count
            }
        };
        self.set_lanes((0..16).map(|lane| {
            bytes
                .get(source(lane))
                .copied()
                .unwrap_or(Term::constant(0, 8))
        }));
    }

    fn insert_float(&mut self) {
        let selector = self.selector();
        let from = if self.is_memory(1) { 0 } else { selector >> 6 };
        let mut lanes = self.lanes(0, 32);
        lanes[selector >> 4 & 3] = self.lanes(1, 32)[from];
        self.set_lanes((0..4).map(|it| {
            if selector >> it & 1 == 0 {
                lanes[it]
            } else {
                lanes[it].like(0)
            }
        }));
    }

    fn blend(&mut self, width: u8) {
        let (a, b) = (self.lanes(0, width), self.lanes(1, width));
        let selector = self.selector() >> (self.half as usize * a.len() % 8);
        self.set_lanes((0..a.len()).map(|lane| [a[lane], b[lane]][selector >> lane & 1]));
    }

    /// SSE has the signs in XMM0.
    fn blend_by_signs(&mut self, width: u8) {
        let (terms, a, b) = (self.terms, self.lanes(0, width), self.lanes(1, width));
        let signs = if self.skipped == 0 {
            self.cpu.vectors[0]
        } else {
            self.read_vector(2)
        };
        let per_word = usize::from(64 / width);
        let sign = |lane: usize| {
            terms.bit(
                signs[lane / per_word],
                (lane % per_word) as u8 * width + (width - 1),
            )
        };
        self.set_lanes((0..a.len()).map(|lane| terms.ite(sign(lane), b[lane], a[lane])));
    }

    fn shuffle_bytes(&mut self) {
        let (terms, bytes, indices) = (self.terms, self.lanes(0, 8), self.lanes(1, 8));
        let pick = |index: Term| {
            terms.ite(
                terms.sign(index),
                index.like(0),
                select(terms, &bytes, index),
            )
        };
        self.set_lanes(indices.into_iter().map(pick));
    }
}

/// The value that the low bits of `index` pick, among a power of two.
pub(super) fn select(terms: &Terms, values: &[Term], index: Term) -> Term {
    match values.split_at(values.len() / 2) {
        ([], [only]) => *only,
        (low, high) => {
            let is_high = terms.bit(index, low.len().ilog2() as u8);
            terms.ite(
                is_high,
                select(terms, high, index),
                select(terms, low, index),
            )
        }
    }
}

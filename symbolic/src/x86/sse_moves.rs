//! SSE instructions that move and rearrange data.

use iced_x86::Mnemonic;

use super::{Bus, Execution};
use crate::term::Term;

impl<B: Bus> Execution<'_, B> {
    pub(super) fn sse_move(&mut self) -> Option<()> {
        use Mnemonic::*;
        let between_registers = self.vector_number(0).is_some() && self.vector_number(1).is_some();
        match self.instruction.mnemonic() {
            Movss if between_registers => self.move_lane(32, 0, 0),
            Movsd if between_registers => self.move_lane(64, 0, 0),
            Movaps | Movups | Movapd | Movupd | Movdqa | Movdqu | Lddqu | Movntdq | Movntps
            | Movss | Movsd => {
                let value = self.read_vector(1);
                self.write_vector(0, value);
            }
            Movd | Movq => {
                let [low, _] = self.read_vector(1);
                self.write_vector(0, [low, Term::word(0)]);
            }
            Movlps | Movlpd => self.move_lane(64, 0, 0),
            Movhps | Movhpd if self.is_memory(0) => self.move_lane(64, 1, 0),
            Movhps | Movhpd | Movlhps => self.move_lane(64, 0, 1),
            Movhlps => self.move_lane(64, 1, 0),
            Pinsrw => self.move_lane(16, 0, self.selector() % 8),
            Pextrw => self.move_lane(16, self.selector() % 8, 0),
            Punpcklbw => self.interleave(8, 0),
            Punpcklwd => self.interleave(16, 0),
            Punpckldq | Unpcklps => self.interleave(32, 0),
            Punpcklqdq | Unpcklpd => self.interleave(64, 0),
            Punpckhbw => self.interleave(8, 8),
            Punpckhwd => self.interleave(16, 4),
            Punpckhdq | Unpckhps => self.interleave(32, 2),
            Punpckhqdq | Unpckhpd => self.interleave(64, 1),
            Pshufd | Pshuflw | Pshufhw | Shufps | Shufpd | Movddup => self.shuffle(),
            Pslldq | Psrldq => self.shift_bytes(),
            Pmovmskb => self.gather_signs(8),
            Movmskps => self.gather_signs(32),
            Movmskpd => self.gather_signs(64),
            _ => return None,
        }
        Some(())
    }

    pub(super) fn selector(&self) -> usize {
        self.instruction.immediate8().into()
    }

    fn move_lane(&mut self, width: u8, from: usize, to: usize) {
        let value = self.lanes(1, width)[from];
        if self.vector_number(0).is_none() {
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
        let (mnemonic, selector) = (self.instruction.mnemonic(), self.selector());
        let width = match mnemonic {
            Pshuflw | Pshufhw => 16,
            Pshufd | Shufps => 32,
            _ => 64,
        };
        let (a, b) = (self.lanes(0, width), self.lanes(1, width));
        let chosen = |lane: usize| selector >> (2 * (lane % 4)) & 3;
        self.set_lanes((0..a.len()).map(|lane| match (mnemonic, lane) {
            (Movddup, _) => b[0],
            (Shufpd, 0) => a[selector & 1],
            (Shufpd, _) => b[selector >> 1 & 1],
            (Shufps, 0 | 1) => a[chosen(lane)],
            (Pshuflw, 4..) | (Pshufhw, ..4) => b[lane],
            _ => b[lane / 4 * 4 + chosen(lane)],
        }));
    }

    fn shift_bytes(&mut self) {
        let (bytes, count) = (self.lanes(0, 8), self.selector());
        let is_left = self.instruction.mnemonic() == Mnemonic::Pslldq;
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

    fn gather_signs(&mut self, width: u8) {
        let (terms, lanes) = (self.terms, self.lanes(1, width));
        let signs = lanes[1..]
            .iter()
            .fold(terms.sign(lanes[0]), |signs, &lane| {
                terms.concat(terms.sign(lane), signs)
            });
        self.write(0, terms.zext(signs, self.width(0)));
    }
}

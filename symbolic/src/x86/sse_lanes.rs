//! SSE's integer instructions, which compilers use for short loops and for masks on floats.

use iced_x86::{Mnemonic, OpKind};

use super::{Bus, Execution};
use crate::term::{Term, Terms, mask};

type Operation = fn(&Terms, Term, Term) -> Term;

/// The operation that an instruction applies to each pair of lanes, and their width.
fn lane_operation(mnemonic: Mnemonic) -> Option<(Operation, u8)> {
    use Mnemonic::*;
    let operation: Operation = match mnemonic {
        Pand | Andps | Andpd => Terms::and,
        Por | Orps | Orpd => Terms::or,
        Pxor | Xorps | Xorpd => Terms::xor,
        Pandn | Andnps | Andnpd => |terms, a, b| terms.and(terms.not(a), b),
        Paddb | Paddw | Paddd | Paddq => Terms::add,
        Psubb | Psubw | Psubd | Psubq => Terms::sub,
        Pmullw | Pmulld => Terms::mul,
        Pmulhw => |terms, a, b| terms.mul_high(a, b, true),
        Pmulhuw => |terms, a, b| terms.mul_high(a, b, false),
        Pmuludq => |terms, a, b| {
            terms.mul(
                terms.and(a, a.like(mask(32))),
                terms.and(b, a.like(mask(32))),
            )
        },
        Pcmpeqb | Pcmpeqw | Pcmpeqd | Pcmpeqq => {
            |terms, a, b| terms.sext(terms.eq(a, b), a.width())
        }
        Pcmpgtb | Pcmpgtw | Pcmpgtd | Pcmpgtq => {
            |terms, a, b| terms.sext(terms.slt(b, a), a.width())
        }
        Pminub | Pminuw | Pminud => |terms, a, b| terms.ite(terms.ult(a, b), a, b),
        Pmaxub | Pmaxuw | Pmaxud => |terms, a, b| terms.ite(terms.ult(a, b), b, a),
        Pminsb | Pminsw | Pminsd => |terms, a, b| terms.ite(terms.slt(a, b), a, b),
        Pmaxsb | Pmaxsw | Pmaxsd => |terms, a, b| terms.ite(terms.slt(a, b), b, a),
        Psubusb | Psubusw => |terms, a, b| terms.ite(terms.ult(a, b), a.like(0), terms.sub(a, b)),
        Paddusb | Paddusw => |terms, a, b| {
            terms.ite(
                terms.ult(terms.not(a), b),
                a.like(u64::MAX),
                terms.add(a, b),
            )
        },
        Paddsb | Paddsw => |terms, a, b| {
            saturated(
                terms,
                terms.add(terms.sext(a, 32), terms.sext(b, 32)),
                a.width(),
                true,
            )
        },
        Psubsb | Psubsw => |terms, a, b| {
            saturated(
                terms,
                terms.sub(terms.sext(a, 32), terms.sext(b, 32)),
                a.width(),
                true,
            )
        },
        Pavgb | Pavgw => {
            |terms, a, b| terms.sub(terms.or(a, b), terms.lshr(terms.xor(a, b), a.like(1)))
        }
        Pabsb | Pabsw | Pabsd => |terms, _, b| terms.ite(terms.sign(b), terms.neg(b), b),
        Pmuldq => |terms, a, b| signed_product(terms, a, b, 0),
        Pmaddwd => |terms, a, b| {
            terms.add(
                signed_product(terms, a, b, 0),
                signed_product(terms, a, b, 16),
            )
        },
        Psadbw => |terms, a, b| {
            (0..8).fold(a.like(0), |sum, byte| {
                let [a, b] = [a, b].map(|it| terms.extract(it, 8 * byte, 8));
                terms.add(
                    sum,
                    terms.zext(
                        terms.ite(terms.ult(a, b), terms.sub(b, a), terms.sub(a, b)),
                        64,
                    ),
                )
            })
        },
        _ => return None,
    };
    let width = match mnemonic {
        Paddb | Psubb | Pcmpeqb | Pcmpgtb | Pminub | Pmaxub | Psubusb | Pminsb | Pmaxsb
        | Paddusb | Paddsb | Psubsb | Pavgb | Pabsb => 8,
        Paddw | Psubw | Pcmpeqw | Pcmpgtw | Pmullw | Pmulhw | Pmulhuw | Pminsw | Pmaxsw
        | Psubusw | Pminuw | Pmaxuw | Paddusw | Paddsw | Psubsw | Pavgw | Pabsw => 16,
        Paddd | Psubd | Pcmpeqd | Pcmpgtd | Pmulld | Andps | Orps | Xorps | Andnps | Pminud
        | Pmaxud | Pminsd | Pmaxsd | Pabsd | Pmaddwd => 32,
        _ => 64,
    };
    Some((operation, width))
}

/// Of the halves of two lanes that start at bit `low`.
fn signed_product(terms: &Terms, a: Term, b: Term, low: u8) -> Term {
    let [a, b] = [a, b].map(|it| terms.sext(terms.extract(it, low, it.width() / 2), it.width()));
    terms.mul(a, b)
}

/// The number of `width` bits that is nearest to the signed `value`.
fn saturated(terms: &Terms, value: Term, width: u8, is_signed: bool) -> Term {
    let greatest = mask(width - u8::from(is_signed));
    let [least, greatest] =
        [if is_signed { !greatest } else { 0 }, greatest].map(|it| value.like(it));
    let capped = terms.ite(terms.slt(greatest, value), greatest, value);
    terms.extract(terms.ite(terms.slt(value, least), least, capped), 0, width)
}

impl<B: Bus> Execution<'_, B> {
    pub(super) fn sse_lanes(&mut self) -> Option<()> {
        use Mnemonic::*;
        match self.mnemonic {
            Psllw => self.shift_lanes(Terms::shl, 16),
            Pslld => self.shift_lanes(Terms::shl, 32),
            Psllq => self.shift_lanes(Terms::shl, 64),
            Psrlw => self.shift_lanes(Terms::lshr, 16),
            Psrld => self.shift_lanes(Terms::lshr, 32),
            Psrlq => self.shift_lanes(Terms::lshr, 64),
            Psraw => self.shift_lanes(Terms::ashr, 16),
            Psrad => self.shift_lanes(Terms::ashr, 32),
            Packsswb => self.pack(16, true),
            Packuswb => self.pack(16, false),
            Packssdw => self.pack(32, true),
            Packusdw => self.pack(32, false),
            Phaddw => self.add_neighbours(16),
            Phaddd => self.add_neighbours(32),
            mnemonic => {
                let (terms, (operation, width)) = (self.terms, lane_operation(mnemonic)?);
                let (a, b) = (self.lanes(0, width), self.lanes(1, width));
                self.set_lanes(a.into_iter().zip(b).map(|(a, b)| operation(terms, a, b)));
            }
        }
        Some(())
    }

    fn shift_lanes(&mut self, shift: Operation, width: u8) {
        let (terms, limit) = (self.terms, Term::word(width.into()));
        let count = match self.kind(1) {
            OpKind::Immediate8 => Term::word(self.selector() as u64),
            _ => self.scalar(1, 64),
        };
        let count = terms.extract(terms.ite(terms.ult(count, limit), count, limit), 0, width);
        let lanes = self.lanes(0, width);
        self.set_lanes(lanes.into_iter().map(|lane| shift(terms, lane, count)));
    }

    /// Narrows the signed lanes of both operands.
    fn pack(&mut self, width: u8, is_signed: bool) {
        let (terms, lanes) = (
            self.terms,
            [self.lanes(0, width), self.lanes(1, width)].concat(),
        );
        self.set_lanes(
            lanes
                .into_iter()
                .map(|lane| saturated(terms, lane, width / 2, is_signed)),
        );
    }

    fn add_neighbours(&mut self, width: u8) {
        let (terms, lanes) = (
            self.terms,
            [self.lanes(0, width), self.lanes(1, width)].concat(),
        );
        self.set_lanes(lanes.chunks(2).map(|pair| terms.add(pair[0], pair[1])));
    }
}

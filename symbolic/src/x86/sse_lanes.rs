//! SSE2's integer instructions, which compilers use for short loops and for masks on floats.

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
        Pcmpeqb | Pcmpeqw | Pcmpeqd => |terms, a, b| terms.sext(terms.eq(a, b), a.width()),
        Pcmpgtb | Pcmpgtw | Pcmpgtd => |terms, a, b| terms.sext(terms.slt(b, a), a.width()),
        Pminub => |terms, a, b| terms.ite(terms.ult(a, b), a, b),
        Pmaxub => |terms, a, b| terms.ite(terms.ult(a, b), b, a),
        Pminsw => |terms, a, b| terms.ite(terms.slt(a, b), a, b),
        Pmaxsw => |terms, a, b| terms.ite(terms.slt(a, b), b, a),
        Psubusb | Psubusw => |terms, a, b| terms.ite(terms.ult(a, b), a.like(0), terms.sub(a, b)),
        _ => return None,
    };
    let width = match mnemonic {
        Paddb | Psubb | Pcmpeqb | Pcmpgtb | Pminub | Pmaxub | Psubusb => 8,
        Paddw | Psubw | Pcmpeqw | Pcmpgtw | Pmullw | Pmulhw | Pmulhuw | Pminsw | Pmaxsw
        | Psubusw => 16,
        Paddd | Psubd | Pcmpeqd | Pcmpgtd | Pmulld | Andps | Orps | Xorps | Andnps => 32,
        _ => 64,
    };
    Some((operation, width))
}

impl<B: Bus> Execution<'_, B> {
    pub(super) fn sse_lanes(&mut self) -> Option<()> {
        use Mnemonic::*;
        match self.instruction.mnemonic() {
            Psllw => self.shift_lanes(Terms::shl, 16),
            Pslld => self.shift_lanes(Terms::shl, 32),
            Psllq => self.shift_lanes(Terms::shl, 64),
            Psrlw => self.shift_lanes(Terms::lshr, 16),
            Psrld => self.shift_lanes(Terms::lshr, 32),
            Psrlq => self.shift_lanes(Terms::lshr, 64),
            Psraw => self.shift_lanes(Terms::ashr, 16),
            Psrad => self.shift_lanes(Terms::ashr, 32),
            Packsswb => self.pack(16, -0x80, 0x7f),
            Packuswb => self.pack(16, 0, 0xff),
            Packssdw => self.pack(32, -0x8000, 0x7fff),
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
        let count = match self.instruction.op1_kind() {
            OpKind::Immediate8 => Term::word(self.selector() as u64),
            _ => self.scalar(1, 64),
        };
        let count = terms.extract(terms.ite(terms.ult(count, limit), count, limit), 0, width);
        let lanes = self.lanes(0, width);
        self.set_lanes(lanes.into_iter().map(|lane| shift(terms, lane, count)));
    }

    /// Narrows the signed lanes of both operands, holding each between `least` and `greatest`.
    fn pack(&mut self, width: u8, least: i64, greatest: i64) {
        let terms = self.terms;
        let [least, greatest] = [least, greatest].map(|bound| Term::constant(bound as u64, width));
        let lanes = [self.lanes(0, width), self.lanes(1, width)].concat();
        self.set_lanes(lanes.into_iter().map(|lane| {
            let capped = terms.ite(terms.slt(greatest, lane), greatest, lane);
            terms.extract(
                terms.ite(terms.slt(lane, least), least, capped),
                0,
                width / 2,
            )
        }));
    }
}

//! The instructions of SSE that, on a YMM register, do not treat its halves apart.

use iced_x86::Mnemonic;

use super::flags::Flag;
use super::{Bus, Execution, Flags};
use crate::term::{FloatOp, Term};

impl<B: Bus> Execution<'_, B> {
    pub(super) fn sse_across_halves(&mut self) -> Option<()> {
        use Mnemonic::*;
        match self.mnemonic {
            Pmovmskb => self.gather_signs(8),
            Movmskps => self.gather_signs(32),
            Movmskpd => self.gather_signs(64),
            Ptest => self.test_lanes(u64::MAX),
            Cvtps2pd => self.convert_lanes(FloatOp::Convert, 32, 64)?,
            Cvtpd2ps => self.convert_lanes(FloatOp::Convert, 64, 32)?,
            Cvtdq2ps => self.convert_lanes(FloatOp::FromSigned, 32, 32)?,
            Cvtdq2pd => self.convert_lanes(FloatOp::FromSigned, 32, 64)?,
            Cvttps2dq => self.convert_lanes(FloatOp::ToSigned, 32, 32)?,
            Cvttpd2dq => self.convert_lanes(FloatOp::ToSigned, 64, 32)?,
            mnemonic => {
                let (from, to) = match mnemonic {
                    Pmovsxbw | Pmovzxbw => (8, 16),
                    Pmovsxbd | Pmovzxbd => (8, 32),
                    Pmovsxbq | Pmovzxbq => (8, 64),
                    Pmovsxwd | Pmovzxwd => (16, 32),
                    Pmovsxwq | Pmovzxwq => (16, 64),
                    Pmovsxdq | Pmovzxdq => (32, 64),
                    _ => return None,
                };
                let is_signed = matches!(
                    mnemonic,
                    Pmovsxbw | Pmovsxbd | Pmovsxbq | Pmovsxwd | Pmovsxwq | Pmovsxdq
                );
                let terms = self.terms;
                self.map_lanes(from, to, |lane| terms.extend(lane, to, is_signed));
            }
        }
        Some(())
    }

    fn convert_lanes(&mut self, op: FloatOp, from: u8, to: u8) -> Option<()> {
        let terms = self.terms;
        (self.bus.has_default_float_mode())
            .then(|| self.map_lanes(from, to, |lane| terms.float(op, lane, Term::FALSE, to)))
    }

    /// As many lanes as both operands hold.
    fn map_lanes(&mut self, from: u8, to: u8, map: impl Fn(Term) -> Term) {
        let room = 8 * self.instruction.op0_register().size() / usize::from(to);
        let lanes = self.all_lanes(1, from).into_iter().take(room).map(map);
        self.set_all_lanes(lanes.collect());
    }

    fn gather_signs(&mut self, width: u8) {
        let (terms, lanes) = (self.terms, self.all_lanes(1, width));
        let signs = lanes[1..]
            .iter()
            .fold(terms.sign(lanes[0]), |signs, &lane| {
                terms.concat(terms.sign(lane), signs)
            });
        self.write(0, terms.zext(signs, self.width(0)));
    }

    /// Only the bits of `mask` in each word count.
    pub(super) fn test_lanes(&mut self, mask: u64) {
        let (terms, a, b) = (self.terms, self.all_lanes(0, 64), self.all_lanes(1, 64));
        let is_empty = |first: &dyn Fn(Term) -> Term| {
            let common = a
                .iter()
                .zip(&b)
                .map(|(&a, &b)| terms.and(first(a), terms.and(b, b.like(mask))));
            Some(terms.all(common.map(|it| terms.is_zero(it))))
        };
        let clear =
            [Flag::Parity, Flag::Sign, Flag::Overflow].map(|flag| (flag, Some(Term::FALSE)));
        let set = [
            (Flag::Zero, is_empty(&|a| a)),
            (Flag::Carry, is_empty(&|a| terms.not(a))),
        ];
        self.cpu.flags = Flags::only(&[&clear[..], &set].concat());
    }
}

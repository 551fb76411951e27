//! Shifts, rotations, and instructions on single bits.

use iced_x86::{Mnemonic, OpKind};

use super::bmi::swap_bytes;
use super::flags::Flag;
use super::{Bus, Execution, Flags};
use crate::term::{Term, Terms};

impl<B: Bus> Execution<'_, B> {
    pub(super) fn shift(&mut self) -> Option<()> {
        use Mnemonic::*;
        match self.instruction.mnemonic() {
            Shl | Sal | Shr | Sar => self.plain_shift(),
            Rol | Ror => self.rotate(),
            Shld | Shrd if self.width(0) >= 32 => self.double_shift(),
            // With a register for the bit's number, the bit may lie outside a memory operand.
            Bt | Bts | Btr | Btc
                if !self.is_memory(0) || self.instruction.op1_kind() != OpKind::Register =>
            {
                self.bit_test()
            }
            Bsf | Bsr | Tzcnt | Lzcnt => self.bit_scan(),
            Popcnt => {
                let (terms, a) = (self.terms, self.read(1));
                let count = population(terms, a);
                let clear = Some(Term::FALSE);
                self.cpu.flags = Flags::Each([clear, clear, Some(terms.is_zero(a)), clear, clear]);
                self.write(0, terms.zext(count, a.width()));
            }
            Bswap if self.width(0) >= 32 => {
                let swapped = swap_bytes(self.terms, self.read(0));
                self.write(0, swapped);
            }
            _ => return None,
        }
        Some(())
    }

    /// The count as the processor masks it, as wide as the first operand.
    fn count(&mut self, operand: u32) -> Term {
        let (count, width) = (self.read(operand), self.width(0));
        self.terms.zext(
            self.terms
                .extract(count, 0, if width == 64 { 6 } else { 5 }),
            width,
        )
    }

    /// A count of zero leaves the flags alone, so an unknown count leaves them unknown.
    fn set_shift_flags(&mut self, count: Term, flags: impl FnOnce(u8) -> Flags) {
        match count.value() {
            Some(0) => {}
            Some(count) => self.cpu.flags = flags(count as u8),
            None => self.cpu.flags = Flags::UNKNOWN,
        }
    }

    fn plain_shift(&mut self) {
        let (terms, mnemonic) = (self.terms, self.instruction.mnemonic());
        let (a, count) = (self.read(0), self.count(1));
        let result = match mnemonic {
            Mnemonic::Shr => terms.lshr(a, count),
            Mnemonic::Sar => terms.ashr(a, count),
            _ => terms.shl(a, count),
        };
        self.set_shift_flags(count, |count| {
            let is_left = matches!(mnemonic, Mnemonic::Shl | Mnemonic::Sal);
            let carry = (count < a.width()).then(|| {
                terms.bit(
                    a,
                    if is_left {
                        a.width() - count
                    } else {
                        count - 1
                    },
                )
            });
            let overflow = (count == 1).then(|| terms.xor(terms.sign(a), terms.sign(result)));
            Flags::Result {
                result,
                carry,
                overflow,
            }
        });
        self.write(0, result);
    }

    fn rotate(&mut self) {
        let (terms, is_left) = (self.terms, self.instruction.mnemonic() == Mnemonic::Rol);
        let (a, count) = (self.read(0), self.count(1));
        let width = a.width();
        let rightwards = terms.and(
            if is_left { terms.neg(count) } else { count },
            a.like(u64::from(width) - 1),
        );
        let result = match rightwards.value().map(|by| by as u8) {
            Some(0) => a,
            Some(by) => terms.concat(terms.extract(a, 0, by), terms.extract(a, by, width - by)),
            None => terms.or(
                terms.lshr(a, rightwards),
                terms.shl(a, terms.sub(a.like(width.into()), rightwards)),
            ),
        };
        let before = self.cpu.flags;
        self.set_shift_flags(count, |_| {
            let carry = Some(terms.bit(result, if is_left { 0 } else { width - 1 }));
            let kept = |flag| (flag, before.get(terms, flag));
            Flags::only(&[(Flag::Carry, carry), kept(Flag::Zero), kept(Flag::Sign)])
        });
        self.write(0, result);
    }

    fn double_shift(&mut self) {
        let terms = self.terms;
        let (a, fill, count) = (self.read(0), self.read(1), self.count(2));
        let rest = terms.sub(a.like(a.width().into()), count);
        let result = match self.instruction.mnemonic() {
            Mnemonic::Shld => terms.or(terms.shl(a, count), terms.lshr(fill, rest)),
            _ => terms.or(terms.lshr(a, count), terms.shl(fill, rest)),
        };
        self.set_shift_flags(count, |_| Flags::Result {
            result,
            carry: None,
            overflow: None,
        });
        self.write(0, result);
    }

    fn bit_test(&mut self) {
        let terms = self.terms;
        let (a, number) = (self.read(0), self.read(1));
        let number = terms.and(number, a.like(u64::from(a.width()) - 1));
        let carry = Some(terms.bit(terms.lshr(a, number), 0));
        self.cpu.flags = Flags::only(&[
            (Flag::Carry, carry),
            (Flag::Zero, self.cpu.flags.get(terms, Flag::Zero)),
        ]);
        let bit = || terms.shl(a.like(1), number);
        match self.instruction.mnemonic() {
            Mnemonic::Bts => self.write(0, terms.or(a, bit())),
            Mnemonic::Btr => self.write(0, terms.and(a, terms.not(bit()))),
            Mnemonic::Btc => self.write(0, terms.xor(a, bit())),
            _ => {}
        }
    }

    fn bit_scan(&mut self) {
        use Mnemonic::{Bsf, Bsr, Lzcnt, Tzcnt};
        let (terms, mnemonic, a) = (self.terms, self.instruction.mnemonic(), self.read(1));
        let (width, is_zero) = (a.width(), terms.is_zero(a));
        let found = (0..width).fold(Term::constant(width.into(), 8), |found, step| {
            let bit = if matches!(mnemonic, Bsf | Tzcnt) {
                width - 1 - step
            } else {
                step
            };
            let answer = if mnemonic == Lzcnt {
                width - 1 - bit
            } else {
                bit
            };
            terms.ite(terms.bit(a, bit), found.like(answer.into()), found)
        });
        let found = terms.zext(found, width);
        let number = self.instruction.op0_register().full_register().number();
        self.write(0, found);
        if !matches!(mnemonic, Bsf | Bsr) {
            self.cpu.flags = Flags::only(&[
                (Flag::Carry, Some(is_zero)),
                (Flag::Zero, Some(terms.is_zero(found))),
            ]);
            return;
        }
        self.cpu.flags = Flags::only(&[(Flag::Zero, Some(is_zero))]);
        if is_zero != Term::FALSE {
            self.cpu.registers[number] =
                terms.ite(is_zero, self.bus.unknown(64), self.cpu.registers[number]);
        }
    }
}

/// The number of set bits, in a byte.
fn population(terms: &Terms, a: Term) -> Term {
    match a.width() / 2 {
        0 => terms.zext(a, 8),
        half => terms.add(
            population(terms, terms.extract(a, 0, half)),
            population(terms, terms.extract(a, half, half)),
        ),
    }
}

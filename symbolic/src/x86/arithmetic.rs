//! Addition, logic, multiplication and division.

use iced_x86::Mnemonic;

use super::flags::Flag;
use super::{Bus, Execution, Flags, RAX, RDX};
use crate::term::{Term, mask};

impl<B: Bus> Execution<'_, B> {
    pub(super) fn arithmetic(&mut self) -> Option<()> {
        use Mnemonic::*;
        let (terms, mnemonic) = (self.terms, self.instruction.mnemonic());
        match mnemonic {
            Add | Sub | Cmp | And | Test | Or | Xor | Adc | Sbb | Xadd => self.two_operands(),
            Inc | Dec => {
                let a = self.read(0);
                let (step, limit) = if mnemonic == Inc {
                    (1, mask(a.width() - 1))
                } else {
                    (u64::MAX, !mask(a.width() - 1))
                };
                let (result, carry) = (
                    terms.offset(a, step),
                    self.cpu.flags.get(terms, Flag::Carry),
                );
                self.cpu.flags = Flags::Result {
                    result,
                    carry,
                    overflow: Some(terms.eq(a, a.like(limit))),
                };
                self.write(0, result);
            }
            Neg => {
                let a = self.read(0);
                self.cpu.flags = Flags::Difference(a.like(0), a);
                self.write(0, terms.neg(a));
            }
            Not => {
                let a = self.read(0);
                self.write(0, terms.not(a));
            }
            Mul | Imul => self.multiply(mnemonic == Imul),
            Div | Idiv => self.divide(mnemonic == Idiv)?,
            _ => return None,
        }
        Some(())
    }

    fn two_operands(&mut self) {
        use Mnemonic::*;
        let (terms, mnemonic) = (self.terms, self.instruction.mnemonic());
        let (a, b) = (self.read(0), self.read(1));
        let logical = |result| (result, Flags::logical(result));
        let (result, flags) = match mnemonic {
            Add | Xadd => (terms.add(a, b), Flags::Sum(a, b)),
            Sub => (terms.sub(a, b), Flags::Difference(a, b)),
            Cmp => (a, Flags::Difference(a, b)),
            And | Test => logical(terms.and(a, b)),
            Or => logical(terms.or(a, b)),
            Xor => logical(terms.xor(a, b)),
            _ => self.with_carry(a, b, mnemonic == Sbb),
        };
        self.cpu.flags = flags;
        // The address of a memory operand may depend on the register that `xadd` changes.
        let exchanges_first = mnemonic == Xadd && !self.is_memory(0);
        if exchanges_first {
            self.write(1, a);
        }
        if !matches!(mnemonic, Cmp | Test) {
            self.write(0, result);
        }
        if mnemonic == Xadd && !exchanges_first {
            self.write(1, a);
        }
    }

    fn with_carry(&mut self, a: Term, b: Term, subtracts: bool) -> (Term, Flags) {
        let terms = self.terms;
        let carry_in = self
            .cpu
            .flags
            .get(terms, Flag::Carry)
            .unwrap_or_else(|| self.bus.unknown(1));
        let amount = terms.add(b, terms.zext(carry_in, a.width()));
        let (result, addend) = if subtracts {
            (terms.sub(a, amount), terms.not(b))
        } else {
            (terms.add(a, amount), b)
        };
        let (low, high) = if subtracts { (a, b) } else { (result, a) };
        let carry = terms.ite(carry_in, terms.ule(low, high), terms.ult(low, high));
        let overflow = terms.sign(terms.and(terms.xor(a, result), terms.xor(addend, result)));
        (
            result,
            Flags::Result {
                result,
                carry: Some(carry),
                overflow: Some(overflow),
            },
        )
    }

    fn multiply(&mut self, is_signed: bool) {
        let (terms, count) = (self.terms, self.instruction.op_count());
        let b = self.read(count - 1);
        let a = if count == 1 {
            self.low_bits(RAX, b.width())
        } else {
            self.read(count - 2)
        };
        let (low, high) = (terms.mul(a, b), terms.mul_high(a, b, is_signed));
        let extension = if is_signed {
            terms.sext(terms.sign(low), low.width())
        } else {
            low.like(0)
        };
        let overflow = Some(terms.ne(high, extension));
        self.cpu.flags = Flags::only(&[(Flag::Carry, overflow), (Flag::Overflow, overflow)]);
        if count == 1 {
            self.set_pair(high, low)
        } else {
            self.write(0, low)
        }
    }

    /// Writes AH and AL, or rDX and rAX.
    fn set_pair(&mut self, high: Term, low: Term) {
        self.set_bits(RAX, 0, low);
        if low.width() == 8 {
            self.set_bits(RAX, 8, high)
        } else {
            self.set_bits(RDX, 0, high)
        }
    }

    /// A dividend of 128 bits has a model only where it is an extension of its lower half.
    fn divide(&mut self, is_signed: bool) -> Option<()> {
        let (terms, width) = (self.terms, self.width(0));
        let low = self.low_bits(RAX, width);
        let high = if width == 8 {
            terms.extract(self.cpu.registers[RAX], 8, 8)
        } else {
            self.low_bits(RDX, width)
        };
        let extension = if is_signed {
            terms.sext(terms.sign(low), width)
        } else {
            low.like(0)
        };
        let dividend = if high == extension {
            low
        } else {
            (width < 64).then(|| terms.concat(high, low))?
        };
        let divisor = terms.extend(self.read(0), dividend.width(), is_signed);
        let (quotient, remainder) = match is_signed {
            true => (terms.sdiv(dividend, divisor), terms.srem(dividend, divisor)),
            false => (terms.udiv(dividend, divisor), terms.urem(dividend, divisor)),
        };
        self.bus.require(terms.not(terms.is_zero(divisor)));
        if is_signed {
            let is_least = terms.eq(dividend, dividend.like(!mask(dividend.width() - 1)));
            self.bus
                .require(terms.not(terms.and(is_least, terms.eq(divisor, divisor.like(u64::MAX)))));
        }
        let narrow = terms.extract(quotient, 0, width);
        self.bus
            .require(terms.eq(terms.extend(narrow, quotient.width(), is_signed), quotient));
        self.set_pair(terms.extract(remainder, 0, width), narrow);
        self.cpu.flags = Flags::UNKNOWN;
        Some(())
    }
}

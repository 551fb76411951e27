//! BMI1, BMI2 and `movbe`.

use iced_x86::Mnemonic;

use super::flags::Flag;
use super::{Bus, Execution, Flags, RDX};
use crate::term::{Term, Terms};

impl<B: Bus> Execution<'_, B> {
    pub(super) fn bmi(&mut self) -> Option<()> {
        use Mnemonic::*;
        let (terms, mnemonic) = (self.terms, self.mnemonic);
        let result = match mnemonic {
            Movbe => swap_bytes(terms, self.read(1)),
            Shlx | Shrx | Sarx | Rorx => {
                let (a, count) = (self.read(1), self.read(2));
                let count = terms.and(count, a.like(u64::from(a.width()) - 1));
                match mnemonic {
                    Shlx => terms.shl(a, count),
                    Shrx => terms.lshr(a, count),
                    Sarx => terms.ashr(a, count),
                    _ => terms.or(
                        terms.lshr(a, count),
                        terms.shl(a, terms.sub(a.like(a.width().into()), count)),
                    ),
                }
            }
            Mulx => {
                let (a, b) = (self.low_bits(RDX, self.width(0)), self.read(2));
                self.write(1, terms.mul(a, b));
                terms.mul_high(a, b, false)
            }
            Pdep => deposit(terms, self.read(1), self.read(2)),
            Pext => gather(terms, self.read(1), self.read(2)),
            Andn | Blsi | Blsmsk | Blsr | Bzhi | Bextr => self.bit_field(),
            _ => return None,
        };
        self.write(0, result);
        Some(())
    }

    /// Those that set flags.
    fn bit_field(&mut self) -> Term {
        use Mnemonic::*;
        let (terms, a) = (self.terms, self.read(1));
        let below = |count| terms.not(terms.shl(a.like(u64::MAX), count));
        let byte = |control, low| terms.zext(terms.extract(control, low, 8), a.width());
        let less = terms.sub(a, a.like(1));
        let (result, carry) = match self.mnemonic {
            Andn => (terms.and(terms.not(a), self.read(2)), Term::FALSE),
            Blsi => (terms.and(a, terms.neg(a)), terms.not(terms.is_zero(a))),
            Blsmsk => (terms.xor(a, less), terms.is_zero(a)),
            Blsr => (terms.and(a, less), terms.is_zero(a)),
            Bzhi => {
                let count = byte(self.read(2), 0);
                (
                    terms.and(a, below(count)),
                    terms.ule(a.like(a.width().into()), count),
                )
            }
            _ => {
                let control = self.read(2);
                (
                    terms.and(terms.lshr(a, byte(control, 0)), below(byte(control, 8))),
                    Term::FALSE,
                )
            }
        };
        self.cpu.flags = Flags::only(&[
            (Flag::Carry, Some(carry)),
            (Flag::Zero, Some(terms.is_zero(result))),
            (
                Flag::Sign,
                (self.mnemonic != Bextr).then(|| terms.sign(result)),
            ),
            (Flag::Overflow, Some(Term::FALSE)),
        ]);
        result
    }
}

pub(super) fn swap_bytes(terms: &Terms, a: Term) -> Term {
    let byte = |number: u8| terms.extract(a, 8 * number, 8);
    (1..a.width() / 8).fold(byte(0), |high, number| terms.concat(high, byte(number)))
}

/// The low bits of `source`, at the places that `mask` has.
fn deposit(terms: &Terms, mut source: Term, mask: Term) -> Term {
    let mut next = |place| {
        let is_taken = terms.bit(mask, place);
        let bit = terms.and(is_taken, terms.bit(source, 0));
        source = terms.ite(is_taken, terms.lshr(source, source.like(1)), source);
        bit
    };
    (1..mask.width()).fold(next(0), |low, place| terms.concat(next(place), low))
}

/// The reverse of [`deposit`].
fn gather(terms: &Terms, source: Term, mask: Term) -> Term {
    (0..mask.width()).rev().fold(mask.like(0), |high, place| {
        let longer = terms.concat(
            terms.extract(high, 0, high.width() - 1),
            terms.bit(source, place),
        );
        terms.ite(terms.bit(mask, place), longer, high)
    })
}

//! Division, and the multiplications that compilers put in its place.
//!
//! A solver cannot see through `x * 0xcccccccd >> 35`. Such a product is turned back into a
//! quotient only when Granlund and Montgomery's bound on its error shows the two equal for every `x`.

use super::{Op, Term, Terms, mask, signed};

/// `floor(x × factor / 2^shift)`, in integers of any size.
#[derive(Clone, Copy)]
struct Scaled {
    x: Term,
    factor: i128,
    shift: u32,
}

impl Scaled {
    fn shifted(self, by: u8) -> Scaled {
        Scaled {
            shift: self.shift + u32::from(by),
            ..self
        }
    }

    /// The divisor that this stands for, and by how much `divisor × factor` exceeds `2^shift`.
    fn divisor(self) -> Option<(u64, u128)> {
        let factor = u128::try_from(self.factor)
            .ok()
            .filter(|&factor| factor > 1 && !factor.is_power_of_two())?;
        let power = 1u128.checked_shl(self.shift)?;
        let divisor = u64::try_from(power.div_ceil(factor)).ok()?;
        let excess = u128::from(divisor).checked_mul(factor)? - power;
        (divisor > 2 && divisor <= mask(self.x.width() - 1)).then_some((divisor, excess))
    }
}

impl Terms {
    pub fn udiv(&self, a: Term, b: Term) -> Term {
        match b.value() {
            Some(divisor) if divisor.is_power_of_two() => {
                self.lshr(a, a.like(divisor.ilog2().into()))
            }
            _ => self.narrow_division(Op::UDiv, a, b),
        }
    }

    pub fn urem(&self, a: Term, b: Term) -> Term {
        match b.value() {
            Some(divisor) if divisor.is_power_of_two() => self.and(a, a.like(divisor - 1)),
            _ => self.narrow_division(Op::URem, a, b),
        }
    }

    pub fn sdiv(&self, a: Term, b: Term) -> Term {
        if self.both_natural(a, b) {
            self.udiv(a, b)
        } else {
            self.binary(Op::SDiv, a, b)
        }
    }

    pub fn srem(&self, a: Term, b: Term) -> Term {
        if self.both_natural(a, b) {
            self.urem(a, b)
        } else {
            self.binary(Op::SRem, a, b)
        }
    }

    fn both_natural(&self, a: Term, b: Term) -> bool {
        self.facts(a).high.max(self.facts(b).high) <= mask(a.width - 1)
    }

    /// Divides a zero-extended number at its own width.
    fn narrow_division(&self, op: Op, a: Term, b: Term) -> Term {
        let divisor = self.facts(b);
        match self.zero_extended(a) {
            Some(inner) if divisor.low > 0 && divisor.high <= mask(inner.width) => self.zext(
                self.binary(op, inner, self.extract(b, 0, inner.width)),
                a.width,
            ),
            _ => self.binary(op, a, b),
        }
    }

    /// If `quotient` is `x / divisor`, gives `x` and `x % divisor`.
    pub(super) fn as_remainder(&self, quotient: Term, divisor: Term) -> Option<(Term, Term)> {
        let (inner, is_signed) = match self.shape(quotient) {
            (Op::SignExtend, [inner, ..]) => (inner, true),
            (Op::SDiv, _) => (quotient, true),
            _ => (self.zero_extended(quotient).unwrap_or(quotient), false),
        };
        let (op, [x, by, _]) = self.shape(inner);
        let remainder = match (op, is_signed) {
            (Op::UDiv, false) => Op::URem,
            (Op::SDiv, true) => Op::SRem,
            _ => return None,
        };
        let widen = |term| self.extend(term, quotient.width, is_signed);
        by.value()
            .filter(|&by| by == divisor.payload && by > 0 && by <= mask(x.width - 1))?;
        Some((widen(x), widen(self.binary(remainder, x, by))))
    }

    /// `term >> shift` as an unsigned quotient, of any width.
    pub(super) fn as_unsigned_quotient(&self, term: Term, shift: u8) -> Option<Term> {
        let scaled = self.unsigned_scaled(term, 6)?.shifted(shift);
        let (divisor, excess) = scaled.divisor()?;
        let error = excess.checked_mul(self.facts(scaled.x).high.into())?;
        (error < 1 << scaled.shift).then(|| self.udiv(scaled.x, scaled.x.like(divisor)))
    }

    fn unsigned_scaled(&self, term: Term, fuel: u8) -> Option<Scaled> {
        let fuel = fuel.checked_sub(1)?;
        let scaled = |x, factor: Term, shift| {
            Some(Scaled {
                x,
                factor: factor.value()?.into(),
                shift,
            })
        };
        match self.shape(term) {
            (Op::Mul, [x, factor, _])
                if self.facts(x).high.checked_mul(factor.value()?)? <= mask(term.width) =>
            {
                scaled(x, factor, 0)
            }
            (Op::MulHighUnsigned, [x, factor, _]) => scaled(x, factor, term.width.into()),
            (Op::Extract(low), [inner, ..])
                if self.facts(inner).high >> low <= mask(term.width) =>
            {
                Some(self.unsigned_scaled(inner, fuel)?.shifted(low))
            }
            (Op::Concat, _) => self.unsigned_scaled(self.zero_extended(term)?, fuel),
            (Op::Add, [a, b, _]) => self
                .halved_sum(a, b, fuel)
                .or_else(|| self.halved_sum(b, a, fuel)),
            _ => None,
        }
    }

    /// `high + (x - high) / 2`, which is how a factor one bit too wide for a register is applied.
    fn halved_sum(&self, high: Term, half: Term, fuel: u8) -> Option<Scaled> {
        let Scaled { x, factor, shift } = self.unsigned_scaled(high, fuel)?;
        let (Op::Extract(1), [difference, ..]) = self.shape(self.zero_extended(half)?) else {
            return None;
        };
        let fits = shift <= 64 && factor < 1 << shift && self.facts(x).high <= mask(high.width);
        let matches = fits
            && difference == self.sub(self.resize(x, high.width), high)
            && self.zero_extended(half)?.width + 1 == high.width;
        matches.then(|| Scaled {
            x,
            factor: factor + (1 << shift),
            shift: shift + 1,
        })
    }

    /// The arithmetic `term >> shift` as a signed quotient, less one for a negative dividend.
    pub(super) fn as_signed_quotient(&self, term: Term, shift: u8) -> Option<Term> {
        let scaled = self.signed_scaled(term, 6)?.shifted(shift);
        let (x, (divisor, excess)) = (scaled.x, scaled.divisor()?);
        let error = excess.checked_mul(1 << (x.width - 1))?;
        let negative = || self.zext(self.sign(x), x.width);
        (excess > 0 && error <= 1 << scaled.shift)
            .then(|| self.sub(self.sdiv(x, x.like(divisor)), negative()))
    }

    /// A term with the same sign as this product.
    pub(super) fn sign_source(&self, term: Term) -> Option<Term> {
        self.signed_scaled(term, 6)
            .filter(|scaled| scaled.factor > 0)
            .map(|scaled| scaled.x)
    }

    fn signed_scaled(&self, term: Term, fuel: u8) -> Option<Scaled> {
        let fuel = fuel.checked_sub(1)?;
        let int = |constant: Term| Some(i128::from(signed(constant.value()?, constant.width)));
        match self.shape(term) {
            (Op::Mul, [wide, factor, _]) => {
                let ((Op::SignExtend, [x, ..]), factor) = (self.shape(wide), int(factor)?) else {
                    return None;
                };
                (factor.abs() < 1 << (term.width - x.width)).then_some(Scaled {
                    x,
                    factor,
                    shift: 0,
                })
            }
            (Op::MulHighSigned, [x, factor, _]) => Some(Scaled {
                x,
                factor: int(factor)?,
                shift: term.width.into(),
            }),
            (Op::Extract(low), [inner, ..]) if low + term.width == inner.width => {
                Some(self.signed_scaled(inner, fuel)?.shifted(low))
            }
            (Op::SignExtend, [inner, ..]) => self.signed_scaled(inner, fuel),
            (Op::Add, _) => self.linear(term).atoms.iter().find_map(|&(high, _)| {
                let Scaled { x, factor, shift } = self.signed_scaled(high, fuel.min(2))?;
                let wraps = shift <= 64 && factor < 0 && -factor < 1 << shift;
                let matches = wraps && x.width == term.width && self.sub(term, high) == x;
                matches.then(|| Scaled {
                    x,
                    factor: factor + (1 << shift),
                    shift,
                })
            }),
            _ => None,
        }
    }
}

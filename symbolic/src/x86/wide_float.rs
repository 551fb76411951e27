//! Floating point that does not fit the terms' own: x87's 80 bits, and products that are not rounded.
//!
//! It is built from operations on integers, and rounds to nearest.

use crate::term::{Format, Term, Terms, mask};

/// The width of exponents, which are signed.
const EXPONENT: u8 = 32;
pub(super) const EXTENDED_BIAS: u64 = 0x3fff;

/// A number of any format. If it is finite, it is `high.low × 2^exponent`, with the point after
/// the top bit of `high`. If it is a NaN, `high` is its payload, with the top bit set.
#[derive(Clone, Copy)]
pub(super) struct Number {
    pub sign: Term,
    exponent: Term,
    high: Term,
    low: Term,
    is_infinite: Term,
    pub is_nan: Term,
}

#[derive(Clone, Copy)]
pub(super) struct Arithmetic<'a>(pub &'a Terms);

fn exponent(value: i64) -> Term {
    Term::constant(value as u64, EXPONENT)
}

const ZERO: Term = Term::word(0);
const TOP: u64 = 1 << 63;
const QUIET: u64 = 1 << 62;
/// What an invalid operation yields.
const INDEFINITE: Number = Number {
    sign: Term::TRUE,
    exponent: Term::constant(0, EXPONENT),
    high: Term::word(TOP | QUIET),
    low: ZERO,
    is_infinite: Term::FALSE,
    is_nan: Term::TRUE,
};

impl Arithmetic<'_> {
    /// From a float or a double.
    pub(super) fn unpack(self, bits: Term) -> Number {
        let (t, format) = (self.0, Format::of(bits.width()));
        let field = t.extract(bits, format.fraction, format.exponent());
        let fraction = t.extract(bits, 0, format.fraction);
        let significand = t.zext(t.concat(t.not(t.is_zero(field)), fraction), 64);
        let high = t.shl(significand, Term::word(63 - u64::from(format.fraction)));
        self.decode(t.sign(bits), field, high)
    }

    /// From x87's format. Also says whether it is an encoding that x87 refuses.
    pub(super) fn unpack_extended(self, [significand, top]: [Term; 2]) -> (Number, Term) {
        let (t, field) = (self.0, self.0.extract(top, 0, 15));
        let is_refused = t.and(t.not(t.is_zero(field)), t.not(t.sign(significand)));
        (self.decode(t.bit(top, 15), field, significand), is_refused)
    }

    fn decode(self, sign: Term, field: Term, high: Term) -> Number {
        let t = self.0;
        let is_special = t.eq(field, field.like(mask(field.width())));
        let has_payload = t.not(t.is_zero(t.extract(high, 0, 63)));
        let biased = t.zext(t.ite(t.is_zero(field), field.like(1), field), EXPONENT);
        Number {
            sign,
            exponent: t.sub(biased, exponent(mask(field.width() - 1) as i64)),
            high,
            low: ZERO,
            is_infinite: t.and(is_special, t.not(has_payload)),
            is_nan: t.and(is_special, has_payload),
        }
    }

    pub(super) fn of_integer(self, value: Term) -> Number {
        let (t, value) = (self.0, self.0.sext(value, 64));
        Number {
            sign: t.sign(value),
            exponent: exponent(63),
            high: t.ite(t.sign(value), t.neg(value), value),
            low: ZERO,
            is_infinite: Term::FALSE,
            is_nan: Term::FALSE,
        }
    }

    /// Towards zero. What does not fit becomes the least integer.
    pub(super) fn to_integer(self, number: Number, width: u8) -> Term {
        let t = self.0;
        let distance = t.zext(t.sub(exponent(63), number.exponent), 64);
        let whole = t.extract(t.lshr(number.high, distance), 0, width);
        let is_finite = t.not(t.or(number.is_nan, number.is_infinite));
        let fits = t.and(
            is_finite,
            t.slt(number.exponent, exponent(i64::from(width) - 1)),
        );
        t.ite(
            fits,
            t.ite(number.sign, t.neg(whole), whole),
            whole.like(1 << (width - 1)),
        )
    }

    /// As a float or a double.
    pub(super) fn pack(self, number: Number, width: u8) -> Term {
        let (t, format) = (self.0, Format::of(width));
        let (field, significand) = self.round(number, format.fraction + 1, format.exponent());
        t.concat(
            t.concat(number.sign, field),
            t.extract(significand, 0, format.fraction),
        )
    }

    pub(super) fn pack_extended(self, number: Number) -> [Term; 2] {
        let (field, significand) = self.round(number, 64, 15);
        [
            significand,
            self.0.zext(self.0.concat(number.sign, field), 64),
        ]
    }

    /// The field of the exponent, and the significand with its leading bit. A NaN becomes quiet.
    fn round(self, given: Number, precision: u8, field: u8) -> (Term, Term) {
        let (t, number) = (self.0, self.normalise(given));
        let biased = t.add(number.exponent, exponent(mask(field - 1) as i64));
        let is_small = t.slt(biased, exponent(1));
        let (high, low) = self.shift_right(
            number,
            t.ite(is_small, t.sub(exponent(1), biased), exponent(0)),
        );
        let kept = t.extract(high, 64 - precision, precision);
        let dropped = match precision {
            64 => low,
            _ => t.or(
                t.shl(high, Term::word(precision.into())),
                t.zext(t.not(t.is_zero(low)), 64),
            ),
        };
        let is_up = t.ult(Term::word(TOP), t.or(dropped, t.zext(t.bit(kept, 0), 64)));
        let sum = t.add(kept, t.zext(is_up, precision));
        let (carries, one) = (
            t.and(is_up, t.is_zero(sum)),
            kept.like(1 << (precision - 1)),
        );
        let significand = t.ite(carries, one, sum);
        let biased = t.add(
            t.ite(is_small, exponent(1), biased),
            t.zext(carries, EXPONENT),
        );
        let biased = t.ite(t.sign(significand), biased, exponent(0));
        let is_infinite = t.or(
            given.is_infinite,
            t.sle(exponent(mask(field) as i64), biased),
        );
        let payload = t.extract(
            t.or(given.high, Term::word(TOP | QUIET)),
            64 - precision,
            precision,
        );
        (
            t.ite(
                t.or(given.is_nan, is_infinite),
                Term::constant(mask(field), field),
                t.extract(biased, 0, field),
            ),
            t.ite(given.is_nan, payload, t.ite(is_infinite, one, significand)),
        )
    }

    /// Shifts until the top bit is set. Zero gets an exponent below all others.
    fn normalise(self, mut number: Number) -> Number {
        let t = self.0;
        for by in [64, 32, 16, 8, 4, 2, 1] {
            let Number { high, low, .. } = number;
            let is_short = t.is_zero(t.extract(high, 64 - by, by));
            let count = Term::word(by.into());
            let shifted = t.or(
                t.shl(high, count),
                t.lshr(low, Term::word(64 - u64::from(by))),
            );
            number.high = t.ite(is_short, shifted, high);
            number.low = t.ite(is_short, t.shl(low, count), low);
            number.exponent = t.sub(
                number.exponent,
                t.ite(is_short, exponent(by.into()), exponent(0)),
            );
        }
        number.exponent = t.ite(
            t.is_zero(number.high),
            exponent(-(1 << 20)),
            number.exponent,
        );
        number
    }

    /// The lowest bit is set if any bit is lost.
    fn shift_right(
        self,
        Number {
            mut high, mut low, ..
        }: Number,
        count: Term,
    ) -> (Term, Term) {
        let t = self.0;
        let count = t.ite(t.ult(count, exponent(127)), count, exponent(127));
        for stage in 0..7 {
            let (by, applies) = (1u8 << stage, t.bit(count, stage));
            let is_lost = t.not(t.is_zero(t.extract(low, 0, by)));
            let amount = Term::word(by.into());
            let shifted = t.or(
                t.lshr(low, amount),
                t.shl(high, Term::word(64 - u64::from(by))),
            );
            low = t.ite(applies, t.or(shifted, t.zext(is_lost, 64)), low);
            high = t.ite(applies, t.lshr(high, amount), high);
        }
        (high, low)
    }

    pub(super) fn choose(self, condition: Term, a: Number, b: Number) -> Number {
        let pick = |part: fn(Number) -> Term| self.0.ite(condition, part(a), part(b));
        Number {
            sign: pick(|it| it.sign),
            exponent: pick(|it| it.exponent),
            high: pick(|it| it.high),
            low: pick(|it| it.low),
            is_infinite: pick(|it| it.is_infinite),
            is_nan: pick(|it| it.is_nan),
        }
    }

    pub(super) fn unless(self, is_invalid: Term, number: Number) -> Number {
        self.choose(is_invalid, INDEFINITE, number)
    }

    pub(super) fn negated(self, number: Number) -> Number {
        let sign = self.0.not(number.sign);
        Number { sign, ..number }
    }

    fn is_zero(self, number: Number) -> Term {
        let t = self.0;
        t.and(
            t.is_zero(t.or(number.high, number.low)),
            t.not(number.is_infinite),
        )
    }

    /// Of normalised finite numbers.
    fn is_smaller(self, a: Number, b: Number) -> Term {
        let t = self.0;
        let by_significand = t.ite(
            t.eq(a.high, b.high),
            t.ult(a.low, b.low),
            t.ult(a.high, b.high),
        );
        t.ite(
            t.eq(a.exponent, b.exponent),
            by_significand,
            t.slt(a.exponent, b.exponent),
        )
    }

    /// Whether `a` is below `b`, and whether they are equal, if neither is a NaN. Both are as x87 stores them.
    pub(super) fn compare(self, a: Number, b: Number) -> (Term, Term) {
        let t = self.0;
        let is_same = t.and(t.eq(a.exponent, b.exponent), t.eq(a.high, b.high));
        let both_zero = t.and(self.is_zero(a), self.is_zero(b));
        let is_equal = t.or(both_zero, t.and(is_same, t.eq(a.sign, b.sign)));
        let is_below = t.ite(
            t.eq(a.sign, b.sign),
            t.xor(self.is_smaller(a, b), a.sign),
            a.sign,
        );
        (t.and(is_below, t.not(is_equal)), is_equal)
    }

    /// Of two NaNs, x87 keeps that with the larger payload.
    pub(super) fn larger_nan(self, a: Number, b: Number, otherwise: Number) -> Number {
        let t = self.0;
        let is_larger = t.ite(t.eq(a.high, b.high), t.not(a.sign), t.ult(b.high, a.high));
        let is_a = t.and(a.is_nan, t.or(t.not(b.is_nan), is_larger));
        self.choose(is_a, a, self.choose(b.is_nan, b, otherwise))
    }

    /// This and the next two leave the operands' NaNs to the caller.
    pub(super) fn sum(self, a: Number, b: Number) -> Number {
        let t = self.0;
        let (x, y) = (self.normalise(a), self.normalise(b));
        let swaps = self.is_smaller(x, y);
        let (large, small) = (self.choose(swaps, y, x), self.choose(swaps, x, y));
        // One place more makes room for a carry.
        let (high, low) = self.shift_right(large, exponent(1));
        let (more, less) = self.shift_right(
            small,
            t.add(t.sub(large.exponent, small.exponent), exponent(1)),
        );
        let subtracts = t.xor(a.sign, b.sign);
        let added = t.add(low, less);
        let upwards = t.add(t.add(high, more), t.zext(t.ult(added, low), 64));
        let downwards = t.sub(t.sub(high, more), t.zext(t.ult(low, less), 64));
        let (high, low) = (
            t.ite(subtracts, downwards, upwards),
            t.ite(subtracts, t.sub(low, less), added),
        );
        let sign = t.ite(
            t.is_zero(t.or(high, low)),
            t.and(a.sign, b.sign),
            large.sign,
        );
        let sum = Number {
            sign: t.ite(a.is_infinite, a.sign, t.ite(b.is_infinite, b.sign, sign)),
            exponent: t.add(large.exponent, exponent(1)),
            high,
            low,
            is_infinite: t.or(a.is_infinite, b.is_infinite),
            is_nan: Term::FALSE,
        };
        self.unless(t.all([a.is_infinite, b.is_infinite, subtracts]), sum)
    }

    pub(super) fn product(self, a: Number, b: Number) -> Number {
        let t = self.0;
        let product = Number {
            sign: t.xor(a.sign, b.sign),
            exponent: t.add(t.add(a.exponent, b.exponent), exponent(1)),
            high: t.mul_high(a.high, b.high, false),
            low: t.mul(a.high, b.high),
            is_infinite: t.or(a.is_infinite, b.is_infinite),
            is_nan: Term::FALSE,
        };
        self.unless(
            t.and(product.is_infinite, t.or(self.is_zero(a), self.is_zero(b))),
            product,
        )
    }

    pub(super) fn quotient(self, a: Number, b: Number) -> Number {
        // All of the significand, one more if the dividend is the smaller, and one to round by.
        const BITS: usize = 66;
        let (t, x, y) = (self.0, self.normalise(a), self.normalise(b));
        let (mut rest, mut overflows, mut bits) = (x.high, Term::FALSE, Vec::new());
        for _ in 0..BITS {
            let fits = *bits.push_mut(t.or(overflows, t.ule(y.high, rest)));
            rest = t.ite(fits, t.sub(rest, y.high), rest);
            (overflows, rest) = (t.sign(rest), t.shl(rest, Term::word(1)));
        }
        bits.push(t.or(overflows, t.not(t.is_zero(rest))));
        bits.resize(128, Term::FALSE);
        let word = |bits: &[Term]| {
            let word = bits[1..]
                .iter()
                .fold(bits[0], |high, &bit| t.concat(high, bit));
            t.ite(b.is_infinite, ZERO, word)
        };
        let quotient = Number {
            sign: t.xor(a.sign, b.sign),
            exponent: t.sub(x.exponent, y.exponent),
            high: word(&bits[..64]),
            low: word(&bits[64..]),
            is_infinite: t.or(a.is_infinite, self.is_zero(b)),
            is_nan: Term::FALSE,
        };
        let both_zero = t.and(self.is_zero(a), self.is_zero(b));
        self.unless(
            t.or(both_zero, t.and(a.is_infinite, b.is_infinite)),
            quotient,
        )
    }
}

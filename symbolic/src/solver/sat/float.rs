//! Circuits for IEEE 754 arithmetic, rounding to nearest, with SSE's choice of NaNs.

use super::circuit::{Bit, Circuit};
use super::word::{Word, constant, extended};
use crate::term::{FloatOp, Format};

/// Wide enough for the exponent of any product or quotient of doubles.
const EXPONENT: usize = 14;

/// `significand × 2^exponent`, with the point after the significand's top bit.
struct Number {
    sign: Bit,
    exponent: Word,
    significand: Word,
}

#[derive(Clone, Copy)]
struct Class {
    is_nan: Bit,
    is_infinite: Bit,
    is_zero: Bit,
}

fn exponent(value: i64) -> Word {
    constant(value as u64, EXPONENT)
}

fn format_of(bits: &[Bit]) -> Format {
    Format::of(bits.len() as u8)
}

fn magnitude(bits: &[Bit]) -> &[Bit] {
    &bits[..bits.len() - 1]
}

fn sign(bits: &[Bit]) -> Bit {
    bits[bits.len() - 1]
}

fn infinity(sign: Bit, format: Format) -> Word {
    [
        constant(format.infinity(), usize::from(format.width) - 1),
        vec![sign],
    ]
    .concat()
}

impl Circuit {
    pub(super) fn float(&mut self, op: FloatOp, a: &[Bit], b: &[Bit], width: u8) -> Option<Word> {
        Some(match op {
            FloatOp::Eq | FloatOp::Lt | FloatOp::Le => vec![self.compare_floats(op, a, b)],
            FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Div => {
                self.float_arithmetic(op, a, b)
            }
            FloatOp::Convert => self.convert_float(a, Format::of(width)),
            FloatOp::FromSigned => {
                let significand = self.negate_if(sign(a), a);
                self.round(
                    Number {
                        sign: sign(a),
                        exponent: exponent(a.len() as i64 - 1),
                        significand,
                    },
                    Format::of(width),
                )
            }
            FloatOp::ToSigned => self.truncate(a, width.into()),
            FloatOp::Sqrt | FloatOp::Math(_) => return None,
        })
    }

    fn classify(&mut self, bits: &[Bit]) -> Class {
        let infinity = constant(format_of(bits).infinity(), bits.len() - 1);
        let bits = magnitude(bits);
        Class {
            is_nan: self.less(&infinity, bits),
            is_infinite: self.equal(bits, &infinity),
            is_zero: !self.any(bits),
        }
    }

    fn compare_floats(&mut self, op: FloatOp, a: &[Bit], b: &[Bit]) -> Bit {
        let (x, y) = (self.classify(a), self.classify(b));
        let (both_zero, same) = (self.and(x.is_zero, y.is_zero), self.equal(a, b));
        let equal = self.or(both_zero, same);
        let [key_a, key_b] = [a, b].map(|bits| {
            let flipped: Word = magnitude(bits)
                .iter()
                .map(|&bit| self.xor(bit, sign(bits)))
                .collect();
            [flipped, vec![!sign(bits)]].concat()
        });
        let below = self.less(&key_a, &key_b);
        let holds = match op {
            FloatOp::Eq => equal,
            FloatOp::Lt => self.and(below, !both_zero),
            _ => self.or(below, equal),
        };
        let unordered = self.or(x.is_nan, y.is_nan);
        self.and(holds, !unordered)
    }

    fn unpack(&mut self, bits: &[Bit]) -> Number {
        let format = format_of(bits);
        let (fraction, field) = magnitude(bits).split_at(format.fraction.into());
        let is_normal = self.any(field);
        let mut field = extended(field, EXPONENT, false);
        field[0] = self.or(field[0], !is_normal);
        let exponent = self.subtract(&field, &exponent(format.bias() as i64));
        Number {
            sign: sign(bits),
            exponent,
            significand: [fraction, &[is_normal]].concat(),
        }
    }

    /// Shifts the significand until its top bit is set, unless it is zero.
    fn normalise(&mut self, mut number: Number) -> Number {
        let width = number.significand.len();
        let mut count = exponent(0);
        for stage in (0..=width.ilog2() as usize).rev() {
            let (rest, top) = number.significand.split_at(width - (1 << stage));
            count[stage] = !self.any(top);
            let shifted = [&constant(0, top.len()), rest].concat();
            number.significand = self.choose(count[stage], &shifted, &number.significand);
        }
        number.exponent = self.subtract(&number.exponent, &count);
        number
    }

    fn round(&mut self, mut number: Number, format: Format) -> Word {
        let (precision, least) = (usize::from(format.fraction) + 1, 1 - format.bias() as i64);
        let padding = (precision + 2).saturating_sub(number.significand.len());
        number.significand.splice(0..0, constant(0, padding));
        let Number {
            sign,
            exponent: power,
            significand,
        } = self.normalise(number);
        let is_zero = !significand[significand.len() - 1];

        let above_least = self.subtract(&power, &exponent(least));
        let is_subnormal = above_least[EXPONENT - 1];
        let shortfall = self.subtract(&exponent(least), &power);
        let shortfall = self.choose(is_subnormal, &shortfall, &exponent(0));
        let (significand, lost) = self.shift_right(&significand, &shortfall, Bit::FALSE);
        let (dropped, kept) = significand.split_at(significand.len() - precision);
        let sticky = self.any(&[magnitude(dropped), &[lost, kept[0]]].concat());
        let round_up = self.and(dropped[dropped.len() - 1], sticky);

        // The top bit of `kept`, and any carry from rounding, are added into the exponent's field.
        let is_small = self.or(is_subnormal, is_zero);
        let field = self.choose(is_small, &exponent(0), &above_least);
        let field = [constant(0, precision - 1), field].concat();
        let (packed, _) =
            self.add_with_carry(&field, &extended(kept, field.len(), false), round_up);
        let is_finite = self.less(&packed, &constant(format.infinity(), packed.len()));
        let finite = [&packed[..usize::from(format.width) - 1], &[sign]].concat();
        self.choose(is_finite, &finite, &infinity(sign, format))
    }

    fn float_arithmetic(&mut self, op: FloatOp, a: &[Bit], b: &[Bit]) -> Word {
        let (format, x, y) = (format_of(a), self.classify(a), self.classify(b));
        let signs_differ = self.xor(sign(a), sign(b).negated_if(op == FloatOp::Sub));
        let both_infinite = self.and(x.is_infinite, y.is_infinite);
        let (number, is_infinite, is_invalid) = match op {
            FloatOp::Mul => {
                let (any_zero, any_infinite) = (
                    self.or(x.is_zero, y.is_zero),
                    self.or(x.is_infinite, y.is_infinite),
                );
                (
                    self.float_product(a, b),
                    any_infinite,
                    self.and(any_zero, any_infinite),
                )
            }
            FloatOp::Div => {
                let both_zero = self.and(x.is_zero, y.is_zero);
                let mut quotient = self.float_quotient(a, b);
                quotient
                    .significand
                    .iter_mut()
                    .for_each(|bit| *bit = self.and(*bit, !y.is_infinite));
                (
                    quotient,
                    self.or(x.is_infinite, y.is_zero),
                    self.or(both_zero, both_infinite),
                )
            }
            _ => {
                let b = [magnitude(b), &[sign(b).negated_if(op == FloatOp::Sub)]].concat();
                (
                    self.float_sum(a, &b),
                    self.or(x.is_infinite, y.is_infinite),
                    self.and(both_infinite, signs_differ),
                )
            }
        };
        let infinite = infinity(number.sign, format);
        let rounded = self.round(number, format);
        let cases = [
            (is_infinite, infinite),
            (is_invalid, constant(format.default_nan(), a.len())),
            (y.is_nan, quieted(b)),
            (x.is_nan, quieted(a)),
        ];
        cases
            .into_iter()
            .fold(rounded, |otherwise, (applies, value)| {
                self.choose(applies, &value, &otherwise)
            })
    }

    fn float_sum(&mut self, a: &[Bit], b: &[Bit]) -> Number {
        let swap = self.less(magnitude(a), magnitude(b));
        let (large, small) = (self.choose(swap, b, a), self.choose(swap, a, b));
        let (large, small) = (self.unpack(&large), self.unpack(&small));
        // Guard, round and sticky bits below, and room for a carry above.
        let widen =
            |number: &Number| [&[Bit::FALSE; 3], &number.significand[..], &[Bit::FALSE]].concat();
        let distance = self.subtract(&large.exponent, &small.exponent);
        let (mut addend, lost) = self.shift_right(&widen(&small), &distance, Bit::FALSE);
        addend[0] = self.or(addend[0], lost);
        let subtracts = self.xor(large.sign, small.sign);
        let addend: Word = addend.iter().map(|&bit| self.xor(bit, subtracts)).collect();
        let (significand, _) = self.add_with_carry(&widen(&large), &addend, subtracts);
        let is_nonzero = self.any(&significand);
        let keeps_sign = self.or(is_nonzero, small.sign);
        Number {
            sign: self.and(large.sign, keeps_sign),
            exponent: self.add(&large.exponent, &exponent(1)),
            significand,
        }
    }

    fn float_product(&mut self, a: &[Bit], b: &[Bit]) -> Number {
        let (a, b) = (self.unpack(a), self.unpack(b));
        let [x, y] = [&a, &b]
            .map(|number| extended(&number.significand, 2 * number.significand.len(), false));
        let (exponent, _) = self.add_with_carry(&a.exponent, &b.exponent, Bit::TRUE);
        Number {
            sign: self.xor(a.sign, b.sign),
            exponent,
            significand: self.multiply(&x, &y),
        }
    }

    fn float_quotient(&mut self, a: &[Bit], b: &[Bit]) -> Number {
        let [a, b] = [a, b].map(|bits| {
            let number = self.unpack(bits);
            self.normalise(number)
        });
        let precision = a.significand.len();
        let dividend = [constant(0, precision + 2), a.significand].concat();
        // The top bit is set in any divisor but zero, which has a case of its own.
        let divisor = [magnitude(&b.significand), &[Bit::TRUE]].concat();
        let (quotient, remainder) =
            self.divide(&dividend, &extended(&divisor, dividend.len(), false));
        let significand = [&[self.any(&remainder)], &quotient[..precision + 3]].concat();
        Number {
            sign: self.xor(a.sign, b.sign),
            exponent: self.subtract(&a.exponent, &b.exponent),
            significand,
        }
    }

    fn convert_float(&mut self, bits: &[Bit], to: Format) -> Word {
        let (class, number) = (self.classify(bits), self.unpack(bits));
        let payload = [&constant(0, 64), &bits[..format_of(bits).fraction.into()]].concat();
        let mut nan = infinity(sign(bits), to);
        nan[..to.fraction.into()]
            .copy_from_slice(&payload[payload.len() - usize::from(to.fraction)..]);
        let rounded = self.round(number, to);
        let value = self.choose(class.is_infinite, &infinity(sign(bits), to), &rounded);
        self.choose(class.is_nan, &quieted(&nan), &value)
    }

    fn truncate(&mut self, bits: &[Bit], width: usize) -> Word {
        let number = self.unpack(bits);
        let top_aligned = [
            constant(0, 64 - number.significand.len()),
            number.significand,
        ]
        .concat();
        let distance = self.subtract(&exponent(63), &number.exponent);
        let (whole, _) = self.shift_right(&top_aligned, &distance, Bit::FALSE);
        let value = self.negate_if(number.sign, &whole[..width]);
        let fits = self.less_signed(&number.exponent, &exponent(width as i64 - 1));
        self.choose(fits, &value, &constant(1 << (width - 1), width))
    }
}

fn quieted(nan: &[Bit]) -> Word {
    let mut bits = nan.to_vec();
    bits[usize::from(format_of(nan).fraction) - 1] = Bit::TRUE;
    bits
}

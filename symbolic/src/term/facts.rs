//! What holds of a term whatever its variables are: known bits, and an unsigned range.

use super::{Op, Shape, Terms, mask, signed};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts {
    /// The bits that may be 1.
    pub possible: u64,
    /// The bits that must be 1.
    pub certain: u64,
    pub low: u64,
    pub high: u64,
}

impl Facts {
    pub(super) fn any(width: u8) -> Facts {
        Facts::bits(mask(width), 0)
    }

    pub(super) fn exactly(value: u64) -> Facts {
        Facts::bits(value, value)
    }

    fn bits(possible: u64, certain: u64) -> Facts {
        Facts {
            possible,
            certain,
            low: certain,
            high: possible,
        }
    }

    pub(crate) fn admits(self, value: u64) -> bool {
        value & !self.possible == 0
            && value & self.certain == self.certain
            && (self.low..=self.high).contains(&value)
    }

    /// How many low bits are certainly 0.
    pub(crate) fn alignment(self) -> u8 {
        self.possible.trailing_zeros() as u8
    }

    pub(crate) fn signed_range(self, width: u8) -> (i64, i64) {
        let (low, high) = (signed(self.low, width), signed(self.high, width));
        let greatest = mask(width - 1) as i64;
        if (low < 0) == (high < 0) {
            (low, high)
        } else {
            (!greatest, greatest)
        }
    }

    /// Adds a range. The bits that its ends share are known too.
    fn within(self, low: u64, high: u64) -> Facts {
        let (low, high) = (self.low.max(low), self.high.min(high));
        let varying = mask(64 - (low ^ high).leading_zeros() as u8);
        Facts {
            possible: self.possible & (high | varying),
            certain: self.certain | (low & !varying),
            low,
            high,
        }
    }

    /// Adds a range computed without wrapping, if both ends wrap equally often.
    fn within_wrapped(self, low: u128, high: u128, width: u8) -> Facts {
        if low >> width == high >> width {
            self.within(low as u64 & mask(width), high as u64 & mask(width))
        } else {
            self
        }
    }

    fn either(self, other: Facts) -> Facts {
        Facts::bits(self.possible | other.possible, self.certain & other.certain)
            .within(self.low.min(other.low), self.high.max(other.high))
    }

    pub(super) fn of(terms: &Terms, (op, args): Shape, width: u8) -> Facts {
        let [a, b, c] = args.map(|arg| terms.facts(arg));
        let (all, from, any) = (mask(width), args[0].width(), Facts::any(width));
        let wide = u128::from;
        match op {
            Op::Not => {
                Facts::bits(all & !a.certain, all & !a.possible).within(all - a.high, all - a.low)
            }
            Op::And => Facts::bits(a.possible & b.possible, a.certain & b.certain)
                .within(0, a.high.min(b.high)),
            Op::Or => Facts::bits(a.possible | b.possible, a.certain | b.certain)
                .within(a.low.max(b.low), all),
            Op::Xor => Facts::bits(
                (a.possible | b.possible) & !(a.certain & b.certain),
                (a.certain & !b.possible) | (b.certain & !a.possible),
            ),
            Op::Add => {
                let known = ((a.possible ^ a.certain) | (b.possible ^ b.certain)).trailing_zeros();
                let (known, sum) = (mask(known as u8) & all, a.certain.wrapping_add(b.certain));
                Facts::bits(all & (sum | !known), sum & known).within_wrapped(
                    wide(a.low) + wide(b.low),
                    wide(a.high) + wide(b.high),
                    width,
                )
            }
            Op::Mul => {
                let possible = match args[1].value() {
                    Some(factor) if factor.is_power_of_two() => a.possible.wrapping_mul(factor),
                    _ => !mask(a.alignment() + b.alignment()),
                };
                Facts::bits(all & possible, 0).within_wrapped(
                    wide(a.low) * wide(b.low),
                    wide(a.high) * wide(b.high),
                    width,
                )
            }
            Op::MulHighUnsigned => any.within(0, ((wide(a.high) * wide(b.high)) >> width) as u64),
            Op::UDiv if b.low > 0 => any.within(a.low / b.high, a.high / b.low),
            Op::URem if b.low > 0 => any.within(0, a.high.min(b.high - 1)),
            Op::URem | Op::LShr => any.within(0, a.high),
            Op::Extract(low) => Facts::bits(a.possible >> low & all, a.certain >> low & all)
                .within_wrapped(wide(a.low >> low), wide(a.high >> low), width),
            Op::Concat | Op::SignExtend => {
                let join = |high, low| op.apply([high, low, 0], from, width);
                Facts::bits(join(a.possible, b.possible), join(a.certain, b.certain))
                    .within(join(a.low, b.low), join(a.high, b.high))
            }
            Op::Eq => {
                let differ = a.certain & !b.possible != 0 || b.certain & !a.possible != 0;
                decided(false, differ || a.high < b.low || b.high < a.low)
            }
            Op::Ult => decided(a.high < b.low, a.low >= b.high),
            Op::Slt => {
                let (a, b) = (a.signed_range(from), b.signed_range(from));
                decided(a.1 < b.0, a.0 >= b.1)
            }
            Op::Ite => b.either(c),
            Op::Lookup(table) => {
                let table = terms.table(table);
                let beyond = (a.high >= table.len() as u64).then_some(0);
                let entries = table
                    .iter()
                    .copied()
                    .chain(beyond)
                    .map(|entry| Facts::bits(entry, entry));
                entries.reduce(Facts::either).unwrap_or(any)
            }
            _ => any,
        }
    }
}

fn decided(always: bool, never: bool) -> Facts {
    Facts::bits(u64::from(!never), u64::from(always))
}

//! What is known of a register's value: enough to say which variable an address lies in.

use super::variables::PointerId;

/// What a value is an offset from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Base {
    Zero,
    /// The stack pointer before the call.
    Stack,
    /// The stack pointer after the prologue has aligned it.
    AlignedStack,
    /// Where the binary is loaded.
    Image,
    Pointer(PointerId),
    /// What this argument register held on entry.
    Argument(usize),
}

/// `base + offset + stride × unknown`. Values with the same `unknown` share that number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Value {
    pub base: Base,
    pub offset: i64,
    pub stride: i64,
    unknown: u64,
}

impl Value {
    pub(super) fn at(base: Base, offset: i64) -> Self {
        Self {
            base,
            offset,
            stride: 0,
            unknown: 0,
        }
    }

    pub(super) fn constant(value: i64) -> Self {
        Self::at(Base::Zero, value)
    }

    /// A number of which nothing is known. `name` tells it from others.
    pub(super) fn unknown(name: u64) -> Self {
        Self {
            base: Base::Zero,
            offset: 0,
            stride: 1,
            unknown: name,
        }
    }

    pub(super) fn as_constant(self) -> Option<i64> {
        (self.base == Base::Zero && self.stride == 0).then_some(self.offset)
    }

    pub(super) fn is_address(self) -> bool {
        !matches!(self.base, Base::Zero | Base::Argument(_))
    }

    /// The value as an operand of arithmetic, where an argument is just some number.
    fn operand(self) -> Self {
        match self.base {
            Base::Argument(index) => Self::unknown(u64::MAX - index as u64),
            _ => self,
        }
    }

    /// None for the sum of two addresses.
    pub(super) fn plus(self, other: Self) -> Option<Self> {
        let (left, right) = (self.operand(), other.operand());
        let base = match (left.base, right.base) {
            (Base::Zero, base) | (base, Base::Zero) => base,
            _ => return None,
        };
        let (stride, unknown) = match (left.stride, right.stride) {
            (0, stride) => (stride, right.unknown),
            (stride, 0) => (stride, left.unknown),
            (a, b) if left.unknown == right.unknown => (a.wrapping_add(b), left.unknown),
            (a, b) => (
                common_divisor(a, b),
                left.unknown.rotate_left(29) ^ right.unknown,
            ),
        };
        Some(Self {
            base,
            offset: left.offset.wrapping_add(right.offset),
            stride,
            unknown,
        })
    }

    /// None for a multiple of an address.
    pub(super) fn times(self, factor: i64) -> Option<Self> {
        let value = self.operand();
        (value.base == Base::Zero || factor == 1).then(|| Self {
            offset: value.offset.wrapping_mul(factor),
            stride: value.stride.wrapping_mul(factor),
            ..value
        })
    }
}

fn common_divisor(first: i64, second: i64) -> i64 {
    let (mut first, mut second) = (first.unsigned_abs(), second.unsigned_abs());
    while second != 0 {
        (first, second) = (second, first % second);
    }
    first as i64
}

#[cfg(test)]
mod tests {
    use super::{Base, Value};

    #[test]
    fn an_index_scaled_by_shifts_and_additions_has_the_size_of_its_element() {
        let index = Value::unknown(1).plus(Value::constant(2)).unwrap();
        let tripled = index.times(2).unwrap().plus(index).unwrap();
        let address = Value::at(Base::Stack, -96)
            .plus(tripled.times(8).unwrap())
            .unwrap();
        assert_eq!(
            (address.base, address.offset, address.stride),
            (Base::Stack, -48, 24)
        );
        assert_eq!(address.plus(address), None);
    }
}

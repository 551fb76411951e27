//! The operations on terms, and what each computes.

use super::{FloatOp, mask, signed};

/// Division by zero and long shifts mean what they do in SMT-LIB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Constant,
    Variable,
    Not,
    And,
    Or,
    Xor,
    Add,
    Mul,
    MulHighUnsigned,
    MulHighSigned,
    UDiv,
    URem,
    SDiv,
    SRem,
    Shl,
    LShr,
    AShr,
    /// The bits from this one up.
    Extract(u8),
    /// The first operand above the second.
    Concat,
    SignExtend,
    Eq,
    Ult,
    Slt,
    Ite,
    /// An entry of this constant table.
    Lookup(u32),
    Float(FloatOp),
}

pub(super) fn entry(table: &[u64], index: u64) -> u64 {
    table.get(index as usize).copied().unwrap_or(0)
}

impl Op {
    pub(crate) fn is_comparison(self) -> bool {
        matches!(
            self,
            Op::Eq | Op::Ult | Op::Slt | Op::Float(FloatOp::Eq | FloatOp::Lt | FloatOp::Le)
        )
    }

    /// The result of `width` bits, where the first operand has `from` bits.
    #[inline]
    pub(crate) fn apply(self, [a, b, c]: [u64; 3], from: u8, width: u8) -> u64 {
        let int = |value| signed(value, from);
        let result = match self {
            Op::Not => !a,
            Op::And => a & b,
            Op::Or => a | b,
            Op::Xor => a ^ b,
            Op::Add => a.wrapping_add(b),
            Op::Mul => a.wrapping_mul(b),
            Op::MulHighUnsigned => ((u128::from(a) * u128::from(b)) >> width) as u64,
            Op::MulHighSigned => ((i128::from(int(a)) * i128::from(int(b))) >> width) as u64,
            Op::UDiv => a.checked_div(b).unwrap_or(u64::MAX),
            Op::URem => a.checked_rem(b).unwrap_or(a),
            Op::SDiv if b == 0 => (if int(a) < 0 { 1i64 } else { -1 }) as u64,
            Op::SDiv => int(a).wrapping_div(int(b)) as u64,
            Op::SRem if b == 0 => a,
            Op::SRem => int(a).wrapping_rem(int(b)) as u64,
            Op::Shl | Op::LShr if b >= u64::from(width) => 0,
            Op::Shl => a << b,
            Op::LShr => a >> b,
            Op::AShr => (int(a) >> b.min(63)) as u64,
            Op::Extract(low) => a >> low,
            Op::Concat => a << (width - from) | b,
            Op::SignExtend => int(a) as u64,
            Op::Eq => u64::from(a == b),
            Op::Ult => u64::from(a < b),
            Op::Slt => u64::from(int(a) < int(b)),
            Op::Ite if a != 0 => b,
            Op::Ite => c,
            Op::Float(op) => op.apply(a, b, from, width),
            Op::Constant | Op::Variable | Op::Lookup(_) => {
                unreachable!("{self:?} is not computed from operands alone")
            }
        };
        result & mask(width)
    }
}

//! The two values that a comparison saw, and how far they are from meeting a condition.

use std::fmt;

use crate::model::{ComparisonKind, Condition};

/// The left and right operand of one execution of a comparison.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Operands {
    /// Extended to 64 bits as the comparison's kind says.
    Integers(u64, u64),
    Floats(f64, f64),
    Bytes(Box<ComparedBytes>),
}

/// The first bytes of both operands of `strcmp`, `memcmp` or their kin, without a closing NUL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ComparedBytes {
    pub left: Vec<u8>,
    pub right: Vec<u8>,
}

/// The distance of operands that no small change brings nearer, such as a NaN.
const FAR: u64 = u64::MAX / 2;

impl Operands {
    /// Korel's branch distance: 0 if `condition` holds, else by how much an operand must change.
    /// Floating-point numbers are as far apart as there are numbers of their type between them.
    pub(crate) fn distance(&self, kind: ComparisonKind, condition: Condition) -> u64 {
        match (self, kind) {
            (&Self::Integers(left, right), ComparisonKind::Integer { bytes, signed }) => {
                let signed = condition.is_signed().unwrap_or(signed);
                let widen = |value| extend(value, bytes, signed);
                match condition {
                    Condition::Negative | Condition::NotNegative => {
                        gap(widen(left.wrapping_sub(right)), condition)
                    }
                    _ => gap(widen(left) - widen(right), condition),
                }
            }
            (&Self::Floats(left, right), _) if left.is_nan() || right.is_nan() => {
                // An unordered comparison sets the zero, parity and carry flags, but a test for
                // equality looks at parity first.
                use Condition::{Below, BelowOrEqual, NotEqual, Unordered};
                let holds = matches!(condition, Below | BelowOrEqual | NotEqual | Unordered);
                if holds { 0 } else { FAR }
            }
            (&Self::Floats(left, right), _) => gap(rank(left, kind) - rank(right, kind), condition),
            (Self::Bytes(bytes), ComparisonKind::Bytes(call)) => {
                gap(bytes.difference(call.ignores_case).into(), condition)
            }
            _ => FAR,
        }
    }

    /// Left minus right: the value of the predicate function in Wu's method.
    pub(crate) fn difference(&self, kind: ComparisonKind) -> f64 {
        match (self, kind) {
            (&Self::Integers(left, right), ComparisonKind::Integer { bytes, signed }) => {
                (extend(left, bytes, signed) - extend(right, bytes, signed)) as f64
            }
            (&Self::Integers(left, right), _) => left.wrapping_sub(right) as i64 as f64,
            (&Self::Floats(left, right), _) => left - right,
            (Self::Bytes(bytes), _) => f64::from(bytes.difference(false)),
        }
    }

    /// The operands as a reader would write them, on either side of `symbol`.
    pub(crate) fn describe(&self, kind: ComparisonKind, symbol: &str) -> String {
        match (self, kind) {
            (&Self::Integers(left, right), ComparisonKind::Integer { bytes, signed }) => {
                let show = |value| Integer {
                    value,
                    bytes,
                    signed,
                };
                format!("{} {symbol} {}", show(left), show(right))
            }
            (Self::Integers(left, right), _) => format!("{left} {symbol} {right}"),
            (Self::Floats(left, right), _) => format!("{left:?} {symbol} {right:?}"),
            (Self::Bytes(bytes), _) => {
                let (left, right) = (bytes.left.escape_ascii(), bytes.right.escape_ascii());
                format!("\"{left}\" {symbol} \"{right}\"")
            }
        }
    }
}

impl ComparedBytes {
    /// 0 for equal operands. Otherwise it falls with each further byte that matches from the start,
    /// and as the first byte that differs draws nearer.
    fn difference(&self, ignore_case: bool) -> u32 {
        let byte = |side: &[u8], at: usize| {
            let byte = side.get(at).copied().unwrap_or(0);
            if ignore_case {
                byte.to_ascii_lowercase()
            } else {
                byte
            }
        };
        let length = self.left.len().max(self.right.len());
        let gaps = (0..length).map(|at| byte(&self.left, at).abs_diff(byte(&self.right, at)));
        let mismatch = gaps.enumerate().find(|&(_, gap)| gap != 0);
        mismatch.map_or(0, |(at, gap)| {
            (length - at - 1) as u32 * 256 + u32::from(gap)
        })
    }
}

/// Small numbers in decimal, and large ones, which are mostly bit patterns, in hexadecimal.
struct Integer {
    value: u64,
    bytes: u8,
    signed: bool,
}

impl fmt::Display for Integer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match extend(self.value, self.bytes, self.signed) {
            small @ -1_000_000..=1_000_000 => write!(out, "{small}"),
            _ => write!(out, "{:#x}", extend(self.value, self.bytes, false)),
        }
    }
}

fn extend(value: u64, bytes: u8, signed: bool) -> i128 {
    let unused = 64 - 8 * u32::from(bytes);
    if signed {
        i128::from((value << unused) as i64 >> unused)
    } else {
        i128::from(value << unused >> unused)
    }
}

/// The position of a number among those of its type, with both zeros at 0.
fn rank(value: f64, kind: ComparisonKind) -> i128 {
    let magnitude = match kind {
        ComparisonKind::Float => i128::from((value as f32).abs().to_bits()),
        _ => i128::from(value.abs().to_bits()),
    };
    if value < 0.0 { -magnitude } else { magnitude }
}

fn gap(difference: i128, condition: Condition) -> u64 {
    use Condition::*;
    let gap = match condition {
        Equal => difference.abs(),
        NotEqual => i128::from(difference == 0),
        Less | Below | Negative => difference + 1,
        LessOrEqual | BelowOrEqual => difference,
        Greater | Above => 1 - difference,
        GreaterOrEqual | AboveOrEqual | NotNegative => -difference,
        Unordered => FAR.into(),
        Ordered => 0,
    };
    gap.clamp(0, u64::MAX.into()) as u64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::Condition::*;
    use crate::random::seeded_cases;

    /// As the CPU decides it after `cmp a, b`.
    fn holds(condition: Condition, a: i8, b: i8) -> bool {
        match condition {
            Equal => a == b,
            Less => a < b,
            Greater => a > b,
            Below => (a as u8) < b as u8,
            Above => a as u8 > b as u8,
            Negative => a.wrapping_sub(b) < 0,
            _ => !holds(condition.negated(), a, b),
        }
    }

    fn distance(condition: Condition, a: i8, b: i8, signed: bool) -> u64 {
        let kind = ComparisonKind::Integer { bytes: 1, signed };
        Operands::Integers(a as u64, b as u64).distance(kind, condition)
    }

    #[test]
    fn an_integer_distance_is_zero_exactly_when_the_condition_holds() {
        for condition in [Equal, Less, Greater, Below, Above, Negative] {
            for [a, b] in (0..=u16::MAX).map(|both| both.to_le_bytes().map(|byte| byte as i8)) {
                for (asked, signed) in [(condition, true), (condition.negated(), false)] {
                    let is_zero = distance(asked, a, b, signed) == 0;
                    assert_eq!(is_zero, holds(asked, a, b), "{a} {asked:?} {b}");
                }
            }
        }
    }

    proptest! {
        #![proptest_config(seeded_cases(512))]

        #[test]
        fn an_integer_distance_is_the_least_change_that_meets_the_condition(a: i8, b in -127i8..127) {
            for condition in [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual] {
                let meeting = (i8::MIN..=i8::MAX).filter(|&other| holds(condition, other, b));
                let least = meeting.map(|other| u64::from(other.abs_diff(a))).min();
                prop_assert_eq!(Some(distance(condition, a, b, true)), least);
            }
        }

        #[test]
        fn a_float_distance_is_zero_exactly_when_the_condition_holds(a: f64, b: f64) {
            for (condition, holds) in [(Equal, a == b), (Below, a < b), (Above, a > b)] {
                let distance = |asked| Operands::Floats(a, b).distance(ComparisonKind::Double, asked);
                prop_assert_eq!(distance(condition) == 0, holds);
                prop_assert_eq!(distance(condition.negated()) == 0, !holds);
            }
        }

        #[test]
        fn a_float_distance_falls_as_the_operands_near(mut three: [f64; 3]) {
            three.sort_by(f64::total_cmp);
            let [far, near, goal] = three;
            let distance = |from| Operands::Floats(from, goal).distance(ComparisonKind::Double, Equal);
            prop_assert_eq!(distance(near) < distance(far), near != far);
        }
    }

    #[test]
    fn neighbouring_floats_are_one_apart_and_the_zeros_are_equal() {
        let distance = |left: f32, right: f32| {
            Operands::Floats(left.into(), right.into())
                .distance(ComparisonKind::Float, Condition::Equal)
        };
        assert_eq!(distance(1.5, 1.5_f32.next_up()), 1);
        assert_eq!(distance(0.0, -0.0), 0);
        assert_eq!(distance(0.0_f32.next_down(), 0.0_f32.next_up()), 2);
    }

    #[test]
    fn a_longer_matching_prefix_is_nearer() {
        let difference = |left: &str| {
            ComparedBytes {
                left: left.into(),
                right: b"magic".to_vec(),
            }
            .difference(false)
        };
        let differences = ["", "m", "mazzz", "mahzz", "magi", "magic"].map(difference);
        assert!(differences.is_sorted_by(|a, b| a > b), "{differences:?}");
    }
}

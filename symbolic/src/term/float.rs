//! Floating-point operations on bit patterns, as SSE computes them when rounding to nearest.

use super::{mask, signed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    Eq,
    Lt,
    Le,
    /// To the other precision.
    Convert,
    FromSigned,
    /// Towards zero. What does not fit becomes the least integer.
    ToSigned,
    /// Computed by this machine's library, so it may guide a search but is never part of a proof.
    Math(MathFunction),
}

type Definition = (&'static str, fn(f64, f64) -> f64);

const UNARY: [Definition; 25] = [
    ("sin", |x, _| x.sin()),
    ("cos", |x, _| x.cos()),
    ("tan", |x, _| x.tan()),
    ("asin", |x, _| x.asin()),
    ("acos", |x, _| x.acos()),
    ("atan", |x, _| x.atan()),
    ("sinh", |x, _| x.sinh()),
    ("cosh", |x, _| x.cosh()),
    ("tanh", |x, _| x.tanh()),
    ("exp", |x, _| x.exp()),
    ("exp2", |x, _| x.exp2()),
    ("expm1", |x, _| x.exp_m1()),
    ("log", |x, _| x.ln()),
    ("log2", |x, _| x.log2()),
    ("log10", |x, _| x.log10()),
    ("log1p", |x, _| x.ln_1p()),
    ("sqrt", |x, _| x.sqrt()),
    ("cbrt", |x, _| x.cbrt()),
    ("fabs", |x, _| x.abs()),
    ("floor", |x, _| x.floor()),
    ("ceil", |x, _| x.ceil()),
    ("trunc", |x, _| x.trunc()),
    ("round", |x, _| x.round()),
    ("rint", |x, _| x.round_ties_even()),
    ("nearbyint", |x, _| x.round_ties_even()),
];

const BINARY: [Definition; 7] = [
    ("pow", f64::powf),
    ("atan2", f64::atan2),
    ("hypot", f64::hypot),
    ("fmod", |x, y| x % y),
    ("fmin", f64::min),
    ("fmax", f64::max),
    ("copysign", f64::copysign),
];

/// A function of libm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MathFunction(u8);

impl MathFunction {
    /// The function of this name, and the width of its floats.
    pub(crate) fn named(name: &str) -> Option<(MathFunction, u8)> {
        let find = |name: &str| {
            UNARY
                .iter()
                .chain(&BINARY)
                .position(|entry| entry.0 == name)
        };
        let double = find(name).map(|index| (index, 64));
        let (index, width) = double.or_else(|| Some((find(name.strip_suffix('f')?)?, 32)))?;
        Some((MathFunction(index as u8), width))
    }

    pub(crate) fn is_binary(self) -> bool {
        usize::from(self.0) >= UNARY.len()
    }

    fn call(self, x: f64, y: f64) -> f64 {
        let index = usize::from(self.0);
        UNARY
            .get(index)
            .unwrap_or_else(|| &BINARY[index - UNARY.len()])
            .1(x, y)
    }
}

/// The layout of a binary32 or binary64 number.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub width: u8,
    pub fraction: u8,
}

impl Format {
    pub(crate) fn of(width: u8) -> Format {
        Format {
            width,
            fraction: if width == 32 { 23 } else { 52 },
        }
    }

    pub(crate) fn exponent(self) -> u8 {
        self.width - 1 - self.fraction
    }

    pub(crate) fn bias(self) -> u64 {
        mask(self.exponent() - 1)
    }

    pub(crate) fn sign(self) -> u64 {
        1 << (self.width - 1)
    }

    pub(crate) fn infinity(self) -> u64 {
        mask(self.exponent()) << self.fraction
    }

    pub(crate) fn quiet_bit(self) -> u64 {
        1 << (self.fraction - 1)
    }

    /// What an invalid operation yields.
    pub(crate) fn default_nan(self) -> u64 {
        self.sign() | self.infinity() | self.quiet_bit()
    }

    pub(crate) fn decode(self, bits: u64) -> f64 {
        if self.width == 32 {
            f64::from(f32::from_bits(bits as u32))
        } else {
            f64::from_bits(bits)
        }
    }

    pub(crate) fn encode(self, value: f64) -> u64 {
        match self.width {
            _ if value.is_nan() => self.default_nan(),
            32 => u64::from((value as f32).to_bits()),
            _ => value.to_bits(),
        }
    }
}

impl FloatOp {
    pub(super) fn apply(self, a: u64, b: u64, from: u8, width: u8) -> u64 {
        let (source, result) = (Format::of(from), Format::of(width));
        let (x, y) = (source.decode(a), source.decode(b));
        // binary64 has over twice the precision of binary32, so rounding twice does no harm here.
        let arithmetic = |value: f64| match (x.is_nan(), y.is_nan()) {
            (true, _) => a | source.quiet_bit(),
            (_, true) => b | source.quiet_bit(),
            _ => result.encode(value),
        };
        match self {
            FloatOp::Add => arithmetic(x + y),
            FloatOp::Sub => arithmetic(x - y),
            FloatOp::Mul => arithmetic(x * y),
            FloatOp::Div => arithmetic(x / y),
            FloatOp::Sqrt => arithmetic(x.sqrt()),
            FloatOp::Eq => u64::from(x == y),
            FloatOp::Lt => u64::from(x < y),
            FloatOp::Le => u64::from(x <= y),
            FloatOp::Convert if x.is_nan() => convert_nan(a, source, result),
            FloatOp::Convert => result.encode(x),
            FloatOp::FromSigned if width == 32 => u64::from((signed(a, from) as f32).to_bits()),
            FloatOp::FromSigned => (signed(a, from) as f64).to_bits(),
            FloatOp::ToSigned if x.trunc().abs() < result.sign() as f64 => x as i64 as u64,
            FloatOp::ToSigned => result.sign(),
            FloatOp::Math(function) => result.encode(function.call(x, y)),
        }
    }
}

/// A NaN keeps its sign and the top of its payload.
fn convert_nan(bits: u64, from: Format, to: Format) -> u64 {
    let payload = (bits << (64 - from.fraction)) >> (64 - to.fraction);
    let sign = if bits & from.sign() == 0 {
        0
    } else {
        to.sign()
    };
    sign | to.infinity() | to.quiet_bit() | payload
}

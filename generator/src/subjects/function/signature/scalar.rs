//! Reads and makes the bits of one number, within its type and its `--arg` range.

use pathlode_binary::dwarf::{Encoding, Type, TypeId, Types};

/// The values that `--arg` allows, both ends included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Range {
    Integer(i128, i128),
    Real(f64, f64),
}

/// An integer or floating-point type. A float of 80 bits is the x87's `long double`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scalar {
    pub width: u8,
    pub signed: bool,
    pub float: bool,
    pub range: Option<Range>,
}

const EXTENDED_BIAS: i32 = 16383;
const EXTENDED_ONE: u64 = 1 << 63;

impl Scalar {
    /// The scalar of an arithmetic type or an enum, or of a bit-field of so many `bits`.
    pub(crate) fn of(types: &Types, ty: TypeId, bits: Option<usize>) -> Option<Self> {
        let (width, signed, float) = match *types.bare(ty) {
            Type::Scalar {
                encoding: Encoding::Bool,
                ..
            } => (1, false, false),
            Type::Scalar {
                encoding: Encoding::Float,
                size,
                ..
            } => ((8 * size).min(80), true, true),
            Type::Scalar { encoding, size, .. } => (8 * size, encoding == Encoding::Signed, false),
            Type::Enum(ref enumeration) => (8 * enumeration.size, enumeration.signed, false),
            _ => return None,
        };
        Some(Self {
            width: bits.unwrap_or(width).clamp(1, 128) as u8,
            signed,
            float,
            range: None,
        })
    }

    pub(crate) fn mask(&self) -> u128 {
        u128::MAX >> (128 - u32::from(self.width))
    }

    /// The least and the greatest integer allowed. `unsigned __int128` is searched as if signed.
    pub(crate) fn bounds(&self) -> (i128, i128) {
        let half = (self.mask() >> 1) as i128;
        match self.range {
            Some(Range::Integer(low, high)) => (low, high),
            _ if self.signed || self.width == 128 => (-half - 1, half),
            _ => (0, self.mask() as i128),
        }
    }

    pub(crate) fn integer(&self, bits: u128) -> i128 {
        let spare = 128 - u32::from(self.width);
        if self.signed {
            (bits << spare) as i128 >> spare
        } else {
            bits as i128
        }
    }

    pub(crate) fn real(&self, bits: u128) -> f64 {
        match (self.float, self.width) {
            (false, _) => self.integer(bits) as f64,
            (true, 32) => f64::from(f32::from_bits(bits as u32)),
            (true, 64) => f64::from_bits(bits as u64),
            (true, _) => narrow_extended(bits),
        }
    }

    /// The bits of `value`: wrapped into the type, then clamped into the range.
    pub(crate) fn of_integer(&self, value: i128) -> u128 {
        match self.range {
            _ if self.float => self.of_real(value as f64),
            Some(Range::Integer(low, high)) => value.clamp(low, high) as u128 & self.mask(),
            _ => value as u128 & self.mask(),
        }
    }

    /// The bits of the allowed value nearest to `value`.
    pub(crate) fn of_real(&self, value: f64) -> u128 {
        if !self.float {
            let (low, high) = self.bounds();
            return self.of_integer((value.round() as i128).clamp(low, high));
        }
        let value = match self.range {
            Some(Range::Real(low, high)) => value.max(low).min(high),
            _ => value,
        };
        // C has no literal for a NaN's payload, so there is one NaN of each sign.
        let value = if value.is_nan() {
            f64::NAN.copysign(value)
        } else {
            value
        };
        match self.width {
            32 => (value as f32).to_bits().into(),
            64 => value.to_bits().into(),
            _ => widen_to_extended(value),
        }
    }

    /// The allowed value nearest to arbitrary `bits`.
    pub(crate) fn conform(&self, bits: u128) -> u128 {
        let bits = bits & self.mask();
        if !self.float {
            return self.of_integer(self.integer(bits));
        }
        let exponent = (bits >> 64) & 0x7fff;
        if self.width == 80 && self.range.is_none() && exponent != 0x7fff {
            let one = u128::from(EXTENDED_ONE);
            return if exponent == 0 {
                bits & !one
            } else {
                bits | one
            };
        }
        self.of_real(self.real(bits))
    }

    /// The position of `bits` among the type's values in order: neighbours differ by one.
    pub(crate) fn rank(&self, bits: u128) -> i128 {
        if !self.float {
            return self.integer(bits);
        }
        let magnitude = match self.width {
            80 => ((bits >> 64) & 0x7fff) << 63 | bits & u128::from(EXTENDED_ONE - 1),
            _ => bits & self.mask() >> 1,
        } as i128;
        if bits >> (self.width - 1) == 1 {
            -magnitude
        } else {
            magnitude
        }
    }

    /// The inverse of [`Self::rank`]. Floats stop at the infinities.
    pub(crate) fn of_rank(&self, rank: i128) -> u128 {
        if !self.float {
            return self.of_integer(rank);
        }
        let infinity: u128 = match self.width {
            32 => 0xff << 23,
            64 => 0x7ff << 52,
            _ => 0x7fff << 63,
        };
        let mut magnitude = rank.unsigned_abs().min(infinity);
        if self.width == 80 {
            magnitude = (magnitude >> 63) << 64 | magnitude & u128::from(EXTENDED_ONE - 1);
        }
        self.conform(u128::from(rank < 0) << (self.width - 1) | magnitude)
    }
}

fn widen_to_extended(value: f64) -> u128 {
    let bits = value.to_bits();
    let fraction = (bits << 12) >> 1;
    let (exponent, mantissa) = match (bits >> 52) as i32 & 0x7ff {
        0 if fraction == 0 => (0, 0),
        0 => {
            let shift = fraction.leading_zeros();
            (EXTENDED_BIAS - 1022 - shift as i32, fraction << shift)
        }
        0x7ff => (0x7fff, EXTENDED_ONE | fraction),
        exponent => (exponent - 1023 + EXTENDED_BIAS, EXTENDED_ONE | fraction),
    };
    u128::from(bits >> 63) << 79 | (exponent as u128) << 64 | u128::from(mantissa)
}

fn narrow_extended(bits: u128) -> f64 {
    let (exponent, mantissa) = ((bits >> 64) as i32 & 0x7fff, bits as u64);
    let magnitude = match exponent {
        0x7fff if mantissa << 1 == 0 => f64::INFINITY,
        0x7fff => f64::NAN,
        _ => {
            // In two steps, since the whole power may be too small for a double.
            let power = (exponent - EXTENDED_BIAS - 63).clamp(-2000, 2000);
            mantissa as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2)
        }
    };
    if bits >> 79 & 1 == 1 {
        -magnitude
    } else {
        magnitude
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn float(width: u8) -> Scalar {
        Scalar {
            width,
            signed: true,
            float: true,
            range: None,
        }
    }

    #[test]
    fn long_doubles_have_the_x87_encoding() {
        assert_eq!(float(80).of_real(1.0), 0x3fff_8000_0000_0000_0000);
        assert_eq!(float(80).of_real(-2.5), 0xc000_a000_0000_0000_0000);
        for value in [0.0, 0.1, 5e-324, 3e-310, f64::MAX, f64::NEG_INFINITY] {
            assert_eq!(float(80).real(float(80).of_real(value)), value);
        }
    }

    #[test]
    fn neighbouring_ranks_are_neighbouring_floats() {
        let double = float(64);
        for value in [-1.0, 0.0, 1e300, -5e-324] {
            let next = double.of_rank(double.rank(double.of_real(value)) + 1);
            assert_eq!(double.real(next), f64::next_up(value));
        }
        let one = float(80).of_real(1.0);
        assert_eq!(
            float(80).of_rank(float(80).rank(one) - 1),
            0x3ffe_ffff_ffff_ffff_ffff
        );
    }
}

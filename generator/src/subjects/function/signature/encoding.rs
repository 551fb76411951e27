//! How numbers and pointers are stored in the bytes of an input.

/// What the eight bytes of a pointer stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pointer {
    Null,
    /// To an object, so many elements in.
    To {
        object: usize,
        element: usize,
    },
    /// To the callback with this index.
    Function(usize),
    /// Whatever a global holds when the program starts.
    Initial,
    /// The bits of another member of a union.
    Other(u64),
}

const OBJECT_TAG: u64 = 0x5a3c_96e1;
const FUNCTION_TAG: u64 = 0x5a3c_96e2;
const INITIAL_TAG: u64 = 0x5a3c_96e3;

impl Pointer {
    pub(crate) fn of(word: u64) -> Self {
        match word >> 32 {
            _ if word == 0 => Self::Null,
            OBJECT_TAG => Self::To {
                object: (word >> 24) as usize & 0xff,
                element: word as usize & 0xff_ffff,
            },
            FUNCTION_TAG => Self::Function(word as u32 as usize),
            INITIAL_TAG => Self::Initial,
            _ => Self::Other(word),
        }
    }

    pub(crate) fn word(self) -> u64 {
        match self {
            Self::Null => 0,
            Self::To { object, element } => OBJECT_TAG << 32 | (object << 24 | element) as u64,
            Self::Function(index) => FUNCTION_TAG << 32 | index as u64,
            Self::Initial => INITIAL_TAG << 32,
            Self::Other(word) => word,
        }
    }
}

#[inline]
pub(crate) fn read_bits(bytes: &[u8], bit: usize, width: usize) -> u128 {
    let (start, shift) = (bit / 8, bit % 8);
    let rest = &bytes[start..];
    let word = match (rest.first_chunk(), rest.first_chunk()) {
        (Some(word), _) if shift + width <= 64 => u64::from_le_bytes(*word).into(),
        (_, Some(half)) if shift + width <= 32 => u32::from_le_bytes(*half).into(),
        _ => (rest[..(shift + width).div_ceil(8).min(16)].iter().rev())
            .fold(0, |word, &byte| word << 8 | u128::from(byte)),
    };
    word >> shift & u128::MAX >> (128 - width)
}

#[inline]
pub(crate) fn write_bits(bytes: &mut [u8], bit: usize, width: usize, bits: u128) {
    let (start, shift) = (bit / 8, bit % 8);
    match (shift, width) {
        (0, 8) => bytes[start] = bits as u8,
        (0, 32) => bytes[start..start + 4].copy_from_slice(&(bits as u32).to_le_bytes()),
        (0, 64) => bytes[start..start + 8].copy_from_slice(&(bits as u64).to_le_bytes()),
        _ => {
            let length = (shift + width).div_ceil(8).min(16);
            let mask = u128::MAX >> (128 - width) << shift;
            let word = read_bits(bytes, 8 * start, 8 * length) & !mask | bits << shift & mask;
            bytes[start..start + length].copy_from_slice(&word.to_le_bytes()[..length]);
        }
    }
}

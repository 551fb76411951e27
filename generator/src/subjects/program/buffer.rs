//! The strings of bytes in an input that an operand may have come from, and how numbers lie in them.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::Arc;

use super::ProgramInput;
use super::input::is_harmless;

/// Only so much of each buffer is searched for an operand.
const SEARCHED_BYTES: usize = 16 << 10;

/// Stdin or a file, or one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Buffer {
    Part(usize),
    Argument(usize),
}

impl Buffer {
    pub(crate) fn all(input: &ProgramInput, with_arguments: bool) -> Vec<Self> {
        let arguments = 0..if with_arguments {
            input.arguments.len()
        } else {
            0
        };
        arguments
            .map(Self::Argument)
            .chain(input.data_parts().map(Self::Part))
            .collect()
    }

    /// Empty if the input has no such buffer.
    pub(crate) fn of(self, input: &ProgramInput) -> &[u8] {
        match self {
            Self::Part(part) => input
                .parts
                .get(part)
                .filter(|part| part.is_data())
                .map_or(&[], |part| &part.bytes),
            Self::Argument(position) => input
                .arguments
                .get(position)
                .map_or(&[], |word| word.as_bytes()),
        }
    }

    /// `input` with `new` in place of `length` bytes at `at`; none if an argument cannot hold that.
    pub(crate) fn replace(
        self,
        input: &ProgramInput,
        at: usize,
        length: usize,
        new: &[u8],
    ) -> Option<ProgramInput> {
        let old = self.of(input);
        self.with(
            input,
            [old.get(..at)?, new, old.get(at + length..)?].concat(),
        )
    }

    pub(crate) fn with(self, input: &ProgramInput, bytes: Vec<u8>) -> Option<ProgramInput> {
        match self {
            Self::Part(part) => Some(input.with_bytes(part, bytes)),
            Self::Argument(position) => is_harmless(&bytes).then(|| {
                let mut changed = input.clone();
                Arc::make_mut(&mut changed.arguments)[position] = OsString::from_vec(bytes);
                changed
            }),
        }
    }
}

/// Where `pattern` starts in `bytes`.
pub(crate) fn occurrences<'a>(
    bytes: &'a [u8],
    pattern: &'a [u8],
) -> impl Iterator<Item = usize> + 'a {
    let windows = bytes[..bytes.len().min(SEARCHED_BYTES)]
        .windows(pattern.len().max(1))
        .enumerate();
    windows
        .filter(move |(_, window)| window.first() == pattern.first() && *window == pattern)
        .map(|(at, _)| at)
}

/// One way to write an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Encoding {
    LittleEndian(usize),
    BigEndian(usize),
    Decimal,
}

impl Encoding {
    /// Those that an operand of `bytes` bytes may have been read from, the widest first.
    pub(crate) fn up_to(bytes: u8) -> impl Iterator<Item = Self> {
        let widths = [8, 4, 3, 2]
            .into_iter()
            .filter(move |&width| width <= usize::from(bytes));
        let wide = widths.flat_map(|width| [Self::LittleEndian(width), Self::BigEndian(width)]);
        wide.chain([Self::LittleEndian(1), Self::Decimal])
    }

    /// None if `value`, an operand of `bytes` bytes, does not fit with or without a sign.
    pub(crate) fn encode(self, value: u64, bytes: u8) -> Option<Vec<u8>> {
        let unused = 64 - 8 * u32::from(bytes);
        let (unsigned, signed) = (
            value << unused >> unused,
            (value << unused) as i64 >> unused,
        );
        let (Self::LittleEndian(width) | Self::BigEndian(width)) = self else {
            return Some(signed.to_string().into_bytes());
        };
        let fits = width == 8 || unsigned >> (8 * width) == 0 || signed >> (8 * width - 1) == -1;
        let mut encoded = value.to_le_bytes()[..width].to_vec();
        if let Self::BigEndian(_) = self {
            encoded.reverse();
        }
        fits.then_some(encoded)
    }
}

#[cfg(test)]
mod tests {
    use super::Encoding::*;

    #[test]
    fn a_value_is_encoded_only_in_widths_that_hold_it() {
        assert_eq!(BigEndian(2).encode(0x1f8b, 4), Some(vec![0x1f, 0x8b]));
        assert_eq!(LittleEndian(1).encode(0xffff_ff8b, 4), Some(vec![0x8b]));
        assert_eq!(LittleEndian(1).encode(0x1f8b, 4), None);
        assert_eq!(Decimal.encode(0xffff_fffe, 4), Some(b"-2".to_vec()));
    }
}

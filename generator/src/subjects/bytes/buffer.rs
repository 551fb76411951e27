//! The strings of bytes in an input that an operand may have come from, and how numbers lie in them.

/// Only so much of each buffer is searched for an operand.
const SEARCHED_BYTES: usize = 16 << 10;
const MAX_COPIED_BYTES: usize = 128 << 20;

/// Data such as a file, one argument, or a variable's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Buffer {
    Part(usize),
    Argument(usize),
    Variable(usize),
}

/// An input that holds buffers.
pub(crate) trait Buffered: Clone + PartialEq {
    fn buffers(&self, with_arguments: bool) -> Vec<Buffer>;

    /// Empty if it has no such buffer.
    fn bytes(&self, buffer: Buffer) -> &[u8];

    /// The same with other bytes in one buffer; none if that cannot hold them.
    fn with(&self, buffer: Buffer, bytes: Vec<u8>) -> Option<Self>;

    /// All its bytes, and some for each thing that holds them.
    fn size(&self) -> usize;

    /// A hash of all of it.
    fn fingerprint(&self) -> u64;

    /// How many changed copies of it a strategy may make at once, between two looks at the clock.
    fn max_copies(&self) -> usize {
        (MAX_COPIED_BYTES / self.size().max(1)).max(1)
    }
}

impl Buffer {
    pub(crate) fn of(self, input: &impl Buffered) -> &[u8] {
        input.bytes(self)
    }

    /// `input` with `new` in place of `length` bytes at `at`, if the buffer can hold that.
    pub(crate) fn replace<I: Buffered>(
        self,
        input: &I,
        at: usize,
        length: usize,
        new: &[u8],
    ) -> Option<I> {
        let old = self.of(input);
        input.with(
            self,
            [old.get(..at)?, new, old.get(at + length..)?].concat(),
        )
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

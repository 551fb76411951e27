//! Keeps the quotes of a cell such as `"my file" -v`, which are not the CSV's own.
//!
//! No program writes text behind a closing quote, so someone typed it. The `csv` crate would drop
//! the quotes.

use std::collections::VecDeque;
use std::io::{self, Read};

use csv::StringRecord;

/// A source that holds what was read from it until that is taken.
pub(super) struct Recorded<'a> {
    source: Box<dyn Read + 'a>,
    bytes: VecDeque<u8>,
    taken: u64,
    row: Vec<u8>,
}

impl<'a> Recorded<'a> {
    pub(super) fn new(source: impl Read + 'a) -> Self {
        let (bytes, taken, row) = Default::default();
        Self {
            source: Box::new(source),
            bytes,
            taken,
            row,
        }
    }

    /// Takes all that comes before the offset `end`.
    pub(super) fn take_to(&mut self, end: u64) -> &[u8] {
        self.row.clear();
        let length = end - std::mem::replace(&mut self.taken, end);
        self.row.extend(self.bytes.drain(..length as usize));
        &self.row
    }
}

impl Read for Recorded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        self.bytes.extend(&buffer[..length]);
        Ok(length)
    }
}

/// `record`, which was read from `row`, with such cells as they were typed.
pub(super) fn as_typed(record: &StringRecord, row: &str, separator: char) -> StringRecord {
    let mut rest = row.trim_start_matches(['\r', '\n']);
    let cells = record.iter().map(|cell| {
        let mut quoted = 0;
        while rest[quoted..].starts_with('"') {
            let closing = rest[quoted + 1..].find('"');
            quoted = closing.map_or(rest.len(), |at| quoted + at + 2);
        }
        let end = rest[quoted..]
            .find(separator)
            .map_or(rest.len(), |at| quoted + at);
        let typed = rest[..end].trim_end_matches(['\r', '\n']);
        let goes_on = quoted > 0 && !rest[quoted..end].trim().is_empty();
        rest = rest.get(end + 1..).unwrap_or_default();
        if goes_on { typed } else { cell }
    });
    cells.collect()
}

//! The bytes of a source file, by line and column.

use std::borrow::Cow;
use std::ops::Range;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Lines and columns count from 1, and columns in bytes.
#[derive(Debug)]
pub struct Text {
    bytes: Vec<u8>,
    /// Where each line starts.
    starts: Vec<usize>,
}

impl Text {
    pub(crate) fn new(mut bytes: Vec<u8>) -> Self {
        if bytes.starts_with(BYTE_ORDER_MARK) {
            bytes.drain(..BYTE_ORDER_MARK.len());
        }
        // Compilers also take a carriage return alone for the end of a line.
        let ends_line = |&at: &usize| {
            bytes[at] == b'\n' || bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n')
        };
        let ends = (0..bytes.len()).filter(ends_line).map(|at| at + 1);
        let starts = [0].into_iter().chain(ends).collect();
        Self { bytes, starts }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn lines(&self) -> impl Iterator<Item = (u32, Cow<'_, str>)> {
        (1..=self.starts.len() as u32).map(|number| (number, self.line(number)))
    }

    /// Empty past the end of the file.
    pub fn line(&self, number: u32) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes[self.line_range(number)].trim_ascii_end())
    }

    pub(crate) fn line_range(&self, number: u32) -> Range<usize> {
        let start = |index: usize| self.starts.get(index).copied().unwrap_or(self.bytes.len());
        start((number as usize).wrapping_sub(1))..start(number.wrapping_sub(1) as usize + 1)
    }

    /// A column of 0, which is unknown, is that of the line's first word.
    pub fn offset(&self, line: u32, column: u32) -> usize {
        let range = self.line_range(line);
        match column {
            0 => range.end - self.bytes[range].trim_ascii_start().len(),
            _ => (range.start + column as usize - 1).min(range.end),
        }
    }

    pub fn position(&self, offset: usize) -> (u32, u32) {
        let line = self.starts.partition_point(|&start| start <= offset);
        (line as u32, (offset - self.starts[line - 1]) as u32 + 1)
    }

    /// The letters, digits and underscores from `offset` on.
    pub(crate) fn word_at(&self, offset: usize) -> &[u8] {
        let rest = &self.bytes[offset..];
        let is_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        &rest[..rest.iter().take_while(is_word).count()]
    }

    /// The text of a range on one line: a line break and the blanks around it become one space.
    pub(crate) fn phrase(&self, range: Range<usize>) -> String {
        let text = String::from_utf8_lossy(&self.bytes[range]);
        let lines = text
            .lines()
            .map(|line| line.trim().trim_end_matches('\\').trim_end());
        Vec::from_iter(lines.filter(|line| !line.is_empty())).join(" ")
    }
}

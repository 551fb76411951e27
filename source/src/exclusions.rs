//! The lines that `LCOV_EXCL_*` and `GCOVR_EXCL_*` comments mark.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use crate::text::Text;

const PREFIXES: [&str; 3] = ["LCOV", "GCOVR", "GCOV"];

#[derive(Debug, Default)]
pub(crate) struct Exclusions {
    pub lines: Marked,
    pub branches: Marked,
}

#[derive(Debug, Default)]
pub(crate) struct Marked {
    /// Sorted and apart.
    ranges: Vec<RangeInclusive<u32>>,
    /// The line of a `START` that has no `STOP`. It marks nothing, so that no missed line is hidden.
    pub unclosed: Option<u32>,
}

impl Exclusions {
    pub(crate) fn of(text: &Text) -> Self {
        let mut found = Self::default();
        for (number, line) in text.lines() {
            for (at, infix) in line.match_indices("_EXCL_") {
                if PREFIXES.iter().any(|prefix| line[..at].ends_with(prefix)) {
                    let mark = &line[at + infix.len()..];
                    match mark.strip_prefix("BR_") {
                        Some(mark) => found.branches.add(mark, number),
                        None => found.lines.add(mark, number),
                    }
                }
            }
        }
        found
    }
}

impl Marked {
    /// The lines that these ranges of `text` touch.
    pub(crate) fn of(text: &Text, spans: impl IntoIterator<Item = Range<usize>>) -> Self {
        let lines = |span: Range<usize>| {
            (
                text.position(span.start).0,
                text.position(span.end.max(1) - 1).0,
            )
        };
        let mut ranges: Vec<RangeInclusive<u32>> = Vec::new();
        for (first, last) in BTreeSet::from_iter(spans.into_iter().map(lines)) {
            let before = ranges.pop_if(|before| *before.end() >= first);
            ranges.push(before.map_or(first..=last, |it| *it.start()..=last.max(*it.end())));
        }
        Self {
            ranges,
            unclosed: None,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    fn add(&mut self, mark: &str, line: u32) {
        let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        match (mark.split(|letter| !is_word(letter)).next(), self.unclosed) {
            (Some("LINE"), _) => self.ranges.push(line..=line),
            (Some("START"), None) => self.unclosed = Some(line),
            (Some("STOP"), Some(start)) => {
                self.ranges.retain(|range| *range.end() < start);
                self.ranges.push(start..=line);
                self.unclosed = None;
            }
            _ => {}
        }
    }

    pub(crate) fn contains(&self, line: u32) -> bool {
        let next = self.ranges.partition_point(|range| *range.end() < line);
        self.ranges.get(next).is_some_and(|it| it.contains(&line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(text: &str) -> [Vec<u32>; 2] {
        let found = Exclusions::of(&Text::new(text.into()));
        [found.lines, found.branches].map(|it| (1..20).filter(|&line| it.contains(line)).collect())
    }

    #[test]
    fn lines_and_branches_are_marked_one_by_one_or_in_sections() {
        let text = "a // LCOV_EXCL_LINE\nb\n/* GCOVR_EXCL_START */\nc // LCOV_EXCL_LINE\n\
                    // GCOVR_EXCL_STOP\nd // LCOV_EXCL_BR_LINE\n// LCOV_EXCL_BR_START\r\n\
                    // LCOV_EXCL_BR_STOP\r\ne // LCOV_EXCL_LINES MY_EXCL_LINE";
        assert_eq!(marked(text), [vec![1, 3, 4, 5], vec![6, 7, 8]]);
    }

    #[test]
    fn a_section_without_an_end_hides_nothing() {
        assert_eq!(marked("// LCOV_EXCL_START\na\nb // LCOV_EXCL_LINE")[0], [3]);
    }
}

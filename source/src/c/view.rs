//! One function's code, seen against one parsed file.

use std::ops::Range;

use pathlode_binary::outline::{Fork, Place};

use super::model::Parsed;
use crate::flow::Flow;
use crate::text::Text;

pub(super) struct View<'a> {
    pub parsed: &'a Parsed,
    pub text: &'a Text,
    pub file: u32,
    /// Its last name.
    pub function: &'a str,
    pub flow: Flow<'a>,
}

impl<'a> View<'a> {
    pub(super) fn fork(&self, index: u32) -> &'a Fork {
        &self.flow.body.forks[index as usize]
    }

    /// Absent for a place in another file.
    pub(super) fn offset(&self, place: Place) -> Option<usize> {
        (place.file == self.file).then(|| self.text.offset(place.line, place.column))
    }

    /// Where the code from `block` on first is in this file, outside `head`.
    pub(super) fn landing(&self, block: u32, head: &Range<usize>) -> Option<usize> {
        let mut offsets = self.flow.places(block).filter_map(|it| self.offset(it));
        offsets.find(|offset| !head.contains(offset))
    }
}

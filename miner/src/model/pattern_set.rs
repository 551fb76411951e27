//! The pattern set of all runs (He et al., Algorithm 3), ranked in order of first completion.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Catalogue;
use crate::fold::{MAX_PATTERNS, PatternList};

/// A description ends with an ellipsis once it is this many bytes long.
const DESCRIPTION_LENGTH: usize = 120;

/// One call with everything beneath it, folded.
pub(crate) struct Pattern {
    /// The id of the function that is called.
    pub function: u32,
    /// How many runs hold it.
    pub runs: u32,
    pub events: u64,
    pub call_count: u64,
    pub is_deep: bool,
    head: Range<u32>,
}

#[derive(Default)]
pub(crate) struct PatternSet {
    ranks: FxHashMap<u64, u32>,
    patterns: Vec<Pattern>,
    heads: Vec<u32>,
    /// Some patterns were left out, since there are more than [`MAX_PATTERNS`].
    pub overflowed: bool,
}

impl PatternSet {
    /// Counts the patterns of one more run, and returns their ranks.
    pub(crate) fn add(&mut self, list: &PatternList, function_id: impl Fn(u32) -> u32) -> Vec<u32> {
        self.overflowed |= list.overflowed;
        let mut held = Vec::new();
        for (found, head) in list.iter() {
            if let Some(&rank) = self.ranks.get(&found.hash) {
                self.patterns[rank as usize].runs += 1;
                held.push(rank);
            } else if self.patterns.len() == MAX_PATTERNS {
                self.overflowed = true;
            } else {
                let start = self.heads.len() as u32;
                self.heads
                    .extend(head.iter().filter_map(|hash| self.ranks.get(hash)));
                held.push(self.len());
                self.ranks.insert(found.hash, self.len());
                self.patterns.push(Pattern {
                    function: function_id(found.function),
                    runs: 1,
                    events: found.events,
                    call_count: found.call_count,
                    is_deep: found.is_deep,
                    head: start..self.heads.len() as u32,
                });
            }
        }
        held
    }

    pub(crate) fn len(&self) -> u32 {
        self.patterns.len() as u32
    }

    pub(crate) fn get(&self, rank: u32) -> &Pattern {
        &self.patterns[rank as usize]
    }

    /// The pattern as nested calls, such as `zip(deflate(fill_window) flush)`, cut short if long.
    pub(crate) fn describe(&self, rank: u32, catalogue: &Catalogue) -> String {
        let mut text = String::new();
        self.describe_into(&mut text, rank, catalogue);
        text
    }

    /// Each level adds to `text`, so the recursion is no deeper than a description is long.
    fn describe_into(&self, text: &mut String, rank: u32, catalogue: &Catalogue) {
        let pattern = self.get(rank);
        text.push_str(&catalogue.functions[pattern.function as usize].name);
        if pattern.call_count == 0 {
            return;
        }
        text.push('(');
        let mut shown = 0;
        for &call in &self.heads[pattern.head.start as usize..pattern.head.end as usize] {
            if text.len() >= DESCRIPTION_LENGTH {
                break;
            }
            self.describe_into(text, call, catalogue);
            shown += 1;
            if shown < pattern.call_count {
                text.push(' ');
            }
        }
        text.push_str(if shown < pattern.call_count {
            "…)"
        } else {
            ")"
        });
    }
}

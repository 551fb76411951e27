//! Relates the text that is parsed, whose macros are expanded, to the file as it is written.

use std::ops::Range;

use rustc_hash::FxHashSet;
use tree_sitter::Node;

use super::preprocess::Placed;
use super::tokens::show;
use crate::text::Text;

/// The longest text of a condition, in characters.
const LONGEST: usize = 300;

pub(super) struct Spelling<'a> {
    written: &'a Text,
    tokens: &'a [Placed],
    expanded: String,
    /// Where each token starts in `expanded`.
    starts: Vec<usize>,
}

impl<'a> Spelling<'a> {
    pub(super) fn new(written: &'a Text, tokens: &'a [Placed]) -> Self {
        let (mut expanded, mut starts) = (String::new(), Vec::new());
        let operands = ambiguous_operands(tokens);
        for (index, Placed { token, .. }) in tokens.iter().enumerate() {
            starts.push(expanded.len());
            expanded.extend(operands.contains(&index).then_some('+'));
            expanded += &token.text;
            // The parser recovers from an error best where lines are short.
            expanded.push(if token.is(";") || token.is("{") || token.is("}") {
                '\n'
            } else {
                ' '
            });
        }
        Self {
            written,
            tokens,
            expanded,
            starts,
        }
    }

    /// The line and the column of an offset in the file as it is written.
    pub(super) fn position(&self, offset: usize) -> (u32, u32) {
        self.written.position(offset)
    }

    pub(super) fn expanded(&self) -> &str {
        &self.expanded
    }

    pub(super) fn of(&self, node: Node) -> &str {
        self.expanded.get(node.byte_range()).unwrap_or_default()
    }

    /// Where a node is written. It takes in all of each macro that it has a part of.
    pub(super) fn range(&self, node: Node) -> Range<usize> {
        self.written_range(&self.tokens_in(&node.byte_range()))
    }

    /// Where its last token is written.
    pub(super) fn last_start(&self, node: Node) -> usize {
        let end = self.tokens_in(&node.byte_range()).end;
        self.written_range(&(end.saturating_sub(1)..end)).start
    }

    /// Whether its first token shares its place with others.
    pub(super) fn is_in_macro(&self, node: Node) -> bool {
        let first = self.tokens_in(&node.byte_range()).start;
        self.shares_site(first) || self.shares_site(first + 1)
    }

    /// Whether it shares the use of no macro with what stands around it.
    pub(super) fn is_whole(&self, node: Node) -> bool {
        let tokens = self.tokens_in(&node.byte_range());
        !self.shares_site(tokens.start) && !self.shares_site(tokens.end)
    }

    /// The first of some ranges of the expanded text that the file spells out, or else the first.
    pub(super) fn text(&self, ranges: &[Range<usize>]) -> String {
        let mut all = ranges.iter().map(|range| self.tokens_in(range));
        let first = all.clone().next().unwrap_or_default();
        let whole = all.find(|it| !self.shares_site(it.start) && !self.shares_site(it.end));
        let mut text = match whole {
            Some(tokens) => self.written.phrase(self.written_range(&tokens)),
            None => show(self.tokens[first].iter().take(LONGEST).map(|it| &it.token)),
        };
        if let Some((end, _)) = text.char_indices().nth(LONGEST) {
            text.replace_range(end.., "...");
        }
        text
    }

    /// Whether the token comes from the same use of a macro as the one before it.
    fn shares_site(&self, token: usize) -> bool {
        let site = |index: usize| self.tokens.get(index).map(|it| &it.site);
        site(token).is_some() && site(token) == site(token.wrapping_sub(1))
    }

    fn tokens_in(&self, range: &Range<usize>) -> Range<usize> {
        let first = self
            .starts
            .partition_point(|&at| at <= range.start)
            .saturating_sub(1);
        let end = self.starts.partition_point(|&at| at < range.end);
        first..end.max(first + 1).min(self.tokens.len())
    }

    fn written_range(&self, tokens: &Range<usize>) -> Range<usize> {
        match &self.tokens[tokens.clone()] {
            [] => 0..0,
            [only] => only.site.clone(),
            [first, .., last] => first.site.start..last.site.end,
        }
    }
}

/// The parser takes `(a) && (b)` for a cast, since it does not know the types. With a `+` before
/// these tokens, it cannot.
fn ambiguous_operands(tokens: &[Placed]) -> FxHashSet<usize> {
    let token = |index: usize| tokens.get(index).map(|it| &it.token);
    let (mut open, mut found) = (Vec::new(), FxHashSet::default());
    for (index, Placed { token: current, .. }) in tokens.iter().enumerate() {
        open.extend(current.is("(").then_some(index));
        let start = current.is(")").then(|| open.pop()).flatten();
        let Some(start) = start.filter(|_| token(index + 1).is_some_and(|it| it.is("&&"))) else {
            continue;
        };
        let is_list = token(start.wrapping_sub(1))
            .is_some_and(|it| it.is_name() && !it.is("return") || it.is(">"));
        if !is_list && token(start + 1).is_some_and(|it| it.is_name() && !it.is("not")) {
            found.insert(start + 1);
        }
    }
    found
}

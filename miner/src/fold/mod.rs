//! Repeat elimination (He et al., Algorithm 2): of consecutive equal calls, or blocks of calls,
//! one is kept.
//!
//! Mining forgets how often a loop ran, so that calls which differ only in that are one pattern.
//! [`CallTree`] applies the same rule but keeps the counts, for display.

mod patterns;
mod tree;

pub(crate) use patterns::{Folder, MAX_DEPTH, MAX_PATTERNS, PatternList, mix};
pub use tree::{CallTree, Node, NodeId, TreeBuilder};

/// The longest block of calls that is recognised as the body of a loop.
const MAX_BLOCK: usize = 8;

/// The length of the shortest block that `items` ends with twice.
#[inline]
fn repeated_block<T: PartialEq>(items: &[T]) -> Option<usize> {
    let (last, end) = (items.last()?, items.len());
    (1..=MAX_BLOCK.min(end / 2)).find(|&block| {
        items[end - 1 - block] == *last
            && items[end - 2 * block..end - block] == items[end - block..]
    })
}

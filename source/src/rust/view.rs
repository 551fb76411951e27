//! One function's machine code beside the Rust file that it is from.

use pathlode_binary::outline::{Body, Fork, Place};

use super::model::Parsed;
use crate::flow::Flow;
use crate::text::Text;

pub(super) struct View<'a> {
    pub parsed: &'a Parsed,
    pub text: &'a Text,
    pub file: u32,
    pub flow: Flow<'a>,
    /// The blocks that ordinary control reaches, each before those that it leads to, loops apart.
    pub order: Vec<u32>,
    /// The position of each block in `order`.
    ranks: Vec<u32>,
}

impl<'a> View<'a> {
    pub(super) fn new(parsed: &'a Parsed, text: &'a Text, file: u32, body: &'a Body) -> Self {
        let mut is_seen = vec![false; body.blocks.len()];
        let mut order = Vec::new();
        let mut path = Vec::from_iter(body.blocks.first().map(|_| (0, 0)));
        while let Some((block, way)) = path.pop() {
            is_seen[block as usize] = true;
            match body.blocks[block as usize].next.get(way) {
                Some(&next) => {
                    path.push((block, way + 1));
                    path.extend((!is_seen[next as usize]).then_some((next, 0)));
                }
                None => order.push(block),
            }
        }
        order.reverse();
        let mut ranks = vec![u32::MAX; body.blocks.len()];
        (0..)
            .zip(&order)
            .for_each(|(rank, &block)| ranks[block as usize] = rank);
        Self {
            parsed,
            text,
            file,
            flow: Flow::new(body),
            order,
            ranks,
        }
    }

    pub(super) fn fork(&self, fork: u32) -> &'a Fork {
        &self.flow.body.forks[fork as usize]
    }

    pub(super) fn rank(&self, block: u32) -> u32 {
        self.ranks[block as usize]
    }

    pub(super) fn offset(&self, place: Place) -> Option<usize> {
        let is_here = place.file == self.file && place.line != 0 && place.column != 0;
        is_here.then(|| self.text.offset(place.line, place.column))
    }

    /// Whether code at `offset` ends a scope or a statement, which many paths share.
    pub(super) fn is_ending(&self, offset: usize) -> bool {
        let byte = self.text.bytes().get(offset);
        byte.is_none_or(|it| it.is_ascii_whitespace() || b"});,]".contains(it))
    }
}

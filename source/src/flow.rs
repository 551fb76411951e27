//! Follows the ways out of a fork through a function's blocks.

use pathlode_binary::outline::{Block, Body, Place};

/// How many blocks are followed from a fork.
const REACH: usize = 64;

pub(crate) struct Flow<'a> {
    pub body: &'a Body,
    /// The block that each fork ends.
    ends: Vec<u32>,
    /// For each block, how many blocks go on to it without a choice.
    inflows: Vec<u32>,
}

impl<'a> Flow<'a> {
    pub(crate) fn new(body: &'a Body) -> Self {
        let numbered = (0..).zip(&body.blocks);
        let ends = numbered.filter(|(_, block)| block.fork.is_some());
        let ends = ends.map(|(number, _)| number).collect();
        let mut inflows = vec![0; body.blocks.len()];
        for block in &body.blocks {
            if let Some(&next) = block
                .next
                .first()
                .filter(|&first| block.next.iter().all(|it| it == first))
            {
                inflows[next as usize] += 1;
            }
        }
        Self {
            body,
            ends,
            inflows,
        }
    }

    pub(crate) fn block(&self, number: u32) -> &'a Block {
        &self.body.blocks[number as usize]
    }

    pub(crate) fn number_of(&self, fork: u32) -> u32 {
        self.ends[fork as usize]
    }

    /// The block that `fork` ends.
    pub(crate) fn block_of(&self, fork: u32) -> &'a Block {
        self.block(self.ends[fork as usize])
    }

    /// The number of the block that `fork` ends.
    pub(crate) fn end_of(&self, fork: u32) -> u32 {
        self.ends[fork as usize]
    }

    /// Whether `fork` tests what several ways have worked out.
    pub(crate) fn follows_join(&self, fork: u32) -> bool {
        let follows_value = |&block: &u32| {
            let before = block.checked_sub(1)?;
            let fork = self
                .block(before)
                .fork
                .filter(|_| self.inflows[block as usize] == 1)?;
            self.body.forks[fork as usize]
                .kind
                .is_value()
                .then_some(before)
        };
        let first = std::iter::successors(Some(self.end_of(fork)), follows_value)
            .take(REACH)
            .last();
        first.is_some_and(|block| self.inflows[block as usize] > 1)
    }

    /// Where each way of `fork` leads, behind any jumps that are part of the fork itself.
    pub(crate) fn targets(&self, fork: u32) -> Vec<u32> {
        let place = self.body.forks[fork as usize].place;
        let is_own = |block: &Block| block.is_bare && block.places.iter().all(|at| *at == place);
        let target = |&first: &u32| {
            self.run(first)
                .find(|&it| !is_own(self.block(it)))
                .unwrap_or(first)
        };
        self.block_of(fork).next.iter().map(target).collect()
    }

    /// The blocks that surely run from `first` on: up to and with the next one that forks.
    pub(crate) fn run(&self, first: u32) -> impl Iterator<Item = u32> {
        let next = |&number: &u32| match self.block(number).next[..] {
            [next] => Some(next),
            _ => None,
        };
        std::iter::successors(Some(first), next).take(REACH)
    }

    /// The first block from `first` on that does something.
    pub(crate) fn behind_jumps(&self, first: u32) -> u32 {
        self.run(first)
            .find(|&it| !self.block(it).is_bare)
            .unwrap_or(first)
    }

    /// The fork that comes next from `first` on.
    pub(crate) fn next_fork(&self, first: u32) -> Option<u32> {
        self.run(first).find_map(|number| self.block(number).fork)
    }

    /// The places that surely run from `first` on.
    pub(crate) fn places(&self, first: u32) -> impl Iterator<Item = Place> {
        self.run(first)
            .flat_map(|number| self.block(number).places.iter().copied())
    }
}

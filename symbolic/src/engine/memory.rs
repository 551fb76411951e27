//! What a path has written, in regions that are each addressed from one base.
//!
//! Offsets from one base are exact. Two bases may overlap in any way, except that the stack and
//! the binary's image are apart, and no other base reaches the stack until its address has escaped.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Assumption, Engine};
use crate::Term;

/// Names the unknown contents that memory had at some time. The first is that on entry.
pub(super) type Epoch = u32;
/// A base, an offset from it, and a length.
pub(super) type Bytes = (Term, i64, u8);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cell {
    pub value: Term,
    /// Whether no pointer can lead here: a saved register, or a variable whose address is not taken.
    pub is_private: bool,
}

impl Cell {
    pub(crate) fn bytes(self) -> u8 {
        self.value.width() / 8
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Region {
    /// What the bytes outside the cells hold.
    pub epoch: Epoch,
    /// By offset. They do not overlap.
    pub cells: BTreeMap<i64, Cell>,
}

#[derive(Clone, Debug)]
pub(crate) struct Memory {
    pub regions: BTreeMap<Term, Rc<Region>>,
    /// That of every region that is not listed. The stack's always is.
    pub epoch: Epoch,
    /// Whether an address on the stack may have gone where terms no longer show it.
    pub has_escaped: bool,
}

impl Region {
    /// Whether each of these bytes lies in some cell.
    pub(super) fn covers(&self, offset: i64, bytes: u8) -> bool {
        let end_of_cell = |at: i64| {
            self.cells
                .range(..=at)
                .next_back()
                .map(|(&start, cell)| start + i64::from(cell.bytes()))
                .filter(|&end| end > at)
        };
        std::iter::successors(Some(offset), |&at| end_of_cell(at))
            .any(|end| end >= offset + i64::from(bytes))
    }
}

impl Memory {
    pub(super) fn new(stack: Term) -> Memory {
        Memory {
            regions: [(stack, Rc::default())].into(),
            epoch: 0,
            has_escaped: false,
        }
    }

    pub(crate) fn region(&self, base: Term) -> Rc<Region> {
        let untouched = || {
            Rc::new(Region {
                epoch: self.epoch,
                cells: BTreeMap::new(),
            })
        };
        self.regions.get(&base).cloned().unwrap_or_else(untouched)
    }

    pub(crate) fn region_mut(&mut self, base: Term) -> &mut Region {
        let epoch = self.epoch;
        Rc::make_mut(self.regions.entry(base).or_insert_with(|| {
            Rc::new(Region {
                epoch,
                cells: BTreeMap::new(),
            })
        }))
    }
}

/// No region is addressed further than this from its base, so that offsets cannot wrap.
pub(super) const REACH: i64 = 1 << 48;

impl Engine {
    pub(crate) fn read(&self, base: Term, region: &Region, offset: i64, bytes: u8) -> Term {
        let end = offset + i64::from(bytes);
        match region.cells.range(..end).next_back() {
            Some((&start, cell)) if start <= offset && end <= start + i64::from(cell.bytes()) => {
                return self
                    .terms
                    .extract(cell.value, 8 * (offset - start) as u8, 8 * bytes);
            }
            Some((&start, cell)) if offset < start + i64::from(cell.bytes()) => {}
            _ => {
                if let Some(value) = self.unwritten(base, region.epoch, offset, bytes) {
                    return value;
                }
            }
        }
        let half = bytes / 2;
        let low = self.read(base, region, offset, half);
        self.terms.concat(
            self.read(base, region, offset + i64::from(half), bytes - half),
            low,
        )
    }

    /// Puts a cell into a region, with no regard to other regions.
    pub(crate) fn put(&self, region: &mut Region, offset: i64, cell: Cell) {
        let end = offset + i64::from(cell.bytes());
        let overlaps = |&(&start, old): &(&i64, &Cell)| offset < start + i64::from(old.bytes());
        while let Some((&start, &old)) = region.cells.range(..end).next_back().filter(overlaps) {
            region.cells.remove(&start);
            for (from, to) in [(start, offset), (end, start + i64::from(old.bytes()))]
                .into_iter()
                .filter(|(from, to)| from < to)
            {
                let value =
                    self.terms
                        .extract(old.value, 8 * (from - start) as u8, 8 * (to - from) as u8);
                region.cells.insert(from, Cell { value, ..old });
            }
        }
        region.cells.insert(offset, cell);
    }

    /// Writes, and for a proof forgets whatever else may lie at the same address.
    pub(super) fn write(&self, memory: &mut Memory, base: Term, offset: i64, cell: Cell) {
        self.put(memory.region_mut(base), offset, cell);
        if !self.proves() {
            return;
        }
        if base == self.stack {
            if memory.has_escaped && !cell.is_private {
                self.forget_all_but(memory, &[self.image]);
            }
            return;
        }
        memory.has_escaped |= self.terms.derives_from_stack(cell.value);
        self.forget_all_but(memory, &[base]);
        if base != self.image {
            self.trust.assume(Assumption::InBounds);
            self.forget_escaped_stack(memory);
        }
    }

    /// Forgets every region but the stack and these.
    pub(crate) fn forget_all_but(&self, memory: &mut Memory, kept: &[Term]) {
        for &base in kept {
            memory.regions.insert(base, memory.region(base));
        }
        memory
            .regions
            .retain(|base, _| *base == self.stack || kept.contains(base));
        memory.epoch = self.new_epoch();
    }

    pub(super) fn forget_escaped_stack(&self, memory: &mut Memory) {
        if memory.has_escaped {
            self.trust.assume(Assumption::InBounds);
            let stack = memory.region_mut(self.stack);
            stack.cells.retain(|_, cell| cell.is_private);
            stack.epoch = self.new_epoch();
        }
    }

    /// Forgets what lies below the stack pointer, which a call is free to overwrite.
    pub(super) fn drop_dead_stack(&self, memory: &mut Memory, top: i64) {
        if memory
            .region(self.stack)
            .cells
            .first_key_value()
            .is_some_and(|(&lowest, _)| lowest < top)
        {
            let stack = memory.region_mut(self.stack);
            stack.cells = stack.cells.split_off(&top);
        }
    }
}

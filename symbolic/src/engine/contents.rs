//! What memory holds where the path has not written: the file's bytes, or variables.

use std::ops::Range;

use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, RelocationTarget};
use rustc_hash::FxHashMap;

use super::Engine;
use super::memory::{Epoch, Region};
use crate::Term;

/// Where glibc keeps the stack protector's value, from the thread pointer.
pub(super) const CANARY: i64 = 0x28;

pub(super) struct Contents {
    bytes: FxHashMap<(Epoch, Term, i64), Term>,
    /// For each base, one past the highest offset at which its memory was touched.
    extents: FxHashMap<Term, i64>,
    epochs: Epoch,
    /// Unknowns that stay the same for the whole run, such as the addresses of imports.
    named: FxHashMap<String, Term>,
    /// Regions of the C library that never change.
    pub fixed: FxHashMap<Term, Region>,
    /// The blocks from `calloc`, in a search.
    pub zeroed: Vec<Term>,
    pub stub_results: FxHashMap<(usize, usize), Term>,

    /// Variables of libraries, which the loader copies into the image.
    copies: Vec<Range<u64>>,
}

impl Contents {
    pub(super) fn new(binary: &Binary) -> Contents {
        let copies = binary
            .relocations()
            .iter()
            .filter_map(|relocation| match relocation.target {
                RelocationTarget::Copy { size, .. } => {
                    Some(relocation.address.0..relocation.address.0.saturating_add(size))
                }
                _ => None,
            });
        Contents {
            bytes: FxHashMap::default(),
            extents: FxHashMap::default(),
            epochs: 0,
            named: FxHashMap::default(),
            fixed: FxHashMap::default(),
            zeroed: Vec::new(),
            stub_results: FxHashMap::default(),
            copies: copies.collect(),
        }
    }
}

impl Engine {
    /// What the 1 to 8 bytes at `address`, which is a base plus a constant, held on entry.
    pub fn initial(&self, address: Term, bytes: u8) -> Term {
        let (base, offset) = self.terms.split_constant(address);
        self.read(base, &Region::default(), offset as i64, bytes)
    }

    /// How many bytes from `pointer` on any path has touched.
    pub fn extent(&self, pointer: Term) -> usize {
        self.contents
            .borrow()
            .extents
            .get(&pointer)
            .map_or(0, |&end| end.max(0) as usize)
    }

    pub(super) fn touch(&self, base: Term, end: i64) {
        if base != self.stack && base != self.image {
            let mut contents = self.contents.borrow_mut();
            let extent = contents.extents.entry(base).or_default();
            *extent = end.max(*extent);
        }
    }

    /// What a stub returns the time with this number, from 0, that it is called in a search.
    pub fn stub_result(&self, stub: usize, time: usize) -> Term {
        *self
            .contents
            .borrow_mut()
            .stub_results
            .entry((stub, time))
            .or_insert_with(|| self.terms.variable(64))
    }

    /// The most calls of this stub on any path.
    pub fn stub_calls(&self, stub: usize) -> usize {
        self.contents
            .borrow()
            .stub_results
            .keys()
            .filter(|key| key.0 == stub)
            .count()
    }

    pub(crate) fn new_epoch(&self) -> Epoch {
        let mut contents = self.contents.borrow_mut();
        contents.epochs += 1;
        contents.epochs
    }

    /// The one unknown address or value of this name.
    pub(super) fn named(&self, name: &str) -> Term {
        let named = &mut self.contents.borrow_mut().named;
        let sample = 0x3f00_0000_0000 + ((named.len() as u64) << 24);
        *named
            .entry(name.to_owned())
            .or_insert_with(|| self.terms.sampled_variable(64, sample))
    }

    pub(super) fn name_of(&self, term: Term) -> Option<String> {
        self.contents
            .borrow()
            .named
            .iter()
            .find(|entry| *entry.1 == term)
            .map(|entry| entry.0.clone())
    }

    pub(super) fn thread_pointer(&self) -> Term {
        self.named("thread pointer")
    }

    /// Whether these bytes are the same whatever the program does.
    pub(super) fn is_constant(&self, base: Term, offsets: Range<i64>) -> bool {
        let contents = self.contents.borrow();
        if base != self.image {
            return contents.fixed.contains_key(&base)
                || (offsets == (CANARY..CANARY + 8)
                    && contents.named.get("thread pointer") == Some(&base));
        }
        self.is_fixed(offsets.start as u64..offsets.end as u64)
    }

    pub(super) fn read_constant(&self, base: Term, offset: i64, bytes: u8) -> Term {
        let cell = self.contents.borrow().fixed.get(&base).map(|fixed| {
            let nearby = fixed.cells.range(offset - 7..offset + 8);
            Region {
                epoch: 0,
                cells: nearby.map(|(&offset, &cell)| (offset, cell)).collect(),
            }
        });
        self.read(base, &cell.unwrap_or_default(), offset, bytes)
    }

    /// The value of unwritten bytes. Always something for one byte, and for more if they belong together.
    pub(super) fn unwritten(
        &self,
        base: Term,
        epoch: Epoch,
        offset: i64,
        bytes: u8,
    ) -> Option<Term> {
        // Dead frames are dropped from the stack, so what lies there cannot be named.
        if base == self.stack && offset < 0 {
            return (offset + i64::from(bytes) <= 0).then(|| self.terms.variable(8 * bytes));
        }
        let address = FileAddress(offset as u64);
        let is_as_in_file = base == self.image && self.is_as_in_file(address, bytes);
        if let Some(value) = is_as_in_file.then(|| self.loaded(address, bytes)).flatten() {
            return Some(value);
        }
        let mut contents = self.contents.borrow_mut();
        if contents.zeroed.contains(&base) {
            return Some(Term::constant(0, 8 * bytes));
        }
        let sample = || {
            if base == self.image {
                self.binary.bytes_at(address).first().copied().unwrap_or(0)
            } else {
                0
            }
        };
        let variable = || self.terms.sampled_variable(8, sample().into());
        (bytes == 1).then(|| {
            *contents
                .bytes
                .entry((epoch, base, offset))
                .or_insert_with(variable)
        })
    }

    fn is_as_in_file(&self, address: FileAddress, bytes: u8) -> bool {
        let (start, end) = (address.0, address.0.saturating_add(bytes.into()));
        let is_copied = self
            .contents
            .borrow()
            .copies
            .iter()
            .any(|copy| copy.start < end && start < copy.end);
        let is_chosen = || {
            self.proves()
                || self
                    .setup
                    .globals
                    .iter()
                    .any(|global| global.start.0 < end && start < global.end.0)
        };
        !is_copied && (self.is_constant(self.image, start as i64..end as i64) || !is_chosen())
    }

    /// What the loader leaves at `address`, unless the bytes are part of something that it computes.
    fn loaded(&self, address: FileAddress, bytes: u8) -> Option<Term> {
        let relocations = self.binary.relocations();
        let end = address.0.saturating_add(bytes.into());
        let last = relocations
            [..relocations.partition_point(|relocation| relocation.address.0 < end)]
            .last();
        let Some(relocation) =
            last.filter(|relocation| address.0 < relocation.address.0.saturating_add(8))
        else {
            let data = self.binary.bytes_at(address);
            let value = (0..usize::from(bytes)).rev().fold(0, |value, index| {
                value << 8 | u64::from(data.get(index).copied().unwrap_or(0))
            });
            return Some(Term::constant(value, 8 * bytes));
        };
        let word = match &relocation.target {
            RelocationTarget::Local(target) => self.relocated(*target),
            RelocationTarget::Symbol {
                defined: Some(target),
                addend,
                name,
                ..
            } if self.binds_to_own(name, *target) => {
                self.terms.offset(self.relocated(*target), *addend as u64)
            }
            RelocationTarget::Symbol { name, addend, .. } => {
                self.terms.offset(self.named(name), *addend as u64)
            }
            _ => return None,
        };
        let skipped = address.0.checked_sub(relocation.address.0)? as u8;
        (skipped + bytes <= 8).then(|| self.terms.extract(word, 8 * skipped, 8 * bytes))
    }
}

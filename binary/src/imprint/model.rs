//! What an imprint holds.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Digest;
use crate::address::FileAddress;

/// What a binary does, piece by piece, without its addresses and line numbers.
#[derive(Default, Serialize, Deserialize)]
pub struct Imprint {
    /// Of all the rest.
    pub digest: Digest,
    pub compilers: Digest,
    /// What the loader is told, the lists of constructors, and thread-local storage.
    pub linking: Digest,
    /// The lines and columns that Rust keeps for its panics.
    pub places: Digest,
    /// One for each of [`crate::Binary::functions`].
    pub routines: Vec<Routine>,
    pub items: Vec<Item>,
    /// The items that are in use whenever it is loaded.
    pub roots: Vec<u32>,
    /// The item that lists the cases of Rust's test harness.
    pub cases: Option<u32>,
    /// By name.
    pub exports: Vec<Export>,
    /// Sorted, each with whether only a project's own library can be expected to have it.
    pub imports: Vec<(u32, bool)>,
    /// The libraries that it asks for, and the name under which it is asked for.
    pub needed: Vec<Digest>,
    pub soname: Option<Digest>,
}

/// One function, as a graph of stretches. The first begins at its entry.
#[derive(Default, Serialize, Deserialize)]
pub struct Routine {
    /// Its name, and for a static function its file's.
    pub key: Digest,
    /// The number of its first stretch in the binary.
    pub first: u32,
    /// The bytes of its frame, where no digest holds them.
    pub frame: u32,
    pub role: Role,
    pub stretches: Vec<Stretch>,
    pub(super) edges: Vec<(Label, u32)>,
    pub(super) slots: Vec<u32>,
    pub(super) uses: Vec<u32>,
}

/// What a function of Rust has to do with [`Imprint::places`].
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Role {
    #[default]
    None,
    ReadsPlace,
    PrintsPlace,
    ReportsPanic,
}

/// The code from a [`Way`] to the next branch, call or exit.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Stretch {
    pub digest: Digest,
    /// If it ends in a call, what becomes of an exception there.
    pub unwinding: Option<u32>,
    /// Where its edges, slots and uses end.
    pub(super) ends: [u32; 3],
}

/// Tells the ways out of a stretch apart, alike in every build.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Label(pub u32);

impl Label {
    pub const RETURN: Self = Self(0);
    pub const LANDING_PAD: Self = Self(1);
    /// Other ways are numbered from here on.
    pub(super) const FIRST: u32 = 2;
}

impl Routine {
    /// Of all of it.
    pub fn digest(&self) -> Digest {
        let mut digest = self.key.and(self.frame);
        for stretch in &self.stretches {
            let unwinding = stretch.unwinding.unwrap_or(0);
            digest = digest
                .and(stretch.digest)
                .and(unwinding)
                .and(stretch.ends[0]);
        }
        let edges = self.edges.iter().flat_map(|it| [it.0.0, it.1]);
        edges
            .chain(self.slots.iter().copied())
            .fold(digest, Digest::and)
    }

    /// The stretches that can follow one, sorted by label.
    pub fn edges(&self, stretch: usize) -> &[(Label, u32)] {
        &self.edges[self.span(stretch, 0)]
    }

    /// The parts of the frame that it uses, in order. Its digest does not say where they lie.
    pub fn slots(&self, stretch: usize) -> &[u32] {
        &self.slots[self.span(stretch, 1)]
    }

    /// The items that it names.
    pub fn uses(&self, stretch: usize) -> &[u32] {
        &self.uses[self.span(stretch, 2)]
    }

    fn span(&self, stretch: usize, list: usize) -> Range<usize> {
        let end = |stretch: usize| self.stretches[stretch].ends[list] as usize;
        stretch.checked_sub(1).map_or(0, end)..end(stretch)
    }
}

/// Where a stretch begins. The recorder counts each.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Way {
    Entry,
    /// A way out of the branch at this address.
    Outcome(FileAddress, usize),
    /// A return site, a landing pad or a label.
    Arrival(FileAddress),
    /// A way of the fork at this address that yields a value. Its stretch is empty.
    Value(FileAddress, u32),
}

/// Data, or code without debug information. No counter shows whether it was used.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Item {
    /// Absent if what names it has its digest already.
    pub content: Option<Content>,
    /// Empty if it has none.
    pub name: String,
    /// The items that it leads to.
    pub uses: Vec<u32>,
    /// The name for which the loader may find it in another file.
    pub symbol: Option<u32>,
}

/// An item as another build must have it. Traces store this type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    /// Finds its name in another build.
    pub key: u32,
    pub digest: Digest,
    /// How many items have that digest.
    pub copies: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Export {
    pub name: u32,
    pub item: u32,
    /// An inline function or a template of C++, all of whose definitions are the same.
    pub is_copy: bool,
}

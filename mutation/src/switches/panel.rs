//! The memory through which an image is told what to run, and says what it has seen.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The words before the marks: the work that is left, the chosen mutant with its block, and
/// whether to observe.
const HEAD: usize = 3;

/// Where a panel lies in the program. It must be below 2 GiB.
#[derive(Clone, Copy)]
pub struct Layout {
    pub address: u32,
    pub mutants: usize,
}

/// What a run is to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    #[default]
    Original,
    /// The original, with a mark for each mutant that it reaches, and each that would differ.
    Observe,
    Mutant(u32),
}

/// The number of a group of neighbours. 0 is that of no mutant.
pub(super) fn block(mutant: u32) -> u32 {
    mutant / 64 + 1
}

impl Layout {
    pub fn bytes(self) -> usize {
        8 * (HEAD + 2 * self.words_of_marks())
    }

    fn words_of_marks(self) -> usize {
        self.mutants.div_ceil(8)
    }

    pub(super) fn work(self) -> u32 {
        self.address
    }

    pub(super) fn chosen(self) -> u32 {
        self.address + 8
    }

    pub(super) fn block(self) -> u32 {
        self.address + 12
    }

    pub(super) fn observing(self) -> u32 {
        self.address + 16
    }

    /// Each mark is a byte, so that threads need no lock to set one.
    pub(super) fn reached(self, mutant: u32) -> u32 {
        self.address + 8 * HEAD as u32 + mutant
    }

    pub(super) fn infected(self, mutant: u32) -> u32 {
        self.reached(mutant) + 8 * self.words_of_marks() as u32
    }
}

#[derive(Clone, Copy)]
pub struct Panel<'a> {
    pub layout: Layout,
    pub words: &'a [AtomicU64],
}

impl Panel<'_> {
    pub fn set(self, setting: Setting) {
        let chosen = match setting {
            Setting::Mutant(mutant) => u64::from(block(mutant)) << 32 | u64::from(mutant),
            Setting::Original | Setting::Observe => 0,
        };
        self.words[1].store(chosen, Relaxed);
        self.words[2].store((setting == Setting::Observe).into(), Relaxed);
        if setting == Setting::Observe {
            self.words[HEAD..self.layout.bytes() / 8]
                .iter()
                .for_each(|it| it.store(0, Relaxed));
        }
    }

    /// The mutants whose code the last observed run has come to.
    pub fn reached(self) -> Vec<u32> {
        self.marked(HEAD)
    }

    /// Those that would have given a value, or a jump, another result.
    pub fn infected(self) -> Vec<u32> {
        self.marked(HEAD + self.layout.words_of_marks())
    }

    fn marked(self, first: usize) -> Vec<u32> {
        let words = self.words[first..][..self.layout.words_of_marks()].iter();
        let bytes = words.flat_map(|it| it.load(Relaxed).to_le_bytes());
        let marked = (0..self.layout.mutants as u32)
            .zip(bytes)
            .filter(|it| it.1 != 0);
        marked.map(|it| it.0).collect()
    }

    pub(crate) fn allow_work(self, work: i64) {
        self.words[0].store(work.cast_unsigned(), Relaxed);
    }

    /// Below 0 if the run was ended for doing too much.
    pub(crate) fn work_left(self) -> i64 {
        self.words[0].load(Relaxed).cast_signed()
    }
}

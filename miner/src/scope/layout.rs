//! Turns the numbers of one module into the catalogue's ids.

use pathlode_source::Counter;
use pathlode_tracer::format::Module;
use rustc_hash::FxHashMap;

use crate::model::Build;

/// An entry of the catalogue, by its id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Entry {
    Function(u32),
    Outcome(u32),
    Point(u32),
}

/// What each function and counter of a module stands for.
pub(crate) struct Layout {
    pub build: usize,
    /// By the table's numbers.
    pub machine_functions: Vec<u32>,
    pub machine_outcomes: Vec<u32>,
    /// For lines, outcomes and tallies: by number, where its entries end.
    ends: [Vec<u32>; 3],
    entries: [Vec<Entry>; 3],
}

fn split(counter: Counter) -> (usize, usize) {
    match counter {
        Counter::Line(number) => (0, number as usize),
        Counter::Outcome(number) => (1, number as usize),
        Counter::Tally(number) => (2, number as usize),
    }
}

impl Layout {
    pub(super) fn new(
        build: usize,
        machine_functions: Vec<u32>,
        machine_outcomes: Vec<u32>,
        mut links: Vec<(Counter, Entry)>,
    ) -> Self {
        links.sort_unstable();
        links.dedup();
        let (mut ends, mut entries): ([Vec<u32>; 3], [Vec<Entry>; 3]) = Default::default();
        for (counter, entry) in links {
            let (kind, number) = split(counter);
            ends[kind].resize(number + 1, entries[kind].len() as u32);
            entries[kind].push(entry);
            ends[kind][number] += 1;
        }
        Self {
            build,
            machine_functions,
            machine_outcomes,
            ends,
            entries,
        }
    }

    /// None if it does not count, and several where labels share a jump.
    #[inline]
    pub(crate) fn entries(&self, counter: Counter) -> &[Entry] {
        let (kind, number) = split(counter);
        let Some(&end) = self.ends[kind].get(number) else {
            return &[];
        };
        let start = number.checked_sub(1).map_or(0, |it| self.ends[kind][it]);
        &self.entries[kind][start as usize..end as usize]
    }

    /// The id of one of the table's functions, if it counts.
    pub(crate) fn function(&self, number: u32) -> Option<u32> {
        match self.entries(Counter::Tally(number)) {
            [Entry::Function(id), ..] => Some(*id),
            _ => None,
        }
    }
}

/// The layouts of the modules that have been mapped.
#[derive(Default)]
pub(crate) struct Layouts(FxHashMap<(u64, u128), Layout>);

impl Layouts {
    pub(crate) fn get(&self, module: &Module) -> Option<&Layout> {
        self.0.get(&(Build::key_of(module), module.build))
    }

    pub(crate) fn insert(&mut self, module: &Module, layout: Layout) {
        self.0.insert((Build::key_of(module), module.build), layout);
    }
}

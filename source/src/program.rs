//! One binary, as the parts of the model see it.

use pathlode_binary::address::FileAddress;
use pathlode_binary::outline::Outline;
use pathlode_tracer::format::Table;
use rustc_hash::FxHashMap;

use crate::file::MappedFile;
use crate::map::{Counter, Edge};

pub(crate) struct Program<'a> {
    pub table: &'a Table,
    /// Absent from the traces of release 0.1.
    pub outline: Option<&'a Outline>,
    pub files: &'a [MappedFile],
    /// For each branch and fork, the counter of its way 0 and the number of its ways.
    ways: FxHashMap<FileAddress, (Counter, u32)>,
}

impl<'a> Program<'a> {
    pub(crate) fn new(
        table: &'a Table,
        outline: Option<&'a Outline>,
        files: &'a [MappedFile],
    ) -> Self {
        let (mut ways, mut first) = (FxHashMap::default(), 0);
        for branch in &table.branches {
            ways.insert(branch.address, (Counter::Outcome(first), branch.outcomes));
            first += branch.outcomes;
        }
        let values = outline.into_iter().flat_map(Outline::value_tallies);
        ways.extend(values.map(|(fork, tally)| (fork.address, (Counter::Tally(tally), 2))));
        Self {
            table,
            outline,
            files,
            ways,
        }
    }

    pub(crate) fn file(&self, file: u32) -> Option<&'a MappedFile> {
        self.files.get(file as usize)
    }

    pub(crate) fn edge(&self, address: FileAddress, way: u32) -> Option<Edge> {
        let counter = match self.ways.get(&address).filter(|(_, ways)| way < *ways)?.0 {
            Counter::Outcome(first) => Counter::Outcome(first + way),
            Counter::Tally(first) | Counter::Line(first) => Counter::Tally(first + way),
        };
        Some(Edge {
            address,
            way,
            counter,
        })
    }

    pub(crate) fn edges(&self, address: FileAddress) -> Vec<Edge> {
        (0..).map_while(|way| self.edge(address, way)).collect()
    }
}

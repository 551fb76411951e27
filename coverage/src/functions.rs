//! Numbers the functions of all runs, so that runs of one binary add up.

use std::path::Path;

use pathlode_tracer::format::{FunctionEntry, Module};
use rustc_hash::FxHashMap;

use crate::filter::{Filter, Rule};

/// Functions by a number that holds across runs.
#[derive(Default)]
pub(crate) struct Functions {
    /// Each distinct binary, after the number of its first function.
    modules: Vec<(u32, Module)>,
    places: FxHashMap<u128, usize>,
    /// For each function, its place in `modules`, and what the filter says of it.
    owners: Vec<(u32, Rule)>,
}

impl Functions {
    /// Adds the functions of `module` unless they are known, and returns the first one's number.
    pub(crate) fn add(&mut self, module: &Module, filter: &Filter) -> u32 {
        let place = *self.places.entry(module.table_hash).or_insert_with(|| {
            let (place, table) = (self.modules.len(), &module.table);
            self.modules
                .push((self.owners.len() as u32, module.clone()));
            let rule = |entry: &FunctionEntry| filter.rule(&entry.name, table.file(entry.file));
            let rules = table.functions.iter().map(rule);
            self.owners.extend(rules.map(|rule| (place as u32, rule)));
            place
        });
        self.modules[place].0
    }

    pub(crate) fn rule(&self, function: u32) -> Rule {
        self.owners[function as usize].1
    }

    pub(crate) fn entry(&self, function: u32) -> &FunctionEntry {
        let (first, module) = self.owner(function);
        &module.table.functions[(function - first) as usize]
    }

    pub(crate) fn source_file(&self, function: u32) -> &str {
        self.owner(function).1.table.file(self.entry(function).file)
    }

    pub(crate) fn binary(&self, function: u32) -> &Path {
        &self.owner(function).1.path
    }

    fn owner(&self, function: u32) -> &(u32, Module) {
        &self.modules[self.owners[function as usize].0 as usize]
    }
}

/// The element for `function` of a list that grows as functions turn up.
pub(crate) fn slot<T: Default>(list: &mut Vec<T>, function: u32) -> &mut T {
    let index = function as usize;
    if index >= list.len() {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}

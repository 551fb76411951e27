//! Gives the code of one binary keys that are equal for the same code in other binaries.

use std::hash::Hash;
use std::sync::Arc;

use pathlode_binary::address::FileAddress;
use pathlode_source::{Condition, Counter, Edge, SourceFunction, SourceMap, State};
use pathlode_tracer::format::{BranchEntry, BranchKind, Module};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3Default;

use crate::model::{Build, Function, Outcome, Place};

/// Wide enough that no two things share one.
pub(super) type Key = u128;

pub(super) fn key(of: impl Hash) -> Key {
    let mut hasher = Xxh3Default::new();
    of.hash(&mut hasher);
    hasher.digest128()
}

/// One of the table's functions.
struct Body {
    name: Arc<str>,
    /// Equal for those that a person would not tell apart by name.
    name_key: Key,
    key: Key,
}

/// A module with its source map.
pub(super) struct Copies<'a> {
    pub module: &'a Module,
    pub map: &'a SourceMap,
    /// By file: equal for one version of one path.
    pub files: Vec<Key>,
    bodies: Vec<Body>,
    /// For each branch and fork, its function and its kind of jump.
    instructions: FxHashMap<FileAddress, (u32, Option<BranchKind>)>,
}

impl<'a> Copies<'a> {
    pub(super) fn new(module: &'a Module, map: &'a SourceMap) -> Self {
        // A version that nothing identifies is taken to be this build's alone.
        let files = map.files.iter().map(|file| match file.version {
            _ if file.state == State::Current => key(&file.path),
            Some(digest) => key((&file.path, digest)),
            None => key((&file.path, Build::key_of(module))),
        });
        let files = Vec::from_iter(files);
        let mut instructions = FxHashMap::default();
        let outlined = module.outline.iter().flat_map(|outline| &outline.bodies);
        for (function, body) in (0..).zip(outlined) {
            instructions.extend(body.forks.iter().map(|it| (it.address, (function, None))));
        }
        let branches = module.table.branches.iter();
        instructions.extend(branches.map(|it| (it.address, (it.function, Some(it.kind)))));
        Self {
            bodies: bodies(module, &files),
            module,
            map,
            files,
            instructions,
        }
    }

    pub(super) fn place(&self, file: u32, line: u32) -> Place {
        let file = self.map.files.get(file as usize).filter(|_| line > 0);
        Place {
            file: file.map(|file| file.path.clone()).unwrap_or_default(),
            line,
        }
    }

    /// The number in the table of a function that has code of its own.
    pub(super) fn number(function: &SourceFunction) -> Option<usize> {
        match function.calls {
            Some(Counter::Tally(number)) if !function.is_inlined => Some(number as usize),
            _ => None,
        }
    }

    pub(super) fn function(&self, function: &SourceFunction) -> Function {
        let entry = Self::number(function).map(|number| &self.module.table.functions[number]);
        Function {
            name: function.name.clone(),
            address: entry.map(|entry| entry.address),
            place: self.place(function.file, function.line),
        }
    }

    /// Equal for all copies of a function of the source.
    pub(super) fn source_key(&self, function: &SourceFunction) -> Key {
        let file = self.files[function.file as usize];
        key((file, function.declared, &function.last_name))
    }

    /// For each of the map's functions. Inlined calls are calls of the function of that name.
    pub(super) fn function_keys(&self) -> Vec<Key> {
        let name_key = |it: &SourceFunction| key((self.source_key(it), &it.name));
        let mut by_name = FxHashMap::default();
        for function in &self.map.functions {
            if let Some(number) = Self::number(function) {
                let key = self.bodies[number].key;
                by_name.entry(name_key(function)).or_insert(key);
            }
        }
        let keys = self.map.functions.iter().map(|it| match Self::number(it) {
            Some(number) => self.bodies[number].key,
            None => *by_name.get(&name_key(it)).unwrap_or(&name_key(it)),
        });
        keys.collect()
    }

    /// Each way of each branch of the table.
    pub(super) fn branches(&self) -> impl Iterator<Item = (&'a BranchEntry, Edge)> + use<'a> {
        (0..)
            .zip(self.module.table.outcomes())
            .map(|(number, (branch, way))| {
                let edge = Edge {
                    address: branch.address,
                    way,
                    counter: Counter::Outcome(number),
                };
                (branch, edge)
            })
    }

    fn body(&self, address: FileAddress) -> &Body {
        &self.bodies[self.instructions[&address].0 as usize]
    }

    /// A key for each of `edges`, which have `place` in common, and whether another is in a function
    /// of the same name. Those of one function are told apart by their order.
    pub(super) fn edge_keys(&self, place: Key, edges: &[Edge]) -> Vec<(Edge, Key, bool)> {
        let mut edges = edges.to_vec();
        edges.sort_unstable_by_key(|edge| (edge.address, edge.way));
        let (mut by_body, mut by_name) = (FxHashMap::default(), FxHashMap::default());
        for edge in &edges {
            next(&mut by_name, self.body(edge.address).name_key);
        }
        let keys = edges.into_iter().map(|edge| {
            let body = self.body(edge.address);
            let key = key((place, body.key, next(&mut by_body, body.key)));
            (edge, key, by_name[&body.name_key] > 1)
        });
        keys.collect()
    }

    /// An outcome of which the source says nothing but `place`.
    pub(super) fn jump(&self, edge: Edge, place: Place) -> Outcome {
        Outcome {
            function: self.body(edge.address).name.clone(),
            address: edge.address,
            kind: self.instructions[&edge.address].1,
            way: edge.way,
            place,
            column: 0,
            condition: Arc::default(),
            sense: None,
            has_twin: false,
        }
    }

    /// One copy of the outcome of this index.
    pub(super) fn outcome(&self, condition: &Condition, index: usize, edge: Edge) -> Outcome {
        Outcome {
            column: condition.key.column,
            condition: condition.text.as_str().into(),
            sense: condition.outcomes[index].sense.clone(),
            ..self.jump(edge, self.place(condition.file, condition.key.line))
        }
    }
}

/// How often `key` has come before.
fn next(counts: &mut FxHashMap<Key, u32>, key: Key) -> u32 {
    let count = counts.entry(key).or_default();
    std::mem::replace(count, *count + 1)
}

/// A function is known by its name and place, and among several with those, by its order.
///
/// The instances of a generic Rust function share a name, and each program has others, so there the
/// offsets of the branches have to agree too.
fn bodies(module: &Module, files: &[Key]) -> Vec<Body> {
    let table = &module.table;
    let mut shapes = vec![Vec::new(); table.functions.len()];
    for branch in &table.branches {
        let function = &table.functions[branch.function as usize];
        if table.file(function.file).ends_with(".rs") {
            let offset = branch.address.0.wrapping_sub(function.address.0);
            shapes[branch.function as usize].push(offset);
        }
    }
    let mut seen = FxHashMap::default();
    let bodies = table.functions.iter().zip(shapes).map(|(entry, shape)| {
        let name_key = key((files.get(entry.file as usize), entry.line, &entry.name));
        let code = key((name_key, shape));
        Body {
            name: entry.name.as_str().into(),
            name_key,
            key: key((code, next(&mut seen, code))),
        }
    });
    bodies.collect()
}

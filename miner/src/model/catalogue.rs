//! Every function and branch outcome that the runs' binaries have, reached or not.

use std::collections::hash_map::Entry;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use pathlode_binary::address::FileAddress;
use pathlode_tracer::format::{BranchKind, Module, Numbering};
use rustc_hash::FxHashMap;

use super::Symbols;
use crate::fold::mix;

/// One build of an executable or library.
pub(crate) struct Build {
    /// Where the first run that used it found it.
    pub path: PathBuf,
    pub build_id: Vec<u8>,
}

impl Build {
    /// Equal for modules that are the same build, wherever they lie.
    pub(crate) fn key_of(module: &Module) -> u64 {
        match &module.build_id[..] {
            [] => module.table_hash as u64,
            id => id.iter().fold(0, |key, &byte| mix(key, byte.into())),
        }
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match hex(&self.build_id) {
            id if id.is_empty() => write!(f, "{} (no build id)", self.path.display()),
            id => write!(f, "{} (build {id:.12})", self.path.display()),
        }
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A place in the source. Where it is unknown, the file is empty or the line is 0.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub file: Arc<str>,
    pub line: u32,
}

impl Place {
    /// `file:line` without the file's folders, or nothing.
    pub(crate) fn short(&self) -> String {
        match (self.file.rsplit('/').next().unwrap_or_default(), self.line) {
            ("", _) | (_, 0) => String::new(),
            (file, line) => format!("{file}:{line}"),
        }
    }
}

pub(crate) struct Function {
    pub name: String,
    /// Its build and its address there. An event file has neither.
    pub home: Option<(usize, FileAddress)>,
    pub place: Place,
}

pub(crate) struct Outcome {
    /// The id of the function that the branch is in.
    pub function: u32,
    pub build: usize,
    pub address: FileAddress,
    pub kind: BranchKind,
    /// Which way out of the branch this is.
    pub way: u32,
    pub place: Place,
}

impl Outcome {
    /// `jump` or `fall` for a conditional jump; `case1`, `case2` and so on for a jump table.
    pub(crate) fn label(&self) -> String {
        match (self.kind, self.way) {
            (BranchKind::Conditional, 0) => "jump".into(),
            (BranchKind::Conditional, _) => "fall".into(),
            (_, way) => format!("case{}", way + 1),
        }
    }
}

/// Gives an id to each function and outcome: its index here.
#[derive(Default)]
pub(crate) struct Catalogue {
    pub builds: Vec<Build>,
    pub functions: Vec<Function>,
    pub outcomes: Vec<Outcome>,
    build_ids: FxHashMap<u64, usize>,
    tables: FxHashMap<(usize, u128), Arc<TableIds>>,
    /// Two traces of one build may list different parts of it, so addresses decide what is the same.
    function_ids: FxHashMap<(usize, FileAddress), u32>,
    outcome_ids: FxHashMap<(usize, FileAddress, u32), u32>,
    name_ids: FxHashMap<String, u32>,
}

/// The ids of what one table lists.
#[derive(Default)]
struct TableIds {
    build: Option<usize>,
    functions: Vec<u32>,
    outcomes: Vec<u32>,
}

/// Turns one run's numbers into ids.
pub(crate) struct RunIds(Vec<(Numbering, Arc<TableIds>)>);

impl RunIds {
    pub(crate) fn function(&self, number: u32) -> u32 {
        let (first, ids) = &self.0[self
            .0
            .partition_point(|(first, _)| first.functions <= number)
            - 1];
        ids.functions[(number - first.functions) as usize]
    }

    pub(crate) fn outcome(&self, number: u32) -> u32 {
        let (first, ids) = &self.0[self
            .0
            .partition_point(|(first, _)| first.outcomes <= number)
            - 1];
        ids.outcomes[(number - first.outcomes) as usize]
    }

    /// The run's builds, each once, in the order that it loaded them.
    pub(crate) fn builds(&self) -> Vec<usize> {
        let mut seen = rustc_hash::FxHashSet::default();
        let builds = self.0.iter().filter_map(|(_, ids)| ids.build);
        builds.filter(|&build| seen.insert(build)).collect()
    }
}

impl Catalogue {
    pub(crate) fn add(&mut self, symbols: &Symbols) -> RunIds {
        RunIds(match symbols {
            Symbols::Modules(modules) => modules
                .iter()
                .map(|module| (module.first, self.add_module(module)))
                .collect(),
            Symbols::Names(names) => {
                let functions = names.iter().map(|name| self.add_name(name)).collect();
                vec![(
                    Numbering::default(),
                    Arc::new(TableIds {
                        functions,
                        ..TableIds::default()
                    }),
                )]
            }
        })
    }

    fn add_name(&mut self, name: &str) -> u32 {
        id_of(
            self.name_ids.entry(name.to_owned()),
            &mut self.functions,
            || Function {
                name: name.to_owned(),
                home: None,
                place: Place::default(),
            },
        )
    }

    fn add_module(&mut self, module: &Module) -> Arc<TableIds> {
        let build = *self
            .build_ids
            .entry(Build::key_of(module))
            .or_insert_with(|| {
                self.builds.push(Build {
                    path: module.path.clone(),
                    build_id: module.build_id.clone(),
                });
                self.builds.len() - 1
            });
        if let Some(ids) = self.tables.get(&(build, module.table_hash)) {
            return Arc::clone(ids);
        }
        let ids = Arc::new(self.add_table(build, module));
        self.tables
            .insert((build, module.table_hash), Arc::clone(&ids));
        ids
    }

    fn add_table(&mut self, build: usize, module: &Module) -> TableIds {
        let files: Vec<Arc<str>> = module
            .table
            .files
            .iter()
            .map(|file| file.as_str().into())
            .collect();
        let place = |file: u32, line| Place {
            file: files
                .get(file as usize)
                .filter(|_| line > 0)
                .cloned()
                .unwrap_or_default(),
            line,
        };
        let functions = module.table.functions.iter().map(|entry| {
            id_of(
                self.function_ids.entry((build, entry.address)),
                &mut self.functions,
                || Function {
                    name: entry.name.clone(),
                    home: Some((build, entry.address)),
                    place: place(entry.file, entry.line),
                },
            )
        });
        let functions: Vec<u32> = functions.collect();
        let outcomes = module.table.outcomes().map(|(branch, way)| {
            id_of(
                self.outcome_ids.entry((build, branch.address, way)),
                &mut self.outcomes,
                || Outcome {
                    function: functions[branch.function as usize],
                    build,
                    address: branch.address,
                    kind: branch.kind,
                    way,
                    place: place(branch.file, branch.line),
                },
            )
        });
        TableIds {
            build: Some(build),
            outcomes: outcomes.collect(),
            functions,
        }
    }
}

fn id_of<K, T>(entry: Entry<'_, K, u32>, items: &mut Vec<T>, make: impl FnOnce() -> T) -> u32 {
    *entry.or_insert_with(|| {
        items.push(make());
        items.len() as u32 - 1
    })
}

//! Every function, branch outcome and line that counts in the runs' binaries, reached or not.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use pathlode_binary::address::FileAddress;
use pathlode_source::{Sense, State};
use pathlode_tracer::format::{BranchKind, Module};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::fold::mix;

/// One build of an executable or library.
pub(crate) struct Build {
    /// Where the first run that used it found it.
    pub path: PathBuf,
    pub build_id: Vec<u8>,
    /// Its source files that count, each with the version that it was built from.
    pub sources: BTreeMap<Arc<str>, u128>,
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

/// Where it stands for several copies, it describes the first.
pub(crate) struct Function {
    pub name: String,
    /// A function of an event file has none, nor has one that is only inlined.
    pub address: Option<FileAddress>,
    pub place: Place,
}

/// Where it stands for several copies, it describes the first.
pub(crate) struct Outcome {
    /// The name of the function that the instruction is in.
    pub function: Arc<str>,
    pub address: FileAddress,
    /// Absent if the instruction decides without a jump.
    pub kind: Option<BranchKind>,
    /// Which way out of the instruction this is.
    pub way: u32,
    pub place: Place,
    /// From 1; 0 if it is not known.
    pub column: u32,
    /// The text of the source's condition; empty if it is not known.
    pub condition: Arc<str>,
    pub sense: Option<Sense>,
    /// Whether it takes the address to tell it from another copy in a function of the same name.
    pub has_twin: bool,
}

impl Outcome {
    /// `jump` or `fall` for a conditional jump; `case1`, `case2` and so on for a jump table; `way1`
    /// or `way2` where there is no jump.
    pub(crate) fn label(&self) -> String {
        match (self.kind, self.way) {
            (Some(BranchKind::Conditional), 0) => "jump".into(),
            (Some(BranchKind::Conditional), _) => "fall".into(),
            (Some(_), way) => format!("case{}", way + 1),
            (None, way) => format!("way{}", way + 1),
        }
    }
}

/// What a coverage report shows, and the functions and outcomes need not imply. Runs are not
/// compared by it, and only whether it is reached is preserved.
pub(crate) enum Point {
    Line(Place),
    /// Where functions and outcomes are those of the machine code, these two are neither.
    InlinedCall(Function),
    Value(Outcome),
}

/// What does not count.
#[derive(Default)]
pub(crate) struct LeftOut {
    pub toolchain_files: FxHashSet<Arc<str>>,
    /// By the user's options.
    pub filtered_files: FxHashSet<Arc<str>>,
    pub test_files: FxHashSet<Arc<str>>,
    pub case_lines: BTreeSet<Place>,
    pub marked_lines: BTreeSet<Place>,
    /// The names of the functions without a source position.
    pub placeless_functions: FxHashSet<String>,
    pub has_added_jumps: bool,
}

/// Gives an id to each function, outcome and point: its index here.
#[derive(Default)]
pub(crate) struct Catalogue {
    pub builds: Vec<Build>,
    pub functions: Vec<Function>,
    pub outcomes: Vec<Outcome>,
    pub points: Vec<Point>,
    /// Whether they count or not, all that the binaries have, each with its build.
    pub machine_functions: Vec<(usize, FileAddress)>,
    pub machine_outcomes: Vec<(usize, FileAddress, u32)>,
    pub left_out: LeftOut,
    /// Of each source file that counts, the worst that any build says.
    pub states: FxHashMap<Arc<str>, State>,
    /// How many of the outcomes are further copies of another.
    pub copied_outcomes: usize,
    name_ids: FxHashMap<String, u32>,
}

impl Catalogue {
    /// The id of a function of an event file.
    pub(super) fn add_name(&mut self, name: &str) -> u32 {
        *self.name_ids.entry(name.to_owned()).or_insert_with(|| {
            self.functions.push(Function {
                name: name.to_owned(),
                address: None,
                place: Place::default(),
            });
            self.functions.len() as u32 - 1
        })
    }
}

//! The executables and libraries of a run, each with the table that lets a trace be read without it.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use pathlode_binary::address::FileAddress;
use pathlode_binary::outline::Outline;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::chunk::{decompress, encode};
use super::run::path_bytes;

/// A table may have this many outcomes beyond [`OUTCOMES_PER_BRANCH`] for each branch. Readers
/// allocate for every outcome, so a small table must not be able to claim billions.
const SPARE_OUTCOMES: u64 = 1 << 21;
const OUTCOMES_PER_BRANCH: u64 = 8;

/// The functions, branches and lines of one binary. Files and functions are named by index.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub files: Vec<String>,
    pub functions: Vec<FunctionEntry>,
    /// Outcomes are numbered through these in order.
    pub branches: Vec<BranchEntry>,
    pub lines: Vec<LineEntry>,
}

/// A function. A `line` of 0 means that its place in the source is unknown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionEntry {
    pub name: String,
    pub address: FileAddress,
    pub file: u32,
    pub line: u32,
}

/// A branch. A `line` of 0 means that its place in the source is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchEntry {
    pub address: FileAddress,
    pub function: u32,
    pub file: u32,
    pub line: u32,
    pub kind: BranchKind,
    pub outcomes: u32,
}

/// The instruction that a branch is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum BranchKind {
    Conditional,
    Table,
}

/// A source line that has code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineEntry {
    pub file: u32,
    pub line: u32,
}

impl Table {
    /// The path of a source file, or the empty string for an index that names none.
    pub fn file(&self, index: u32) -> &str {
        self.files.get(index as usize).map_or("", String::as_str)
    }

    /// Every outcome in the order of its number: its branch, and which way out of that it is.
    pub fn outcomes(&self) -> impl Iterator<Item = (&BranchEntry, u32)> {
        let branches = self.branches.iter();
        branches.flat_map(|branch| (0..branch.outcomes).map(move |way| (branch, way)))
    }

    fn size(&self) -> Option<Numbering> {
        let outcomes: u64 = self.branches.iter().map(|b| u64::from(b.outcomes)).sum();
        let functions = u32::try_from(self.functions.len()).ok()?;
        let sound = self
            .branches
            .iter()
            .all(|branch| branch.function < functions);
        let limit = SPARE_OUTCOMES + OUTCOMES_PER_BRANCH * self.branches.len() as u64;
        (sound && outcomes <= limit).then_some(Numbering {
            functions,
            outcomes: outcomes.try_into().ok()?,
            lines: self.lines.len().try_into().ok()?,
        })
    }

    /// Passes each column that mostly ascends through `step`, with that column's own state.
    fn map_columns(&mut self, step: fn(u64, &mut u64) -> u64) {
        let [mut address, mut function, mut branch_line, mut line] = [0; 4];
        for branch in &mut self.branches {
            branch.address.0 = step(branch.address.0, &mut address);
            branch.function = step(branch.function.into(), &mut function) as u32;
            branch.line = step(branch.line.into(), &mut branch_line) as u32;
        }
        for entry in &mut self.lines {
            entry.line = step(entry.line.into(), &mut line) as u32;
        }
    }
}

/// A table as a trace stores it. Encode it once, and copy it into any number of traces.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EncodedTable {
    pub(super) size: Numbering,
    pub(super) unpacked_size: usize,
    #[serde(with = "serde_bytes")]
    pub(super) packed: Vec<u8>,
}

impl EncodedTable {
    pub fn new(mut table: Table) -> io::Result<Self> {
        let size = table.size().ok_or_else(|| {
            io::Error::new(
                ErrorKind::InvalidInput,
                "the table has too many outcomes, or a branch outside any function",
            )
        })?;
        table.map_columns(|value, last| value.wrapping_sub(std::mem::replace(last, value)));
        let bytes = encode(&table)?;
        Ok(Self {
            size,
            unpacked_size: bytes.len(),
            packed: zstd::bulk::compress(&bytes, 3)?,
        })
    }

    /// How many functions, outcomes and lines it has.
    pub fn size(&self) -> Numbering {
        self.size
    }

    pub(crate) fn function_names(&self) -> Vec<String> {
        let table = decode_table(&self.packed, self.unpacked_size);
        let functions = table.iter().flat_map(|it| &it.0.functions);
        functions.map(|it| it.name.clone()).collect()
    }
}

fn decode_table(packed: &[u8], unpacked_size: usize) -> Option<(Arc<Table>, Numbering)> {
    let mut table: Table = postcard::from_bytes(&decompress(packed, unpacked_size)?).ok()?;
    table.map_columns(|delta, last| {
        *last = last.wrapping_add(delta);
        *last
    });
    let size = table.size()?;
    Some((Arc::new(table), size))
}

/// A number of functions, of outcomes and of lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Numbering {
    pub functions: u32,
    pub outcomes: u32,
    pub lines: u32,
}

impl Numbering {
    pub(crate) fn checked_add(self, other: Self) -> Option<Self> {
        Some(Self {
            functions: self.functions.checked_add(other.functions)?,
            outcomes: self.outcomes.checked_add(other.outcomes)?,
            lines: self.lines.checked_add(other.lines)?,
        })
    }
}

/// An executable or library of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Module {
    pub path: PathBuf,
    pub build_id: Vec<u8>,
    pub table: Arc<Table>,
    /// Equal for equal tables.
    pub table_hash: u128,
    /// The numbers that its first function, outcome and line have in this trace.
    pub first: Numbering,
    /// How many of each it has.
    pub size: Numbering,
    /// Absent from the traces of release 0.1, and from runs that count no branches.
    #[doc(hidden)]
    pub outline: Option<Arc<Outline>>,
    /// Equal for equal tables with equal outlines.
    #[doc(hidden)]
    pub build: u128,
    /// How many tallies it has.
    #[doc(hidden)]
    pub tallies: u32,
}

/// What precedes the packed table in a module chunk.
#[derive(Serialize, Deserialize)]
pub(super) struct ModuleHead {
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    pub build_id: Vec<u8>,
    pub unpacked_size: usize,
}

/// Decoded tables, shared by the readers that are given clones of it.
#[derive(Clone, Debug, Default)]
pub struct TableCache(Arc<Mutex<Decoded>>);

#[derive(Debug, Default)]
struct Decoded {
    tables: FxHashMap<u128, (Arc<Table>, Numbering)>,
    /// By build, each with the number of its tallies.
    outlines: FxHashMap<u128, (Arc<Outline>, u32)>,
}

impl TableCache {
    pub(super) fn decode_module(
        &self,
        payload: &[u8],
        outline: Option<&[u8]>,
        first: Numbering,
    ) -> Option<Module> {
        let (head, packed) = postcard::take_from_bytes::<ModuleHead>(payload).ok()?;
        let table_hash = xxhash_rust::xxh3::xxh3_128(packed);
        let build = table_hash ^ outline.map_or(0, xxhash_rust::xxh3::xxh3_128);
        let mut decoded = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Decoded { tables, outlines } = &mut *decoded;
        let (table, size) = match tables.get(&table_hash) {
            Some(known) => known.clone(),
            None => {
                let decoded = decode_table(packed, head.unpacked_size)?;
                tables.entry(table_hash).or_insert(decoded).clone()
            }
        };
        if let Some(payload) = outline.filter(|_| !outlines.contains_key(&build)) {
            let fits =
                |it: &(Arc<Outline>, u32)| it.0.fits(table.files.len(), table.functions.len());
            outlines.insert(build, super::outline::decode(payload).filter(fits)?);
        }
        let (outline, tallies) = outlines.get(&build).cloned().unzip();
        Some(Module {
            outline,
            build,
            tallies: tallies.unwrap_or(0),
            path: head.path,
            build_id: head.build_id,
            table,
            table_hash,
            first,
            size,
        })
    }
}

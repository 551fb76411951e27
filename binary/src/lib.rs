//! All that can be known of an x86-64 ELF file without running it.
//!
//! It serves Pathlode's own crates, and has no interface to rely on.

pub mod abi;
pub mod address;
mod branch;
mod calls;
mod change;
mod code;
mod contents;
mod debug;
pub mod dwarf;
mod elf;
mod error;
mod function;
pub mod imprint;
mod inlined;
mod jump_table;
mod landing_pads;
pub mod libc;
mod libraries;
mod line;
pub mod outline;
mod path;
pub mod prologue;
mod relocation;
pub mod survey;
mod sys;
pub mod unwind;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::address::FileAddress;
pub use branch::{Branch, BranchKind, Route};
pub use change::Change;
pub use code::Code;
use debug::DebugInfo;
pub use elf::{Elf, Segment, Symbol};
pub use error::BinaryError;
use function::Functions;
pub use function::{Function, FunctionId, demangle};
pub use libraries::is_installed;
use line::LineTable;
pub use line::Location;
pub use path::{is_toolchain_file, normalize, real_path, resolve};
pub use relocation::{Relocation, RelocationTarget};
pub use sys::map_file;

/// The reader that [`Binary::dwarf`] works with.
pub type DwarfReader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

/// An executable or shared library, with the debug information that belongs to it.
pub struct Binary {
    elf: Elf,
    debug: DebugInfo,
    build_id: Vec<u8>,
    lines: LineTable,
    functions: Functions,
    relocations: Vec<Relocation>,
    stubs: Vec<std::ops::Range<u64>>,
    landing_pads: Vec<FileAddress>,
    code_names: OnceLock<FxHashMap<FileAddress, String>>,
    libraries: OnceLock<libraries::Libraries>,
    survey: OnceLock<survey::Survey>,
}

impl Binary {
    /// Reads the file at `path`, and its separate debug file if it has one.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, BinaryError> {
        Self::from_elf(Elf::open(path.as_ref())?)
    }

    /// Adds the debug information to a file that is already open.
    pub fn from_elf(elf: Elf) -> Result<Self, BinaryError> {
        let debug = DebugInfo::load(&elf)?;
        let lines = LineTable::read(&debug.dwarf(&elf), &elf).map_err(|e| elf.damaged(e))?;
        let functions = Functions::read(debug.file(&elf), &lines);
        if functions.all().is_empty() {
            return Err(BinaryError::NoDebugInfo(elf.path().to_owned()));
        }
        Ok(Self {
            build_id: elf.build_id(),
            relocations: relocation::read(&elf),
            landing_pads: landing_pads::read(&elf).map_err(|e| elf.damaged(e))?,
            stubs: relocation::stub_ranges(&elf),
            code_names: OnceLock::new(),
            libraries: OnceLock::new(),
            survey: OnceLock::new(),
            elf,
            debug,
            lines,
            functions,
        })
    }

    /// The file that is run, as opposed to a separate debug file.
    pub fn elf(&self) -> &Elf {
        &self.elf
    }

    pub fn path(&self) -> &Path {
        self.elf.path()
    }

    /// Whether some of its names and types are in a file of `dwz -m`, which is not read.
    pub fn lacks_shared_dwarf(&self) -> bool {
        self.debug.file(&self.elf).has_supplement()
    }

    /// The GNU build id, or a hash of the file where the linker wrote none.
    pub fn build_id(&self) -> &[u8] {
        &self.build_id
    }

    pub fn entry(&self) -> FileAddress {
        self.elf.entry()
    }

    pub fn is_position_independent(&self) -> bool {
        self.elf.is_position_independent()
    }

    pub fn segments(&self) -> &[Segment] {
        self.elf.segments()
    }

    /// The file's bytes from `address` to the end of its segment; empty outside the file.
    pub fn bytes_at(&self, address: FileAddress) -> &[u8] {
        self.elf.bytes_at(address)
    }

    /// The functions that have debug information, by address. A [`FunctionId`] indexes this.
    pub fn functions(&self) -> &[Function] {
        self.functions.all()
    }

    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions()[id.index()]
    }

    /// The function that has `address` in one of its parts.
    pub fn function_at(&self, address: FileAddress) -> Option<FunctionId> {
        self.functions.containing(address)
    }

    /// Decodes a function. The result is not kept.
    pub fn code(&self, id: FunctionId) -> Code {
        let function = self.function(id);
        let mut code = Code::decode(self, function);
        let tables = jump_table::find(self, function, &code);
        let tables = tables.iter().map(|it| (it.jump, it.targets())).collect();
        code.branches = branch::find(&code.instructions, tables);
        code
    }

    /// The source line of the instruction at `address`; for inlined code, the inlined line.
    pub fn location(&self, address: FileAddress) -> Option<Location> {
        self.lines.location(address)
    }

    /// The start of `code`, and each address in it at which the source position may change.
    pub fn rows(&self, code: std::ops::Range<FileAddress>) -> impl Iterator<Item = FileAddress> {
        let rows = std::iter::successors(Some(code.start), |&at| self.lines.next_row(at));
        rows.take_while(move |at| *at < code.end)
    }

    /// The source files that [`Location::file`] indexes.
    pub fn files(&self) -> &[PathBuf] {
        self.lines.files()
    }

    /// Every defined function and variable, with or without debug information.
    pub fn symbols(&self) -> Vec<Symbol<'_>> {
        self.debug.file(&self.elf).symbols()
    }

    /// The symbol with this linker name. It takes a pass over the symbol table.
    pub fn symbol(&self, name: &str) -> Option<Symbol<'_>> {
        self.symbols().into_iter().find(|s| s.name == name)
    }

    /// What the dynamic loader writes into the file's data, by address.
    pub fn relocations(&self) -> &[Relocation] {
        &self.relocations
    }

    /// The name of the outside function that a call to `address`, or through it, reaches.
    ///
    /// `address` is a PLT stub, a GOT slot, or a linked-in function without debug information,
    /// such as those of a static libc.
    pub fn import_at(&self, address: FileAddress) -> Option<&str> {
        let named = match self.slot_behind(address) {
            Some(RelocationTarget::Symbol { name, .. }) => return Some(name),
            Some(RelocationTarget::Resolver(target) | RelocationTarget::Local(target)) => *target,
            _ => address,
        };
        self.code_names().get(&named).map(String::as_str)
    }

    pub fn dwarf(&self) -> gimli::Dwarf<DwarfReader<'_>> {
        self.debug.dwarf(&self.elf)
    }

    /// The file's own definition that the PLT stub or GOT slot at `address` leads to.
    pub fn bound_to(&self, address: FileAddress) -> Option<FileAddress> {
        match *self.slot_behind(address)? {
            RelocationTarget::Symbol { defined, .. } => defined,
            _ => None,
        }
    }

    /// Whether the import of this name is known to reach the C library or a compiler's runtime.
    pub fn is_standard(&self, import: &str) -> bool {
        self.libraries().standard.contains(import)
    }

    /// The libraries besides those that it may be loaded with. Its proofs rest on them too.
    pub fn other_libraries(&self) -> &[Elf] {
        &self.libraries().others
    }

    fn libraries(&self) -> &libraries::Libraries {
        self.libraries
            .get_or_init(|| libraries::Libraries::of(&self.elf))
    }

    /// What the loader writes to the slot at `address`, or to that of the stub there.
    pub fn slot_behind(&self, address: FileAddress) -> Option<&RelocationTarget> {
        let slot = self.slot_of_stub(address).unwrap_or(address);
        Some(&self.relocation_at(slot)?.target)
    }

    /// The slot that the PLT stub at `address` jumps through.
    pub fn slot_of_stub(&self, address: FileAddress) -> Option<FileAddress> {
        self.stubs.iter().find(|range| range.contains(&address.0))?;
        relocation::slot_of_stub(&self.elf, address)
    }

    pub fn relocation_at(&self, address: FileAddress) -> Option<&Relocation> {
        let found = self
            .relocations
            .binary_search_by_key(&address, |r| r.address);
        found.ok().map(|index| &self.relocations[index])
    }

    /// The functions without debug information, each under the most public of its aliases.
    fn code_names(&self) -> &FxHashMap<FileAddress, String> {
        self.code_names.get_or_init(|| {
            let mut symbols = self.symbols();
            symbols.retain(|s| s.is_code && self.function_at(s.address).is_none());
            symbols.sort_by_key(|s| {
                std::cmp::Reverse((
                    s.name.starts_with('_'),
                    !s.is_global,
                    s.is_weak,
                    s.name.len(),
                ))
            });
            symbols
                .iter()
                .map(|s| (s.address, s.name.to_owned()))
                .collect()
        })
    }
}

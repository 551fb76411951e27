//! The ELF container: what can be known of a program without reading its debug information.

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use gimli::{BaseAddresses, EhFrame};
use memmap2::Mmap;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{
    Architecture, LittleEndian, Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol, elf,
};

use crate::address::FileAddress;
use crate::{BinaryError, DwarfReader, sys};

pub(super) type Parsed<'a> = ElfFile64<'a, LittleEndian>;

/// A mapped x86-64 executable or shared library.
pub struct Elf {
    path: PathBuf,
    bytes: Mmap,
    segments: Vec<Segment>,
    entry: FileAddress,
    position_independent: bool,
}

/// A stretch of the file that the loader maps. Past `file_range` it is zeros.
#[derive(Clone, Debug)]
pub struct Segment {
    pub address: FileAddress,
    pub size: u64,
    pub file_range: Range<usize>,
    pub writable: bool,
    pub executable: bool,
}

/// A function or variable that the file defines.
#[derive(Clone, Copy, Debug)]
pub struct Symbol<'a> {
    /// The linker's name, not demangled.
    pub name: &'a str,
    pub address: FileAddress,
    pub size: u64,
    pub is_code: bool,
    pub is_global: bool,
    pub is_weak: bool,
    /// An `ifunc`: its address is that of the function that chooses what to call.
    pub(super) is_indirect: bool,
    /// Local symbols of one object file share this number.
    pub(super) object: u32,
}

impl Elf {
    pub fn open(path: &Path) -> Result<Self, BinaryError> {
        Self::open_as(path, path)
    }

    /// Opens `source`, such as `/proc/PID/exe`, and calls it `path` from then on.
    pub fn open_as(source: &Path, path: &Path) -> Result<Self, BinaryError> {
        let path = path.to_owned();
        let bytes = match map(source) {
            Ok(bytes) => bytes,
            Err(cause) => return Err(BinaryError::Unreadable { path, cause }),
        };
        let parsed = identify(&bytes, &path)?;
        let segments: Vec<_> = parsed.segments().map(|s| Segment::new(&s)).collect();
        let elf = Self {
            entry: FileAddress(parsed.entry()),
            position_independent: parsed.kind() == ObjectKind::Dynamic,
            segments,
            path,
            bytes,
        };
        let in_file = |s: &Segment| s.file_range.is_empty() || s.file_range.end <= elf.bytes.len();
        if elf.segments.is_empty() || !elf.segments.iter().all(in_file) {
            return Err(elf.damaged("a segment is cut off"));
        }
        Ok(elf)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn entry(&self) -> FileAddress {
        self.entry
    }

    pub fn is_position_independent(&self) -> bool {
        self.position_independent
    }

    /// Whether it is a position-independent executable, as opposed to a library.
    pub fn is_pie(&self) -> bool {
        let table = self.parsed().elf_dynamic_table();
        let is_marked = |entry: object::read::elf::Dynamic| {
            entry.tag == elf::DT_FLAGS_1 && entry.val & elf::DF_1_PIE.0 != 0
        };
        table.is_ok_and(|table| table.iter().any(is_marked))
    }

    pub fn is_library(&self) -> bool {
        self.position_independent && !self.is_pie() && self.interpreter().is_none()
    }

    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// The addresses from the first segment's start to the last one's end.
    pub fn extent(&self) -> Range<u64> {
        let starts = self.segments.iter().map(|s| s.address.0);
        let ends = self
            .segments
            .iter()
            .map(|s| s.address.0.saturating_add(s.size));
        starts.min().unwrap_or(0)..ends.max().unwrap_or(0)
    }

    pub fn segment_at(&self, address: FileAddress) -> Option<&Segment> {
        self.segments
            .iter()
            .find(|s| address.0.wrapping_sub(s.address.0) < s.size)
    }

    /// The file's bytes from `address` to the end of its segment; empty outside the file.
    pub fn bytes_at(&self, address: FileAddress) -> &[u8] {
        let bytes = self.segment_at(address).and_then(|segment| {
            let whole = self.bytes.get(segment.file_range.clone())?;
            whole.get((address.0 - segment.address.0) as usize..)
        });
        bytes.unwrap_or_default()
    }

    /// The GNU build id, or a hash of the file where the linker wrote none.
    pub fn build_id(&self) -> Vec<u8> {
        match self.parsed().build_id() {
            Ok(Some(id)) => id.to_vec(),
            _ => xxhash_rust::xxh3::xxh3_128(&self.bytes)
                .to_be_bytes()
                .to_vec(),
        }
    }

    /// The path of the dynamic loader; `None` for a static executable and most libraries.
    pub fn interpreter(&self) -> Option<&[u8]> {
        let mut headers = self.parsed().elf_program_headers().iter();
        headers.find_map(|header| header.interpreter(LittleEndian, &*self.bytes).ok()?)
    }

    /// The addresses that the loader makes read-only once it has relocated them.
    pub fn relro(&self) -> Range<u64> {
        let mut headers = self.parsed().elf_program_headers().iter();
        let found = headers.find(|header| header.p_type(LittleEndian) == elf::PT_GNU_RELRO);
        found.map_or(0..0, |header| {
            let start = header.p_vaddr(LittleEndian);
            start..start.saturating_add(header.p_memsz(LittleEndian))
        })
    }

    /// Whether the loader writes into the code.
    pub fn has_text_relocations(&self) -> bool {
        self.parsed()
            .dynamic_relocations()
            .into_iter()
            .flatten()
            .any(|(at, _)| {
                self.segment_at(FileAddress(at))
                    .is_some_and(|s| s.executable && !s.writable)
            })
    }

    /// The address of an exported symbol.
    pub fn exported(&self, name: &str) -> Option<FileAddress> {
        let parsed = self.parsed();
        let found = parsed
            .dynamic_symbols()
            .find(|s| s.is_definition() && s.name() == Ok(name));
        found.map(|symbol| FileAddress(symbol.address()))
    }

    /// Whether any symbol, defined or imported, has one of these names.
    pub fn mentions(&self, names: &[&str]) -> bool {
        self.find_in_names(|name| names.contains(&name).then_some(()))
            .is_some()
    }

    /// The first answer of `test` to the name of a symbol that it defines or imports.
    pub fn find_in_names<T>(&self, test: impl Fn(&str) -> Option<T>) -> Option<T> {
        let parsed = self.parsed();
        let mut symbols = parsed.dynamic_symbols().chain(parsed.symbols());
        symbols.find_map(|symbol| test(symbol.name().ok()?))
    }

    /// The name of the symbol that `address` lies in.
    pub fn name_at(&self, address: FileAddress) -> Option<&str> {
        let parsed = self.parsed();
        let mut symbols = parsed.dynamic_symbols().chain(parsed.symbols());
        let symbol = symbols.find(|s| address.0.wrapping_sub(s.address()) < s.size())?;
        symbol.name().ok()
    }

    /// The call frame information, which is empty if the file has none.
    pub(super) fn eh_frame(&self) -> (EhFrame<DwarfReader<'_>>, BaseAddresses) {
        let parsed = self.parsed();
        let section = parsed.section_by_name(".eh_frame");
        let (data, address) = section.map_or((&[][..], 0), |s| {
            (s.data().unwrap_or_default(), s.address())
        });
        (
            EhFrame::new(data, gimli::LittleEndian),
            BaseAddresses::default().set_eh_frame(address),
        )
    }

    /// The name and the address of each function that it defines, exported or not. Some come twice.
    pub fn functions(&self) -> Vec<(&str, FileAddress)> {
        let parsed = self.parsed();
        let symbols = parsed.dynamic_symbols().chain(parsed.symbols());
        let functions =
            symbols.filter(|s| s.is_definition() && s.kind() == object::SymbolKind::Text);
        functions
            .filter_map(|s| Some((s.name().ok()?, FileAddress(s.address()))))
            .collect()
    }

    pub(super) fn symbols(&self) -> Vec<Symbol<'_>> {
        let parsed = self.parsed();
        let mut object = 0;
        let mut symbols = Vec::new();
        for symbol in parsed.symbols() {
            let kind = symbol.elf_symbol().st_type();
            let is_code = kind == elf::STT_FUNC || kind == elf::STT_GNU_IFUNC;
            object += u32::from(kind == elf::STT_FILE);
            if (is_code || kind == elf::STT_OBJECT)
                && !symbol.is_undefined()
                && let Ok(name) = symbol.name()
            {
                symbols.push(Symbol {
                    name,
                    address: FileAddress(symbol.address()),
                    size: symbol.size(),
                    is_code,
                    is_global: symbol.is_global(),
                    is_weak: symbol.is_weak(),
                    is_indirect: kind == elf::STT_GNU_IFUNC,
                    object,
                });
            }
        }
        symbols
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn parsed(&self) -> Parsed<'_> {
        Parsed::parse(&*self.bytes).expect("the headers were parsed when the file was opened")
    }

    pub(super) fn damaged(&self, cause: impl Display) -> BinaryError {
        BinaryError::Damaged {
            path: self.path.clone(),
            cause: cause.to_string(),
        }
    }
}

impl Segment {
    fn new<'a>(segment: &impl ObjectSegment<'a>) -> Self {
        let (offset, length) = segment.file_range();
        Self {
            address: FileAddress(segment.address()),
            size: segment.size(),
            file_range: offset as usize..offset.saturating_add(length) as usize,
            writable: segment.permissions().writable(),
            executable: segment.permissions().executable(),
        }
    }
}

fn map(path: &Path) -> io::Result<Mmap> {
    // Opening a FIFO would wait for a writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "it is not a regular file",
        ));
    }
    sys::map_file(&File::open(path)?)
}

/// Parses the headers, or says what kind of file this is instead.
fn identify<'a>(bytes: &'a [u8], path: &Path) -> Result<Parsed<'a>, BinaryError> {
    let path = path.to_owned();
    if bytes.starts_with(b"#!") {
        return Err(BinaryError::Script(path));
    }
    if !bytes.starts_with(&elf::ELFMAG) {
        return Err(BinaryError::NotElf(path));
    }
    let found = match (Parsed::parse(bytes), object::File::parse(bytes)) {
        (Ok(parsed), _) if parsed.architecture() == Architecture::X86_64 => {
            return match parsed.kind() {
                ObjectKind::Executable | ObjectKind::Dynamic => Ok(parsed),
                _ => Err(BinaryError::NotLinked(path)),
            };
        }
        (_, Ok(other)) => match other.architecture() {
            Architecture::Unknown => "another architecture".to_owned(),
            known => format!("{known:?}"),
        },
        (_, Err(cause)) => {
            return Err(BinaryError::Damaged {
                path,
                cause: cause.to_string(),
            });
        }
    };
    Err(BinaryError::Foreign { path, found })
}

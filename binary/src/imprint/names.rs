//! The sections and symbols of a binary, under keys that stay the same from one build to the next.

use std::ops::Range;

use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, elf};
use rustc_hash::FxHashMap;

use super::Digest;
use crate::Binary;
use crate::address::FileAddress;

/// What any other section of data holds may be found by walking it, as constructors are.
const USUAL_SECTIONS: [&str; 22] = [
    ".rodata",
    ".lrodata",
    ".data",
    ".ldata",
    ".bss",
    ".lbss",
    ".got",
    ".eh_frame",
    ".sframe",
    ".gcc_except_table",
    ".note",
    ".interp",
    ".dyn",
    ".gnu",
    ".hash",
    ".rela",
    ".relr",
    ".copyrel",
    ".tm_clone_table",
    ".debug_gdb_scripts",
    ".stapsdt",
    ".probes",
];

pub(super) struct Names<'a> {
    /// By address.
    pub sections: Vec<Section>,
    /// By address: all but the functions with debug information. Each is the item of its index.
    pub all: Vec<Named<'a>>,
    /// One for each function with debug information.
    pub keys: Vec<Digest>,
    /// The linker's name of each of those.
    pub spellings: Vec<&'a str>,
    /// The names, places and sizes of the thread-local variables.
    pub thread_locals: Digest,
}

pub(super) struct Section {
    pub range: Range<u64>,
    pub is_code: bool,
    /// Whether the program may write to it.
    pub is_variable: bool,
}

pub(super) struct Named<'a> {
    pub range: Range<u64>,
    pub name: &'a str,
    pub key: Digest,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Code,
    Data,
    /// A constant whose name is a compiler's counter, and says nothing.
    Numbered,
    /// A section that is in use whenever its file is.
    Root,
}

struct Found<'a> {
    named: Named<'a>,
    rank: (bool, bool, bool, usize),
}

impl<'a> Names<'a> {
    pub(super) fn read(binary: &'a Binary) -> Self {
        let (sections, mut all) = sections(binary);
        let mut names = Self {
            sections,
            all: Vec::new(),
            keys: vec![Digest::default(); binary.functions().len()],
            spellings: vec![""; binary.functions().len()],
            thread_locals: Digest::default(),
        };
        let mut found = names.symbols(binary);
        found.sort_by_key(|it| (it.named.range.start, it.rank, it.named.name));
        found.dedup_by(|alias, first| {
            let is_alias = alias.named.range.start == first.named.range.start;
            if is_alias {
                first.named.range.end = first.named.range.end.max(alias.named.range.end);
            }
            is_alias
        });
        let starts = Vec::from_iter(found.iter().map(|it| it.named.range.start));
        let (roots, mut repeats) = (all.len(), FxHashMap::<_, u32>::default());
        for (index, Found { mut named, .. }) in found.into_iter().enumerate() {
            let start = named.range.start;
            let (Some(section), false) = (
                names.section(start),
                all[..roots].iter().any(|it| it.range.contains(&start)),
            ) else {
                continue;
            };
            if named.range.is_empty() {
                let next = starts.get(index + 1).copied().unwrap_or(u64::MAX);
                named.range.end = next.min(section.range.end);
            }
            if named.kind != Kind::Numbered {
                let repeat = repeats.entry(named.key).or_default();
                (named.key, *repeat) = (named.key.and(*repeat), *repeat + 1);
            }
            match binary.function_at(FileAddress(start)) {
                Some(id) if binary.function(id).address.0 == start => {
                    (names.keys[id.index()], names.spellings[id.index()]) = (named.key, named.name);
                }
                Some(_) => {}
                None => all.push(named),
            }
        }
        all.sort_by_key(|it| it.range.start);
        // What lies within another is part of that.
        all.dedup_by(|inner, outer| {
            let is_within = inner.range.start < outer.range.end;
            if is_within {
                outer.range.end = outer.range.end.max(inner.range.end);
            }
            is_within
        });
        Self { all, ..names }
    }

    fn symbols(&mut self, binary: &'a Binary) -> Vec<Found<'a>> {
        let (mut found, mut file, mut thread_locals) = (Vec::new(), "", Vec::new());
        let parsed = binary.debug.file(binary.elf()).parsed();
        for symbol in parsed.symbols() {
            let (kind, name) = (symbol.elf_symbol().st_type(), symbol.name().unwrap_or(""));
            let (address, size) = (symbol.address(), symbol.size());
            if kind == elf::STT_FILE {
                file = name.rsplit('/').next().unwrap_or(name);
            }
            if symbol.is_undefined() {
                continue;
            } else if kind == elf::STT_TLS {
                thread_locals.push((address, size, without_number(name)));
            }
            let Some(section) = self.section(address) else {
                continue;
            };
            let is_function = kind == elf::STT_FUNC || kind == elf::STT_GNU_IFUNC;
            // Assembly often gives its entries no type.
            let is_entry = kind == elf::STT_NOTYPE && section.is_code && symbol.is_global();
            let stem = without_number(name);
            let sort = match () {
                () if is_function || is_entry => Kind::Code,
                () if kind != elf::STT_OBJECT || size == 0 => continue,
                // LLVM's tables of distances go by where their entries lead.
                () if name.contains("reltable.") || stem.ends_with(".rel") => continue,
                () if stem != name && !section.is_variable => Kind::Numbered,
                () => Kind::Data,
            };
            // rustc names its object files by a hash, and each symbol is unique without one.
            let is_rust = name.starts_with("_R") || name.contains("17h");
            let is_static = symbol.is_local() && !is_rust;
            let named = Named {
                range: address..address.saturating_add(size),
                name,
                key: Digest::of(stem).and_bytes(if is_static { file } else { "" }),
                kind: sort,
            };
            let is_indirect = kind == elf::STT_GNU_IFUNC;
            let is_minor = is_indirect || is_entry;
            let rank = (is_minor, !symbol.is_global(), symbol.is_weak(), name.len());
            found.push(Found { named, rank });
        }
        thread_locals.sort_unstable();
        for (offset, size, name) in thread_locals {
            self.thread_locals = self.thread_locals.and(offset).and(size).and_bytes(name);
        }
        found
    }

    pub(super) fn section(&self, address: u64) -> Option<&Section> {
        let after = (self.sections).partition_point(|it| it.range.start <= address);
        (self.sections[..after].last()).filter(|it| it.range.contains(&address))
    }

    /// The index of what holds `address`.
    pub(super) fn holding(&self, address: u64) -> Option<usize> {
        let index = self.first_after(address).checked_sub(1)?;
        self.all[index].range.contains(&address).then_some(index)
    }

    pub(super) fn first_after(&self, address: u64) -> usize {
        self.all.partition_point(|it| it.range.start <= address)
    }
}

/// Those that are loaded, and apart from them the roots.
fn sections(binary: &Binary) -> (Vec<Section>, Vec<Named<'_>>) {
    let (mut sections, mut roots) = (Vec::new(), Vec::new());
    let parsed = binary.elf().parsed();
    for section in parsed.sections() {
        let flags = section.elf_section_header().sh_flags.get(LittleEndian);
        let name = section.name().unwrap_or("");
        // `.tbss` takes up no addresses.
        if !flags.contains(elf::SHF_ALLOC) || section.size() == 0 || name == ".tbss" {
            continue;
        }
        let range = section.address()..section.address().saturating_add(section.size());
        let is_code = flags.contains(elf::SHF_EXECINSTR);
        if !is_code && !USUAL_SECTIONS.iter().any(|it| name.starts_with(it)) {
            roots.push(Named {
                range: range.clone(),
                name,
                key: Digest::of(name),
                kind: Kind::Root,
            });
        }
        let is_relocated = name.starts_with(".data.rel.ro") || name.starts_with(".got");
        sections.push(Section {
            range,
            is_code,
            is_variable: flags.contains(elf::SHF_WRITE) && !is_relocated,
        });
    }
    sections.sort_by_key(|it| it.range.start);
    (sections, roots)
}

/// gcc numbers the static locals of a file, and LLVM adds a hash to what it moves between units.
pub(super) fn without_number(name: &str) -> &str {
    let is_number = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit());
    let stem = match name.rsplit_once('.') {
        Some((stem, number)) if is_number(number) => stem.strip_suffix(".llvm").unwrap_or(stem),
        _ => name,
    };
    // These are rustc's constants, when another unit needs them.
    if stem.starts_with("anon.") {
        "anon"
    } else {
        stem
    }
}

pub(super) fn word(binary: &Binary, address: u64) -> Option<u64> {
    let bytes = binary.bytes_at(FileAddress(address)).first_chunk()?;
    Some(u64::from_le_bytes(*bytes))
}

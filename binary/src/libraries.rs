//! The libraries that the loader would bring in with a file, and which of them defines an import.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::{LittleEndian, Object, ObjectSymbol, elf};
use rustc_hash::FxHashSet;

use crate::Elf;

/// The libraries whose functions [`crate::libc`] describes.
const STANDARD: [&str; 9] = [
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "librt.so.1",
    "libutil.so.1",
    "libpthread.so.0",
    "libgcc_s.so.1",
    "libstdc++.so.6",
    "ld-linux-x86-64.so.2",
];
const SYSTEM_FOLDERS: &str = "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:\
    /lib:/usr/lib:/usr/local/lib:/usr/local/lib64";
/// The standard libraries call these wherever they are defined.
const ALLOCATOR: [&str; 4] = ["malloc", "calloc", "realloc", "free"];

pub(crate) struct Libraries {
    /// Those that are not standard. If several files could be meant by one name, all of them.
    pub(crate) others: Vec<Elf>,
    /// One that is needed and cannot be read.
    pub(crate) missing: Option<String>,
    /// What `others` export.
    pub(crate) defined: FxHashSet<String>,
    /// The file's imports that are known to reach a standard library.
    pub(crate) standard: FxHashSet<String>,
}

/// A symbol that a file leaves to the loader.
pub(crate) struct Import<'a> {
    pub(crate) name: &'a str,
    /// Whether the linker found a function of this name.
    pub(crate) is_function: bool,
    /// Whether it found it in a standard library, as the symbol's version tells.
    is_standard: bool,
    /// Empty if it has none.
    pub(crate) version: &'a [u8],
    pub(crate) is_weak: bool,
}

impl Elf {
    /// The folders in which the loader looks for its libraries.
    pub fn library_folders(&self) -> Vec<PathBuf> {
        let set = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
        let common = format!("{set}:{SYSTEM_FOLDERS}");
        let common = common.split(':').map(PathBuf::from);
        own_folders(self).into_iter().chain(common).collect()
    }

    /// The libraries that it is loaded with, apart from the system's.
    pub fn own_libraries(&self) -> Vec<Elf> {
        let mut all = Libraries::of(self).others;
        all.retain(|it| !is_installed(it.path()));
        all
    }
}

/// Whether a library lies where the system's packages put theirs.
pub fn is_installed(path: &Path) -> bool {
    let folders = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];
    folders.into_iter().any(|it| path.starts_with(it))
}

impl Libraries {
    pub(crate) fn of(elf: &Elf) -> Self {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let preloaded = std::fs::read_to_string("/etc/ld.so.preload").unwrap_or_default();
        let mut wanted = needed(elf);
        if !wanted.is_empty() {
            let preloaded = format!("{preloaded} {}", variable("LD_PRELOAD"));
            wanted.extend(preloaded.split([' ', '\n', ':']).map(str::to_owned));
        }
        let mut folders = elf.library_folders();

        let (mut others, mut missing) = (Vec::new(), None);
        let mut seen = FxHashSet::from_iter(STANDARD.into_iter().chain([""]).map(str::to_owned));
        while let Some(name) = wanted.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            let paths = folders.iter().map(|folder| folder.join(&name));
            let mut paths: Vec<_> = paths.filter_map(|path| path.canonicalize().ok()).collect();
            paths.sort();
            paths.dedup();
            let found = paths.iter().filter_map(|path| Elf::open(path).ok());
            // One without section headers shows no symbols, and is as good as unread.
            let found: Vec<Elf> = found
                .filter(|file| exports(file).next().is_some())
                .collect();
            if found.is_empty() {
                missing = Some(name);
            }
            for library in found {
                wanted.extend(needed(&library));
                folders.extend(own_folders(&library));
                others.push(library);
            }
        }
        let defined: FxHashSet<String> = others.iter().flat_map(exports).collect();
        let replaces_allocator = (defined.iter().cloned().chain(exports(elf)))
            .any(|name| ALLOCATOR.contains(&name.as_str()));
        let mut standard = imports(elf);
        standard.retain(|import| import.is_standard && !defined.contains(import.name));
        standard.retain(|_| missing.is_none() && !replaces_allocator);
        Self {
            standard: standard
                .iter()
                .map(|import| import.name.to_owned())
                .collect(),
            others,
            missing,
            defined,
        }
    }
}

pub(crate) fn imports(elf: &Elf) -> Vec<Import<'_>> {
    let parsed = elf.parsed();
    let versions = parsed
        .elf_section_table()
        .versions(LittleEndian, parsed.data());
    let versions = versions.ok().flatten().unwrap_or_default();
    let undefined = parsed.dynamic_symbols().filter(ObjectSymbol::is_undefined);
    let imports = undefined.filter_map(|symbol| {
        let version =
            versions.version(versions.version_index(LittleEndian, symbol.index()).index());
        let version = version.ok().flatten();
        let file = version.and_then(|version| version.file());
        Some(Import {
            version: version.map_or(&[], |version| version.name()),
            is_weak: symbol.is_weak(),
            name: symbol.name().ok()?,
            is_function: matches!(
                symbol.elf_symbol().st_type(),
                elf::STT_FUNC | elf::STT_GNU_IFUNC
            ),
            is_standard: STANDARD.iter().any(|name| Some(name.as_bytes()) == file),
        })
    });
    imports.collect()
}

fn exports(elf: &Elf) -> impl Iterator<Item = String> + use<> {
    let parsed = elf.parsed();
    let defined = parsed.dynamic_symbols().filter(|s| !s.is_undefined());
    let names: Vec<String> = defined
        .filter_map(|s| Some(s.name().ok()?.to_owned()))
        .collect();
    names.into_iter()
}

fn needed(elf: &Elf) -> Vec<String> {
    dynamic_strings(elf, |entry| entry.tag == elf::DT_NEEDED)
}

/// Where a file says that its libraries are.
fn own_folders(elf: &Elf) -> Vec<PathBuf> {
    let path = elf.path().canonicalize().unwrap_or_default();
    let origin = path.parent().unwrap_or(Path::new("")).to_string_lossy();
    let lists = dynamic_strings(elf, |entry| {
        matches!(entry.tag, elf::DT_RPATH | elf::DT_RUNPATH)
    });
    let folders = lists.iter().flat_map(|list| list.split(':'));
    folders
        .map(|folder| {
            folder
                .replace("${ORIGIN}", "$ORIGIN")
                .replace("$ORIGIN", &origin)
                .into()
        })
        .collect()
}

pub(crate) fn dynamic_strings(
    elf: &Elf,
    is_wanted: fn(&object::read::elf::Dynamic) -> bool,
) -> Vec<String> {
    let Ok(table) = elf.parsed().elf_dynamic_table() else {
        return Vec::new();
    };
    let strings = table
        .iter()
        .filter(is_wanted)
        .filter_map(|entry| table.string(entry).ok());
    strings
        .map(|text| OsStr::from_bytes(text).display().to_string())
        .collect()
}

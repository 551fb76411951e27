//! The paths of source files, as DWARF spells them and as the kernel reads them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::DwarfReader;

/// An entry of a line program's list of files.
#[derive(Clone, Debug)]
pub(crate) struct Spelling {
    /// Where the compiler ran.
    pub folder: PathBuf,
    /// The path that the compiler opened.
    pub name: PathBuf,
    pub md5: Option<[u8; 16]>,
}

impl Spelling {
    pub(crate) fn of<'a>(
        unit: gimli::UnitRef<DwarfReader<'a>>,
        header: &gimli::LineProgramHeader<DwarfReader<'a>>,
        entry: &gimli::FileEntry<DwarfReader<'a>>,
    ) -> Self {
        let path = |part: DwarfReader<'a>| Path::new(OsStr::from_bytes(part.slice()));
        // Directory 0 is the compilation directory again, which must not be joined twice.
        let directory = entry
            .directory(header)
            .filter(|_| entry.directory_index() != 0);
        let names = [directory, Some(entry.path_name())].into_iter().flatten();
        let names = names.filter_map(|name| unit.attr_string(name).ok());
        Self {
            folder: unit.comp_dir.map(path).unwrap_or(Path::new("")).to_owned(),
            name: names.map(path).collect(),
            md5: Some(*entry.md5()).filter(|md5| header.file_has_md5() && *md5 != [0; 16]),
        }
    }

    pub(crate) fn path(&self) -> PathBuf {
        resolve(&self.folder.join(&self.name))
    }
}

/// Takes `.` and `..` out as the kernel would: behind a symbolic link, `..` is its target's parent.
/// Other links keep their names, and a part that does not exist counts as a plain folder.
pub fn resolve(path: &Path) -> PathBuf {
    let is_here = path.is_absolute() && !path.starts_with("/proc/self");
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir && is_here && resolved.is_symlink() {
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
        resolved.push(component);
        if !matches!(component, Component::Normal(_)) {
            resolved = normalize(&resolved);
        }
    }
    resolved
}

/// The absolute path without symbolic links, or `path` as it is if it leads nowhere.
pub fn real_path(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Whether the file belongs to the system, a compiler or a registry, and not to the user's project.
pub fn is_toolchain_file(path: &str) -> bool {
    const ROOTS: [&str; 8] = [
        "/usr/include/",
        "/usr/local/include/",
        "/usr/lib/",
        "/usr/lib64/",
        "/usr/share/cargo/registry/",
        "/usr/src/rustc-",
        "/rustc/",
        "/rust/deps/",
    ];
    const PARTS: [&str; 9] = [
        "/include/c++/",
        "/lib/gcc/",
        "/lib/clang/",
        "/sysroot/usr/include/",
        "/lib/rustlib/",
        "/registry/src/",
        "cargo/git/checkouts/",
        "/rustup/toolchains/",
        "/.rustup/toolchains/",
    ];
    ROOTS.iter().any(|root| path.starts_with(root))
        || PARTS.iter().any(|part| {
            // A project may well have a folder `registry/src`; Cargo's holds `HOST-HASH` folders.
            path.split_once(part)
                .is_some_and(|(_, rest)| *part != "/registry/src/" || is_registry(rest))
        })
}

fn is_registry(path: &str) -> bool {
    let folder = path.split_once('/').map(|(folder, _)| folder);
    let hash = folder.and_then(|folder| folder.rsplit_once('-'));
    hash.is_some_and(|(_, hash)| hash.len() == 16 && hash.bytes().all(|b| b.is_ascii_hexdigit()))
}

/// Takes `.` and `..` out, without asking the file system.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = normal.pop(),
            _ => normal.push(component),
        }
    }
    normal
}

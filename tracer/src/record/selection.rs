//! Decides which of the executables and libraries that a run meets are recorded.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::unistd::{AccessFlags, access};
use pathlode_binary::Elf;

use super::cache::Cache;
use super::prepare::{Prepared, checks_leaks};
use super::{RecordError, RecordErrorKind};
use crate::failure;

/// What is installed here is the system's and not the program's, even with a debug package.
const SYSTEM_FOLDERS: [&str; 9] = [
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
];
/// The compilers' runtimes, wherever they are installed. A sanitizer's runs before and under
/// everything else, and the loader's is in use while probes would be put in.
const RUNTIMES: [&str; 6] = [
    "ld-",
    "libc.so",
    "libm.so",
    "libgcc_s.",
    "libstdc++.",
    "libc++",
];

pub(super) struct Selection<'a> {
    cache: &'a Cache,
    /// The program, or the files of `--only`.
    named: Vec<Named>,
    is_restricted: bool,
    /// Whether the program that is started has a leak check.
    pub checks_leaks: bool,
    /// How many the named files have.
    pub counters: usize,
}

struct Named {
    path: PathBuf,
    inode: (u64, u64),
    is_library: bool,
}

/// How a process is treated after an `exec`.
#[derive(Default)]
pub(super) struct Treatment {
    pub executable: Option<Result<Arc<Prepared>, RecordError>>,
    /// The executable, if it gets no probes but may hold a runtime.
    pub unrecorded: Option<Elf>,
    pub libraries: Libraries,
    pub checks_leaks: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Libraries {
    #[default]
    None,
    Named,
    /// The named ones, and all that are not the system's.
    Own,
}

impl<'a> Selection<'a> {
    /// Prepares the named files now, so that a useless one is refused before anything runs.
    pub(super) fn new(
        cache: &'a Cache,
        program: &Path,
        only: &[PathBuf],
    ) -> Result<Self, RecordError> {
        let mut selection = Self {
            cache,
            named: Vec::new(),
            is_restricted: !only.is_empty(),
            checks_leaks: false,
            counters: 0,
        };
        if only.is_empty() {
            let prepared = cache.get(program, program)?;
            selection.checks_leaks = prepared.checks_leaks;
            selection.counters = prepared.meanings.counters();
            selection.named.extend(Named::new(program, false));
        }
        for path in only {
            let prepared = cache
                .get(path, path)
                .map_err(|error| RecordError::new(RecordErrorKind::Unsupported, error))?;
            selection.counters += prepared.meanings.counters();
            let elf = Elf::open(path)?;
            selection.named.extend(Named::new(
                path,
                elf.is_position_independent() && !elf.is_pie(),
            ));
        }
        Ok(selection)
    }

    /// For a process that runs the file `path`, which can be opened as `source`.
    pub(super) fn treatment(&self, source: &Path, path: &Path) -> Treatment {
        let is_named = self.is_named(source, path);
        let named_libraries = if self.named.iter().any(|file| file.is_library) {
            Libraries::Named
        } else {
            Libraries::None
        };
        if !is_named && is_system(path) {
            return Treatment {
                libraries: named_libraries,
                ..Treatment::default()
            };
        }
        let is_own = is_named || !self.is_restricted;
        let executable = is_own
            .then(|| self.prepare(source, path, is_named))
            .flatten();
        let unrecorded = (!matches!(executable, Some(Ok(_))))
            .then(|| Elf::open(source).ok())
            .flatten();
        let checks_leaks = match &executable {
            Some(Ok(prepared)) => prepared.checks_leaks,
            _ => unrecorded.as_ref().is_some_and(checks_leaks),
        };
        Treatment {
            executable,
            unrecorded,
            libraries: if is_own {
                Libraries::Own
            } else {
                named_libraries
            },
            checks_leaks,
        }
    }

    /// The library at `path`, if it is to be recorded.
    pub(super) fn library(
        &self,
        path: &Path,
        which: Libraries,
    ) -> Option<Result<Arc<Prepared>, RecordError>> {
        let name = path.file_name()?.to_string_lossy();
        let is_runtime =
            failure::is_runtime(path) || RUNTIMES.iter().any(|runtime| name.starts_with(runtime));
        let is_named = self.is_named(path, path);
        let is_own = which == Libraries::Own && !is_system(path) && !is_runtime && path.is_file();
        (is_named || is_own).then(|| self.prepare(path, path, is_named))?
    }

    /// A file that nobody named and that has no debug information is not the program's own.
    fn prepare(
        &self,
        source: &Path,
        path: &Path,
        is_named: bool,
    ) -> Option<Result<Arc<Prepared>, RecordError>> {
        match self.cache.get(source, path) {
            Err(error) if !is_named && error.kind() == RecordErrorKind::NothingToRecord => None,
            prepared => Some(prepared),
        }
    }

    /// By path, since a test suite may rebuild the file, and by inode, since it may link to it.
    fn is_named(&self, source: &Path, path: &Path) -> bool {
        self.named.iter().any(|file| file.path == path)
            || inode(source).is_some_and(|found| self.named.iter().any(|file| file.inode == found))
    }
}

impl Named {
    fn new(path: &Path, is_library: bool) -> Option<Self> {
        Some(Self {
            path: path.canonicalize().ok()?,
            inode: inode(path)?,
            is_library,
        })
    }
}

fn inode(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

fn is_system(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

/// The absolute path of the file that a shell would run for `name`.
pub fn find_program(name: &Path) -> Result<PathBuf, RecordError> {
    let search_path = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    let is_path = name.as_os_str().as_encoded_bytes().contains(&b'/');
    let mut candidates: Vec<_> = match is_path {
        true => vec![name.to_owned()],
        false => std::env::split_paths(&search_path)
            .map(|folder| folder.join(name))
            .collect(),
    };
    candidates.retain(|path| path.is_file() || (is_path && path.exists()));
    let runnable = candidates
        .iter()
        .find(|path| path.is_file() && access(*path, AccessFlags::X_OK).is_ok());
    let (kind, problem) = match (runnable, candidates.first()) {
        (Some(path), _) => return std::path::absolute(path).map_err(RecordError::system),
        (_, Some(path)) if path.is_dir() => (
            RecordErrorKind::CannotExecute,
            "is a folder; name the executable in it",
        ),
        (_, Some(_)) => (
            RecordErrorKind::CannotExecute,
            "is not executable; name a program, or run chmod +x on it",
        ),
        _ if is_path => (
            RecordErrorKind::NotFound,
            "was not found; check the path, or build it first",
        ),
        _ if name.is_file() => (
            RecordErrorKind::NotFound,
            "was not found on PATH; write ./ before a file in this folder",
        ),
        _ => (
            RecordErrorKind::NotFound,
            "was not found on PATH; give its path",
        ),
    };
    Err(RecordError::new(
        kind,
        format_args!("{} {problem}", name.display()),
    ))
}

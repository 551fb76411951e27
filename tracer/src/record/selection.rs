//! Decides which of the executables and libraries that a run meets are recorded.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use nix::unistd::{AccessFlags, access};
use pathlode_binary::Elf;
use rustc_hash::FxHashMap;

use super::cache::Cache;
use super::installed::{is_in_prefix, is_runtime, is_system, may_load_libraries};
use super::prepare::{Prepared, checks_leaks};
use super::{RecordError, RecordErrorKind};

pub(super) struct Selection {
    cache: Arc<Cache>,
    /// The program, or the files of `--only`.
    named: Vec<Named>,
    is_restricted: bool,
    /// Whether the program that is started has a leak check.
    /// For tests, whether one has turned out to have one.
    pub checks_leaks: AtomicBool,
    /// How many the named files have.
    pub counters: usize,
    tests: Option<Tests>,
}

/// Where no file is named, since the run is one of a project's tests.
struct Tests {
    /// Nothing in it is installed.
    project: PathBuf,
    in_prefix: Known,
    /// For each installed program that has been met, whether it may load the project's libraries.
    loaders: Known,
}

#[derive(Default)]
struct Known(Mutex<FxHashMap<PathBuf, bool>>);

impl Known {
    fn get(&self, path: &Path, find: impl FnOnce() -> bool) -> bool {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *known.entry(path.to_owned()).or_insert_with(find)
    }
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

impl Selection {
    /// Prepares the named files now, so that a useless one is refused before anything runs.
    pub(super) fn new(
        cache: Arc<Cache>,
        program: &Path,
        only: &[PathBuf],
    ) -> Result<Self, RecordError> {
        let mut selection = Self::of_files(cache, only)?;
        if only.is_empty() {
            let prepared = selection.cache.get(program, program)?;
            selection.checks_leaks = prepared.checks_leaks.into();
            selection.counters = prepared.meanings.counters();
            selection.named.extend(Named::new(program, false));
        }
        Ok(selection)
    }

    pub(super) fn for_tests(
        cache: Arc<Cache>,
        only: &[PathBuf],
        project: &Path,
    ) -> Result<Self, RecordError> {
        let tests = only.is_empty().then(|| Tests {
            project: project.to_owned(),
            in_prefix: Known::default(),
            loaders: Known::default(),
        });
        Ok(Self {
            tests,
            ..Self::of_files(cache, only)?
        })
    }

    fn of_files(cache: Arc<Cache>, only: &[PathBuf]) -> Result<Self, RecordError> {
        let mut selection = Self {
            cache: cache.clone(),
            named: Vec::new(),
            is_restricted: !only.is_empty(),
            checks_leaks: AtomicBool::new(false),
            counters: 0,
            tests: None,
        };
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
        if !is_named && self.is_installed(path) {
            let may_load =
                |tests: &Tests| tests.loaders.get(path, || may_load_libraries(source, path));
            return Treatment {
                libraries: match self.tests.as_ref().is_some_and(may_load) {
                    true => Libraries::Own,
                    false => named_libraries,
                },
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
        let is_named = self.is_named(path, path);
        let is_own = which == Libraries::Own
            && !self.is_installed(path)
            && !is_runtime(path)
            && path.is_file();
        (is_named || is_own).then(|| self.prepare(path, path, is_named))?
    }

    fn is_installed(&self, path: &Path) -> bool {
        let is_foreign = |tests: &Tests| {
            !path.starts_with(&tests.project) && tests.in_prefix.get(path, || is_in_prefix(path))
        };
        is_system(path) || self.tests.as_ref().is_some_and(is_foreign)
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
        let has_inode = |found| self.named.iter().any(|file| file.inode == found);
        self.named.iter().any(|file| file.path == path)
            || !self.named.is_empty() && inode(source).is_some_and(has_inode)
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

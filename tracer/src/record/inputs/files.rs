//! Keeps each file that a run's arguments lead it to, as it is when the run first names it.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use pathlode_binary::normalize;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Store;
use crate::format::{Input, InputKind, Run};
use crate::path::{MAX_LINKS, as_path, is_system};
use crate::suite::named_paths;

pub(super) struct Files {
    working_folder: PathBuf,
    traces: PathBuf,
    /// The absolute paths that the arguments may name, and those that links among them lead to.
    leads: FxHashSet<PathBuf>,
    /// What was at each path when the run first came to it.
    first_seen: FxHashMap<PathBuf, Found>,
    listed: FxHashSet<PathBuf>,
}

#[derive(Clone)]
enum Found {
    /// Whatever is there or beneath it later, the run has made.
    Nothing,
    Link(PathBuf),
    /// A folder that was only passed through.
    Passage,
    Kept,
}

impl Files {
    pub(super) fn new(run: &Run, traces: &Path) -> Self {
        let named = run
            .arguments
            .iter()
            .skip(1)
            .flat_map(|word| named_paths(word));
        let leads = named.map(|path| normalize(&run.working_folder.join(path)));
        Self {
            working_folder: run.working_folder.clone(),
            traces: pathlode_binary::real_path(traces),
            // A lone `/` is a separator far more often than the whole file system.
            leads: leads.filter(|path| path.parent().is_some()).collect(),
            first_seen: FxHashMap::default(),
            listed: FxHashSet::default(),
        }
    }

    /// The run is about to use the absolute `path`, which it may have written as a relative one.
    pub(super) fn touched(&mut self, path: &Path, was_relative: bool, store: &mut Store) {
        let normal = normalize(path);
        if self.is_led_to(&normal) || (was_relative && normal.starts_with(&self.working_folder)) {
            self.keep(path, store);
        }
    }

    /// A replay must find the same names in a folder that the run lists.
    pub(super) fn listed(&mut self, folder: &Path, store: &mut Store) {
        let is_input = matches!(self.first_seen.get(folder), Some(Found::Kept));
        if is_input && self.listed.insert(folder.to_owned()) {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                self.visit(&entry.path(), true, store);
            }
        }
    }

    /// Whether an argument names `path`, a folder above it, or it without a suffix or with one more.
    fn is_led_to(&self, path: &Path) -> bool {
        let bytes = path.as_os_str().as_encoded_bytes();
        let name_length = path.file_name().map_or(0, |name| name.len());
        let starts = (bytes.len() - name_length + 1..bytes.len()).map(|end| as_path(&bytes[..end]));
        path.ancestors()
            .chain(starts)
            .any(|lead| self.leads.contains(lead))
            || self
                .leads
                .iter()
                .any(|lead| lead.with_extension("") == path)
    }

    /// Walks `path` as the kernel does, and keeps the links on the way and what is at its end.
    fn keep(&mut self, path: &Path, store: &mut Store) {
        let mut rest: Vec<_> = path
            .components()
            .rev()
            .map(|part| PathBuf::from(&part))
            .collect();
        let (mut real, mut links) = (PathBuf::new(), 0);
        while let Some(part) = rest.pop() {
            real = normalize(&real.join(part));
            match self.visit(&real, rest.is_empty(), store) {
                Found::Link(target) if links < MAX_LINKS => {
                    links += 1;
                    real.pop();
                    rest.extend(
                        target
                            .components()
                            .rev()
                            .filter(|part| *part != Component::CurDir)
                            .map(|part| PathBuf::from(&part)),
                    );
                }
                Found::Nothing | Found::Link(_) => {
                    // The run may be about to make the file, and then needs its folder.
                    real.pop();
                    self.visit(&real, true, store);
                    return;
                }
                Found::Passage | Found::Kept => {}
            }
        }
        if links > 0 {
            self.leads.insert(real);
        }
    }

    fn visit(&mut self, path: &Path, is_wanted: bool, store: &mut Store) -> Found {
        match self.first_seen.get(path) {
            Some(Found::Passage) if is_wanted && path.parent().is_some() => {}
            Some(found) => return found.clone(),
            // `/dev` is on the way to `/dev/shm`.
            None if path == Path::new("/dev") => return Found::Passage,
            None if is_system(path) || path == self.traces || store.is_incomplete => {
                return Found::Nothing;
            }
            None => {}
        }
        let found = match path.symlink_metadata() {
            Ok(metadata) if metadata.is_symlink() || is_wanted => keep_one(path, &metadata, store),
            Ok(_) => Found::Passage,
            Err(_) => Found::Nothing,
        };
        self.first_seen.insert(path.to_owned(), found.clone());
        found
    }
}

fn keep_one(path: &Path, metadata: &Metadata, store: &mut Store) -> Found {
    let new = |kind, bytes| Input {
        bytes,
        ..input(kind, path.to_owned(), metadata)
    };
    if !store.reserve(
        if metadata.is_file() {
            metadata.len()
        } else {
            0
        },
        path.display(),
    ) {
        return Found::Nothing;
    }
    if let Some(target) = metadata
        .is_symlink()
        .then(|| path.read_link().ok())
        .flatten()
    {
        store.keep(new(
            InputKind::Symlink,
            target.clone().into_os_string().into_vec(),
        ));
        return Found::Link(target);
    }
    if metadata.is_dir() {
        store.keep(new(InputKind::Folder, Vec::new()));
    } else if metadata.is_file() {
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        // What we may not read, the program may not either: an empty file of that mode will do.
        _ = open(path).and_then(|file| file.take(metadata.len()).read_to_end(&mut bytes));
        store.keep(new(InputKind::File, bytes));
    } else {
        store.leave_out(format_args!(
            "{} is a pipe, a socket or a device",
            path.display()
        ));
    }
    Found::Kept
}

/// An input with no bytes yet.
pub(super) fn input(kind: InputKind, path: PathBuf, metadata: &Metadata) -> Input {
    let modified = metadata.modified().unwrap_or(UNIX_EPOCH);
    Input {
        kind,
        path,
        mode: metadata.mode() & 0o7777,
        modified,
        bytes: Vec::new(),
    }
}

/// Leaves the access time alone where that is allowed, since programs copy it to their output.
pub(super) fn open(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .custom_flags(libc::O_NOATIME)
        .open(path)
        .or_else(|_| File::open(path))
}

//! The state of the files that runs use. Each version of a file is read once.

use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use pathlode_binary::imprint::{Checkout, Digest, symbol_names};
use pathlode_binary::{Elf, real_path};
use rustc_hash::FxHashMap;

use crate::format::Use;
use crate::record::cache::version_of;

/// A larger file is known by its size and its time.
const LARGEST: u64 = 1 << 30;
/// A larger file that is no program is taken for data, and not for a script.
const LARGEST_SCRIPT: u64 = 4 << 20;
/// A file that is younger may be written again without its time changing.
const SETTLED: Duration = Duration::from_millis(50);

pub(in crate::record) struct Files {
    pub checkout: Checkout,
    /// This process's variables, which tests inherit, by name.
    pub(super) environment: Vec<(String, Digest)>,
    known: Mutex<FxHashMap<[u64; 7], Arc<Known>>>,
}

#[derive(Default)]
struct Known {
    content: OnceLock<Digest>,
    symbols: OnceLock<Arc<[u32]>>,
    mentioned: OnceLock<Arc<[usize]>>,
}

impl Files {
    pub(crate) fn new(checkout: Checkout) -> Self {
        let variables = std::env::vars_os().map(|(name, value)| {
            let value = checkout.add(Digest::default(), value.as_bytes());
            (name.to_string_lossy().into_owned(), value)
        });
        let mut environment = Vec::from_iter(variables);
        environment.sort_unstable();
        Self {
            checkout,
            environment,
            known: Mutex::default(),
        }
    }

    /// `None` if nothing is at `path`.
    pub(crate) fn state(&self, path: &Path, how: Use) -> Option<Digest> {
        let (own, mut digest) = (path.symlink_metadata().ok()?, Digest::default());
        let add_path = |digest, path: &Path| self.checkout.add(digest, path.as_os_str().as_bytes());
        let followed = match own.is_symlink() {
            true => {
                digest = add_path(digest, &path.read_link().ok()?);
                path.metadata().unwrap_or(own)
            }
            false => own,
        };
        // The other permissions depend on the umask of whoever checked it out.
        digest = digest.and(followed.mode() & (libc::S_IFMT | libc::S_IRWXU));
        Some(match how {
            Use::Module => add_path(digest, &real_path(path)),
            Use::Listed => {
                let entries = fs::read_dir(path).into_iter().flatten().flatten();
                let mut names = Vec::from_iter(entries.map(|it| it.file_name()));
                names.sort_unstable();
                names
                    .iter()
                    .fold(digest, |digest, name| digest.and_bytes(name.as_bytes()))
            }
            Use::Read | Use::Loaded if followed.is_file() => digest.and(
                *self
                    .known(&followed)
                    .content
                    .get_or_init(|| self.content(path, &followed)),
            ),
            Use::Read | Use::Loaded => digest,
        })
    }

    fn content(&self, path: &Path, file: &Metadata) -> Digest {
        // A test may be writing to it, which would make a mapping fault.
        let bytes = (file.len() <= LARGEST)
            .then(|| fs::read(path).ok())
            .flatten();
        match bytes {
            Some(bytes) => self.checkout.add(Digest::default(), &bytes),
            None => Digest::default()
                .and(file.len())
                .and(file.mtime() as u64)
                .and(file.mtime_nsec() as u64),
        }
    }

    /// What the program or library at `path` imports or exports, sorted.
    pub(super) fn symbols(&self, path: &Path) -> Arc<[u32]> {
        let read = || {
            Elf::open(path)
                .map(|it| symbol_names(&it).into())
                .unwrap_or_default()
        };
        let known = path.metadata().map(|it| self.known(&it));
        known.map_or(Arc::default(), |it| it.symbols.get_or_init(read).clone())
    }

    /// The places in [`Self::environment`] of the variables that a program or a script names.
    pub(super) fn mentioned(&self, path: &Path) -> Arc<[usize]> {
        let search = |parts: &[&[u8]]| {
            let is_named = |name: &str| parts.iter().any(|part| mentions(part, name));
            Arc::from_iter(
                (0..self.environment.len()).filter(|&it| is_named(&self.environment[it].0)),
            )
        };
        let Some(file) = path.metadata().ok().filter(Metadata::is_file) else {
            return Arc::default();
        };
        let read = || match Elf::open(path) {
            Ok(elf) => search(&elf.constant_data()),
            Err(_) if file.len() > LARGEST_SCRIPT => Arc::default(),
            Err(_) => search(&[&fs::read(path).unwrap_or_default()]),
        };
        self.known(&file).mentioned.get_or_init(read).clone()
    }

    fn known(&self, file: &Metadata) -> Arc<Known> {
        let changed = UNIX_EPOCH + Duration::new(file.ctime() as u64, file.ctime_nsec() as u32);
        if SystemTime::now() < changed + SETTLED {
            return Arc::default();
        }
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(version_of(file)).or_default().clone()
    }
}

/// Rust's strings run into each other, so only a short name must stand alone.
fn mentions(text: &[u8], name: &str) -> bool {
    let joins = |at: usize| {
        text.get(at)
            .is_some_and(|it| it.is_ascii_uppercase() || *it == b'_')
    };
    let mut found = memchr::memmem::find_iter(text, name);
    found.any(|at| name.len() > 4 || !joins(at.wrapping_sub(1)) && !joins(at + name.len()))
}

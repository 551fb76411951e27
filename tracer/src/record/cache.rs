//! Keeps prepared binaries, in memory and on disk, since preparing one costs more than a short run.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use pathlode_binary::imprint::Checkout;
use pathlode_binary::{BinaryError, Elf};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::prepare::Prepared;
use super::{Options, RecordError};
use crate::format::encode;
use crate::rewrite::Blob;

/// Past this many bytes, the oldest files go.
const DISK_LIMIT: u64 = 2 << 30;
const EXTENSION: &str = "image";

type Entry = Arc<OnceLock<Result<Arc<Prepared>, RecordError>>>;

pub(super) struct Cache {
    times: bool,
    branches: bool,
    checkout: Option<Checkout>,
    /// Tells this build of the recorder from others, whose probes may differ.
    recorder: Option<[u64; 7]>,
    entries: Mutex<FxHashMap<u128, Entry>>,
}

impl Cache {
    pub(super) fn new(options: &Options) -> Self {
        let recorder = fs::metadata("/proc/self/exe")
            .ok()
            .map(|own| version_of(&own));
        Self {
            times: options.times,
            branches: options.branches,
            checkout: options.checkout.clone(),
            recorder,
            entries: Mutex::default(),
        }
    }

    /// The binary that can be opened as `source` and is called `path`.
    pub(super) fn get(&self, source: &Path, path: &Path) -> Result<Arc<Prepared>, RecordError> {
        let unreadable = |cause| BinaryError::Unreadable {
            path: path.to_owned(),
            cause,
        };
        let version = version_of(&source.metadata().map_err(unreadable)?);
        let checkout = self.checkout.as_ref().map(|it| it.0.as_os_str());
        let settings = (version, self.recorder, self.times, self.branches, checkout);
        let key = xxh3_128(&encode(&settings).map_err(RecordError::system)?);
        let entry = self
            .entries
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default()
            .clone();
        entry
            .get_or_init(|| self.load_or_prepare(key, source, path).map(Arc::new))
            .clone()
    }

    fn load_or_prepare(
        &self,
        key: u128,
        source: &Path,
        path: &Path,
    ) -> Result<Prepared, RecordError> {
        let folder = self.recorder.and_then(|_| folder());
        let file = folder.map(|folder| folder.join(format!("{key:032x}.{EXTENSION}")));
        if let Some(prepared) = file.as_deref().and_then(load) {
            return Ok(prepared);
        }
        let mut prepared = Prepared::new(
            Elf::open_as(source, path)?,
            self.times,
            self.branches,
            self.checkout.as_ref(),
        )?;
        // Without a cache the next run is slower, and no more than that.
        _ = file.map(|file| store(&file, &mut prepared));
        Ok(prepared)
    }
}

/// Changes whenever the file does. A build id would not: patching a binary leaves it as it was.
pub(super) fn version_of(file: &Metadata) -> [u64; 7] {
    let [a, b, c, d] = [
        file.mtime(),
        file.mtime_nsec(),
        file.ctime(),
        file.ctime_nsec(),
    ]
    .map(i64::cast_unsigned);
    [file.dev(), file.ino(), file.size(), a, b, c, d]
}

fn folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    Some(
        chosen
            .or_else(|| Some(std::env::home_dir()?.join(".cache")))?
            .join("pathlode"),
    )
}

fn load(path: &Path) -> Option<Prepared> {
    let file = File::open(path).ok()?;
    // The file holds code that the program will run.
    if file.metadata().ok()?.uid() != nix::unistd::geteuid().as_raw() {
        return None;
    }
    let mut bytes = Blob::new(pathlode_binary::map_file(&file).ok()?);
    let checksum = bytes.split_off(8)?;
    (*checksum == xxh3_64(&bytes).to_le_bytes()).then_some(())?;
    let ((mut prepared, sizes), rest) =
        postcard::take_from_bytes::<(Prepared, [usize; 2])>(&bytes).ok()?;
    bytes.split_off(bytes.len() - rest.len())?;
    for (blob, size) in prepared.image.blobs().into_iter().zip(sizes) {
        *blob = bytes.split_off(size)?;
    }
    Some(prepared)
}

fn store(path: &Path, prepared: &mut Prepared) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let blobs = prepared.image.blobs().map(|blob| blob.clone());
    let mut bytes = encode(&(prepared, blobs.each_ref().map(|blob| blob.len())))?;
    blobs.iter().for_each(|blob| bytes.extend_from_slice(blob));
    let mut file = tempfile::NamedTempFile::with_suffix_in(format!(".{EXTENSION}"), folder)?;
    file.write_all(&xxh3_64(&bytes).to_le_bytes())?;
    file.write_all(&bytes)?;
    file.persist(path)?;
    // Listing a large cache takes longer than preparing a small binary, so only some stores do.
    if rand::random_range(0..DISK_LIMIT / 16) < bytes.len() as u64 {
        evict(folder)?;
    }
    Ok(())
}

fn evict(folder: &Path) -> io::Result<()> {
    let ours = fs::read_dir(folder)?
        .flatten()
        .filter(|entry| entry.path().extension().is_some_and(|e| e == EXTENSION));
    let mut files: Vec<_> = ours
        .filter_map(|entry| Some((entry.metadata().ok()?, entry.path())))
        .collect();
    files.sort_by_key(|(file, _)| std::cmp::Reverse(file.atime().max(file.mtime())));
    let mut total = 0;
    for (file, path) in files {
        total += file.size();
        if total > DISK_LIMIT {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

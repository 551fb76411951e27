//! A temporary folder that can be emptied whatever a program did in it.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;

use nix::fcntl::{FcntlArg, fcntl};

const MEMORY: &str = "/dev/shm";
/// A folder gets the second name once it is locked, so one that has it and no lock is abandoned.
const NEW: &str = "pathlode-";
const LOCKED: &str = "pathlode-run-";

/// A private folder in the system's temporary folder, removed when dropped. If this process is
/// killed, the next one that makes a scratch folder removes it.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    _lock: File,
}

impl Scratch {
    /// Makes an empty one.
    pub fn new() -> io::Result<Self> {
        Self::within(&std::env::temp_dir())
    }

    /// Makes one in /dev/shm, where files are several times quicker to make, unless that is small,
    /// as in a container, or the user has set `TMPDIR`.
    pub fn in_memory() -> io::Result<Self> {
        let memory = Path::new(MEMORY);
        if room(memory) >= 2 << 30 && std::env::var_os("TMPDIR").is_none() {
            Self::within(memory).or_else(|_| Self::new())
        } else {
            Self::new()
        }
    }

    /// Makes one on another file system than `new` does, if one has room for `bytes`.
    #[doc(hidden)]
    pub fn elsewhere(bytes: u64) -> io::Result<Self> {
        let usual = std::env::temp_dir().metadata()?.dev();
        let is_fit = |parent: &&Path| {
            parent.metadata().is_ok_and(|it| it.dev() != usual) && room(parent) >= bytes
        };
        let mut parents = [MEMORY, "/var/tmp"]
            .map(Path::new)
            .into_iter()
            .filter(is_fit);
        parents
            .find_map(|parent| Self::within(parent).ok())
            .map_or_else(Self::new, Ok)
    }

    fn within(parent: &Path) -> io::Result<Self> {
        static SWEPT: Once = Once::new();
        SWEPT.call_once(|| {
            [std::env::temp_dir(), MEMORY.into()]
                .iter()
                .for_each(|parent| remove_abandoned(parent));
        });
        let folder = tempfile::Builder::new()
            .prefix(NEW)
            .permissions(owner_only())
            .tempdir_in(parent)?;
        let lock = File::open(folder.path())?;
        let mut path = folder.keep().canonicalize()?;
        // Unlike `flock`, this kind of lock cannot hold up a program that locks its working folder.
        // Where the file system has none, the folder keeps the name that nobody removes.
        if fcntl(&lock, FcntlArg::F_OFD_SETLK(&whole(libc::F_RDLCK))).is_ok() {
            let locked =
                path.with_file_name(format!("{LOCKED}{:012x}", rand::random::<u64>() >> 16));
            fs::rename(std::mem::replace(&mut path, locked), &path)?;
        }
        Ok(Self { path, _lock: lock })
    }

    /// Where it is, as an absolute path without links.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes all that is in it. No program may be at work there.
    pub fn clear(&self) -> io::Result<()> {
        empty(&self.path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A process that was just killed may still finish one system call.
        for _ in 0..3 {
            if self
                .clear()
                .and_then(|()| fs::remove_dir(&self.path))
                .is_ok()
            {
                return;
            }
        }
    }
}

fn room(folder: &Path) -> u64 {
    nix::sys::statvfs::statvfs(folder).map_or(0, |it| it.blocks_available() * it.fragment_size())
}

fn whole(kind: i32) -> libc::flock {
    libc::flock {
        l_type: kind as i16,
        l_whence: 0,
        l_start: 0,
        l_len: 0,
        l_pid: 0,
    }
}

fn remove_abandoned(parent: &Path) {
    let remove = |path: PathBuf| -> io::Result<()> {
        let flags = libc::O_DIRECTORY | libc::O_NOFOLLOW;
        let folder = File::options().read(true).custom_flags(flags).open(&path)?;
        let mut lock = whole(libc::F_WRLCK);
        fcntl(&folder, FcntlArg::F_OFD_GETLK(&mut lock))?;
        let is_ours = folder.metadata()?.uid() == nix::unistd::geteuid().as_raw();
        if is_ours && lock.l_type == libc::F_UNLCK as i16 {
            empty(&path).and_then(|()| fs::remove_dir(&path))?;
        }
        Ok(())
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(LOCKED.as_bytes())
        {
            // What cannot be removed now is tried again by the next process.
            _ = remove(entry.path());
        }
    }
}

fn owner_only() -> Permissions {
    Permissions::from_mode(0o700)
}

/// Empties a folder, also of read-only folders and of ones nested deeper than a path can name.
pub(crate) fn empty(root: &Path) -> io::Result<()> {
    let mut folders = remove_files(root)?;
    let mut fresh_names = (0u64..).map(|number| root.join(format!(".removing-{number}")));
    while let Some(folder) = folders.pop() {
        // Moving each inner folder up to the root keeps all paths short.
        for inner in remove_files(&folder)? {
            let moved = fresh_names.find(|name| !name.exists());
            let moved = moved.ok_or(io::ErrorKind::AlreadyExists)?;
            fs::rename(inner, &moved)?;
            folders.push(moved);
        }
        fs::remove_dir(folder)?;
    }
    Ok(())
}

/// Removes the files in `folder`, and returns the folders in it, made writable.
fn remove_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            fs::set_permissions(entry.path(), owner_only())?;
            folders.push(entry.path());
        } else {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(folders)
}

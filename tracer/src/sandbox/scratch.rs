//! A temporary folder that can be emptied whatever a program did in it.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// A private folder in the system's temporary folder, removed when dropped.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
}

impl Scratch {
    /// Makes an empty one.
    pub fn new() -> io::Result<Self> {
        Self::within(&std::env::temp_dir())
    }

    /// Makes one in /dev/shm, where files are several times quicker to make, unless that is small,
    /// as in a container, or the user has set `TMPDIR`.
    pub fn in_memory() -> io::Result<Self> {
        let memory = Path::new("/dev/shm");
        let is_large = nix::sys::statvfs::statvfs(memory)
            .is_ok_and(|space| space.blocks_available() * space.fragment_size() >= 2 << 30);
        if is_large && std::env::var_os("TMPDIR").is_none() {
            Self::within(memory).or_else(|_| Self::new())
        } else {
            Self::new()
        }
    }

    fn within(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("pathlode-")
            .permissions(owner_only())
            .tempdir_in(parent)?;
        let path = folder.keep().canonicalize()?;
        Ok(Self { path })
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

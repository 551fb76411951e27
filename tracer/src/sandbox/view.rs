//! Gives one thread, and all that it starts, a private view of some folders: they look as they are,
//! and what is written there goes to memory.

use std::fs::{self, File};
use std::io;
use std::marker::PhantomData;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use nix::mount::{MntFlags, umount2};

use super::Scratch;
use super::mounts::{by_descriptor, enter_user_namespace, mount_memory, overlay, own_mounts};
use crate::sys::ptrace;

/// It stays with the thread that made it, which must end once it is dropped.
pub struct View {
    /// Each with the real folder behind it, the outer ones first.
    folders: Vec<(PathBuf, File)>,
    /// The folders that hold what has changed.
    changes: Vec<File>,
    mounted: Vec<PathBuf>,
    scratch: Scratch,
    _thread: PhantomData<*const ()>,
}

impl View {
    /// Makes views possible, or says why there can be none. The process must have only one thread.
    /// Unless it may mount, it moves to a user namespace in which it is the same user.
    pub fn allow() -> io::Result<()> {
        // There is no way back out of a namespace, so a child goes first.
        let attempt = |prepare: fn() -> io::Result<()>| {
            let child = ptrace::fork_and_run(|| {
                let outcome = prepare().and_then(|()| own_mounts());
                outcome.map_or_else(|it| it.raw_os_error().unwrap_or(libc::EPERM), |()| 0)
            })?;
            match ptrace::wait(child, 0)?.1 {
                0 => prepare(),
                status => Err(io::Error::from_raw_os_error(
                    libc::WEXITSTATUS(status).max(libc::EPERM),
                )),
            }
        };
        attempt(|| Ok(())).or_else(|_| attempt(enter_user_namespace))
    }

    /// A folder that the kernel cannot overlay stays as it is, and is not among [`Self::folders`].
    pub fn enter(wanted: &[PathBuf]) -> io::Result<Self> {
        let scratch = Scratch::new()?;
        own_mounts()?;
        let mut paths = Vec::from_iter(wanted.iter().filter_map(|it| it.canonicalize().ok()));
        paths.sort();
        let mut folders = Vec::<(PathBuf, File)>::new();
        for path in paths.into_iter().filter(|it| it.parent().is_some()) {
            let Ok(real) = File::open(&path) else {
                continue;
            };
            let device = |file: &File| file.metadata().map(|it| it.dev()).ok();
            if !folders
                .iter()
                .any(|it| path.starts_with(&it.0) && device(&it.1) == device(&real))
            {
                folders.push((path, real));
            }
        }
        let mut view = Self {
            folders,
            changes: Vec::new(),
            mounted: Vec::new(),
            scratch,
            _thread: PhantomData,
        };
        view.cover().map(|()| view)
    }

    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().map(|it| &it.0)
    }

    /// An empty folder in memory, whose changes do not count as the view's.
    pub fn scratch(&self) -> &Scratch {
        &self.scratch
    }

    /// Undoes all changes. Says whether there were any: the folders are others then, for a sandbox.
    pub fn reset(&mut self) -> io::Result<bool> {
        let is_changed =
            |it| fs::read_dir(by_descriptor(it)).map_or(true, |mut it| it.next().is_some());
        if !self.changes.iter().any(is_changed) {
            return Ok(false);
        }
        self.uncover();
        self.cover().map(|()| true)
    }

    fn cover(&mut self) -> io::Result<()> {
        // The changes lie beneath the scratch folder, where no path leads.
        self.mount_memory()?;
        let store = File::open(self.scratch.path())?;
        for (number, (path, real)) in std::mem::take(&mut self.folders).into_iter().enumerate() {
            if let Some(changes) = overlay((&store, number), &path, &real)? {
                self.changes.push(changes);
                self.mounted.push(path.clone());
                self.folders.push((path, real));
            }
        }
        self.mount_memory()
    }

    fn mount_memory(&mut self) -> io::Result<()> {
        let path = self.scratch.path();
        mount_memory(path)?;
        self.mounted.push(path.to_owned());
        Ok(())
    }

    fn uncover(&mut self) {
        self.changes.clear();
        for path in self.mounted.drain(..).rev() {
            // What a test has moved goes with the mount that it lies in.
            _ = umount2(&path, MntFlags::MNT_DETACH | MntFlags::UMOUNT_NOFOLLOW);
        }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.uncover();
    }
}

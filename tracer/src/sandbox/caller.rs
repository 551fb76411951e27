//! The memory and the files of a thread whose system call was referred to the supervisor.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW};
use nix::errno::Errno;
use nix::fcntl::{self, OFlag};
use nix::sys::stat::Mode;

/// Paths that depend on who uses them, and where they lead in the caller's folder in /proc.
const OWN_NAMES: [(&str, &str); 7] = [
    ("/proc/self", ""),
    ("/proc/thread-self", ""),
    ("/dev/fd", "fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
    ("/", "root"),
];

pub(super) struct Caller {
    /// Its folder in /proc.
    folder: PathBuf,
}

impl Caller {
    pub(super) fn of(call: &libc::seccomp_notif) -> Self {
        let folder = format!("/proc/{}", call.pid).into();
        Self { folder }
    }

    pub(super) fn descriptor(&self, descriptor: i32) -> nix::Result<OwnedFd> {
        let link = match descriptor {
            AT_FDCWD => self.folder.join("cwd"),
            _ => self.folder.join(format!("fd/{descriptor}")),
        };
        let flags = OFlag::O_PATH | OFlag::O_CLOEXEC;
        fcntl::open(&link, flags, Mode::empty()).map_err(|_| Errno::EBADF)
    }

    /// Finds the file that the arguments of an `*at` call name.
    pub(super) fn open(&self, folder: i32, path_address: u64, flags: i32) -> nix::Result<OwnedFd> {
        let bytes = self.read(path_address, libc::PATH_MAX as usize)?;
        let length = bytes.iter().position(|&byte| byte == 0);
        let path = Path::new(OsStr::from_bytes(
            &bytes[..length.ok_or(Errno::ENAMETOOLONG)?],
        ));
        self.open_path(folder, path, flags)
    }

    pub(super) fn open_path(&self, folder: i32, path: &Path, flags: i32) -> nix::Result<OwnedFd> {
        if path.as_os_str().is_empty() && flags & AT_EMPTY_PATH != 0 {
            return self.descriptor(folder);
        }
        // glibc changes modes through /proc/self/fd, and here `self` would be us.
        let own = OWN_NAMES.iter().find_map(|(name, place)| {
            let (rest, place) = (path.strip_prefix(name).ok()?, self.folder.join(place));
            Some(PathBuf::from_iter(place.iter().chain(rest)))
        });
        let path = own.as_deref().unwrap_or(path);
        let start = self.descriptor(if path.is_absolute() { AT_FDCWD } else { folder })?;
        let mut open_flags = OFlag::O_PATH | OFlag::O_CLOEXEC;
        open_flags.set(OFlag::O_NOFOLLOW, flags & AT_SYMLINK_NOFOLLOW != 0);
        fcntl::openat(start, path, open_flags, Mode::empty())
    }

    /// Up to `length` bytes of the caller's memory, as far as it is mapped.
    pub(super) fn read(&self, address: u64, length: usize) -> nix::Result<Vec<u8>> {
        let memory = File::open(self.folder.join("mem")).map_err(|_| Errno::EPERM)?;
        let mut bytes = vec![0; length];
        let length = memory
            .read_at(&mut bytes, address)
            .map_err(|_| Errno::EFAULT)?;
        bytes.truncate(length);
        Ok(bytes)
    }
}

//! Changes a file's mode, owner, times or length for a confined program, if it is in scratch.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW};
use nix::errno::Errno;
use nix::fcntl::{self, OFlag};
use nix::sys::stat::{self, FchmodatFlags, Mode, UtimensatFlags};
use nix::sys::time::TimeSpec;
use nix::unistd::{self, Gid, Uid};

enum Change {
    Mode(u64),
    Owner(u64, u64),
    Times([TimeSpec; 2]),
    Length(u64),
}

/// The thread that made the call.
struct Caller {
    /// Its folder in /proc.
    folder: PathBuf,
}

/// Makes a referred call in the caller's stead.
pub(super) fn perform(
    call: &libc::seccomp_notif,
    scratch: &Path,
    file_size: u64,
) -> nix::Result<()> {
    let folder = format!("/proc/{}", call.pid).into();
    let (file, change) = Caller { folder }.decode(&call.data)?;
    // This name leads to the open file itself, whatever is renamed meanwhile.
    let name = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
    let place = PathBuf::from(fcntl::readlink(&name)?);
    if !place
        .parent()
        .is_some_and(|parent| parent.starts_with(scratch))
    {
        return Err(Errno::EPERM);
    }
    match change {
        Change::Mode(mode) => {
            let mode = Mode::from_bits_truncate(mode as u32) - Mode::S_ISUID - Mode::S_ISGID;
            stat::fchmodat(fcntl::AT_FDCWD, &name, mode, FchmodatFlags::FollowSymlink)
        }
        Change::Owner(user, group) => {
            let (user, group) = (Uid::from_raw(user as u32), Gid::from_raw(group as u32));
            unistd::chown(&name, Some(user), Some(group))
        }
        Change::Times([accessed, modified]) => {
            let follow = UtimensatFlags::FollowSymlink;
            stat::utimensat(fcntl::AT_FDCWD, &name, &accessed, &modified, follow)
        }
        Change::Length(length) if length as i64 > file_size as i64 => Err(Errno::EFBIG),
        Change::Length(length) => unistd::truncate(&name, length as i64),
    }
}

impl Caller {
    fn decode(&self, call: &libc::seccomp_data) -> nix::Result<(OwnedFd, Change)> {
        let [a, b, c, d, e, _] = call.args;
        let by_path = |flags| self.open(AT_FDCWD, a, flags);
        let by_descriptor = || self.descriptor(a as i32);
        let at = |flags: u64| self.open(a as i32, b, flags as i32);
        let at_or_itself = |flags| if b == 0 { by_descriptor() } else { at(flags) };
        Ok(match call.nr.into() {
            libc::SYS_chmod => (by_path(0)?, Change::Mode(b)),
            libc::SYS_fchmod => (by_descriptor()?, Change::Mode(b)),
            libc::SYS_fchmodat => (at(0)?, Change::Mode(c)),
            libc::SYS_chown => (by_path(0)?, Change::Owner(b, c)),
            libc::SYS_lchown => (by_path(AT_SYMLINK_NOFOLLOW)?, Change::Owner(b, c)),
            libc::SYS_fchown => (by_descriptor()?, Change::Owner(b, c)),
            libc::SYS_fchownat => (at(e)?, Change::Owner(c, d)),
            libc::SYS_utime => (by_path(0)?, self.times(b, None)?),
            libc::SYS_utimes => (by_path(0)?, self.times(b, Some(1000))?),
            libc::SYS_futimesat => (at_or_itself(0)?, self.times(c, Some(1000))?),
            libc::SYS_utimensat => (at_or_itself(d)?, self.times(c, Some(1))?),
            libc::SYS_truncate => (by_path(0)?, Change::Length(b)),
            _ => return Err(Errno::ENOSYS),
        })
    }

    fn descriptor(&self, descriptor: i32) -> nix::Result<OwnedFd> {
        let link = match descriptor {
            AT_FDCWD => self.folder.join("cwd"),
            _ => self.folder.join(format!("fd/{descriptor}")),
        };
        let flags = OFlag::O_PATH | OFlag::O_CLOEXEC;
        fcntl::open(&link, flags, Mode::empty()).map_err(|_| Errno::EBADF)
    }

    /// Finds the file that the arguments of an `*at` call name.
    fn open(&self, folder: i32, path_address: u64, flags: i32) -> nix::Result<OwnedFd> {
        let bytes = self.read(path_address, libc::PATH_MAX as usize)?;
        let length = bytes.iter().position(|&byte| byte == 0);
        let path = Path::new(OsStr::from_bytes(
            &bytes[..length.ok_or(Errno::ENAMETOOLONG)?],
        ));
        if path.as_os_str().is_empty() && flags & AT_EMPTY_PATH != 0 {
            return self.descriptor(folder);
        }
        // glibc changes modes through /proc/self/fd, and here `self` would be us.
        let path = match path.strip_prefix("/proc/self") {
            Ok(rest) => &self.folder.join(rest),
            Err(_) => path,
        };
        let start = self.descriptor(if path.is_absolute() { AT_FDCWD } else { folder })?;
        let mut open_flags = OFlag::O_PATH | OFlag::O_CLOEXEC;
        open_flags.set(OFlag::O_NOFOLLOW, flags & AT_SYMLINK_NOFOLLOW != 0);
        fcntl::openat(start, path, open_flags, Mode::empty())
    }

    /// Reads two times: each is seconds, then a fraction if the call has a unit for one.
    fn times(&self, address: u64, nanoseconds_per_unit: Option<i64>) -> nix::Result<Change> {
        if address == 0 {
            return Ok(Change::Times([TimeSpec::UTIME_NOW; 2]));
        }
        let bytes = self.read(address, 4 * size_of::<i64>())?;
        let word = |index: usize| {
            let word = bytes.as_chunks().0.get(index).ok_or(Errno::EFAULT)?;
            nix::Result::Ok(i64::from_ne_bytes(*word))
        };
        let time = |index: usize| {
            nix::Result::Ok(match nanoseconds_per_unit {
                Some(unit) => {
                    TimeSpec::new(word(2 * index)?, word(2 * index + 1)?.saturating_mul(unit))
                }
                None => TimeSpec::new(word(index)?, 0),
            })
        };
        Ok(Change::Times([time(0)?, time(1)?]))
    }

    /// Up to `length` bytes of the caller's memory, as far as it is mapped.
    fn read(&self, address: u64, length: usize) -> nix::Result<Vec<u8>> {
        let memory = File::open(self.folder.join("mem")).map_err(|_| Errno::EPERM)?;
        let mut bytes = vec![0; length];
        let length = memory
            .read_at(&mut bytes, address)
            .map_err(|_| Errno::EFAULT)?;
        bytes.truncate(length);
        Ok(bytes)
    }
}

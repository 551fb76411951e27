//! Changes a file's mode, owner, times or length for a confined program, if it is its own.

use std::os::fd::OwnedFd;
use std::path::PathBuf;

use libc::{AT_FDCWD, AT_SYMLINK_NOFOLLOW};
use nix::errno::Errno;
use nix::fcntl;
use nix::sys::stat::{self, FchmodatFlags, Mode, UtimensatFlags};
use nix::sys::time::TimeSpec;
use nix::unistd::{self, Gid, Uid};

use super::caller::Caller;
use super::mounts::by_descriptor;
use super::space::Space;

enum Change {
    Mode(u64),
    Owner(u64, u64),
    Times([TimeSpec; 2]),
    Length(u64),
}

/// Makes a referred call in the caller's stead.
pub(super) fn perform(
    call: &libc::seccomp_notif,
    (folders, space): (&[PathBuf], Option<&Space>),
    file_size: u64,
) -> nix::Result<()> {
    let (file, change) = Caller::of(call).decode(&call.data)?;
    if !lies_in(&file, folders) && !space.is_some_and(|it| it.holds(&file)) {
        return Err(Errno::EPERM);
    }
    let name = by_descriptor(&file);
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

pub(super) fn lies_in(file: &OwnedFd, folders: &[PathBuf]) -> bool {
    let place = by_descriptor(file).read_link().unwrap_or_default();
    (place.parent()).is_some_and(|parent| folders.iter().any(|it| parent.starts_with(it)))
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
}

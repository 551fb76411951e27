//! Makes a file without a name in scratch, for a program that asks for one in /tmp or its like.
//!
//! glibc's `tmpfile` ignores `TMPDIR`, and Landlock cannot allow such a file without also allowing
//! writes to the named ones beside it.

use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::path::Path;

use nix::fcntl::{self, OFlag};
use nix::sys::stat::{Mode, fstat};

use super::caller::Caller;
use crate::sys::confinement;

/// Serves an `open` or `openat` with `O_TMPFILE`, and gives the caller's new descriptor. None means
/// that the folder is no shared temporary one, so that the kernel should make or refuse the file.
pub(super) fn open(
    listener: BorrowedFd,
    call: &libc::seccomp_notif,
    scratch: &Path,
) -> nix::Result<Option<RawFd>> {
    let [a, b, c, d, ..] = call.data.args;
    let (start, path, flags, mode) = match call.data.nr.into() {
        libc::SYS_open => (libc::AT_FDCWD, a, b, c),
        _ => (a as i32, b, c, d),
    };
    if !Caller::of(call).open(start, path, 0).is_ok_and(is_shared) {
        return Ok(None);
    }
    let flags = OFlag::from_bits_truncate(flags as i32);
    let mode = Mode::from_bits_truncate(mode as u32) & Mode::S_IRWXU;
    let file = fcntl::open(scratch, flags | OFlag::O_CLOEXEC, mode)?;
    confinement::give_descriptor(listener, call, &file, flags & OFlag::O_CLOEXEC).map(Some)
}

fn is_shared(folder: OwnedFd) -> bool {
    let sticky_and_writable = Mode::S_ISVTX | Mode::S_IWOTH;
    fstat(&folder)
        .is_ok_and(|about| Mode::from_bits_truncate(about.st_mode).contains(sticky_and_writable))
}

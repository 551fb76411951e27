//! Memory shared with a subject: the only unsafe code of this crate.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::AtomicU64;

use memmap2::MmapMut;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

/// Zeroed memory that a subject can map as well. Nothing read from it can be trusted, since a
/// subject may write anywhere.
pub(crate) struct SharedMemory {
    file: File,
    map: MmapMut,
}

impl SharedMemory {
    /// Pages take up memory only once they are touched.
    pub(crate) fn new(size: usize) -> io::Result<Self> {
        let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
        let file = File::from(memfd_create(c"pathlode", flags)?);
        file.set_len(size as u64)?;
        fcntl(
            &file,
            FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW),
        )?;
        // SAFETY: the seals keep the file from shrinking under the mapping. The subject writes to
        // it only between our turns, and every value is a plain byte that is checked before use.
        let map = unsafe { MmapMut::map_mut(&file)? };
        Ok(Self { file, map })
    }

    /// For the subject to inherit and map.
    pub(crate) fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.map
    }

    pub(crate) fn words(&self) -> &[AtomicU64] {
        let bytes = self.bytes();
        // SAFETY: the mapping is writable and page-aligned, and atomics may be written through `&`.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().cast(), bytes.len() / 8) }
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.map
    }
}

/// Lets a command that runs outside the sandbox inherit the descriptors `shared`.
pub(crate) fn share_unconfined(command: &mut std::process::Command, shared: &[RawFd]) {
    use std::os::unix::process::CommandExt;
    let shared = shared.to_vec();
    let keep_open = move || {
        // SAFETY: fcntl with F_SETFD touches no memory.
        let kept = |&descriptor: &RawFd| unsafe { libc::fcntl(descriptor, libc::F_SETFD, 0) } == 0;
        if shared.iter().all(kept) {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    };
    // SAFETY: the closure only makes system calls, and allocates nothing.
    unsafe { command.pre_exec(keep_open) };
}

/// Turns address randomisation off for a command. A container may refuse that, and then only
/// programs that depend on addresses vary from one search to the next.
pub(crate) fn fix_addresses(command: &mut std::process::Command) {
    use std::os::unix::process::CommandExt;
    let fix = || {
        // SAFETY: personality touches no memory.
        unsafe { libc::personality(libc::ADDR_NO_RANDOMIZE as libc::c_ulong) };
        Ok(())
    };
    // SAFETY: the closure only makes a system call, and allocates nothing.
    unsafe { command.pre_exec(fix) };
}

//! Keeps what a call prints, on stdout and stderr together.

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;

use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use pathlode_binary::Elf;

use crate::subjects::launch::Launch;

/// Further writes fail, so that an endless loop fills nothing.
const ROOM: u64 = 1 << 20;

pub(super) struct Printed(File);

impl Printed {
    pub(super) fn new() -> io::Result<Self> {
        let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
        let file = File::from(memfd_create("printed", flags)?);
        file.set_len(ROOM)?;
        fcntl(&file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_GROW))?;
        Ok(Self(file))
    }

    pub(super) fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Makes it the output of a process that has inherited it. Gives the address of `fflush` there, or 0.
    pub(super) fn attach(&self, launch: &mut Launch) -> io::Result<u64> {
        for stream in [1, 2] {
            (launch.tracee).syscall(libc::SYS_dup2, &[self.descriptor() as u64, stream])?;
        }
        let mappings = launch.tracee.thread().mappings()?;
        let shared = mappings.iter().find(|it| it.path.ends_with("libc.so.6"));
        let flush = shared.and_then(|it| {
            let libc = Elf::open(&it.path).ok()?;
            Some(
                launch
                    .tracee
                    .bias_of(&libc)
                    .ok()?
                    .to_process(libc.exported("fflush")?),
            )
        });
        Ok(flush.map_or(0, |it| it.0))
    }

    pub(super) fn clear(&self) {
        _ = (&self.0).rewind();
    }

    pub(super) fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (&self.0).stream_position()?.min(ROOM) as usize];
        self.0.read_exact_at(&mut bytes, 0)?;
        Ok(bytes)
    }
}

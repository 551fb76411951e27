//! The system calls by which a program comes to an input, and the filter that stops it at them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pathlode_binary::address::ProcessAddress;

use crate::process::{Memory, Registers, Thread};
use crate::seccomp::{self, Action, Case, Rule};

/// Past the last call that [`classify`] knows.
const CALL_NUMBERS: i64 = 512;

#[derive(Clone, Copy)]
pub(super) enum Call {
    /// It names files. For each, the argument with a folder's descriptor, and that with the path.
    Paths(&'static [(Option<usize>, usize)]),
    /// It lists the folder whose descriptor is its first argument.
    List,
    /// It uses the descriptor in this argument.
    Descriptor(usize, Access),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// Into the buffer in argument 1.
    Read,
    /// Into the buffers that argument 1 lists.
    ReadVector,
    /// At an offset, or past the program's memory.
    Other,
    Duplicate,
}

pub(super) fn classify(number: i64) -> Option<Call> {
    use libc::*;
    #[allow(non_upper_case_globals)]
    Some(match number {
        SYS_open | SYS_creat | SYS_stat | SYS_lstat | SYS_access | SYS_readlink | SYS_chdir
        | SYS_execve | SYS_unlink | SYS_rmdir | SYS_mkdir | SYS_mknod | SYS_truncate
        | SYS_chmod | SYS_utime | SYS_utimes => Call::Paths(&[(None, 0)]),
        SYS_openat | SYS_openat2 | SYS_newfstatat | SYS_statx | SYS_faccessat | SYS_faccessat2
        | SYS_readlinkat | SYS_unlinkat | SYS_mkdirat | SYS_mknodat | SYS_fchmodat
        | SYS_fchmodat2 | SYS_utimensat => Call::Paths(&[(Some(0), 1)]),
        SYS_rename | SYS_link => Call::Paths(&[(None, 0), (None, 1)]),
        SYS_renameat | SYS_renameat2 | SYS_linkat => Call::Paths(&[(Some(0), 1), (Some(2), 3)]),
        SYS_symlink => Call::Paths(&[(None, 1)]),
        SYS_symlinkat => Call::Paths(&[(Some(1), 2)]),
        SYS_getdents | SYS_getdents64 => Call::List,
        SYS_read | SYS_recvfrom => Call::Descriptor(0, Access::Read),
        SYS_readv => Call::Descriptor(0, Access::ReadVector),
        SYS_pread64 | SYS_preadv | SYS_preadv2 | SYS_recvmsg | SYS_splice | SYS_copy_file_range => {
            Call::Descriptor(0, Access::Other)
        }
        SYS_sendfile => Call::Descriptor(1, Access::Other),
        SYS_mmap => Call::Descriptor(4, Access::Other),
        SYS_dup | SYS_dup2 | SYS_dup3 | SYS_fcntl => Call::Descriptor(0, Access::Duplicate),
        _ => return None,
    })
}

/// Stops at the calls that name a file, and if asked at those that use descriptor 0.
pub(in crate::record) fn filter(watches_stdin: bool) -> Vec<libc::sock_filter> {
    let when = Case::argument;
    let rule = |(number, call)| {
        let cases = match (number, call) {
            // This is how glibc and Rust spell `fstat`.
            (libc::SYS_newfstatat, _) => vec![when(3, libc::AT_EMPTY_PATH, 0, Action::Trace)],
            (libc::SYS_statx, _) => vec![when(2, libc::AT_EMPTY_PATH, 0, Action::Trace)],
            (libc::SYS_mmap, _) => vec![
                when(3, libc::MAP_ANONYMOUS, libc::MAP_ANONYMOUS, Action::Allow),
                when(4, !0, 0, Action::Trace),
            ],
            (_, Call::Descriptor(index, _)) => vec![when(index, !0, 0, Action::Trace)],
            _ => return (number, Rule::from(Action::Trace)),
        };
        (
            number,
            Rule {
                cases,
                otherwise: Action::Allow,
            },
        )
    };
    let known = (0..CALL_NUMBERS).filter_map(|number| Some((number, classify(number)?)));
    let known = known.filter(|it| watches_stdin || !matches!(it.1, Call::Descriptor(..)));
    seccomp::compile(&BTreeMap::from_iter(known.map(rule)), Action::Allow)
}

pub(super) fn argument(registers: &Registers, index: usize) -> u64 {
    [
        registers.rdi,
        registers.rsi,
        registers.rdx,
        registers.r10,
        registers.r8,
        registers.r9,
    ][index]
}

/// The folder that a path given to a system call starts from.
pub(super) fn base_of(path: &Path, thread: Thread, folder: Option<i32>) -> Option<PathBuf> {
    match folder {
        _ if path.is_absolute() => Some(PathBuf::new()),
        None | Some(libc::AT_FDCWD) => thread.proc_path("cwd").read_link().ok(),
        Some(descriptor) => thread
            .proc_path(format_args!("fd/{descriptor}"))
            .read_link()
            .ok(),
    }
}

impl Access {
    /// Whether the call really does this to its descriptor, for those that do several things.
    pub(super) fn happens(self, registers: &Registers) -> bool {
        match registers.orig_rax as i64 {
            libc::SYS_fcntl => {
                [libc::F_DUPFD, libc::F_DUPFD_CLOEXEC].contains(&(registers.rsi as i32))
            }
            libc::SYS_mmap => registers.r10 as i32 & libc::MAP_ANONYMOUS == 0,
            libc::SYS_recvfrom => registers.r10 as i32 & libc::MSG_PEEK == 0,
            _ => true,
        }
    }

    /// The address and length of each buffer that the call reads into.
    pub(super) fn buffers(
        self,
        memory: &Memory,
        registers: &Registers,
    ) -> Vec<(ProcessAddress, u64)> {
        let word = |index: u64| {
            memory
                .read_word(ProcessAddress(registers.rsi.wrapping_add(8 * index)))
                .ok()
        };
        match self {
            Self::Read => vec![(ProcessAddress(registers.rsi), registers.rdx)],
            Self::ReadVector => {
                let places = 0..registers.rdx.min(libc::UIO_MAXIOV as u64);
                places
                    .map_while(|place| {
                        Some((ProcessAddress(word(2 * place)?), word(2 * place + 1)?))
                    })
                    .collect()
            }
            Self::Other | Self::Duplicate => Vec::new(),
        }
    }
}

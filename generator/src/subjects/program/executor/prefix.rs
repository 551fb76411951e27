//! Runs the program for as long as nothing that it does can depend on its input, so that the
//! snapshot is taken as late as possible.
#![allow(non_upper_case_globals, reason = "libc names system calls so")]

use std::io;
use std::path::Path;

use libc::*;
use pathlode_binary::address::ProcessAddress;
use pathlode_tracer::process::{Memory, Registers, Resume, Stop};

use super::filter::WRITING;
use super::launch::Process;

const MAX_CALLS: usize = 20_000;
const SYSCALL_LENGTH: u64 = 2;

/// Stops the program at the first system call that may meet its input, or do what a forked copy
/// would not inherit. Returns the registers with which a copy makes that call; none if the program
/// has ended, or has files open whose positions the copies would share.
pub(super) fn run_to_input(process: &mut Process, scratch: &Path) -> io::Result<Option<Registers>> {
    let mut open_files = 0;
    for _ in 0..MAX_CALLS {
        if process.resume(Resume::ToSyscall, 0)? != Stop::Syscall {
            break;
        }
        let call = process.tracee.registers()?;
        let goes_on = is_independent(&call, process.tracee.memory(), scratch);
        if !goes_on {
            process.tracee.set_registers(&Registers {
                orig_rax: u64::MAX,
                ..call
            })?;
        }
        if process.resume(Resume::ToSyscall, 0)? != Stop::Syscall {
            break;
        }
        if !goes_on {
            let again = Registers {
                rip: call.rip - SYSCALL_LENGTH,
                rax: call.orig_rax,
                ..call
            };
            return Ok((open_files == 0).then_some(again));
        }
        let succeeded = process.tracee.registers()?.rax as i64 >= 0;
        open_files += match call.orig_rax as c_long {
            SYS_open | SYS_openat if succeeded => 1,
            SYS_close if succeeded => -1,
            _ => 0,
        };
    }
    Ok(None)
}

fn is_independent(call: &Registers, memory: &Memory, scratch: &Path) -> bool {
    let path = |address| memory.read_path(ProcessAddress(address));
    let is_outside = |address| {
        let changing = [scratch, Path::new("/proc"), Path::new("/dev")];
        path(address).is_some_and(|path| {
            path.is_absolute() && !changing.iter().any(|root| path.starts_with(root))
        })
    };
    let is_own_link =
        |address| path(address).is_some_and(|path| path == Path::new("/proc/self/exe"));
    let descriptor = call.rdi as c_int;
    match call.orig_rax as c_long {
        SYS_brk
        | SYS_munmap
        | SYS_mremap
        | SYS_mprotect
        | SYS_madvise
        | SYS_rt_sigprocmask
        | SYS_getrandom
        | SYS_getuid
        | SYS_geteuid
        | SYS_getgid
        | SYS_getegid
        | SYS_uname
        | SYS_sysinfo
        | SYS_umask
        | SYS_arch_prctl
        | SYS_set_tid_address
        | SYS_set_robust_list
        | SYS_rseq
        | SYS_futex
        | SYS_sched_getaffinity
        | SYS_getrlimit
        | SYS_clock_gettime => true,
        SYS_prlimit64 => call.rdx == 0,
        SYS_rt_sigaction => call.rdi != SIGCHLD as u64,
        SYS_mmap => {
            call.r8 as c_int != 0
                && (call.r10 as c_int & MAP_SHARED == 0 || call.rdx as c_int & PROT_WRITE == 0)
        }
        SYS_ioctl => call.rsi == TCGETS || call.rsi == TIOCGWINSZ,
        SYS_write | SYS_writev | SYS_fstat => descriptor > 0,
        SYS_read | SYS_pread64 | SYS_lseek | SYS_getdents64 | SYS_close => descriptor > 2,
        SYS_open => is_outside(call.rdi) && call.rsi as c_int & WRITING == 0,
        SYS_openat => is_outside(call.rsi) && call.rdx as c_int & WRITING == 0,
        SYS_readlink if is_own_link(call.rdi) => true,
        SYS_readlinkat => is_own_link(call.rsi),
        SYS_stat | SYS_lstat | SYS_access | SYS_readlink => is_outside(call.rdi),
        SYS_newfstatat | SYS_statx | SYS_faccessat | SYS_faccessat2 => {
            is_outside(call.rsi)
                || descriptor > 0 && path(call.rsi).is_some_and(|path| path.as_os_str().is_empty())
        }
        _ => false,
    }
}

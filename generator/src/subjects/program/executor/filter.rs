//! The seccomp filter of a runner. It is no defence, which is the sandbox's job: it lets through the
//! system calls that leave nothing behind, and hands the others to the runner's signal handler.

use std::collections::BTreeMap;

use libc::*;
use pathlode_tracer::seccomp::{Action, Case, Rule, compile, to_word};

use crate::instrument::harness::server::CODE;

/// Calls that change nothing, or only descriptors and the working folder, which are reset anyway.
#[rustfmt::skip]
const TRACELESS: &[c_long] = &[
    SYS_read, SYS_write, SYS_pread64, SYS_pwrite64, SYS_readv, SYS_writev, SYS_lseek, SYS_close,
    SYS_fstat, SYS_stat, SYS_lstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs, SYS_access,
    SYS_faccessat, SYS_faccessat2, SYS_readlink, SYS_readlinkat, SYS_getdents, SYS_getdents64,
    SYS_ioctl, SYS_fcntl, SYS_dup, SYS_dup2, SYS_dup3, SYS_pipe, SYS_pipe2, SYS_fsync, SYS_fdatasync,
    SYS_ftruncate, SYS_fadvise64, SYS_sendfile, SYS_copy_file_range, SYS_getcwd, SYS_chdir,
    SYS_fchdir, SYS_umask, SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid,
    SYS_getegid, SYS_getgroups, SYS_getrlimit, SYS_getrusage, SYS_uname, SYS_sysinfo, SYS_time,
    SYS_times, SYS_gettimeofday, SYS_clock_gettime, SYS_clock_getres, SYS_nanosleep,
    SYS_clock_nanosleep, SYS_poll, SYS_select, SYS_futex, SYS_sched_yield, SYS_sched_getaffinity,
    SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr, SYS_llistxattr, SYS_flistxattr,
    SYS_mincore, SYS_rt_sigreturn, SYS_set_tid_address, SYS_set_robust_list, SYS_arch_prctl, SYS_socket,
];

/// The flags with which opening a file may change it.
pub(super) const WRITING: c_int = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;

/// The filter's instructions, each as the eight bytes of a `struct sock_filter`.
pub(super) fn runner_filter() -> Vec<u64> {
    // Nothing but the server lives in its 4 GiB of the address space.
    let other = Rule {
        cases: vec![Case::caller_near(CODE, Action::Allow)],
        otherwise: Action::Trap,
    };
    let allowed = TRACELESS.iter().map(|&call| (call, Action::Allow.into()));
    let mut rules: BTreeMap<c_long, Rule> = allowed.collect();
    for (call, flags) in [(SYS_open, 1), (SYS_openat, 2)] {
        let reads = Case::argument(flags, WRITING, 0, Action::Allow);
        let rule = rules.entry(call).or_insert(other.clone());
        rule.cases.insert(0, reads);
    }
    compile(&rules, other).into_iter().map(to_word).collect()
}

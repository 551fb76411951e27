//! The seccomp filter of a runner. It is no defence, which is the sandbox's job: it lets through the
//! system calls that leave nothing behind, and hands the others to the runner's signal handler.

use std::mem::offset_of;

use libc::*;

use super::protocol::CODE;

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
    let instruction = |code: u32, if_true: u8, if_false: u8, operand: u32| {
        u64::from(code)
            | u64::from(if_true) << 16
            | u64::from(if_false) << 24
            | u64::from(operand) << 32
    };
    let load = |offset: usize| instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0, offset as u32);
    let unless_equal_skip = |value: u32, skip: u8| instruction(BPF_JMP | BPF_JEQ, 0, skip, value);
    let allow = instruction(BPF_RET, 0, 0, SECCOMP_RET_ALLOW);

    let number = load(offset_of!(seccomp_data, nr));
    let mut filter = vec![number];
    for &call in TRACELESS {
        filter.extend([unless_equal_skip(call as u32, 1), allow]);
    }
    for (call, flags) in [(SYS_open, 1), (SYS_openat, 2)] {
        filter.extend([number, unless_equal_skip(call as u32, 3)]);
        filter.push(load(offset_of!(seccomp_data, args) + 8 * flags));
        filter.extend([instruction(BPF_JMP | BPF_JSET, 1, 0, WRITING as u32), allow]);
    }
    // Nothing but the server lives in its 4 GiB of the address space.
    filter.push(load(offset_of!(seccomp_data, instruction_pointer) + 4));
    filter.extend([unless_equal_skip((CODE.start >> 32) as u32, 1), allow]);
    filter.push(instruction(BPF_RET, 0, 0, SECCOMP_RET_TRAP));
    filter
}

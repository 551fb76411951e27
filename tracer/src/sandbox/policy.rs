//! Which system calls a confined program may make.
//!
//! This is a list of what is allowed, so that a call that Linux gains later is refused. What is
//! missing fails with ENOSYS, on which libraries fall back to older calls. That includes `clone3`,
//! `openat2` and io_uring, whose arguments a filter cannot see.

use std::collections::BTreeMap;

use libc::{EACCES, ENOTTY, EOPNOTSUPP, EPERM, c_int, c_long};

use super::kernel::Kernel;
use crate::process::Registers;
use crate::seccomp::Action::{self, Allow, Pretend, Refer, Refuse};
use crate::seccomp::{Case, Rule};

macro_rules! calls {
    ($($name:ident)*) => { &[$(libc::$name),*] };
}

/// Calls on files. Landlock guards those that change something by its path.
const FILES: &[c_long] = calls![
    SYS_read SYS_write SYS_pread64 SYS_pwrite64 SYS_readv SYS_writev SYS_preadv SYS_pwritev
    SYS_preadv2 SYS_pwritev2 SYS_lseek SYS_sendfile SYS_splice SYS_tee SYS_vmsplice
    SYS_copy_file_range SYS_readahead SYS_fadvise64 SYS_fsync SYS_fdatasync SYS_sync_file_range
    SYS_creat SYS_close SYS_close_range SYS_dup SYS_dup2 SYS_dup3 SYS_pipe
    SYS_pipe2 SYS_flock SYS_truncate SYS_ftruncate SYS_umask SYS_memfd_create
    SYS_stat SYS_fstat SYS_lstat SYS_newfstatat SYS_statx SYS_statfs SYS_fstatfs SYS_access
    SYS_faccessat SYS_faccessat2 SYS_readlink SYS_readlinkat SYS_getdents SYS_getdents64
    SYS_getxattr SYS_lgetxattr SYS_fgetxattr SYS_listxattr SYS_llistxattr SYS_flistxattr
    SYS_getcwd SYS_chdir SYS_fchdir SYS_mkdir SYS_mkdirat SYS_rmdir SYS_mknod SYS_mknodat
    SYS_rename SYS_renameat SYS_renameat2 SYS_link SYS_linkat SYS_unlink SYS_unlinkat SYS_symlink
    SYS_symlinkat SYS_inotify_init SYS_inotify_init1 SYS_inotify_add_watch SYS_inotify_rm_watch
];

/// `shmat` lets a subject reach the buffers of its recorder.
const MEMORY: &[c_long] = calls![
    SYS_brk SYS_mmap SYS_munmap SYS_mremap SYS_mprotect SYS_msync SYS_mincore SYS_madvise
    SYS_mlock SYS_mlock2 SYS_munlock SYS_mlockall SYS_munlockall SYS_mbind SYS_get_mempolicy
    SYS_set_mempolicy SYS_membarrier SYS_pkey_alloc SYS_pkey_free SYS_pkey_mprotect SYS_shmat
    SYS_shmdt
];

/// Landlock keeps `ptrace` and `process_vm_*` to processes inside. LeakSanitizer needs them.
const PROCESSES: &[c_long] = calls![
    SYS_fork SYS_vfork SYS_execve SYS_execveat SYS_exit SYS_exit_group SYS_wait4 SYS_waitid
    SYS_pidfd_open SYS_ptrace SYS_process_vm_readv SYS_process_vm_writev SYS_prctl SYS_arch_prctl
    SYS_personality SYS_seccomp SYS_landlock_create_ruleset SYS_landlock_add_rule
    SYS_landlock_restrict_self SYS_set_tid_address SYS_set_robust_list SYS_get_robust_list SYS_rseq
    SYS_getpid SYS_getppid SYS_gettid SYS_getpgrp SYS_getpgid SYS_getsid SYS_getuid SYS_geteuid
    SYS_getgid SYS_getegid SYS_getresuid SYS_getresgid SYS_getgroups SYS_setuid SYS_setgid
    SYS_setreuid SYS_setregid SYS_setresuid SYS_setresgid SYS_setfsuid SYS_setfsgid SYS_setgroups
    SYS_capget SYS_capset SYS_getrlimit SYS_setrlimit SYS_getrusage SYS_getpriority SYS_ioprio_get
    SYS_sched_yield SYS_sched_getaffinity SYS_sched_getparam SYS_sched_getscheduler
    SYS_sched_getattr SYS_sched_get_priority_max SYS_sched_get_priority_min
    SYS_sched_rr_get_interval SYS_getcpu SYS_uname SYS_sysinfo SYS_getrandom
];

const CLOCKS_AND_WAITING: &[c_long] = calls![
    SYS_time SYS_times SYS_gettimeofday SYS_clock_gettime SYS_clock_getres SYS_nanosleep
    SYS_clock_nanosleep SYS_alarm SYS_getitimer SYS_setitimer SYS_timer_create SYS_timer_settime
    SYS_timer_gettime SYS_timer_getoverrun SYS_timer_delete SYS_timerfd_create SYS_timerfd_settime
    SYS_timerfd_gettime SYS_futex SYS_futex_waitv SYS_poll SYS_ppoll SYS_select SYS_pselect6
    SYS_epoll_create SYS_epoll_create1 SYS_epoll_ctl SYS_epoll_wait SYS_epoll_pwait
    SYS_epoll_pwait2 SYS_eventfd SYS_eventfd2 SYS_pause SYS_restart_syscall SYS_rt_sigaction
    SYS_rt_sigprocmask SYS_rt_sigreturn SYS_rt_sigpending SYS_rt_sigtimedwait SYS_rt_sigsuspend
    SYS_sigaltstack SYS_signalfd SYS_signalfd4
];

/// On the sockets that a program can have, an address in a message leads nowhere outside.
const SOCKET_PAIRS: &[c_long] = calls![
    SYS_sendto SYS_sendmsg SYS_sendmmsg SYS_recvfrom SYS_recvmsg SYS_recvmmsg SYS_shutdown
    SYS_getsockname SYS_getpeername SYS_getsockopt SYS_setsockopt
];

const NETWORK: &[c_long] = calls![
    SYS_socket SYS_connect SYS_bind SYS_listen SYS_accept SYS_accept4
];

/// Changes that Landlock does not see.
const METADATA: &[c_long] = calls![
    SYS_chmod SYS_fchmod SYS_fchmodat SYS_chown SYS_fchown SYS_lchown SYS_fchownat SYS_utime
    SYS_utimes SYS_futimesat SYS_utimensat
];

/// Programs expect file systems without these. `fallocate` could fill a disk between two checks.
const UNSUPPORTED: &[c_long] = calls![
    SYS_setxattr SYS_lsetxattr SYS_fsetxattr SYS_removexattr SYS_lremovexattr SYS_fremovexattr
    SYS_fallocate
];

/// Everything stays in the one process group that can be killed at a stroke.
const PRETENDED: &[c_long] = calls![
    SYS_setsid SYS_setpgid SYS_setpriority SYS_ioprio_set SYS_sync SYS_syncfs
];

/// Calls that signal the process in their first argument.
pub(super) const SIGNALS: &[c_long] = calls![
    SYS_kill SYS_tkill SYS_tgkill SYS_rt_sigqueueinfo SYS_rt_tgsigqueueinfo
];

/// Calls that adjust the process in their first argument, where 0 is the caller.
pub(super) const ADJUSTMENTS: &[c_long] = calls![
    SYS_prlimit64 SYS_sched_setaffinity SYS_sched_setparam SYS_sched_setscheduler SYS_sched_setattr
];

/// Whether the supervisor may be asked about this call, which left alone never waits.
pub(crate) fn may_be_referred(call: &Registers) -> bool {
    let is_unnamed = |flags: u64| flags as c_int & libc::O_TMPFILE == libc::O_TMPFILE;
    match call.orig_rax as c_long {
        libc::SYS_open => is_unnamed(call.rsi),
        libc::SYS_openat => is_unnamed(call.rdx),
        libc::SYS_truncate => true,
        number => [METADATA, SIGNALS, ADJUSTMENTS]
            .iter()
            .any(|calls| calls.contains(&number)),
    }
}

/// The rule for each system call, by its number.
pub(super) fn rules(kernel: Kernel, has_own_network: bool) -> BTreeMap<c_long, Rule> {
    let mut rules = BTreeMap::new();
    let mut set = |calls: &[c_long], rule: Rule| {
        rules.extend(calls.iter().map(|&call| (call, rule.clone())));
    };
    for calls in [FILES, MEMORY, PROCESSES, CLOCKS_AND_WAITING, SOCKET_PAIRS] {
        set(calls, Allow.into());
    }
    if has_own_network {
        set(NETWORK, Allow.into());
        set(calls![SYS_socket], local_sockets_only());
        set(calls![SYS_connect], Refer.into());
    } else {
        set(NETWORK, Refuse(EACCES).into());
    }
    set(METADATA, Refer.into());
    set(UNSUPPORTED, Refuse(EOPNOTSUPP).into());
    set(PRETENDED, Pretend.into());
    set(ADJUSTMENTS, when(0, !0, &[0], Allow, Refer));
    set(calls![SYS_clone], no_new_namespaces());
    set(calls![SYS_socketpair], connected_pairs_only());
    set(calls![SYS_ioctl], harmless_ioctls_only());
    set(calls![SYS_fcntl], no_signals_from_descriptors());
    if kernel.guards_signals() {
        set(SIGNALS, Allow.into());
        set(calls![SYS_pidfd_send_signal], Allow.into());
    } else {
        set(SIGNALS, Refer.into());
    }
    if !kernel.guards_truncation() {
        set(calls![SYS_truncate], Refer.into());
    }
    set(calls![SYS_open], opening(kernel, 1));
    set(calls![SYS_openat], opening(kernel, 2));
    rules
}

fn when(argument: usize, mask: c_int, values: &[c_int], action: Action, otherwise: Action) -> Rule {
    let case = |&value: &c_int| Case::argument(argument, mask, value, action);
    let cases = values.iter().map(case).collect();
    Rule { cases, otherwise }
}

/// The other kinds of namespace need a capability, which only a new user namespace would give.
fn no_new_namespaces() -> Rule {
    when(0, libc::CLONE_NEWUSER, &[0], Allow, Refuse(EPERM))
}

/// One of a pair of datagram sockets could send to any address.
fn connected_pairs_only() -> Rule {
    let kind = !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
    let connected = [libc::SOCK_STREAM, libc::SOCK_SEQPACKET];
    let mut rule = when(1, kind, &connected, Allow, Refuse(EACCES));
    let other_family = when(0, !0, &[libc::AF_TIPC], Refuse(EACCES), Allow);
    rule.cases.splice(..0, other_family.cases);
    rule
}

/// The internet's families, which a network namespace keeps inside, and Unix sockets that must be
/// connected before they send.
fn local_sockets_only() -> Rule {
    let mut rule = when(
        0,
        !0,
        &[libc::AF_INET, libc::AF_INET6],
        Allow,
        Refuse(EACCES),
    );
    let beyond_unix = (1..8).map(|bit| Case::argument(0, 1 << bit, 1 << bit, Refuse(EACCES)));
    rule.cases
        .extend(beyond_unix.chain(connected_pairs_only().cases));
    rule
}

/// Many ioctls change a file or a terminal through a descriptor that is only open for reading.
fn harmless_ioctls_only() -> Rule {
    let harmless = [
        libc::TCGETS,
        libc::TCGETS2,
        libc::TIOCGWINSZ,
        libc::TIOCGPGRP,
        libc::FIONREAD,
        libc::FIONBIO,
        libc::FIOCLEX,
        libc::FIONCLEX,
    ];
    let harmless = harmless.map(|request| request as c_int);
    when(1, !0, &harmless, Allow, Refuse(ENOTTY))
}

/// A descriptor's owner is sent signals, and a lease stalls others who open the file.
fn no_signals_from_descriptors() -> Rule {
    const F_SETOWN_EX: c_int = 15;
    let commands = [libc::F_SETOWN, F_SETOWN_EX, libc::F_SETLEASE];
    when(1, !0, &commands, Refuse(EPERM), Allow)
}

/// The supervisor makes files without a name. `argument` holds the flags.
fn opening(kernel: Kernel, argument: usize) -> Rule {
    let mut rule = when(argument, libc::O_TMPFILE, &[libc::O_TMPFILE], Refer, Allow);
    if !kernel.guards_truncation() {
        rule.cases
            .extend(no_truncation_without_writing(argument).cases);
    }
    rule
}

/// O_TRUNC works in any access mode, and old Landlock looks only at the mode.
fn no_truncation_without_writing(argument: usize) -> Rule {
    let both = libc::O_ACCMODE | libc::O_TRUNC;
    let refused = [libc::O_RDONLY | libc::O_TRUNC, both];
    when(argument, both, &refused, Refuse(EACCES), Allow)
}

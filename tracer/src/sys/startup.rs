//! What a traced program inherits: the state that this process was started in, and its filter.

use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::errno::Errno;
use nix::sys::signal::SigSet;

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);
static WAS_CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

/// Runs before Rust's runtime, which ignores SIGPIPE and opens closed standard streams.
#[used]
#[unsafe(link_section = ".init_array")]
static LOOK_AT_START: extern "C" fn() = look_at_start;

extern "C" fn look_at_start() {
    // SAFETY: the calls only ask, and the structure is plain integers that outlive the call.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, ptr::null(), &mut action);
        SIGPIPE_WAS_IGNORED.store(action.sa_sigaction == libc::SIG_IGN, Relaxed);
        for (stream, was_closed) in (0..).zip(&WAS_CLOSED) {
            was_closed.store(libc::fcntl(stream, libc::F_GETFD) == -1, Relaxed);
        }
    }
}

/// Gives `command` the signal mask `blocked`, and the rest of what this process started with.
pub(crate) fn pass_on_start(command: &mut Command, blocked: SigSet) {
    let restore = move || {
        if SIGPIPE_WAS_IGNORED.load(Relaxed) {
            // SAFETY: installs no handler.
            unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
        }
        (0..3)
            .filter(|&stream| WAS_CLOSED[stream as usize].load(Relaxed))
            .for_each(close_inherited);
        Ok(blocked.thread_set_mask()?)
    };
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(restore) };
}

/// Makes `command` run under a seccomp filter.
pub(crate) fn filter_calls(command: &mut Command, filter: Vec<libc::sock_filter>) {
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(move || Ok(install_filter(&filter)?)) };
}

pub(super) fn install_filter(filter: &[libc::sock_filter]) -> nix::Result<()> {
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_ptr().cast_mut(),
    };
    // Without this flag, some kernels slow a filtered process with speculation barriers.
    let (mode, flags) = (
        libc::SECCOMP_SET_MODE_FILTER,
        libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW,
    );
    let set = || {
        // SAFETY: the kernel copies the program, which outlives the call.
        Errno::result(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) })
    };
    // Root needs no promise not to gain privileges, and its programs might notice one.
    set()
        .or_else(|_| nix::sys::prctl::set_no_new_privs().and_then(|()| set()))
        .map(drop)
}

/// Whether an open descriptor came from this process's parent: Rust opens its own close-on-exec.
pub(crate) fn is_inherited(descriptor: RawFd) -> bool {
    // SAFETY: the call only asks.
    unsafe { libc::fcntl(descriptor, libc::F_GETFD) == 0 }
}

pub(crate) fn close_inherited(descriptor: RawFd) {
    // SAFETY: no Rust object owns an inherited descriptor.
    unsafe { libc::close(descriptor) };
}

/// Takes `signal` if it is pending for this process, which must block it.
pub(crate) fn take_pending(signal: nix::sys::signal::Signal) -> bool {
    let (set, at_once) = (
        SigSet::from(signal),
        libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        },
    );
    // SAFETY: both pointers outlive the call.
    unsafe { libc::sigtimedwait(set.as_ref(), ptr::null_mut(), &at_once) > 0 }
}

/// Has `action` run when this process exits.
pub(crate) fn at_exit(action: extern "C" fn()) {
    // SAFETY: the function lives as long as the process.
    unsafe { libc::atexit(action) };
}

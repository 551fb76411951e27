//! Forking, waiting and the ptrace requests that `nix` lacks or limits to classic signals.

use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use nix::errno::Errno;
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;

/// Runs `child` in a new process, which exits with its result. Returns the process id.
pub(crate) fn fork_and_run(child: impl FnOnce() -> i32) -> io::Result<i32> {
    // SAFETY: the child never returns into the caller's frames. It may allocate, which glibc and
    // musl keep possible after a fork, and takes no lock that another thread holds for writing.
    match Errno::result(unsafe { libc::fork() })? {
        0 => {
            let status = catch_unwind(AssertUnwindSafe(child)).unwrap_or(libc::EXIT_FAILURE);
            // SAFETY: ends the process without running the parent's exit handlers.
            unsafe { libc::_exit(status) }
        }
        child => Ok(child),
    }
}

/// In a new child, waits for a byte from `parent`, and is killed if that dies first.
pub(crate) fn wait_for_release(parent: u32, pipe: &mut impl Read) -> bool {
    set_pdeathsig(Signal::SIGKILL).is_ok()
        && std::os::unix::process::parent_id() == parent
        && pipe.read_exact(&mut [0]).is_ok()
        && set_pdeathsig(None).is_ok()
}

/// Waits for `id`, or with -1 for any child or tracee of the calling thread alone.
pub(crate) fn wait(id: i32, flags: i32) -> io::Result<(i32, i32)> {
    let mut status = 0;
    let scope = if id == -1 { libc::__WNOTHREAD } else { 0 };
    // SAFETY: `status` outlives the call.
    let id =
        Errno::result(unsafe { libc::waitpid(id, &mut status, libc::__WALL | scope | flags) })?;
    Ok((id, status))
}

/// Makes a request whose only argument is a signal number.
pub(crate) fn restart(request: libc::c_uint, id: i32, signal: i32) -> io::Result<()> {
    // SAFETY: such a request takes no pointer.
    Errno::result(unsafe { libc::ptrace(request, id, 0usize, signal as usize) })?;
    Ok(())
}

/// The signals that a stopped thread blocks; bit 0 is signal 1.
pub(crate) fn signal_mask(id: i32) -> io::Result<u64> {
    let mut mask = 0u64;
    // SAFETY: the kernel writes as many bytes as it is told that `mask` has.
    Errno::result(unsafe {
        libc::ptrace(
            libc::PTRACE_GETSIGMASK,
            id,
            size_of::<u64>(),
            ptr::from_mut(&mut mask),
        )
    })?;
    Ok(mask)
}

pub(crate) fn set_signal_mask(id: i32, mask: u64) -> io::Result<()> {
    // SAFETY: the kernel reads as many bytes as it is told that `mask` has.
    Errno::result(unsafe {
        libc::ptrace(
            libc::PTRACE_SETSIGMASK,
            id,
            size_of::<u64>(),
            ptr::from_ref(&mask),
        )
    })?;
    Ok(())
}

/// What the kernel knows of a signal.
pub(crate) struct SignalInfo(pub libc::siginfo_t);

impl SignalInfo {
    /// The word of `siginfo_t` that is `si_addr` for a fault.
    const ADDRESS: usize = 2;

    pub(crate) fn code(&self) -> i32 {
        self.0.si_code
    }

    /// The process that sent it, if one did.
    pub(crate) fn sender(&self) -> Option<i32> {
        // SAFETY: `siginfo_t` is 128 initialised bytes, and these codes say that the field is a pid.
        matches!(self.code(), libc::SI_USER | libc::SI_TKILL | libc::SI_QUEUE)
            .then(|| unsafe { self.0.si_pid() })
    }

    pub(crate) fn fault_address(&mut self) -> &mut u64 {
        // SAFETY: `siginfo_t` is 128 initialised bytes, aligned for pointers.
        unsafe { &mut *ptr::from_mut(&mut self.0).cast::<u64>().add(Self::ADDRESS) }
    }
}

/// The address and the size of the head of a thread's list of robust futexes.
pub(crate) fn robust_list(id: i32) -> io::Result<[u64; 2]> {
    let (mut head, mut size) = (0u64, 0u64);
    // SAFETY: the kernel writes one word through each pointer, and both outlive the call.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_get_robust_list, id, &raw mut head, &raw mut size)
    })?;
    Ok([head, size])
}

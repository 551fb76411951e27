//! Hides the signals that a program ignores, and those that come while the sandbox decides.
//!
//! The kernel drops such a signal at once, unless the task is traced. Then it wakes the task, and
//! calls such as `epoll_wait` and `sigwaitinfo` fail with `EINTR` (ptrace(2), "BUGS").

use std::io;
use std::time::{Duration, Instant};

use super::Follower;
use super::signal::is_in_set;
use crate::process::{Registers, Thread};

const INTERRUPTED: u64 = -libc::EINTR as u64;
/// The kernel's `ERESTARTNOHAND`: make the call again, or fail with `EINTR` if a handler runs.
const RESTART: u64 = -514_i64 as u64;
/// `ERESTARTSYS`, which does that unless the handler has `SA_RESTART`, and `ERESTARTNOINTR`.
const RESTART_IF_ASKED: u64 = -512_i64 as u64;
const RESTART_ALWAYS: u64 = -513_i64 as u64;
const IGNORED_BY_DEFAULT: [i32; 3] = [libc::SIGCHLD, libc::SIGURG, libc::SIGWINCH];

/// When a task's present system call was first made again.
#[derive(Default)]
pub(super) struct Restarted(Option<Instant>);

impl Restarted {
    pub(super) fn awaits_result(&self) -> bool {
        self.0.is_some()
    }

    /// At the exit from a system call.
    pub(super) fn note_result(&mut self, thread: Thread) -> io::Result<()> {
        if self.awaits_result() && thread.registers()?.rax != INTERRUPTED {
            self.0 = None;
        }
        Ok(())
    }
}

impl Follower<'_> {
    /// Makes a system call go on, if only an ignored `signal` has ended it.
    pub(super) fn restart_call(&mut self, thread: Thread, signal: i32) -> io::Result<()> {
        let Some(task) = self.tasks.get_mut(&thread) else {
            return Ok(());
        };
        let registers = thread.registers()?;
        if registers.rax == RESTART_IF_ASKED && crate::sandbox::may_be_referred(&registers) {
            let rax = RESTART_ALWAYS;
            return thread.set_registers(&Registers { rax, ..registers });
        }
        let call = registers.orig_rax as i64;
        let since = task.restarted.0.take().unwrap_or_else(Instant::now);
        // The descriptor is gone even if `close` was interrupted.
        let has_failed = call >= 0 && call != libc::SYS_close && registers.rax == INTERRUPTED;
        if !has_failed || !is_ignored(thread, signal)? {
            return Ok(());
        }
        // Each restart waits the whole time again, so steady signals would starve an event loop.
        let is_over = epoll_timeout(&registers).is_some_and(|limit| since.elapsed() >= limit);
        task.restarted.0 = Some(since).filter(|_| !is_over);
        let rax = if is_over { 0 } else { RESTART };
        thread.set_registers(&Registers { rax, ..registers })
    }
}

fn is_ignored(thread: Thread, signal: i32) -> io::Result<bool> {
    Ok(is_in_set(thread, "SigIgn:", signal)?
        || IGNORED_BY_DEFAULT.contains(&signal) && !is_in_set(thread, "SigCgt:", signal)?)
}

fn epoll_timeout(registers: &Registers) -> Option<Duration> {
    let call = registers.orig_rax as i64;
    let milliseconds = u64::try_from(registers.r10 as i32).ok()?;
    [libc::SYS_epoll_wait, libc::SYS_epoll_pwait]
        .contains(&call)
        .then(|| Duration::from_millis(milliseconds))
}

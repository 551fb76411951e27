//! The one owner of `waitpid`: why a traced thread has stopped.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use super::{Resume, Thread};
use crate::sys::ptrace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Exited(i32),
    /// Ended by this signal.
    Killed(i32),
    /// This signal is about to be delivered.
    Signal(i32),
    /// At the entry to or the exit from a system call.
    Syscall,
    /// A seccomp filter asked for the tracer.
    Filtered,
    /// It has made a new thread or process.
    Spawned,
    Exec,
    /// Stopped by job control, with this signal.
    Group(i32),
    /// New, continued after job control, or interrupted by the tracer.
    Paused,
}

impl Stop {
    /// Decodes a wait status as ptrace(2) describes it under "Stopped states".
    fn from_status(status: i32) -> Self {
        if libc::WIFEXITED(status) {
            return Self::Exited(libc::WEXITSTATUS(status));
        }
        if libc::WIFSIGNALED(status) {
            return Self::Killed(libc::WTERMSIG(status));
        }
        match (status >> 16, libc::WSTOPSIG(status)) {
            (0, signal) if signal == libc::SIGTRAP | 0x80 => Self::Syscall,
            (0, signal) => Self::Signal(signal),
            (libc::PTRACE_EVENT_SECCOMP, _) => Self::Filtered,
            (libc::PTRACE_EVENT_EXEC, _) => Self::Exec,
            (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Self::Paused,
            (libc::PTRACE_EVENT_STOP, signal) => Self::Group(signal),
            _ => Self::Spawned,
        }
    }

    pub fn is_end(self) -> bool {
        matches!(self, Self::Exited(_) | Self::Killed(_))
    }
}

/// The stops of one thread, or of every child and tracee of the calling thread.
pub(crate) struct Stops {
    only: Option<Thread>,
    held: VecDeque<(Thread, Stop)>,
}

impl Stops {
    pub(crate) fn of(thread: Thread) -> Self {
        Self {
            only: Some(thread),
            held: VecDeque::new(),
        }
    }

    /// For a thread that has no children but the ones that it traces.
    pub(crate) fn of_all() -> Self {
        Self {
            only: None,
            held: VecDeque::new(),
        }
    }

    /// The next stop; `None` when nothing is left to wait for.
    pub(crate) fn next(&mut self) -> io::Result<Option<(Thread, Stop)>> {
        self.held
            .pop_front()
            .map_or_else(|| self.wait(0), |held| Ok(Some(held)))
    }

    /// The next stop of `thread`. Those of others wait for [`Self::next`]: waiting for one thread
    /// alone would hang if it is a dead leader whose other threads have not been reaped.
    pub(crate) fn next_of(&mut self, thread: Thread) -> io::Result<Stop> {
        let earlier = self.held.iter().position(|(held, _)| *held == thread);
        if let Some((_, stop)) = earlier.and_then(|index| self.held.remove(index)) {
            return Ok(stop);
        }
        while let Some((stopped, stop)) = self.wait(0)? {
            if stopped == thread {
                return Ok(stop);
            }
            self.held.push_back((stopped, stop));
        }
        Err(io::Error::from_raw_os_error(libc::ESRCH))
    }

    /// Waits for a stop or the deadline, and says whether [`Self::next`] has one. `waitpid` has no
    /// timeout, so this polls, and suits only short waits.
    pub(crate) fn wait_until(&mut self, deadline: Instant) -> io::Result<bool> {
        while self.held.is_empty() && Instant::now() < deadline {
            match self.wait(libc::WNOHANG)? {
                Some(stop) => self.held.push_back(stop),
                None => std::thread::sleep(Duration::from_micros(20)),
            }
        }
        Ok(!self.held.is_empty())
    }

    /// Runs `thread` to its next system call stop.
    pub(crate) fn run_to_syscall(&mut self, thread: Thread) -> io::Result<()> {
        self.run_to(thread, Resume::ToSyscall, Stop::Syscall)
    }

    /// Runs `thread`, which blocks signals, until it makes the stop `wanted`.
    pub(super) fn run_to(&mut self, thread: Thread, how: Resume, wanted: Stop) -> io::Result<()> {
        let mut was_stopped = false;
        loop {
            thread.resume(how, 0)?;
            match self.next_of(thread)? {
                stop if stop == wanted => break,
                Stop::Signal(libc::SIGSTOP) | Stop::Group(_) => was_stopped = true,
                Stop::Filtered | Stop::Paused => {}
                other => {
                    self.put_back(thread, other);
                    return Err(io::Error::from_raw_os_error(libc::ESRCH));
                }
            }
        }
        if was_stopped {
            nix::sys::signal::kill(thread.pid(), nix::sys::signal::SIGSTOP)?;
        }
        Ok(())
    }

    /// Leaves a stop for [`Self::next`].
    pub(crate) fn put_back(&mut self, thread: Thread, stop: Stop) {
        self.held.push_back((thread, stop));
    }

    /// Whether `thread` has been reaped already, so that its id may be another's by now.
    pub(crate) fn holds_end_of(&self, thread: Thread) -> bool {
        self.held
            .iter()
            .any(|(held, stop)| *held == thread && stop.is_end())
    }

    fn wait(&self, flags: i32) -> io::Result<Option<(Thread, Stop)>> {
        loop {
            match ptrace::wait(self.only.map_or(-1, |thread| thread.0), flags) {
                Ok((0, _)) => return Ok(None),
                Ok((id, status)) => return Ok(Some((Thread(id), Stop::from_status(status)))),
                Err(error) if error.raw_os_error() == Some(libc::ECHILD) => return Ok(None),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
}

//! What a tracer can do with one stopped thread.

use std::io;

use nix::sys::ptrace as nix_ptrace;
use nix::sys::ptrace::regset::NT_PRFPREG;
use nix::unistd::Pid;

use super::Registers;
use crate::sys::ptrace;

/// `PTRACE_EVENTMSG_SYSCALL_ENTRY` of `linux/ptrace.h`.
const SYSCALL_ENTRY: i64 = 1;

/// A traced thread, by its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Thread(pub i32);

/// How far a thread is let run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    Freely,
    ToSyscall,
    OneInstruction,
}

impl Thread {
    pub fn registers(self) -> io::Result<Registers> {
        Ok(nix_ptrace::getregs(self.pid())?)
    }

    /// The low and the high half of each XMM register.
    pub fn vectors(self) -> io::Result<[[u64; 2]; 16]> {
        let words = nix_ptrace::getregset::<NT_PRFPREG>(self.pid())?.xmm_space;
        let half =
            |index: usize| u64::from(words[2 * index + 1]) << 32 | u64::from(words[2 * index]);
        Ok(std::array::from_fn(|number| {
            [half(2 * number), half(2 * number + 1)]
        }))
    }

    pub fn set_vectors(self, vectors: [[u64; 2]; 16]) -> io::Result<()> {
        let mut registers = nix_ptrace::getregset::<NT_PRFPREG>(self.pid())?;
        let halves = vectors.as_flattened();
        registers.xmm_space =
            std::array::from_fn(|index| (halves[index / 2] >> (32 * (index % 2))) as u32);
        Ok(nix_ptrace::setregset::<NT_PRFPREG>(self.pid(), registers)?)
    }

    pub fn set_registers(self, registers: &Registers) -> io::Result<()> {
        Ok(nix_ptrace::setregs(self.pid(), *registers)?)
    }

    /// Lets it run, and delivers `signal` unless that is 0.
    pub fn resume(self, how: Resume, signal: i32) -> io::Result<()> {
        let request = match how {
            Resume::Freely => libc::PTRACE_CONT,
            Resume::ToSyscall => libc::PTRACE_SYSCALL,
            Resume::OneInstruction => libc::PTRACE_SINGLESTEP,
        };
        ptrace::restart(request, self.0, signal)
    }

    /// Leaves it stopped by job control until a SIGCONT comes.
    pub(crate) fn listen(self) -> io::Result<()> {
        ptrace::restart(libc::PTRACE_LISTEN, self.0, 0)
    }

    pub(crate) fn interrupt(self) -> io::Result<()> {
        Ok(nix_ptrace::interrupt(self.pid())?)
    }

    pub(crate) fn detach(self, signal: i32) -> io::Result<()> {
        ptrace::restart(libc::PTRACE_DETACH, self.0, signal)
    }

    /// After [`super::Stop::Spawned`], the new thread; after [`super::Stop::Exec`], the id that this one had.
    pub(crate) fn related(self) -> io::Result<Self> {
        Ok(Self(nix_ptrace::getevent(self.pid())? as i32))
    }

    pub(crate) fn signal_info(self) -> io::Result<ptrace::SignalInfo> {
        Ok(ptrace::SignalInfo(nix_ptrace::getsiginfo(self.pid())?))
    }

    pub(crate) fn set_signal_info(self, info: &ptrace::SignalInfo) -> io::Result<()> {
        Ok(nix_ptrace::setsiginfo(self.pid(), &info.0)?)
    }

    /// Whether a [`super::Stop::Syscall`] is at the entry.
    pub(crate) fn is_entering_syscall(self) -> io::Result<bool> {
        Ok(nix_ptrace::getevent(self.pid())? == SYSCALL_ENTRY)
    }

    /// Ends its whole process.
    pub(crate) fn kill(self) {
        // It fails only if the process has ended already.
        _ = nix::sys::signal::kill(self.pid(), nix::sys::signal::SIGKILL);
    }

    pub(super) fn pid(self) -> Pid {
        Pid::from_raw(self.0)
    }
}

/// Whether an operation failed because its thread has been killed, which can happen at any time.
pub(crate) fn is_gone(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::ESRCH)
}

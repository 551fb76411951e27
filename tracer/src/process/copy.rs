//! Makes a stopped process fork, so that the child is as if the tracer had started it.

use std::io;

use pathlode_binary::address::ProcessAddress;

use super::{Memory, Registers, Resume, Stop, Stopped, Thread};
use crate::sys::ptrace;

/// What glibc has told the kernel of a thread, and its `fork` tells it again for the child.
#[derive(Clone, Copy)]
pub(crate) struct ThreadRecord {
    id: ProcessAddress,
    robust_list: [u64; 2],
}

impl ThreadRecord {
    /// In glibc's `struct pthread`, the id lies two words before the head of the robust list.
    /// `None` if it is not there.
    pub(crate) fn of(thread: Thread, memory: &Memory) -> Option<Self> {
        let robust_list = ptrace::robust_list(thread.0).ok()?;
        let id = ProcessAddress(robust_list[0].checked_sub(16)?);
        (memory.read_word(id).ok()? as i32 == thread.0).then_some(Self { id, robust_list })
    }
}

impl Stopped<'_> {
    /// The copy is stopped where the thread is, and leads a process group. The thread must be the
    /// only one of its process, and be traced with its forks.
    pub(crate) fn copy_process(&mut self, record: Option<ThreadRecord>) -> io::Result<Thread> {
        let thread = self.thread;
        let (saved, mask) = (thread.registers()?, ptrace::signal_mask(thread.0)?);
        let sets_id = record.map_or(0, |_| libc::CLONE_CHILD_SETTID | libc::CLONE_CHILD_CLEARTID);
        let call = Registers {
            rip: self.memory.syscall_instruction()?.0,
            rax: libc::SYS_clone as u64,
            orig_rax: u64::MAX,
            rdi: (libc::CLONE_PARENT | libc::SIGCHLD | sets_id) as u64,
            rsi: 0,
            r10: record.map_or(0, |record| record.id.0),
            ..saved
        };
        ptrace::set_signal_mask(thread.0, u64::MAX)?;
        thread.set_registers(&call)?;
        self.stops.run_to_syscall(thread)?;
        thread.resume(Resume::ToSyscall, 0)?;
        let child = match self.stops.next_of(thread)? {
            Stop::Spawned => thread.related().and_then(|child| {
                self.stops.run_to_syscall(thread)?;
                Ok(child)
            }),
            Stop::Syscall => Err(io::Error::from_raw_os_error(
                -(thread.registers()?.rax as i32),
            )),
            other => {
                self.stops.put_back(thread, other);
                return Err(io::Error::from_raw_os_error(libc::ESRCH));
            }
        };
        thread.set_registers(&saved)?;
        ptrace::set_signal_mask(thread.0, mask)?;

        let child = child?;
        if self.stops.next_of(child)?.is_end() {
            return Err(io::Error::from_raw_os_error(libc::ESRCH));
        }
        let mut set_up = || {
            nix::unistd::setpgid(child.pid(), child.pid())?;
            child.set_registers(&saved)?;
            if let Some(record) = record {
                let (memory, stops) = (self.memory, &mut *self.stops);
                let mut stopped = Stopped {
                    thread: child,
                    memory,
                    stops,
                };
                stopped.syscall(libc::SYS_set_robust_list, &record.robust_list)?;
            }
            ptrace::set_signal_mask(child.0, mask)
        };
        set_up().inspect_err(|_| child.kill()).map(|()| child)
    }
}

//! Makes a stopped thread run a system call for the tracer.

use std::io;

use super::{Memory, Stops, Thread};
use crate::sys::ptrace;

/// A thread that is stopped outside a system call, and so can be made to run one.
pub(crate) struct Stopped<'a> {
    pub thread: Thread,
    pub memory: &'a Memory,
    pub stops: &'a mut Stops,
}

impl Stopped<'_> {
    /// Runs a system call in the thread and leaves its registers as they were.
    pub(crate) fn syscall(&mut self, number: i64, arguments: &[u64]) -> io::Result<u64> {
        let thread = self.thread;
        let saved = thread.registers()?;
        let mut r = saved;
        (r.rip, r.rax, r.orig_rax) = (
            self.memory.syscall_instruction()?.0,
            number as u64,
            u64::MAX,
        );
        let places = [
            &mut r.rdi, &mut r.rsi, &mut r.rdx, &mut r.r10, &mut r.r8, &mut r.r9,
        ];
        places
            .into_iter()
            .zip(arguments)
            .for_each(|(place, value)| *place = *value);
        let mask = ptrace::signal_mask(thread.0)?;
        ptrace::set_signal_mask(thread.0, u64::MAX)?;
        thread.set_registers(&r)?;
        self.stops.run_to_syscall(thread)?;
        self.stops.run_to_syscall(thread)?;
        let result = thread.registers()?.rax;
        thread.set_registers(&saved)?;
        ptrace::set_signal_mask(thread.0, mask)?;
        match (result as i64).wrapping_neg() {
            error @ 1..4096 => Err(io::Error::from_raw_os_error(error as i32)),
            _ => Ok(result),
        }
    }
}

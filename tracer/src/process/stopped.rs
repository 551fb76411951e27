//! Makes a stopped thread run a system call, a function or one instruction for the tracer.

use std::io;

use pathlode_binary::address::ProcessAddress;

use super::{Memory, Registers, Resume, Stop, Stops, Thread};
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

    /// Runs the thread from `registers` to a breakpoint or for one instruction, without signals.
    pub(crate) fn run_from(&mut self, registers: &Registers, how: Resume) -> io::Result<()> {
        let thread = self.thread;
        let mask = ptrace::signal_mask(thread.0)?;
        // The kernel would reset the action of a SIGTRAP that is blocked.
        ptrace::set_signal_mask(thread.0, !(1 << (libc::SIGTRAP - 1)))?;
        thread.set_registers(registers)?;
        self.stops
            .run_to(thread, how, Stop::Signal(libc::SIGTRAP))?;
        ptrace::set_signal_mask(thread.0, mask)
    }

    /// Calls `function` with six pointers for its results, and returns the first result. The thread
    /// must be at the breakpoint on the first instruction of another function, as `at` describes.
    pub(crate) fn ask(&mut self, at: &Registers, function: ProcessAddress) -> io::Result<u64> {
        let [rdi, rsi, rdx, rcx, r8, r9] = [1, 2, 3, 4, 5, 6].map(|word| at.rsp - 8 * word);
        let (rip, rsp) = (function.0, at.rsp - 64);
        self.memory
            .write(ProcessAddress(rsp), &at.rip.to_le_bytes())?;
        let call = Registers {
            rip,
            rsp,
            rdi,
            rsi,
            rdx,
            rcx,
            r8,
            r9,
            ..*at
        };
        self.run_from(&call, Resume::Freely)?;
        self.memory.read_word(ProcessAddress(rdi))
    }
}

//! Lets the real process run what the replay does not interpret.

use iced_x86::Instruction;
use pathlode_binary::address::ProcessAddress;
use pathlode_tracer::process::{Registers, Resume, Stop};

use super::Replay;
use crate::x86::{ARGUMENTS, Flags, RAX, RSP, SCRATCH};
use crate::{Term, libc};

const INT3: u8 = 0xcc;
const SIGTRAP: i32 = 5;
/// What one stop of the process costs, and one page that goes to and fro.
const STOP_WORK: u64 = 4000;
const PAGE_WORK: u64 = 400;

/// The general registers, by number.
fn numbered(real: &mut Registers) -> [&mut u64; 16] {
    let Registers {
        rax,
        rcx,
        rdx,
        rbx,
        rsp,
        rbp,
        rsi,
        rdi,
        r8,
        r9,
        r10,
        r11,
        r12,
        r13,
        r14,
        r15,
        ..
    } = real;
    [
        rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15,
    ]
}

impl<'a> Replay<'a> {
    /// Puts the process into the replay's state, about to run the instruction at `address`.
    fn hand_over(&mut self, address: u64) -> Option<()> {
        let terms = self.terms;
        self.memory.steps.work += STOP_WORK + PAGE_WORK * self.memory.hand_back()?;
        for (real, &value) in numbered(&mut self.real)
            .into_iter()
            .zip(&self.cpu.registers)
        {
            *real = terms.sample(value);
        }
        (self.real.rip, self.real.eflags) =
            (address, self.cpu.flags.to_register(terms, self.real.eflags));
        let thread = self.memory.tracee.thread();
        thread.set_registers(&self.real).ok()?;
        thread
            .set_vectors(
                self.cpu
                    .vectors
                    .map(|halves| halves.map(|half| terms.sample(half))),
            )
            .ok()
    }

    /// Takes the registers of the stopped process. One that `may_be_kept` and has not changed keeps its term.
    pub(super) fn take_over(&mut self, may_be_kept: impl Fn(Option<usize>) -> bool) -> Option<u64> {
        let (terms, thread) = (self.terms, self.memory.tracee.thread());
        let update = |number, term: &mut Term, value| {
            if !may_be_kept(number) || terms.sample(*term) != value {
                *term = Term::word(value);
            }
        };
        self.real = thread.registers().ok()?;
        for (number, (term, real)) in self
            .cpu
            .registers
            .iter_mut()
            .zip(numbered(&mut self.real))
            .enumerate()
        {
            update(Some(number), term, *real);
        }
        for (term, &real) in self
            .cpu
            .vectors
            .as_flattened_mut()
            .iter_mut()
            .zip(thread.vectors().ok()?.as_flattened())
        {
            update(None, term, real);
        }
        self.cpu.flags = Flags::from_register(self.real.eflags);
        self.memory.thread_pointer = self.real.fs_base;
        Some(self.real.rip)
    }

    /// Gives the address of the next instruction.
    pub(super) fn step_natively(&mut self, instruction: &Instruction) -> Option<u64> {
        // The upper halves of the vectors are not handed over.
        let is_wide = (0..instruction.op_count()).any(|it| instruction.op_register(it).is_ymm());
        (!is_wide).then_some(())?;
        self.hand_over(instruction.ip().wrapping_add(self.memory.bias))?;
        (self.memory.tracee.resume(Resume::OneInstruction, 0).ok()? == Stop::Signal(SIGTRAP))
            .then_some(())?;
        self.take_over(|_| true)
    }

    /// Does the call that has just got to `entry`, and gives the address that it returns to.
    pub(super) fn call_outside(&mut self, name: &'a str, entry: u64) -> Option<u64> {
        let (terms, arguments) = (
            self.terms,
            ARGUMENTS.map(|register| self.cpu.registers[register]),
        );
        self.memory.is_inexact = false;
        let summary = self
            .constants
            .get(name)
            .copied()
            .or_else(|| libc::summarise(terms, &mut self.memory, name, arguments));
        // A summary reads ahead, where there may be no memory.
        let is_exact = !std::mem::take(&mut self.memory.has_crashed) && !self.memory.is_inexact;
        if let Some(result) = summary.filter(|_| is_exact) {
            self.cpu.registers[RAX] = terms.zext(result, 64);
            return Some(self.pop());
        }
        let back = terms.sample(self.memory.read(terms.sample(self.cpu.registers[RSP]), 8)?);
        self.hand_over(entry)?;
        self.run_until(back)?;
        self.cpu.forget_rare();
        self.take_over(|number| number.is_some_and(|number| !SCRATCH.contains(&number)))?;
        if name == "__errno_location" || name.starts_with("__ctype_") {
            self.constants.insert(name, self.cpu.registers[RAX]);
        }
        let delivered = self.streams.after_call(
            &mut self.memory,
            name,
            arguments.map(|argument| terms.sample(argument)),
            self.real.rax,
        );
        self.cpu.registers[RAX] = delivered.unwrap_or(self.cpu.registers[RAX]);
        Some(back)
    }

    /// Watches the system calls on the way for reads of the input.
    fn run_until(&mut self, address: u64) -> Option<()> {
        let (place, mut original, mut signal) = (ProcessAddress(address), [0], 0);
        self.memory
            .tracee
            .memory()
            .read(place, &mut original)
            .ok()?;
        self.memory.tracee.memory().write(place, &[INT3]).ok()?;
        let mut is_inside = false;
        loop {
            self.memory.steps.work += STOP_WORK / 2;
            let stop = self
                .memory
                .tracee
                .resume(Resume::ToSyscall, std::mem::take(&mut signal))
                .ok()?;
            (!stop.is_end() && stop != Stop::Exec && !self.deadline.has_passed()).then_some(())?;
            let registers = self.memory.tracee.registers().ok()?;
            match stop {
                Stop::Signal(SIGTRAP) if registers.rip == address + 1 => break,
                Stop::Signal(other) => signal = other,
                Stop::Syscall if is_inside => {
                    self.streams.after_syscall(&mut self.memory, &registers)
                }
                _ => {}
            }
            is_inside ^= stop == Stop::Syscall;
        }
        self.memory.tracee.memory().write(place, &original).ok()
    }
}

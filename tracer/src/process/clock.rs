//! Runs a program with clocks that show another day, and that leap ahead at each look.

use std::collections::BTreeMap;
use std::io;
use std::process::Command;

use nix::sys::ptrace::Options;
use pathlode_binary::address::ProcessAddress;

use super::{Memory, Registers, Resume, SpawnError, Stop, Stops, Thread, spawn};
use crate::format::Status;
use crate::seccomp::{self, Action, Rule};

/// It changes the year, the month, the weekday and every smaller field. It goes back, since a wait
/// until a time that is far ahead would never end.
const SECONDS_BACK: u64 = ((431 * 24 + 7) * 60 + 23) * 60 + 41;
/// So that no duration comes out as it really was. The looks after these many add nothing.
const MOST_LEAPS: u64 = 64;

/// Calls `started` with its process id, and returns when its last process has ended. The calling
/// thread must have no other children.
pub fn run_with_other_clocks(
    mut command: Command,
    started: impl FnOnce(i32),
) -> Result<Status, SpawnError> {
    let calls = [
        libc::SYS_time,
        libc::SYS_gettimeofday,
        libc::SYS_clock_gettime,
    ];
    let rules = BTreeMap::from(calls.map(|call| (call, Rule::from(Action::Trace))));
    crate::sys::startup::filter_calls(&mut command, seccomp::compile(&rules, Action::Allow));
    let options = Options::PTRACE_O_TRACECLONE
        | Options::PTRACE_O_TRACEFORK
        | Options::PTRACE_O_TRACEVFORK
        | Options::PTRACE_O_TRACESECCOMP;
    let (program, first) = spawn(&mut command, options)?;
    drop(command);
    started(program.0);
    let (mut stops, mut status, mut leaps) = (Stops::of_all(), Status::Interrupted, 0);
    stops.put_back(program, first);
    while let Some((thread, stop)) = stops.next()? {
        // What fails here fails for a thread that has been killed, or that hides its memory.
        match stop {
            Stop::Exited(code) if thread == program => status = Status::Exited(code as u8),
            Stop::Killed(signal) if thread == program => status = Status::Signalled(signal as u8),
            Stop::Exec => _ = hide_vdso(thread),
            Stop::Syscall => {
                leaps = MOST_LEAPS.min(leaps + 1);
                _ = shift(thread, leaps);
            }
            _ => {}
        }
        _ = match stop {
            Stop::Exited(_) | Stop::Killed(_) => continue,
            Stop::Group(_) => thread.listen(),
            Stop::Signal(signal) => thread.resume(Resume::Freely, signal),
            Stop::Filtered => thread.resume(Resume::ToSyscall, 0),
            _ => thread.resume(Resume::Freely, 0),
        };
    }
    Ok(status)
}

/// Without the vDSO, the C library asks the kernel for the time. The auxiliary vector follows
/// `argc`, `argv` and `envp` on the new stack (System V ABI, section 3.4.1).
fn hide_vdso(thread: Thread) -> io::Result<()> {
    let (memory, stack) = (Memory::open(thread)?, thread.registers()?.rsp);
    let word = |index: u64| memory.read_word(ProcessAddress(stack + 8 * index));
    let mut index = word(0)? + 2;
    while word(index)? != 0 {
        index += 1;
    }
    index += 1;
    while ![libc::AT_NULL, libc::AT_SYSINFO_EHDR].contains(&word(index)?) {
        index += 2;
    }
    match word(index)? {
        libc::AT_NULL => Ok(()),
        _ => memory.write(
            ProcessAddress(stack + 8 * index),
            &libc::AT_IGNORE.to_le_bytes(),
        ),
    }
}

/// Changes the seconds that a call has just given.
fn shift(thread: Thread, leaps: u64) -> io::Result<()> {
    let (registers, memory) = (thread.registers()?, Memory::open(thread)?);
    let call = registers.orig_rax as i64;
    let (place, is_date) = match (call, registers.rdi as i32) {
        (
            libc::SYS_clock_gettime,
            libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE | libc::CLOCK_TAI,
        ) => (registers.rsi, true),
        (libc::SYS_clock_gettime, _) => (registers.rsi, false),
        _ => (registers.rdi, true),
    };
    let shifted = |seconds: u64| {
        seconds
            .wrapping_add(leaps)
            .wrapping_sub(SECONDS_BACK * u64::from(is_date))
    };
    if registers.rax.cast_signed() < 0 {
        return Ok(());
    }
    if place != 0 {
        let place = ProcessAddress(place);
        memory.write(place, &shifted(memory.read_word(place)?).to_le_bytes())?;
    }
    match call {
        libc::SYS_time => thread.set_registers(&Registers {
            rax: shifted(registers.rax),
            ..registers
        }),
        _ => Ok(()),
    }
}

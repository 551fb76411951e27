//! Runs a program with another umask, and with clocks that show another day and leap at each look.

use std::collections::BTreeMap;
use std::io;
use std::mem::offset_of;
use std::time::UNIX_EPOCH;

use libc::{stat, statx};
use pathlode_binary::address::ProcessAddress;

use super::{
    Invocation, Memory, Registers, Resume, Setup, SpawnError, Stop, Stops, Thread, spawn_test,
};
use crate::format::Status;
use crate::seccomp::{self, Action, Rule};

/// It changes the year, the month, the weekday and every smaller field. It goes back, since a wait
/// until a time that is far ahead would never end.
const SECONDS_BACK: u64 = ((431 * 24 + 7) * 60 + 23) * 60 + 41;
/// So that no duration comes out as it really was. The looks after these many add nothing.
const MOST_LEAPS: u64 = 64;

const CLOCKS: [i64; 3] = [
    libc::SYS_time,
    libc::SYS_gettimeofday,
    libc::SYS_clock_gettime,
];
const STATS: [i64; 5] = [
    libc::SYS_stat,
    libc::SYS_lstat,
    libc::SYS_fstat,
    libc::SYS_newfstatat,
    libc::SYS_statx,
];

/// Calls `started` with its process id, and returns when its last process has ended. The calling
/// thread must have no other children. Each `round` has a time of its own.
///
/// Also says whether chance had a way in: by a clock, random bytes, or a further thread or process.
pub fn run_elsewhere(
    invocation: &Invocation,
    (outputs, mut setup): (Vec<io::PipeWriter>, Setup),
    round: u64,
    started: impl FnOnce(i32),
) -> Result<(Status, bool), SpawnError> {
    let calls = CLOCKS.into_iter().chain(STATS).chain([libc::SYS_getrandom]);
    let mut clocks = Clocks {
        start: UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        back: SECONDS_BACK + round * (SECONDS_BACK / 16),
        leaps: 0,
    };
    setup.flipped_umask = 0o024;
    let rules = BTreeMap::from_iter(calls.map(|call| (call, Rule::from(Action::Trace))));
    setup.filter = seccomp::compile(&rules, Action::Allow);
    let (program, first) = spawn_test(invocation, &outputs, super::FOLLOW_ALL, setup)?;
    drop(outputs);
    started(program.0);
    let (mut stops, mut status, mut has_chance) = (Stops::of_all(), Status::Interrupted, false);
    stops.put_back(program, first);
    while let Some((thread, stop)) = stops.next()? {
        has_chance |= thread != program;
        // What fails here fails for a thread that has been killed, or that hides its memory.
        match stop {
            Stop::Exited(code) if thread == program => status = Status::Exited(code as u8),
            Stop::Killed(signal) if thread == program => status = Status::Signalled(signal as u8),
            Stop::Exec => _ = hide_vdso(thread),
            Stop::Syscall => has_chance |= clocks.after_call(thread).unwrap_or(false),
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
    Ok((status, has_chance))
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

struct Clocks {
    /// When the run really began, in seconds since 1970.
    start: u64,
    back: u64,
    leaps: u64,
}

impl Clocks {
    /// Changes the times that a call has just given. Says whether it is a source of chance.
    fn after_call(&mut self, thread: Thread) -> io::Result<bool> {
        let (registers, memory) = (thread.registers()?, Memory::open(thread)?);
        match registers.orig_rax as i64 {
            _ if registers.rax.cast_signed() < 0 => Ok(false),
            // glibc's `malloc` takes eight bytes in every program.
            libc::SYS_getrandom => {
                Ok((registers.rsi, registers.rdx) != (8, libc::GRND_NONBLOCK.into()))
            }
            call if STATS.contains(&call) => {
                self.shift_file_times(&registers, &memory).map(|()| false)
            }
            _ => self.shift_clock(thread, registers, &memory).map(|()| true),
        }
    }

    fn shift_clock(
        &mut self,
        thread: Thread,
        registers: Registers,
        memory: &Memory,
    ) -> io::Result<()> {
        let call = registers.orig_rax as i64;
        let (place, back) = match (call, registers.rdi as i32) {
            (
                libc::SYS_clock_gettime,
                libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE | libc::CLOCK_TAI,
            ) => (registers.rsi, self.back),
            (libc::SYS_clock_gettime, _) => (registers.rsi, 0),
            _ => (registers.rdi, self.back),
        };
        self.leaps = MOST_LEAPS.min(self.leaps + 1);
        let shifted = |seconds: u64| seconds.wrapping_add(self.leaps).wrapping_sub(back);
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

    /// Those that the kernel has just stamped. A suite gives its inputs whole seconds.
    fn shift_file_times(&self, registers: &Registers, memory: &Memory) -> io::Result<()> {
        let of_stat = [
            offset_of!(stat, st_atime),
            offset_of!(stat, st_mtime),
            offset_of!(stat, st_ctime),
        ];
        let of_statx = [
            offset_of!(statx, stx_atime),
            offset_of!(statx, stx_btime),
            offset_of!(statx, stx_ctime),
            offset_of!(statx, stx_mtime),
        ];
        let (buffer, offsets) = match registers.orig_rax as i64 {
            libc::SYS_statx => (registers.r8, &of_statx[..]),
            libc::SYS_newfstatat => (registers.rdx, &of_stat[..]),
            _ => (registers.rsi, &of_stat[..]),
        };
        for &offset in offsets {
            let word = |at: u64| memory.read_word(ProcessAddress(buffer + offset as u64 + at));
            let (seconds, nanoseconds) = (word(0)?, word(8)?);
            if nanoseconds != 0 && seconds.abs_diff(self.start) < 3600 {
                memory.write(
                    ProcessAddress(buffer + offset as u64),
                    &seconds.wrapping_sub(self.back).to_le_bytes(),
                )?;
            }
        }
        Ok(())
    }
}

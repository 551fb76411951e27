//! Delivers a signal as if the program had no probes.
//!
//! A handler must find the original address in its context, or unwinding from it fails, and must
//! not find a probe half done. So the thread is settled and moved to the old code first, and moved
//! back to the cache when `rt_sigreturn` has restored that context.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use pathlode_binary::address::{FileAddress, ProcessAddress};
use rustc_hash::FxHashMap;

use super::Follower;
use super::space::Space;
use crate::process::{Registers, Thread};
use crate::record::slot::Slot;

const FAULTS: [i32; 5] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
];

/// The places at which a task's running handlers have interrupted it, by stack pointer: the
/// address that the handler sees, and the one to go on from.
#[derive(Clone, Default)]
pub(super) struct Interrupted(FxHashMap<u64, (u64, u64)>);

impl Interrupted {
    pub(super) fn awaits_return(&self) -> bool {
        !self.0.is_empty()
    }

    /// After `rt_sigreturn`. The handler may have changed the address, to skip an instruction.
    pub(super) fn returned(
        &mut self,
        thread: Thread,
        registers: Registers,
        space: &Space,
    ) -> io::Result<()> {
        let rip = match self.0.remove(&registers.rsp) {
            Some((shown, real)) if shown == registers.rip => Some(real),
            _ => space
                .redirect(ProcessAddress(registers.rip))
                .map(|address| address.0),
        };
        rip.map_or(Ok(()), |rip| {
            thread.set_registers(&Registers { rip, ..registers })
        })
    }
}

impl Follower<'_> {
    /// Returns the signal to deliver, or 0 for a breakpoint of ours.
    pub(super) fn signal(&mut self, thread: Thread, signal: i32) -> io::Result<i32> {
        let Some(space) = self.tasks.get(&thread).and_then(|task| task.space.clone()) else {
            return Ok(signal);
        };
        let mut space = space.borrow_mut();
        let mut registers = thread.registers()?;
        let mut info = thread.signal_info()?;
        if signal == libc::SIGTRAP && info.code() == libc::SI_KERNEL {
            let breakpoint = ProcessAddress(registers.rip.wrapping_sub(1));
            if space
                .loader_hook
                .as_ref()
                .is_some_and(|hook| hook.address == breakpoint)
            {
                return self
                    .libraries_changed(thread, &mut space, registers)
                    .map(|()| 0);
            }
            if let Some(hook) = space
                .breakpoints
                .iter()
                .find(|b| b.address == breakpoint)
                .cloned()
            {
                registers.rip = breakpoint.0;
                return self
                    .hook_entered(thread, &mut space, &hook, registers)
                    .map(|()| 0);
            }
            if let Some(address) = space.redirect(breakpoint) {
                return thread
                    .set_registers(&Registers {
                        rip: address.0,
                        ..registers
                    })
                    .map(|()| 0);
            }
        }
        let is_fault = FAULTS.contains(&signal) && info.code() > 0;
        if !is_fault && self.postpone(thread, signal, &info, &registers)? {
            return Ok(signal);
        }
        let Some(task) = self.tasks.get_mut(&thread) else {
            return Ok(signal);
        };
        let stopped_at = registers.rip;
        let Some((original, shown)) = task
            .slot
            .as_ref()
            .and_then(|slot| space.settle(&mut registers, slot))
        else {
            return Ok(signal);
        };
        if is_in_set(thread, "SigCgt:", signal)? {
            task.interrupted
                .0
                .insert(registers.rsp, (shown.0, registers.rip));
        } else if !is_fault {
            return Ok(signal);
        } else if task.process == self.program {
            self.fatal = Some((signal, original));
        }
        if is_fault && *info.fault_address() == stopped_at {
            *info.fault_address() = shown.0;
            thread.set_signal_info(&info)?;
        }
        thread.set_registers(&Registers {
            rip: shown.0,
            ..registers
        })?;
        Ok(signal)
    }
}

impl Space {
    /// Takes `registers` out of any probe, and gives the original address that they are at.
    pub(super) fn settle(
        &self,
        registers: &mut Registers,
        slot: &Slot,
    ) -> Option<(FileAddress, ProcessAddress)> {
        self.loaded.iter().find_map(|binary| {
            let (image, place) = (&binary.prepared.image, binary.place);
            image.settle(place, registers, |offset| slot.word(offset).load(Relaxed));
            let original = image.original(place, ProcessAddress(registers.rip))?;
            Some((original, place.bias.to_process(original)))
        })
    }
}

/// Whether `signal` is in one of the sets that the status file of proc(5) lists.
pub(super) fn is_in_set(thread: Thread, field: &str, signal: i32) -> io::Result<bool> {
    let set = u64::from_str_radix(&thread.proc_field("status", field)?, 16)
        .map_err(|_| io::ErrorKind::InvalidData)?;
    Ok(set >> (signal - 1) & 1 == 1)
}

//! Lets go of a process just before LeakSanitizer stops its threads with a ptrace of its own.
//!
//! The probes need no tracer, so the process is still recorded afterwards.

use std::io;

use super::Follower;
use super::space::Space;
use crate::process::{Registers, Stop, Thread};
use crate::record::sink::Message;

/// Whether this system call makes the task that will do the stopping.
pub(super) fn begins(entry: &Registers) -> bool {
    entry.orig_rax == libc::SYS_clone as u64 && entry.rdi & libc::CLONE_UNTRACED as u64 != 0
}

impl Follower<'_> {
    /// Detaches every thread of the process, and `thread`, which is stopped, last.
    pub(super) fn let_go(&mut self, thread: Thread, space: &Space) -> io::Result<()> {
        space.remove_loader_hook()?;
        for breakpoint in &space.breakpoints {
            space
                .memory
                .write(breakpoint.address, &breakpoint.untraced)?;
        }
        let process = self.tasks[&thread].process;
        let others = self
            .tasks
            .iter()
            .filter(|(other, task)| task.process == process && **other != thread);
        for other in others.map(|(other, _)| *other).collect::<Vec<_>>() {
            // A leader that has ended before its threads never stops again.
            let is_alive = other
                .proc_field("status", "State:")
                .is_ok_and(|state| !state.starts_with('Z'));
            if is_alive && other.interrupt().is_ok() {
                match self.stops.next_of(other)? {
                    stop if stop.is_end() => self.stops.put_back(other, stop),
                    Stop::Signal(signal) => self.detach(other, signal, space),
                    _ => self.detach(other, 0, space),
                }
            }
        }
        self.detach(thread, 0, space);
        if process != self.program {
            self.control.remove(process);
        }
        Ok(())
    }

    fn detach(&mut self, thread: Thread, signal: i32, space: &Space) {
        let Some(mut task) = self.tasks.remove(&thread) else {
            return;
        };
        self.end_respite(thread);
        let failures = std::mem::take(&mut task.failures).finish(space, None);
        self.outbox.send(Message::Failures(failures));
        // These fail only if the thread has been killed.
        if let (Some(slot), Ok(mut registers)) = (&task.slot, thread.registers()) {
            space.settle(&mut registers, slot);
            _ = thread.set_registers(&registers);
            self.outbox.send(Message::TaskLetGo(task.id(thread)));
        }
        _ = thread.detach(signal);
    }
}

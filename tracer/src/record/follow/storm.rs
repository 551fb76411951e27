//! Keeps a thread moving when signals come faster than ptrace can deliver them.
//!
//! Otherwise the next signal is pending whenever a handler returns, and the thread never runs its
//! own code again. So now and then a signal is made to come later: it is blocked for a short
//! respite, which ends before any system call, where the program could notice.

use std::io;
use std::time::{Duration, Instant};

use super::Follower;
use crate::process::{Registers, Thread};
use crate::sys::ptrace::{self, SignalInfo};

/// A few times what one delivery costs.
const QUICK: Duration = Duration::from_micros(400);
const STREAK: u32 = 4;
const RESPITE: Duration = Duration::from_micros(500);
/// Real-time signals queue up, and putting one back would change their order.
const FIRST_REAL_TIME: i32 = 32;

/// The signals that a task has had lately.
#[derive(Default)]
pub(super) struct Storm {
    /// When the last one came, and at which address.
    last: Option<(Instant, u64)>,
    streak: u32,
}

pub(super) struct Respite {
    /// `None` once the thread has been told to stop.
    until: Option<Instant>,
    own_mask: u64,
}

impl Follower<'_> {
    /// Whether `signal` is now blocked, so that the kernel puts it back instead of delivering it.
    pub(super) fn postpone(
        &mut self,
        thread: Thread,
        signal: i32,
        info: &SignalInfo,
        registers: &Registers,
    ) -> io::Result<bool> {
        let Some(task) = self.tasks.get_mut(&thread) else {
            return Ok(false);
        };
        let (storm, process, now) = (&mut task.storm, task.process, Instant::now());
        let is_quick = storm
            .last
            .replace((now, registers.rip))
            .is_some_and(|(then, at)| at == registers.rip || now - then < QUICK);
        storm.streak = if is_quick { storm.streak + 1 } else { 0 };
        // POSIX has a signal delivered before the call that raised or unblocked it returns.
        let ends_syscall = registers.orig_rax as i64 >= 0;
        if storm.streak <= STREAK || signal >= FIRST_REAL_TIME || ends_syscall {
            return Ok(false);
        }
        storm.streak = 0;
        if info.sender() == Some(process.0) && thread.proc_field("status", "Threads:")? == "1" {
            return Ok(false);
        }
        let own_mask = ptrace::signal_mask(thread.0)?;
        ptrace::set_signal_mask(thread.0, own_mask | 1 << (signal - 1))?;
        self.respites.insert(
            thread,
            Respite {
                until: Some(now + RESPITE),
                own_mask,
            },
        );
        Ok(true)
    }

    /// At any stop of `thread`.
    pub(super) fn end_respite(&mut self, thread: Thread) {
        // It fails only if the thread has been killed.
        _ = self
            .respites
            .remove(&thread)
            .map(|respite| ptrace::set_signal_mask(thread.0, respite.own_mask));
    }

    /// Stops each thread whose respite is over, unless some task stops by itself before that.
    pub(super) fn wait_out_respites(&mut self) -> io::Result<()> {
        while let Some(next) = self
            .respites
            .values()
            .filter_map(|respite| respite.until)
            .min()
        {
            let has_stop = self.stops.wait_until(next)?;
            for (thread, respite) in &mut self.respites {
                if respite
                    .until
                    .take_if(|until| *until <= Instant::now())
                    .is_some()
                {
                    _ = thread.interrupt();
                }
            }
            if has_stop {
                break;
            }
        }
        Ok(())
    }
}

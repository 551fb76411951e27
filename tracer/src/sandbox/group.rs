//! The process group of one confined command, which dies when its handle does.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

use nix::errno::Errno;
use nix::unistd::{Pid, getpgid};

use crate::sys::confinement;

/// A confined command and its descendants.
pub(super) struct Group {
    pub id: Pid,
    pub listener: OwnedFd,
    pub started: Instant,
    /// A pipe that makes the kernel kill the group when it is written to or closed. Unlike
    /// `killpg`, it works when we are killed ourselves, and cannot hit a reused id.
    switch: (PipeReader, PipeWriter),
}

impl Group {
    pub(super) fn new(id: Pid, listener: OwnedFd) -> io::Result<Self> {
        let switch = io::pipe()?;
        // Both ends, since either may be closed first.
        confinement::kill_on_activity(switch.0.as_fd(), id)?;
        confinement::kill_on_activity(switch.1.as_fd(), id)?;
        Ok(Self {
            id,
            listener,
            started: Instant::now(),
            switch,
        })
    }

    /// Checks that a process, thread or negated group id, as `kill` takes it, means only members.
    pub(super) fn check_target(&self, target: i32) -> nix::Result<()> {
        let inside = match target {
            0 => true,
            1.. => getpgid(Some(Pid::from_raw(target)))? == self.id,
            _ => target == -self.id.as_raw() && target != -1,
        };
        inside.then_some(()).ok_or(Errno::EPERM)
    }

    pub(super) fn kill(&self) {
        // The write cannot block, and fails only after thousands of earlier ones.
        let _ = (&self.switch.1).write(&[0]);
    }
}

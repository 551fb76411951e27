//! Times a run in a way that a busy machine does not upset.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::{Error, Result};

/// How often a run that has not ended is looked at.
pub(super) const TICK: Duration = Duration::from_millis(10);
/// However long a run waits for a core, this part of the wall time counts, so that it ends.
const LEAST_SHARE: u32 = 100;
const MAX_TASKS: usize = 256;

/// Does `work`, while another thread calls `look` at every tick.
pub(super) fn while_ticking<T>(
    mut look: impl FnMut() + Send,
    work: impl FnOnce() -> T,
) -> Result<T> {
    thread::scope(|scope| {
        let (done, finished) = mpsc::channel::<()>();
        let tick = move || {
            while finished.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                look();
            }
        };
        let started = thread::Builder::new().spawn_scoped(scope, tick);
        started.map_err(Error::system("start a thread"))?;
        let result = work();
        drop(done);
        Ok(result)
    })
}

/// The time that a process and its descendants have spent running, or all asleep. Time spent
/// waiting for a core, a disk or the tracer does not count.
pub(super) struct RunClock {
    process: i32,
    looked: Instant,
    running: Duration,
    elapsed: Duration,
}

impl RunClock {
    pub(super) fn start(process: i32) -> Self {
        Self {
            process,
            looked: Instant::now(),
            running: survey(process).0,
            elapsed: Duration::ZERO,
        }
    }

    pub(super) fn elapsed(&mut self) -> Duration {
        let wall = std::mem::replace(&mut self.looked, Instant::now()).elapsed();
        let (running, is_awake) = survey(self.process);
        let ran = running.saturating_sub(std::mem::replace(&mut self.running, running));
        // If we were kept waiting ourselves, it may have fallen asleep only just now.
        self.elapsed += if is_awake {
            ran.clamp(wall / LEAST_SHARE, wall)
        } else {
            wall.min(2 * TICK)
        };
        self.elapsed
    }
}

/// The processor time of all tasks beneath `root`, and whether any of them could go on.
fn survey(root: i32) -> (Duration, bool) {
    let (mut running, mut is_awake) = (Duration::ZERO, false);
    let (mut processes, mut room) = (vec![root.to_string()], MAX_TASKS);
    while let Some(process) = processes.pop() {
        for task in fs::read_dir(format!("/proc/{process}/task"))
            .into_iter()
            .flatten()
            .flatten()
            .take(room)
        {
            room -= 1;
            let read = |name| fs::read_to_string(task.path().join(name)).unwrap_or_default();
            let nanoseconds = read("schedstat")
                .split(' ')
                .next()
                .and_then(|field| field.parse().ok());
            running += Duration::from_nanos(nanoseconds.unwrap_or(0));
            // The state follows the command's name, which is in brackets.
            is_awake |= read("stat")
                .rsplit_once(") ")
                .is_some_and(|(_, rest)| rest.starts_with(['R', 'D', 't']));
            processes.extend(read("children").split_whitespace().map(str::to_owned));
        }
    }
    (running, is_awake)
}

//! Times a run in a way that a busy machine does not upset.

use std::time::{Duration, Instant};

/// How often a run that has not ended is looked at.
pub(super) const TICK: Duration = Duration::from_millis(10);

/// Wall time, less what a process has spent waiting for a core.
pub(super) struct RunClock {
    process: i32,
    started: Instant,
    waited_before: Duration,
    waited: Duration,
}

impl RunClock {
    pub fn start(process: i32) -> Self {
        let waited = time_waiting(process).unwrap_or_default();
        Self {
            process,
            started: Instant::now(),
            waited_before: waited,
            waited,
        }
    }

    pub fn elapsed(&mut self) -> Duration {
        self.waited = time_waiting(self.process).unwrap_or(self.waited);
        self.started
            .elapsed()
            .saturating_sub(self.waited.saturating_sub(self.waited_before))
    }
}

/// The second field of schedstat, which the kernel's sched-stats.rst describes.
fn time_waiting(process: i32) -> Option<Duration> {
    let text = std::fs::read_to_string(format!("/proc/{process}/schedstat")).ok()?;
    Some(Duration::from_nanos(text.split(' ').nth(1)?.parse().ok()?))
}

//! Ends a run's processes from any thread.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashSet;

use crate::format::Status;
use crate::process::Thread;

/// How long processes may outlive the program of a run that is not in the foreground.
pub(super) const GRACE: Duration = Duration::from_secs(5);

pub(super) struct Control {
    /// How long processes may outlive the program; `None` is for ever.
    pub grace: Option<Duration>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    has_started: bool,
    /// The leaders of the processes that have not been reaped, whose ids are therefore still ours.
    processes: FxHashSet<Thread>,
    ended_as: Option<Status>,
}

impl Control {
    pub(super) fn new(grace: Option<Duration>) -> Self {
        Self {
            grace,
            state: Mutex::default(),
        }
    }

    /// Kills every process of the run, and any that is still to appear.
    pub(super) fn end(&self, status: Status) {
        let mut state = self.state();
        state.ended_as.get_or_insert(status);
        state.processes.iter().for_each(|process| process.kill());
    }

    pub(super) fn ended_as(&self) -> Option<Status> {
        self.state().ended_as
    }

    pub(super) fn has_started(&self) -> bool {
        self.state().has_started
    }

    pub(super) fn add(&self, process: Thread) {
        let mut state = self.state();
        state.has_started = true;
        state.processes.insert(process);
        if state.ended_as.is_some() {
            process.kill();
        }
    }

    pub(super) fn remove(&self, process: Thread) {
        self.state().processes.remove(&process);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

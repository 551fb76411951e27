//! Says when the run that is under way must be abandoned: at a deadline, or after Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

pub(crate) struct Cancellation {
    interrupt: Arc<AtomicBool>,
    /// When the interrupt was first seen.
    noticed: OnceLock<Instant>,
    terms: Mutex<(Option<Instant>, Duration)>,
}

impl Cancellation {
    pub(crate) fn new(interrupt: Arc<AtomicBool>) -> Self {
        Self {
            interrupt,
            noticed: OnceLock::new(),
            terms: Mutex::default(),
        }
    }

    /// From now on, runs end at `deadline`, and `grace` after the interrupt.
    pub(crate) fn set(&self, deadline: Option<Instant>, grace: Duration) {
        *self.terms.lock().unwrap_or_else(PoisonError::into_inner) = (deadline, grace);
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }

    pub(crate) fn is_due(&self) -> bool {
        let (deadline, grace) = *self.terms.lock().unwrap_or_else(PoisonError::into_inner);
        self.is_interrupted() && self.noticed.get_or_init(Instant::now).elapsed() >= grace
            || deadline.is_some_and(|end| Instant::now() >= end)
    }
}

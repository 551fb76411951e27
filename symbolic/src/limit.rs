//! The named reasons for which the engine leaves a question open.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// Why a path was not followed to its end, or a question not answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, thiserror::Error)]
#[non_exhaustive]
pub enum Limit {
    #[error("the time limit was reached")]
    Time,
    #[error("the solver reached its limit on effort")]
    Solver,
    #[error("symbolic execution reached its limit on steps")]
    Steps,
    #[error("symbolic execution reached its limit on memory")]
    Memory,
    #[error("calls nest deeper than symbolic execution follows")]
    CallDepth,
    #[error("a jump goes where symbolic execution cannot follow")]
    Jump,
    #[error("an instruction has no model")]
    Instruction,
    #[error("it depends on a call that may return twice")]
    OutsideCall,
    #[error("an exception, or a jump from other code, may lead to it")]
    Exception,
    #[error("code outside the analysis may call into it")]
    Callback,
    #[error("the solver cannot rule it out")]
    Approximation,
    #[error("the program may change its own code")]
    ChangingCode,
}

/// When to stop, whatever else is left to do.
#[derive(Clone, Debug, Default)]
pub struct Deadline {
    pub time: Option<Instant>,
    /// Raised, as by Ctrl-C, to stop at once.
    pub interrupt: Arc<AtomicBool>,
}

impl Deadline {
    #[doc(hidden)]
    pub fn has_passed(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
            || self.time.is_some_and(|time| Instant::now() >= time)
    }
}

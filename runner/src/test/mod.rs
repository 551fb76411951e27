//! One of a project's own tests: how it is started, and how its runner judges it.

pub(crate) mod process;
mod repeats;
pub(crate) mod worker;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use pathlode_tracer::format::{Judgement, Origin, Status};
use pathlode_tracer::process::Invocation;

pub(crate) struct Test {
    pub invocation: Invocation,
    pub rules: Arc<dyn Rules>,
    pub origin: Arc<Origin>,
}

/// What a process left.
pub(crate) struct Ran {
    pub status: Status,
    /// Also its stderr, unless the streams are split.
    pub output: Vec<u8>,
    pub errors: Vec<u8>,
}

/// A test that was judged without a process of its own, and what there is to show for it.
pub(crate) struct Settled(pub Judgement, pub Vec<u8>);

impl From<Judgement> for Settled {
    fn from(judgement: Judgement) -> Self {
        Self(judgement, Vec::new())
    }
}

/// What a runner makes of one test.
pub(crate) trait Rules: Send + Sync {
    /// Comes just before each run. `round` counts those of `--repeat`, from 0.
    fn begin(
        &self,
        _invocation: &mut Invocation,
        _round: u32,
        _interrupt: &AtomicBool,
    ) -> Result<(), Settled> {
        Ok(())
    }

    /// All that its verdict rests on besides what it does, in any words, if that is known.
    fn terms(&self, _invocation: &Invocation) -> Option<String> {
        Some(format!("{:?}", self.timeout()))
    }

    fn timeout(&self) -> Option<Duration> {
        None
    }

    /// The time that the test has from now on, if these new lines of its output change that.
    fn timeout_after(&self, _lines: &[u8]) -> Option<Duration> {
        None
    }

    /// May replace the output by the log that it went to.
    fn judge(&self, ran: &mut Ran) -> Judgement;

    /// Whether the runner would start it again after so many attempts, and let the last one count.
    fn tries_again(&self, _attempts: u32, _status: Status, _judgement: &Judgement) -> bool {
        false
    }
}

/// Status 0 passes, and nothing else does.
pub(crate) struct ByStatus;

impl Rules for ByStatus {
    fn judge(&self, ran: &mut Ran) -> Judgement {
        match ran.status {
            Status::Exited(0) => Judgement::passed(),
            status => Judgement::failed(status),
        }
    }
}

//! Turns the probes' readings of the time stamp counter into nanoseconds since the run began.

use std::time::{Duration, Instant};

use crate::sys::shared::ticks;

const FRACTION_BITS: u32 = 32;

/// Needs no calibration beforehand: the counter's rate is measured over the run so far, which is
/// always precise enough for the readings within it.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    start: (Instant, u64),
    now: Duration,
    ticks_now: u64,
    nanoseconds_per_tick: i64,
}

impl Clock {
    pub(super) fn start() -> Self {
        let start = read_both();
        Self {
            start,
            now: Duration::ZERO,
            ticks_now: start.1,
            nanoseconds_per_tick: 0,
        }
    }

    pub(super) fn update(&mut self) {
        let (instant, ticks) = read_both();
        (self.now, self.ticks_now) = (instant - self.start.0, ticks);
        let elapsed_ticks = ticks.saturating_sub(self.start.1).max(1);
        self.nanoseconds_per_tick =
            ((self.now.as_nanos() << FRACTION_BITS) / u128::from(elapsed_ticks)) as i64;
    }

    /// The time of the last [`Self::update`].
    pub(super) fn now(&self) -> Duration {
        self.now
    }

    /// A function from a record's ticks to its time.
    pub(super) fn converter(&self) -> impl Fn(u64) -> u64 + use<> {
        let (now, ticks_now, rate) = (
            self.now.as_nanos() as u64,
            self.ticks_now,
            self.nanoseconds_per_tick,
        );
        move |ticks| {
            let ahead = ticks.wrapping_sub(ticks_now).cast_signed();
            now.saturating_add_signed(
                ((i128::from(ahead) * i128::from(rate)) >> FRACTION_BITS) as i64,
            )
        }
    }
}

/// Reads the two clocks again if the thread lost the processor between them.
fn read_both() -> (Instant, u64) {
    const CLOSE_ENOUGH: u64 = 2000;
    let read = || (ticks(), Instant::now(), ticks());
    let (_, instant, after) = (0..3)
        .map(|_| read())
        .find(|(before, _, after)| after.wrapping_sub(*before) < CLOSE_ENOUGH)
        .unwrap_or_else(read);
    (instant, after)
}

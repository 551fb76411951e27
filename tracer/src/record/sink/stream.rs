//! Moves one task's records from its ring to the trace file.

use std::sync::atomic::Ordering::Relaxed;

use super::Output;
use crate::record::clock::Clock;
use crate::record::probes::Record;
use crate::record::slot::Reader;
use crate::record::stack::CallStack;

pub(super) struct Stream {
    pub reader: Reader,
    pub stack: CallStack,
    pub is_let_go: bool,
}

impl Stream {
    pub(super) fn drain(
        &mut self,
        clock: &Clock,
        has_times: bool,
        functions: u32,
        output: &Output,
    ) {
        let time_of = clock.converter();
        self.reader.read(|words| {
            if has_times {
                for [raw, ticks] in words.as_chunks().0 {
                    let record = Record::decode(raw.load(Relaxed));
                    self.stack
                        .add(record, time_of(ticks.load(Relaxed)), functions);
                }
            } else {
                self.stack.add_untimed(words, functions);
            }
            if self.stack.events.is_full() {
                output.flush(&mut self.stack.events);
            }
        });
    }
}

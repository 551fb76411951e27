//! Moves one task's records from its ring to the trace file.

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
        self.reader.read(|records| {
            let records = records.iter().map(Record::decode);
            if has_times {
                records.for_each(|record| self.stack.add(record, time_of(record.ticks), functions));
            } else {
                records.for_each(|record| self.stack.add(record, 0, functions));
            }
            if self.stack.events.is_full() {
                output.flush(&mut self.stack.events);
            }
        });
    }
}

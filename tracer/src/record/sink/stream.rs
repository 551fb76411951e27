//! Moves one task's records from its ring to the trace file.

use std::io;

use crate::format::{EventBuffer, TraceWriter};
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
        output: &mut Output,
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

/// The trace file. After a failed write the rings are still emptied, so that the program goes on.
pub(super) struct Output {
    writer: TraceWriter,
    pub error: Option<io::Error>,
}

impl Output {
    pub(super) fn new(writer: TraceWriter) -> Self {
        Self {
            writer,
            error: None,
        }
    }

    pub(super) fn write<T>(&mut self, write: impl FnOnce(&mut TraceWriter) -> io::Result<T>) {
        if self.error.is_none() {
            self.error = write(&mut self.writer).err();
        }
    }

    pub(super) fn flush(&mut self, events: &mut EventBuffer) {
        self.write(|writer| writer.events(events));
        events.clear();
    }
}

//! Turns one task's records into balanced events, by following its call stack.
//!
//! A frame is known by the stack pointer at its entry, which is also that at its exit. Frames
//! that an exception, a `longjmp` or a switch of stacks has passed are closed as soon as a record
//! shows it. An exit from a frame that is not open, as in a forked child, is dropped.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::probes::{Kind, Record};
use crate::format::EventBuffer;

/// So many records are turned into events at a time.
const BATCH: usize = 1024;
/// A frame that is farther than this from the stack pointer is on another stack.
const LARGEST_FRAME: u32 = 64 << 20;

#[derive(Clone, Copy, Default)]
struct Frame {
    stack_pointer: u32,
    function: u32,
}

pub(super) struct CallStack {
    pub events: EventBuffer,
    pub calls: u64,
    /// The first stands for no call. Those past the innermost mean nothing.
    frames: Vec<Frame>,
    innermost: usize,
    /// Records hold the low half of the stack pointer. With this added, those within 2 GiB of the
    /// first one are in their true order.
    offset: Option<u32>,
    time: u64,
}

impl CallStack {
    pub(super) fn new(events: EventBuffer) -> Self {
        let outside = Frame {
            stack_pointer: u32::MAX,
            function: u32::MAX,
        };
        Self {
            events,
            calls: 0,
            frames: vec![outside],
            innermost: 0,
            offset: None,
            time: 0,
        }
    }

    /// `functions` is how many the run has; any other number comes from a wild write.
    #[inline(always)]
    pub(super) fn add(&mut self, record: Record, time: u64, functions: u32) {
        // Counters of different processors may disagree a little.
        self.time = self.time.max(time);
        let offset = *self
            .offset
            .get_or_insert((1u32 << 31).wrapping_sub(record.stack_pointer));
        let stack_pointer = record.stack_pointer.wrapping_add(offset);
        let innermost = self.frames[self.innermost].stack_pointer;
        match record.kind() {
            Kind::Exit if stack_pointer == innermost && self.innermost > 0 => {
                self.innermost -= 1;
                self.events.exit(self.time);
            }
            Kind::Enter(function) if function < functions => {
                if stack_pointer >= innermost {
                    self.reuse(stack_pointer);
                }
                self.innermost += 1;
                self.make_room(0);
                self.frames[self.innermost] = Frame {
                    stack_pointer,
                    function,
                };
                self.events.enter(function, self.time);
                self.calls += 1;
            }
            Kind::Enter(_) => {}
            Kind::Exit => self.leave(stack_pointer),
            Kind::Resume(function) => self.resume(function, stack_pointer),
        }
    }

    /// As [`Self::add`] for each of `records`, which have no times.
    pub(super) fn add_untimed(&mut self, mut records: &[AtomicU64], functions: u32) {
        let mut words = [[0; 2]; BATCH];
        while let Some(first) = records.split_off_first() {
            self.add(Record::decode(first.load(Relaxed)), 0, functions);
            let batch = &records[..records.len().min(BATCH)];
            let count = self.add_nested(batch, functions, &mut words);
            self.events.extend(&words[..count]);
            records = &records[count..];
        }
    }

    /// Takes records for as long as they nest plainly, and returns how many.
    #[inline(never)]
    fn add_nested(
        &mut self,
        records: &[AtomicU64],
        functions: u32,
        words: &mut [[u8; 2]],
    ) -> usize {
        self.make_room(records.len());
        let (offset, highest) = (
            self.offset.unwrap_or(0),
            functions.min(EventBuffer::HIGHEST_WORD),
        );
        let (frames, mut innermost, mut count) = (&mut self.frames[..], self.innermost, 0);
        let mut above = frames[innermost].stack_pointer;
        for (raw, out) in records.iter().zip(words) {
            let record = Record::decode(raw.load(Relaxed));
            let stack_pointer = record.stack_pointer.wrapping_add(offset);
            // A `Resume` gets the highest bit.
            let word = record.word.rotate_right(1);
            match word.checked_sub(1) {
                None if stack_pointer == above && innermost > 0 => {
                    innermost -= 1;
                    above = frames[innermost].stack_pointer;
                }
                Some(function) if function < highest && stack_pointer < above => {
                    innermost += 1;
                    above = stack_pointer;
                    frames[innermost] = Frame {
                        stack_pointer,
                        function,
                    };
                }
                _ => break,
            }
            *out = (word as u16).to_le_bytes();
            count += 1;
        }
        self.calls += ((count + innermost - self.innermost) / 2) as u64;
        self.innermost = innermost;
        count
    }

    /// For so many frames past the innermost.
    #[inline(always)]
    fn make_room(&mut self, more: usize) {
        if self.frames.len() <= self.innermost + more {
            self.frames
                .resize(self.innermost + more + 1, Frame::default());
        }
    }

    /// Closes the frames that are open when the task ends.
    pub(super) fn finish(&mut self, time: u64) {
        self.time = self.time.max(time);
        self.close_to(0);
    }

    /// The frames of the open calls, outermost first.
    fn open(&self) -> &[Frame] {
        &self.frames[1..self.innermost + 1]
    }

    /// A frame whose place a new one takes is dead. A frame that is merely deeper need not be:
    /// the new one may be on another stack.
    #[cold]
    fn reuse(&mut self, stack_pointer: u32) {
        let place = self
            .open()
            .iter()
            .rposition(|frame| frame.stack_pointer >= stack_pointer);
        if let Some(place) =
            place.filter(|&place| self.open()[place].stack_pointer == stack_pointer)
        {
            self.close_to(place);
        }
    }

    #[cold]
    fn leave(&mut self, stack_pointer: u32) {
        if let Some(place) = self
            .open()
            .iter()
            .rposition(|frame| frame.stack_pointer == stack_pointer)
        {
            self.close_to(place);
        }
    }

    #[cold]
    fn resume(&mut self, function: u32, stack_pointer: u32) {
        let is_resumed = |frame: &Frame| {
            frame.function == function
                && frame.stack_pointer.wrapping_sub(stack_pointer) <= LARGEST_FRAME
        };
        if let Some(place) = self.open().iter().rposition(is_resumed) {
            self.close_to(place + 1);
        }
    }

    fn close_to(&mut self, depth: usize) {
        (depth..self.innermost).for_each(|_| self.events.exit(self.time));
        self.innermost = depth;
    }
}

//! Turns one task's records into balanced events, by following its call stack.
//!
//! A frame is known by the stack pointer at its entry, which is also that at its exit. Frames
//! that an exception, a `longjmp` or a switch of stacks has passed are closed as soon as a record
//! shows it. An exit from a frame that is not open, as in a forked child, is dropped.

use super::probes::{Kind, Record};
use crate::format::EventBuffer;

#[derive(Clone, Copy)]
struct Frame {
    stack_pointer: u64,
    function: u32,
}

pub(super) struct CallStack {
    pub events: EventBuffer,
    pub calls: u64,
    frames: Vec<Frame>,
    time: u64,
}

impl CallStack {
    pub(super) fn new(events: EventBuffer) -> Self {
        Self {
            events,
            calls: 0,
            frames: Vec::new(),
            time: 0,
        }
    }

    /// `functions` is how many the run has; any other number comes from a wild write.
    #[inline(always)]
    pub(super) fn add(&mut self, record: Record, time: u64, functions: u32) {
        // Counters of different processors may disagree a little.
        self.time = self.time.max(time);
        let stack_pointer = record.stack_pointer;
        let innermost = self
            .frames
            .last()
            .map_or(u64::MAX, |frame| frame.stack_pointer);
        match record.kind {
            Kind::Exit if stack_pointer == innermost => {
                self.frames.pop();
                self.events.exit(self.time);
            }
            Kind::Enter(function) if function < functions => {
                if stack_pointer >= innermost {
                    self.reuse(stack_pointer);
                }
                self.frames.push(Frame {
                    stack_pointer,
                    function,
                });
                self.events.enter(function, self.time);
                self.calls += 1;
            }
            Kind::Enter(_) => {}
            Kind::Exit => self.leave(stack_pointer),
            Kind::Resume(function) => self.resume(function, stack_pointer),
        }
    }

    /// Closes the frames that are open when the task ends.
    pub(super) fn finish(&mut self, time: u64) {
        self.time = self.time.max(time);
        self.close_to(0);
    }

    /// A frame whose place a new one takes is dead. A frame that is merely deeper need not be:
    /// the new one may be on another stack.
    #[cold]
    fn reuse(&mut self, stack_pointer: u64) {
        let deeper = self
            .frames
            .iter()
            .rev()
            .take_while(|frame| frame.stack_pointer < stack_pointer)
            .count();
        let place = self.frames.len().checked_sub(deeper + 1);
        if let Some(place) =
            place.filter(|&place| self.frames[place].stack_pointer == stack_pointer)
        {
            self.close_to(place);
        }
    }

    #[cold]
    fn leave(&mut self, stack_pointer: u64) {
        if let Some(place) = self
            .frames
            .iter()
            .rposition(|frame| frame.stack_pointer == stack_pointer)
        {
            self.close_to(place);
        }
    }

    #[cold]
    fn resume(&mut self, function: u32, stack_pointer: u64) {
        let is_resumed =
            |frame: &Frame| frame.function == function && frame.stack_pointer >= stack_pointer;
        if let Some(place) = self.frames.iter().rposition(is_resumed) {
            self.close_to(place + 1);
        }
    }

    fn close_to(&mut self, depth: usize) {
        self.frames
            .drain(depth..)
            .for_each(|_| self.events.exit(self.time));
    }
}

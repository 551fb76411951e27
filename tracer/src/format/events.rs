//! The entries and exits of one task, as columns of 16-bit words.

use serde::{Deserialize, Serialize};

type Word = [u8; 2];

const EXIT: u16 = 0;
/// Says that the value did not fit, and is in the following words.
const ESCAPE: u16 = u16::MAX;

/// A buffer of this many words asks to be written.
const FULL: usize = 1 << 16;
/// The most that an events chunk holds, in bytes.
pub(super) const MAX_EVENTS_PAYLOAD: usize = 1 << 26;

/// A thread of a process.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Task {
    pub pid: u32,
    pub tid: u32,
}

/// An entry to a function, or the exit from the task's innermost open call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Carries the function's number in the trace.
    Enter(u32),
    Exit,
}

/// Collects one task's events for [`super::TraceWriter::events`].
#[derive(Debug)]
pub struct EventBuffer {
    task: Task,
    timed: bool,
    words: Vec<Word>,
    times: Vec<Word>,
    last_time: u64,
}

impl EventBuffer {
    pub(crate) const HIGHEST_WORD: u32 = ESCAPE as u32 - 1;

    /// Unless `timed`, the times that it is given are ignored.
    pub fn new(task: Task, timed: bool) -> Self {
        Self {
            task,
            timed,
            words: Vec::new(),
            times: Vec::new(),
            last_time: 0,
        }
    }

    /// Adds an entry, `time` nanoseconds after the run began.
    #[inline(always)]
    pub fn enter(&mut self, function: u32, time: u64) {
        if function < u32::from(ESCAPE) - 1 {
            self.words.push((function as u16 + 1).to_le_bytes());
        } else {
            push_escaped(&mut self.words, function.to_le_bytes());
        }
        self.stamp(time);
    }

    /// Adds the exit from the innermost open call.
    #[inline(always)]
    pub fn exit(&mut self, time: u64) {
        self.words.push(EXIT.to_le_bytes());
        self.stamp(time);
    }

    /// Adds events without times: 0 for an exit, and for an entry its function's number plus one,
    /// which is at most [`Self::HIGHEST_WORD`].
    pub(crate) fn extend(&mut self, words: &[Word]) {
        self.words.extend_from_slice(words);
    }

    #[inline(always)]
    fn stamp(&mut self, time: u64) {
        if self.timed {
            let delta = time.wrapping_sub(self.last_time);
            self.last_time = time;
            if delta < u64::from(ESCAPE) {
                self.times.push((delta as u16).to_le_bytes());
            } else {
                push_escaped(&mut self.times, time.to_le_bytes());
            }
        }
    }

    /// Whether it is time to write the buffer. It still takes four million more events.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.words.len() >= FULL
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub(super) fn is_timed(&self) -> bool {
        self.timed
    }

    /// What leads the chunk, then its two columns.
    pub(super) fn parts(&self) -> ((Task, usize), &[u8], &[u8]) {
        let words = self.words.as_flattened();
        ((self.task, words.len()), words, self.times.as_flattened())
    }

    pub(crate) fn clear(&mut self) {
        self.words.clear();
        self.times.clear();
        self.last_time = 0;
    }
}

#[cold]
fn push_escaped<const N: usize>(column: &mut Vec<Word>, value: [u8; N]) {
    column.push(ESCAPE.to_le_bytes());
    column.extend_from_slice(value.as_chunks().0);
}

/// A stretch of one task's events, which the reader has checked: every function is in a module,
/// and no exit lacks its entry.
#[derive(Clone, Debug)]
pub struct Events {
    pub task: Task,
    payload: Vec<u8>,
    words_start: usize,
    times_start: usize,
}

/// Where a task stands after the events read so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub depth: u64,
    time: Option<u64>,
}

impl Events {
    /// The events, in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Event> + '_ {
        let mut words = self.words();
        std::iter::from_fn(move || next_event(&mut words))
    }

    /// The events with their times in nanoseconds since the run began, if those were recorded.
    pub fn timed(&self) -> impl Iterator<Item = (Event, Option<u64>)> + '_ {
        let mut times = self.times();
        self.iter().map(move |event| (event, times.next()))
    }

    fn words(&self) -> &[u8] {
        &self.payload[self.words_start..self.times_start]
    }

    fn times(&self) -> impl Iterator<Item = u64> + '_ {
        let mut column = &self.payload[self.times_start..];
        let mut time = 0u64;
        std::iter::from_fn(move || {
            time = match u16::from_le_bytes(take(&mut column)?) {
                ESCAPE => u64::from_le_bytes(take(&mut column)?),
                delta => time.wrapping_add(delta.into()),
            };
            Some(time)
        })
    }

    pub(super) fn decode(payload: Vec<u8>) -> Option<Self> {
        let ((task, size), columns) = postcard::take_from_bytes::<(Task, usize)>(&payload).ok()?;
        let words_start = payload.len() - columns.len();
        (size <= columns.len()).then(|| Self {
            task,
            words_start,
            times_start: words_start + size,
            payload,
        })
    }

    /// Checks the events against the number of known functions, and moves `position` past them.
    pub(super) fn check(
        &self,
        functions: u32,
        position: &mut Position,
    ) -> Result<(), &'static str> {
        let mut words = self.words();
        let mut depth = position.depth as i64;
        let (mut count, mut least_depth, mut highest) = (0, 0, 0);
        // Entries and exits alternate unpredictably, so this loop does not branch on which it has.
        while let Some(word) = take(&mut words) {
            let value = match u16::from_le_bytes(word) {
                ESCAPE => {
                    1 + u64::from(u32::from_le_bytes(
                        take(&mut words).ok_or("an event is cut short")?,
                    ))
                }
                value => value.into(),
            };
            depth += 2 * i64::from(value != 0) - 1;
            least_depth = depth.min(least_depth);
            highest = value.max(highest);
            count += 1;
        }
        if highest > functions.into() {
            return Err("an event names a function that no module has");
        }
        if least_depth < 0 {
            return Err("an exit has no entry");
        }
        let (times, last) = self
            .times()
            .fold((0, None), |(n, _), time| (n + 1, Some(time)));
        if times != 0 && times != count {
            return Err("events and times differ in number");
        }
        position.depth = depth as u64;
        position.time = last.or(position.time);
        Ok(())
    }

    /// Exits from calls that are still open at `position`, at the time of the task's last event.
    pub(super) fn closing(task: Task, position: &mut Position) -> Self {
        let mut buffer = EventBuffer::new(task, position.time.is_some());
        while position.depth > 0 && !buffer.is_full() {
            buffer.exit(position.time.unwrap_or(0));
            position.depth -= 1;
        }
        let (_, words, times) = buffer.parts();
        Self {
            task,
            payload: [words, times].concat(),
            words_start: 0,
            times_start: words.len(),
        }
    }
}

#[inline(always)]
fn take<const N: usize>(column: &mut &[u8]) -> Option<[u8; N]> {
    let (value, rest) = column.split_first_chunk()?;
    *column = rest;
    Some(*value)
}

#[inline(always)]
fn next_event(words: &mut &[u8]) -> Option<Event> {
    Some(match u16::from_le_bytes(take(words)?) {
        EXIT => Event::Exit,
        ESCAPE => Event::Enter(u32::from_le_bytes(take(words)?)),
        word => Event::Enter(u32::from(word) - 1),
    })
}

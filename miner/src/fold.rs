//! Folds a stream of events and collects its patterns (He et al., Algorithms 2 and 3), in one pass.
//!
//! A pattern is known by a hash of its function and of its folded calls. So runs are folded
//! independently of each other, and a finished call takes no more memory than that hash.
//! How often a loop ran is forgotten, so that calls which differ only in that are one pattern.

use std::ops::Range;

use pathlode_coverage::fold::repeated_block;
use rustc_hash::FxHashSet;

/// The deepest nesting of calls that is folded.
pub(crate) const MAX_DEPTH: usize = 10_000_000;
/// The most patterns that are listed, for one run and for all together.
pub(crate) const MAX_PATTERNS: usize = 1_000_000;

/// A pattern of more calls than this, found deeper than this, is one level of a runaway recursion.
pub(crate) const DEEP: usize = 1000;

/// How many of a pattern's calls are remembered, to describe it.
const HEAD: usize = 16;
/// An open call holds at least this many of its latest calls, and at most twice as many. Earlier
/// ones are summed up in a hash.
const WINDOW: usize = 256;

/// Adds `value` to the hash `state`, through the finaliser of SplitMix64.
#[inline]
pub(crate) fn mix(state: u64, value: u64) -> u64 {
    let x = (state.rotate_left(23) ^ value).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// A finished call, or several summed up.
#[derive(Clone, Copy, Default, PartialEq)]
struct Call {
    hash: u64,
    /// After folding.
    events: u64,
}

impl Call {
    #[inline]
    fn absorb(self, calls: &[Call]) -> Call {
        calls.iter().fold(self, |sum, call| Call {
            hash: mix(sum.hash, call.hash),
            events: sum.events + call.events,
        })
    }
}

/// An open call.
#[derive(Clone, Copy, Default)]
struct Frame {
    function: u32,
    /// Where its calls start in [`Folder::calls`].
    start: usize,
    /// Its function, and the calls between the head and the window.
    sum: Call,
    summed_calls: u64,
}

/// Folds the events of one task.
#[derive(Default)]
pub(crate) struct Folder {
    /// At the top level, a frame that stands for the task.
    current: Frame,
    callers: Vec<Frame>,
    calls: Vec<Call>,
}

impl Folder {
    /// `key` identifies `function` across runs.
    #[inline]
    pub(crate) fn enter(&mut self, function: u32, key: u64) {
        self.callers.push(self.current);
        self.current = Frame {
            function,
            start: self.calls.len(),
            sum: Call {
                hash: key,
                events: 2,
            },
            summed_calls: 0,
        };
    }

    /// Ends the innermost open call, if there is one.
    #[inline]
    pub(crate) fn exit(&mut self, patterns: &mut PatternList) {
        let Some(caller) = self.callers.pop() else {
            return;
        };
        let frame = std::mem::replace(&mut self.current, caller);
        let calls = &self.calls[frame.start..];
        // The head comes last, so that the hash is the same whenever the middle was summed up.
        let (head, rest) = calls.split_at(calls.len().min(HEAD));
        let call = frame.sum.absorb(rest).absorb(head);
        patterns.insert(call, &frame, calls, self.callers.len());
        self.calls.truncate(frame.start);
        self.append(call);
    }

    #[inline]
    fn append(&mut self, call: Call) {
        self.calls.push(call);
        let frame = &mut self.current;
        let unbroken = frame.start + if frame.summed_calls > 0 { HEAD } else { 0 };
        if let Some(block) = repeated_block(&self.calls[unbroken..]) {
            self.calls.truncate(self.calls.len() - block);
        } else if self.calls.len() - frame.start > HEAD + 2 * WINDOW {
            let middle = frame.start + HEAD..frame.start + HEAD + WINDOW;
            frame.sum = frame.sum.absorb(&self.calls[middle.clone()]);
            frame.summed_calls += WINDOW as u64;
            self.calls.drain(middle);
        }
    }

    /// The length of the reduced sequence, once all calls have ended.
    pub(crate) fn reduced_events(&self) -> u64 {
        self.current.sum.absorb(&self.calls).events
    }
}

/// One call with everything beneath it, folded.
pub(crate) struct FoundPattern {
    pub hash: u64,
    pub function: u32,
    pub events: u64,
    pub call_count: u64,
    /// See [`DEEP`].
    pub is_deep: bool,
    head: Range<u32>,
}

/// The distinct patterns of one run, each after those that it contains.
#[derive(Default)]
pub(crate) struct PatternList {
    seen: FxHashSet<u64>,
    patterns: Vec<FoundPattern>,
    heads: Vec<u64>,
    /// There were more than [`MAX_PATTERNS`].
    pub overflowed: bool,
}

impl PatternList {
    #[inline]
    fn insert(&mut self, call: Call, frame: &Frame, calls: &[Call], depth: usize) {
        if !self.overflowed && !self.seen.contains(&call.hash) {
            self.insert_new(call, frame, calls, depth);
        }
    }

    #[inline(never)]
    fn insert_new(&mut self, call: Call, frame: &Frame, calls: &[Call], depth: usize) {
        if self.patterns.len() == MAX_PATTERNS {
            self.overflowed = true;
            return;
        }
        self.seen.insert(call.hash);
        let start = self.heads.len() as u32;
        self.heads
            .extend(calls.iter().take(HEAD).map(|call| call.hash));
        self.patterns.push(FoundPattern {
            hash: call.hash,
            function: frame.function,
            events: call.events,
            call_count: frame.summed_calls + calls.len() as u64,
            is_deep: depth > DEEP && call.events > 2 * DEEP as u64,
            head: start..self.heads.len() as u32,
        });
    }

    /// Each pattern, with the hashes of its first calls.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&FoundPattern, &[u64])> {
        let head =
            |found: &FoundPattern| &self.heads[found.head.start as usize..found.head.end as usize];
        self.patterns.iter().map(move |found| (found, head(found)))
    }
}

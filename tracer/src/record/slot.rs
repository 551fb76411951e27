//! The shared memory of one task, which its probes reach through the GS segment register.
//!
//! A slot holds the rewriter's scratch area, a cursor, a ring of event records and the counters.
//! The ring is cut into segments of 64 KiB, so that a probe sees the end of one by the cursor's
//! low 16 bits, without touching the flags. There it finds a gate: the cursor to go on with, or 0.
//! The one closed gate is that of the segment which the recorder is reading.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pathlode_binary::address::ProcessAddress;

use crate::rewrite::SCRATCH_SIZE;
use crate::sys::shared::{SharedMemory, futex_wait, futex_wake};

/// The offset at which the next record goes.
pub(super) const CURSOR: u32 = SCRATCH_SIZE;
/// The addresses that the slot and the [`Bell`] have in the task's process.
pub(super) const OWN_ADDRESS: u32 = CURSOR + 8;
pub(super) const BELL_ADDRESS: u32 = OWN_ADDRESS + 8;
/// The bell itself, in the first slot of the first bank, on a cache line of its own.
const BELL: u32 = 1024;
/// The start of a summary that a sanitizer gave after the task was let go.
pub(super) const SUMMARY: u32 = 2048;
pub(super) const SUMMARY_SIZE: u32 = 128;

/// The bytes at the start of a segment that hold a gate and no record.
const GATE: u32 = 16;
const SEGMENT: u32 = 1 << 16;
const SEGMENTS: u32 = 16;
const RING: u32 = SEGMENT;
const RING_END: u32 = RING + SEGMENTS * SEGMENT;

pub(super) const COUNTERS: u32 = RING_END + 4096;
/// Counters of all of a run's binaries together. Pages that are never touched cost nothing.
const MAX_COUNTERS: u32 = 1 << 22;
/// Under `ulimit -v` they do cost, so there are only so many more than the named binaries have.
const SPARE_COUNTERS: u32 = 1 << 18;
/// Banks double in size up to this many slots: a system has only 4096 segments by default.
const LARGEST_BANK: usize = 16;

#[derive(Clone)]
pub(super) struct Slot {
    pub bank: Arc<SharedMemory>,
    /// In bytes from the start of the bank.
    pub offset: u64,
}

impl Slot {
    /// Makes the slot ready for a task in whose process it and the first bank have these addresses.
    pub(super) fn open(&self, own: ProcessAddress, first_bank: ProcessAddress) {
        self.word(OWN_ADDRESS).store(own.0, Relaxed);
        self.word(BELL_ADDRESS)
            .store(first_bank.0 + u64::from(BELL), Relaxed);
        self.word(CURSOR).store(Reader::START.into(), Relaxed);
        self.word(RING_END).store(0, Relaxed);
        (RING..RING_END)
            .step_by(SEGMENT as usize)
            .skip(1)
            .for_each(|start| self.open_gate(start));
    }

    /// Whether no probe has run since it was opened.
    pub(super) fn is_untouched(&self) -> bool {
        self.word(CURSOR).load(Acquire) == Reader::START.into()
    }

    pub(super) fn word(&self, offset: u32) -> &AtomicU64 {
        &self.bank.words()[self.index(offset)]
    }

    /// What is at [`SUMMARY`], which is then empty again.
    pub(super) fn take_summary(&self) -> String {
        let offsets = (SUMMARY..SUMMARY + SUMMARY_SIZE).step_by(8);
        let words = Vec::from_iter(offsets.map(|at| self.word(at).swap(0, Relaxed).to_le_bytes()));
        let text = words.as_flattened().split(|&byte| byte == 0).next();
        String::from_utf8_lossy(text.unwrap_or_default()).into()
    }

    pub(super) fn counters(&self, count: usize) -> &[AtomicU64] {
        &self.bank.words()[self.index(COUNTERS)..][..count]
    }

    fn index(&self, offset: u32) -> usize {
        (self.offset + u64::from(offset)) as usize / 8
    }

    /// The gate that leads to the segment at `start` is the word behind the segment before it.
    fn gate(&self, start: u32) -> &AtomicU64 {
        self.word(if start == RING { RING_END } else { start })
    }

    fn open_gate(&self, start: u32) {
        self.gate(start).store((start + GATE).into(), Release);
    }
}

/// The recorder's place in a slot's ring.
pub(super) struct Reader {
    pub slot: Slot,
    read: u32,
    /// How far the probes had written at the last [`Self::look`].
    written: u32,
}

impl Reader {
    const START: u32 = RING + GATE;

    pub(super) fn new(slot: Slot) -> Self {
        Self {
            slot,
            read: Self::START,
            written: Self::START,
        }
    }

    /// Notes how far the probes have written, and returns whether there is anything new.
    pub(super) fn look(&mut self) -> bool {
        let cursor = self.slot.word(CURSOR).load(Acquire) as u32;
        // A wild write of the program's must not send the reader out of the ring.
        if (Self::START..=RING_END).contains(&cursor) && cursor.is_multiple_of(8) {
            self.written = cursor;
        }
        self.written != self.read
    }

    /// Passes on what was written by the last [`Self::look`], a segment at a time.
    pub(super) fn read(&mut self, mut consume: impl FnMut(&[AtomicU64])) {
        let segment_of = |cursor: u32| (cursor - 1) / SEGMENT * SEGMENT;
        loop {
            let start = segment_of(self.read);
            let is_last = start == segment_of(self.written);
            let end = if is_last {
                self.written.max(self.read)
            } else {
                start + SEGMENT
            };
            consume(&self.slot.bank.words()[self.slot.index(self.read)..self.slot.index(end)]);
            self.read = end;
            if is_last {
                return;
            }
            let next = if end == RING_END { RING } else { end };
            self.slot.gate(next).store(0, Release);
            self.open(start);
            self.read = next + GATE;
        }
    }

    /// Opens every gate, so that a task that nobody reads any more never waits.
    pub(super) fn abandon(&self) {
        self.open((self.read - 1) / SEGMENT * SEGMENT);
    }

    fn open(&self, start: u32) {
        self.slot.open_gate(start);
        std::sync::atomic::fence(SeqCst);
        let cursor = self.slot.word(CURSOR).load(Relaxed) as u32;
        if cursor == start || (start == RING && cursor == RING_END) {
            futex_wake(self.slot.gate(start));
        }
    }
}

/// The slots of one run, or of several in turn.
pub(super) struct Slots {
    pub first_bank: Arc<SharedMemory>,
    /// How many each slot has room for.
    pub counters: u32,
    pool: Mutex<Pool>,
    is_spoilt: AtomicBool,
}

struct Pool {
    free: Vec<Slot>,
    last_bank_size: usize,
}

impl Slots {
    /// The first bank has `wanted` slots, unless address space is limited.
    pub(super) fn new(known_counters: usize, wanted: usize) -> io::Result<Self> {
        let enough = (known_counters as u32 + SPARE_COUNTERS).min(MAX_COUNTERS);
        let limit = crate::limits::address_space();
        let (counters, last_bank_size) = limit.map_or((MAX_COUNTERS, wanted), |_| (enough, 1));
        let first_bank = new_bank(last_bank_size, counters)?;
        let slot = |index: usize| Slot {
            bank: first_bank.clone(),
            offset: (index * slot_size(counters)) as u64,
        };
        let free = (0..last_bank_size).rev().map(slot).collect();
        Ok(Self {
            first_bank,
            counters,
            pool: Mutex::new(Pool {
                free,
                last_bank_size,
            }),
            is_spoilt: AtomicBool::new(false),
        })
    }

    /// Notes that a process which nobody follows has them, so that no further run may.
    pub(super) fn spoil(&self) {
        self.is_spoilt.store(true, Relaxed);
    }

    pub(super) fn is_spoilt(&self) -> bool {
        self.is_spoilt.load(Relaxed)
    }

    pub(super) fn take(&self) -> io::Result<Slot> {
        let mut pool = self.pool();
        if let Some(slot) = pool.free.pop() {
            return Ok(slot);
        }
        pool.last_bank_size = LARGEST_BANK.min(2 * pool.last_bank_size);
        let bank = new_bank(pool.last_bank_size, self.counters)?;
        let slot = |index: usize| Slot {
            bank: bank.clone(),
            offset: (index * slot_size(self.counters)) as u64,
        };
        pool.free = (1..pool.last_bank_size).map(slot).collect();
        Ok(slot(0))
    }

    /// Takes back a slot whose task has ended and whose counters are zero again.
    pub(super) fn give_back(&self, slot: Slot) {
        self.pool().free.push(slot);
    }

    pub(super) fn bell(&self) -> Bell<'_> {
        Bell(&self.first_bank.words()[BELL as usize / 8])
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn slot_size(counters: u32) -> usize {
    (COUNTERS + 8 * counters).next_multiple_of(4096) as usize
}

fn new_bank(slots: usize, counters: u32) -> io::Result<Arc<SharedMemory>> {
    let memory = SharedMemory::new(slots * slot_size(counters));
    let explain = |cause: io::Error| {
        io::Error::new(
            cause.kind(),
            format!("no System V shared memory for the probes ({cause})"),
        )
    };
    memory.map(Arc::new).map_err(explain)
}

/// Wakes the recorder. It is 1 while that sleeps, so that otherwise ringing costs no system call.
#[derive(Clone, Copy)]
pub(super) struct Bell<'a>(&'a AtomicU64);

impl Bell<'_> {
    pub(super) fn ring(self) {
        if self.0.swap(0, SeqCst) != 0 {
            futex_wake(self.0);
        }
    }

    /// Must come before the last look for work, so that no ring after that look is missed.
    pub(super) fn arm(self) {
        self.0.store(1, SeqCst);
    }

    pub(super) fn disarm(self) {
        self.0.store(0, Relaxed);
    }

    pub(super) fn wait(self, timeout: Duration) {
        futex_wait(self.0, 1, timeout);
    }
}

//! The memory that is shared with the harness, as `harness/layout.h` lays it out.

use crate::subjects::function::input::Input;
use crate::subjects::function::input::placement::{Frame, Guard};
use crate::subjects::function::signature::Signature;

pub(super) const SHARED_ADDRESS: u64 = 0x2000_8000_0000;
/// Room for the largest input, which has a megabyte in each object, and a batch before it.
pub(super) const SHARED_BYTES: usize = 160 << 20;
/// No further call joins a batch of this many bytes.
const BATCH_BYTES: usize = 4 << 20;
const MAX_BATCH: usize = 4096;
pub(super) const MAX_SPANS: usize = 4;
const MAX_STUBS: usize = 64;
const MAX_TRAPS: usize = 256;

const REPORT: usize = 4760;
const RESULTS: usize = REPORT + 8 * 13;
const ORDER: usize = 103168;
const NEXT: usize = ORDER + 8 * 6;
const CALLS: usize = ORDER + 8 * 8;

/// What the harness is told once.
pub(super) struct Setup {
    pub function: u64,
    pub begin_run: u64,
    pub requests: u64,
    pub replies: u64,
    pub isolated: bool,
    pub returns_x87: bool,
    pub errno_location: u64,
    pub real_realloc: u64,
    pub data: Vec<[u64; 2]>,
    pub stub_sizes: Vec<u64>,
    pub traps: Vec<[u64; 2]>,
}

/// How a batch is to be run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conditions {
    /// In a process that has called nothing.
    pub fresh: bool,
    /// If not 0, the byte in uninitialised memory.
    pub fill: u8,
    pub guard: Guard,
    /// Of CPU time, for one call.
    pub nanoseconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Returned,
    Exited(i32),
    Crashed {
        signal: i32,
        fault: Fault,
    },
    Hung,
    /// The input broke an assumption, or made the function ask for too much memory.
    Rejected,
}

/// The address that a crash tried to reach, or 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fault {
    pub address: u64,
    /// An address that no page could have raises another fault, which does not report it.
    pub is_page_fault: bool,
    pub is_write: bool,
    /// Where it happened: once it leaves the executor, in the binary, or 0 for a library.
    pub instruction: u64,
}

/// What the last call left in the registers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Report {
    pub process: u64,
    pub integers: [u64; 2],
    pub sses: [u64; 2],
    pub x87: [u64; 2],
    pub rip: u64,
    pub rsp: u64,
    pub rbp: u64,
    pub freed: u128,
}

fn put(memory: &mut [u8], at: usize, words: &[u64]) {
    let (chunks, _) = memory[at..at + 8 * words.len()].as_chunks_mut();
    for (chunk, word) in chunks.iter_mut().zip(words) {
        *chunk = word.to_le_bytes();
    }
}

fn word(memory: &[u8], at: usize) -> u64 {
    memory[at..]
        .first_chunk()
        .map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

impl Setup {
    pub(super) fn write(&self, memory: &mut [u8]) {
        let flags = [self.isolated, self.returns_x87].map(u64::from);
        let mut words = vec![
            self.function,
            self.begin_run,
            self.requests,
            self.replies,
            flags[0],
            flags[1],
            self.errno_location,
            self.real_realloc,
        ];
        for (table, room) in [
            (self.data.as_flattened(), 2 * MAX_SPANS),
            (&self.stub_sizes, MAX_STUBS),
            (self.traps.as_flattened(), 2 * MAX_TRAPS),
        ] {
            words.extend(table.iter().copied().chain(std::iter::repeat(0)).take(room));
        }
        put(memory, 0, &words);
    }
}

/// Writes as many of `inputs` as fit in one batch, and says how many.
pub(super) fn write_batch(
    memory: &mut [u8],
    signature: &Signature,
    inputs: &[Input],
    bias: u64,
    conditions: Conditions,
) -> usize {
    let frame = Frame {
        bias,
        guard: conditions.guard,
    };
    let (mut end, mut count, mut objects) = (CALLS, 0, 0);
    for input in inputs.iter().take(MAX_BATCH) {
        let (start, mut writes) = (end, 0);
        end += 8 * 16;
        let registers = signature.place(input, frame, |address, bytes| {
            if let Some(room) = memory.get_mut(end..end + 16 + bytes.len()) {
                put(room, 0, &[address, bytes.len() as u64]);
                room[16..].copy_from_slice(bytes);
                (end, writes) = (end + 16 + bytes.len().next_multiple_of(8), writes + 1);
            }
        });
        put(memory, start, &[(end - start) as u64, writes]);
        put(memory, start + 16, &registers.integer);
        put(memory, start + 64, &registers.sse);
        (count, objects) = (count + 1, objects.max(input.object_count()));
        if end > BATCH_BYTES {
            break;
        }
    }
    let guard_before = u64::from(conditions.guard == Guard::Before);
    let order = [
        count,
        conditions.fresh.into(),
        conditions.fill.into(),
        guard_before,
        conditions.nanoseconds,
        objects as u64,
        0,
        0,
    ];
    put(memory, ORDER, &order);
    count as usize
}

/// How each call of the batch ended. It stops early when the probes' log is full.
pub(super) fn endings(memory: &[u8]) -> impl Iterator<Item = Ending> {
    (0..(word(memory, NEXT) as usize).min(MAX_BATCH)).map(|index| {
        let (result, fault) = (
            word(memory, RESULTS + 24 * index),
            word(memory, RESULTS + 24 * index + 8),
        );
        let code = (result >> 32) as i32;
        match result as u32 {
            0 => Ending::Returned,
            1 => Ending::Exited(code),
            2 => Ending::Crashed {
                signal: code,
                fault: Fault {
                    address: fault << 2 >> 2,
                    is_page_fault: fault >> 62 & 1 == 1,
                    is_write: fault >> 63 == 1,
                    instruction: word(memory, RESULTS + 24 * index + 16),
                },
            },
            3 => Ending::Hung,
            _ => Ending::Rejected,
        }
    })
}

pub(super) fn report(memory: &[u8]) -> Report {
    let at = |index: usize| word(memory, REPORT + 8 * index);
    Report {
        process: at(0),
        integers: [at(1), at(2)],
        sses: [at(3), at(4)],
        x87: [at(5), at(6)],
        rip: at(8),
        rsp: at(9),
        rbp: at(10),
        freed: u128::from(at(12)) << 64 | u128::from(at(11)),
    }
}

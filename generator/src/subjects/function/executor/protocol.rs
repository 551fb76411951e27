//! The memory that is shared with the harness, as `harness/layout.h` lays it out.

use crate::instrument::harness::function::*;
use crate::instrument::harness::{put_array, put_quads, quad, word};
use crate::subjects::function::input::Input;
use crate::subjects::function::input::placement::{Frame, Guard};
use crate::subjects::function::signature::Signature;

/// Room for the largest input, which has a megabyte in each object, and a batch before it.
pub(super) const SHARED_BYTES: usize = 160 << 20;
/// No further call joins a batch of this many bytes.
const BATCH_BYTES: usize = 4 << 20;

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
    pub flush: u64,
    pub data: Vec<[u64; 2]>,
    pub stub_sizes: Vec<u64>,
    pub stub_outputs: Vec<u64>,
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

impl Setup {
    pub(super) fn write(&self, memory: &mut [u8]) {
        let setup = &mut memory[SHARED_SETUP..][..SETUP_BYTES];
        let fields = [
            (SETUP_FUNCTION, self.function),
            (SETUP_BEGIN_RUN, self.begin_run),
            (SETUP_REQUESTS, self.requests),
            (SETUP_REPLIES, self.replies),
            (SETUP_ISOLATED, self.isolated.into()),
            (SETUP_RETURNS_X87, self.returns_x87.into()),
            (SETUP_FLUSH, self.flush),
            (SETUP_ERRNO_LOCATION, self.errno_location),
            (SETUP_REAL_REALLOC, self.real_realloc),
        ];
        setup.fill(0);
        put_quads(setup, &fields);
        for (at, table, room) in [
            (SETUP_DATA, self.data.as_flattened(), 2 * MAX_SPANS),
            (SETUP_STUB_SIZES, &self.stub_sizes, MAX_STUBS),
            (SETUP_STUB_OUTPUTS, &self.stub_outputs, MAX_STUBS),
            (SETUP_TRAPS, self.traps.as_flattened(), 2 * MAX_TRAPS),
        ] {
            put_array(setup, at, &table[..table.len().min(room)]);
        }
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
    let (mut end, mut count, mut objects) = (SHARED_CALLS, 0, 0);
    for input in inputs.iter().take(MAX_BATCH) {
        let (start, mut writes) = (end, 0);
        end += CALL_BYTES;
        let registers = signature.place(input, frame, |address, bytes| {
            if let Some(room) = memory.get_mut(end..end + 16 + bytes.len()) {
                put_array(room, 0, &[address, bytes.len() as u64]);
                room[16..].copy_from_slice(bytes);
                (end, writes) = (end + 16 + bytes.len().next_multiple_of(8), writes + 1);
            }
        });
        let (call, size) = (&mut memory[start..], (end - start) as u64);
        put_quads(call, &[(CALL_SIZE, size), (CALL_WRITES, writes)]);
        put_array(call, CALL_INTEGERS, &registers.integer);
        put_array(call, CALL_SSES, &registers.sse);
        (count, objects) = (count + 1, objects.max(input.object_count()));
        if end > BATCH_BYTES {
            break;
        }
    }
    let guard_before = u64::from(conditions.guard == Guard::Before);
    let order = [
        (ORDER_COUNT, count),
        (ORDER_FRESH, conditions.fresh.into()),
        (ORDER_FILL, conditions.fill.into()),
        (ORDER_GUARD_BEFORE, guard_before),
        (ORDER_TIME_LIMIT, conditions.nanoseconds),
        (ORDER_OBJECTS, objects as u64),
        (ORDER_NEXT, 0),
        (ORDER_CURSOR, 0),
    ];
    put_quads(&mut memory[SHARED_ORDER..], &order);
    count as usize
}

/// How each call of the batch ended. It stops early when the probes' log is full.
pub(super) fn endings(memory: &[u8]) -> impl Iterator<Item = Ending> {
    let done = (quad(memory, SHARED_ORDER + ORDER_NEXT) as usize).min(MAX_BATCH);
    let results = memory[SHARED_RESULTS..].chunks(RESULT_BYTES).take(done);
    results.map(|result| {
        let (code, fault) = (word(result, RESULT_CODE) as i32, quad(result, RESULT_FAULT));
        match word(result, RESULT_ENDING) {
            RETURNED => Ending::Returned,
            EXITED => Ending::Exited(code),
            CRASHED => Ending::Crashed {
                signal: code,
                fault: Fault {
                    address: fault & !(PAGE_FAULT | WRITE_FAULT),
                    is_page_fault: fault & PAGE_FAULT != 0,
                    is_write: fault & WRITE_FAULT != 0,
                    instruction: quad(result, RESULT_RIP),
                },
            },
            HUNG => Ending::Hung,
            _ => Ending::Rejected,
        }
    })
}

pub(super) fn report(memory: &[u8]) -> Report {
    let at = |field: usize| quad(memory, SHARED_REPORT + field);
    let pair = |field: usize| [at(field), at(field + 8)];
    Report {
        process: at(REPORT_PROCESS),
        integers: pair(REPORT_INTEGERS),
        sses: pair(REPORT_SSES),
        x87: pair(REPORT_X87),
        rip: at(REPORT_RIP),
        rsp: at(REPORT_RSP),
        rbp: at(REPORT_RBP),
        freed: u128::from(at(REPORT_FREED + 8)) << 64 | u128::from(at(REPORT_FREED)),
    }
}

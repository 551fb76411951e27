//! Writes sequences into the memory that the host shares, and reads what became of them.

use pathlode_binary::address::ProcessAddress;

use crate::instrument::harness::host::{self, *};
use crate::instrument::harness::{put_array, quad};
use crate::subjects::api::interface::{
    Api, Data, Effect, FILE_NAME, Flavour, Output, Parameter, Purpose, Role, Yield,
};
use crate::subjects::api::observation::{Ending, Fault, Note, What};
use crate::subjects::api::sequence::{Call, Sequence, Slot, Value};

/// How the runs of a batch are made.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conditions {
    pub fresh: bool,
    /// One of the host's `enum guard`.
    pub guard: u64,
    /// The byte in memory that is not initialised.
    pub fill: u8,
    pub observes: bool,
    /// A run is given up after so many rounds of one loop, or hundredths of a second.
    pub loops: u32,
    pub ticks: u64,
}

struct Encoder<'a> {
    api: &'a Api,
    sequence: &'a Sequence,
    out: &'a mut Vec<u8>,
    slots: Vec<Slot>,
}

impl Encoder<'_> {
    fn words(&mut self, words: &[u64]) {
        words
            .iter()
            .for_each(|it| self.out.extend(it.to_le_bytes()));
    }

    /// The host's `struct yield`.
    fn yields(&mut self, yields: &Yield, slot: Slot, mut flags: u64) -> [u64; 4] {
        let output = match yields.output {
            Output::Nothing | Output::String => NOTHING,
            Output::Number(_) => SCALAR,
            Output::Stored(_) => STORED,
            _ if yields.is_text() => TEXT,
            _ => POINTER,
        };
        let Some((kind, _)) = yields.object() else {
            return [output, flags, NONE, NONE];
        };
        let kind = &self.api.kinds[kind];
        flags |= if kind.is_polymorphic { POLYMORPHIC } else { 0 }
            | if kind.is_class && output == STORED {
                SCOPED
            } else {
                0
            };
        self.slots.push(slot);
        [
            output,
            flags,
            self.slots.len() as u64 - 1,
            yields.releaser.map_or(NONE, |it| it as u64),
        ]
    }

    fn given(&mut self, [tag, value, size]: [u64; 3], yields: [u64; 4]) {
        self.words(&[tag, value, size]);
        self.words(&yields);
    }

    fn number(&mut self, bits: u64, flags: u64) {
        self.given([NUMBER, bits, 0], [NOTHING, flags, NONE, NONE]);
    }

    /// `extra` is the length that the call is told, or the variant of a callback that reads them.
    fn bytes(&mut self, bytes: &[u8], size: usize, flags: u64, extra: u64) {
        self.given(
            [BYTES, bytes.len() as u64, size as u64],
            [NOTHING, flags, extra, NONE],
        );
        self.out.extend(bytes);
        self.out.resize(self.out.len().next_multiple_of(8), 0);
    }

    fn data(&mut self, data: &Data, value: &Value, flags: u64) {
        let (bytes, zeros) = value.content(data);
        match (data.flavour, value) {
            (Flavour::Path, &Value::Room(which)) => {
                let name = path_name(which);
                self.bytes(name.as_bytes(), name.len() + 1, flags, NONE);
            }
            (Flavour::Path, _) => self.bytes(bytes, bytes.len(), flags | AS_FILE, NONE),
            (Flavour::Descriptor, _) => self.bytes(bytes, bytes.len(), flags | AS_DESCRIPTOR, NONE),
            (Flavour::Strings, _) => {
                let all =
                    Vec::from_iter(value.strings().flat_map(|it| it.iter().copied().chain([0])));
                self.bytes(&all, all.len(), flags | AS_STRINGS, NONE);
            }
            _ => {
                self.bytes(
                    bytes,
                    value.buffer_size(data),
                    flags | if data.is_writable { WRITABLE } else { 0 },
                    (bytes.len() + if data.wrapper.is_some() { 0 } else { zeros }) as u64,
                );
            }
        }
    }

    fn argument(
        &mut self,
        call: &Call,
        slot: Slot,
        (parameter, value): (&Parameter, &Value),
        flags: u64,
    ) {
        let api = self.api;
        match (&parameter.role, value) {
            (
                Role::Length {
                    of,
                    number,
                    is_cell,
                },
                _,
            ) => {
                let length = call.length(api, *of).min(number.scalar.bounds().1 as u64);
                match is_cell {
                    true => self.given(
                        [CELL, length, number.bytes() as u64],
                        [SCALAR, flags, NONE, NONE],
                    ),
                    false => self.number(length, flags),
                }
            }
            (Role::One, _) => self.number(1, flags),
            (Role::Number(number), _) => self.number(number.conform(value), flags),
            (Role::Fresh(yields), _) => {
                let size = yields.object().map_or(0, |it| api.kinds[it.0].size);
                let is_initialised = api.operations[call.operation].purpose == Purpose::Initialises;
                let yields = self.yields(
                    yields,
                    slot,
                    flags | if is_initialised { INITIALISED } else { 0 },
                );
                self.given([FRESH, 0, size as u64], yields);
            }
            (Role::Null | Role::End(_), _) | (_, Value::Null) => self.number(0, flags),
            (Role::Data(data), _) => self.data(data, value, flags),
            (Role::Cell(yields, count), _) => {
                let (bits, size) = if let Output::Number(it) = &yields.output {
                    (it.conform(value), it.bytes())
                } else {
                    (0, 8)
                };
                let yields = self.yields(yields, slot, flags);
                self.given([CELL, bits, (size * count) as u64], yields);
            }
            (&Role::Callback(id), Value::Bytes(bytes)) if api.callbacks[id].reads => {
                self.bytes(bytes, bytes.len(), flags | AS_FEED, 1)
            }
            (&Role::Callback(id), _) => self.number(
                1 + value.bits() % api.callbacks[id].variants.len() as u64,
                flags,
            ),
            (Role::Object(wanted), _) => {
                let source = value.slot().and_then(|it| {
                    let offset = api.conversion(self.sequence.yield_of(api, it)?, wanted)?;
                    Some((
                        self.slots.iter().position(|known| *known == it)? as u64,
                        offset as u64,
                    ))
                });
                let effect = match wanted.effect {
                    Some(Effect::Takes) => TAKES,
                    Some(Effect::Frees) => FREES,
                    _ => 0,
                };
                let (number, offset) = source.unwrap_or((NONE, 0));
                self.given(
                    [OBJECT, number, offset],
                    [NOTHING, flags | effect, NONE, NONE],
                );
            }
        }
    }

    fn call(&mut self, at: usize, call: &Call) {
        let api = self.api;
        let operation = &api.operations[call.operation];
        let size = if let Output::Stored(kind) = operation.result.output {
            api.kinds[kind].size
        } else {
            0
        };
        self.words(&[
            call.operation as u64,
            call.values.len() as u64,
            size as u64,
            call.failing.into(),
        ]);
        let result = self.out.len();
        self.words(&[0; 4]);
        for (position, given) in call.parameters(api).zip(&call.values).enumerate() {
            let flags = match &given.0.role {
                _ if position < operation.parameters.len() => 0,
                Role::Number(it) if it.scalar.float => EXTRA_REAL,
                _ => EXTRA_WORD,
            };
            self.argument(
                call,
                Slot {
                    call: at,
                    position: Some(position),
                },
                given,
                flags,
            );
        }
        let flags = if operation.extras.is_empty() {
            0
        } else {
            VARIADIC
        };
        let yields = self.yields(
            &operation.result,
            Slot {
                call: at,
                position: None,
            },
            flags,
        );
        put_array(self.out, result, &yields);
    }
}

/// The name that a path of [`Value::Room`] stands for.
pub(crate) fn path_name(which: usize) -> String {
    format!("{}{FILE_NAME}", if which == 0 { "" } else { "missing/" })
}

/// Writes as many of `inputs` as fit, at least one, and says how many.
pub(super) fn write_batch(
    memory: &mut [u8],
    api: &Api,
    inputs: &[Sequence],
    conditions: Conditions,
) -> usize {
    let (mut out, mut count, mut used) = (Vec::with_capacity(4096), 0, 0);
    let mut slots = Vec::new();
    for sequence in inputs.iter().take(MAX_BATCH) {
        out.clear();
        slots.clear();
        let mut encoder = Encoder {
            api,
            sequence,
            out: &mut out,
            slots,
        };
        encoder.words(&[0, sequence.calls.len() as u64, sequence.newest_first.into()]);
        sequence
            .calls
            .iter()
            .enumerate()
            .for_each(|(at, call)| encoder.call(at, call));
        slots = encoder.slots;
        if out.len() > RUN_ROOM || slots.len() > MAX_SLOTS {
            out.truncate(24);
            put_array(&mut out, 8, &[0]);
        }
        if used + out.len() > RUN_ROOM {
            break;
        }
        let size = out.len();
        put_array(&mut out, 0, &[size as u64]);
        memory[SHARED_RUNS + used..][..size].copy_from_slice(&out);
        (count, used) = (count + 1, used + size);
    }
    let Conditions {
        fresh,
        guard,
        fill,
        observes,
        ticks,
        ..
    } = conditions;
    put_array(
        memory,
        SHARED_ORDER,
        &[
            count as u64,
            fresh.into(),
            guard,
            fill.into(),
            observes.into(),
            ticks,
            0,
            0,
        ],
    );
    count
}

fn slot_named(name: u64) -> Slot {
    let position = name as usize & 0xff;
    Slot {
        call: (name >> 8) as usize,
        position: (position != RESULT).then_some(position),
    }
}

/// Of the runs that were made.
pub(super) fn endings(memory: &[u8], most: usize) -> impl Iterator<Item = Ending> {
    let done = (quad(memory, SHARED_ORDER + ORDER_NEXT) as usize).min(most);
    (0..done).map(move |index| {
        let [ending, cause, call, position, rip, is_write] = [0, 1, 2, 3, 4, 5]
            .map(|it| quad(memory, SHARED_RESULTS + index * RESULT_BYTES + 8 * it));
        let (call, buffer) = (
            call as usize,
            (position != NONE).then(|| slot_named(position)),
        );
        let fault = Fault {
            cause,
            call,
            buffer,
            instruction: rip,
            is_write: is_write != 0,
        };
        match ending {
            RETURNED => Ending::Returned,
            CRASHED => Ending::Crashed(fault),
            HUNG => Ending::Hung(fault),
            LEAKED => Ending::Leaked,
            _ => Ending::Rejected,
        }
    })
}

/// Of the last run.
pub(super) fn notes(memory: &[u8]) -> Vec<Note> {
    let mut rest = &memory[SHARED_NOTES..][..(quad(memory, SHARED_NOTED) as usize).min(NOTE_ROOM)];
    let mut next = || {
        let head = rest.split_off(..NOTE_BYTES)?;
        let [kind, call, position, value, size] = [0, 1, 2, 3, 4].map(|it| quad(head, 8 * it));
        let bytes = rest.split_off(..(size as usize).checked_next_multiple_of(8)?)?
            [..size as usize]
            .to_vec();
        let (own, named) = (
            slot_named(call << 8 | position & 0xff),
            slot_named(position),
        );
        let (slot, what) = match kind {
            CALLED => (own, What::Called),
            VALUE => (own, What::Number(value)),
            ADDRESS_OF if value < 2 => (own, What::IsNull(value == 0)),
            ADDRESS_OF => (own, What::Same(slot_named(value - 2))),
            STRING => (own, What::Text(bytes)),
            THROWN => (
                own,
                What::Thrown(String::from_utf8_lossy(&bytes).into_owned()),
            ),
            WRITTEN => (named, What::Written(bytes)),
            LOG => (own, What::Log(bytes)),
            FILE_LEFT => (own, What::File(bytes)),
            RELEASED => (named, What::Released(value as usize)),
            EXTRAS_USED => (
                Slot {
                    position: None,
                    ..own
                },
                What::ExtrasUsed([position as usize, value as usize]),
            ),
            ATTACHED => (own, What::Attached),
            FREED => (own, What::Freed),
            OWNED => (own, What::Owned),
            host::OPENED => (named, What::Opened),
            _ => return None,
        };
        Some(Note {
            after: call as usize,
            slot,
            what,
        })
    };
    std::iter::from_fn(&mut next).collect()
}

/// The registers of a crash, and a way to read the stack as it was.
pub(super) fn crash_state(memory: &[u8]) -> ([u64; 17], impl Fn(ProcessAddress) -> Option<u64>) {
    let registers: [u64; 17] = std::array::from_fn(|at| quad(memory, SHARED_REGISTERS + 8 * at));
    let stack =
        &memory[SHARED_STACK..][..(quad(memory, SHARED_STACK_SIZE) as usize).min(STACK_COPY)];
    let rsp = registers[pathlode_binary::unwind::STACK_POINTER];
    (registers, move |at: ProcessAddress| {
        Some(u64::from_le_bytes(
            *stack
                .get(at.0.checked_sub(rsp)? as usize..)?
                .first_chunk()?,
        ))
    })
}

/// The buffers that a stopped run has placed so far.
pub(super) fn buffers(memory: &[u8]) -> impl Iterator<Item = (Slot, ProcessAddress)> {
    let all = (0..MAX_BUFFERS)
        .map(move |at| [0, 8].map(|field| quad(memory, SHARED_BUFFERS + 16 * at + field)));
    all.take_while(|it| it[1] != 0)
        .map(|[name, address]| (slot_named(name), ProcessAddress(address)))
}

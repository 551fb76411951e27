//! The input of a library: a short program of calls that pass objects to each other.

mod compose;
mod mutate;
mod simplify;
mod values;

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::interface::{Api, Data, Flavour, Operation, OperationId, Parameter, Role, Yield};
use crate::instrument::harness::host::MAX_ARGUMENTS;
use crate::subjects::bytes::buffer::{Buffer, Buffered};
pub(super) use compose::Composer;
pub(super) use simplify::simpler;

/// The search makes no longer sequence, and no longer data.
const MAX_CALLS: usize = 32;
pub(crate) const MAX_BYTES: usize = 16 << 10;
/// What a call counts for in a sequence's size.
const BYTES_A_CALL: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Sequence {
    pub calls: Vec<Arc<Call>>,
    /// Which of two objects that point to each other is released first.
    pub newest_first: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Call {
    pub operation: OperationId,
    /// One for each parameter, and then one for each of `extras`.
    pub values: Vec<Value>,
    /// Positions among the operation's extras.
    pub extras: Vec<usize>,
    /// Which of its allocations fails, from 1; 0 if none does.
    pub failing: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Value {
    /// The role leaves nothing to choose.
    Implied,
    Null,
    /// Its bits, of which so many bytes count. For a callback, its variant.
    Number([u8; 8], u8),
    Bytes(Arc<Vec<u8>>),
    /// A buffer of so many zeros. For a path, 0 is the test's file as it is, and 1 is in no folder.
    Room(usize),
    Object(Slot),
}

/// What a call has left: its result, or what the argument at a position points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub call: usize,
    pub position: Option<usize>,
}

impl Value {
    pub(crate) fn number(bits: u64, bytes: usize) -> Self {
        let mut all = bits.to_le_bytes();
        all[bytes..].fill(0);
        Self::Number(all, bytes as u8)
    }

    pub(crate) fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::Bytes(Arc::new(bytes.into()))
    }

    pub(crate) fn bits(&self) -> u64 {
        match self {
            Self::Number(bits, _) => u64::from_le_bytes(*bits),
            _ => 0,
        }
    }

    pub(crate) fn slot(&self) -> Option<Slot> {
        match *self {
            Self::Object(slot) => Some(slot),
            _ => None,
        }
    }

    /// Its bytes as `data` takes them, and how many zeros follow those within its length.
    pub(crate) fn content(&self, data: &Data) -> (&[u8], usize) {
        let (unit, is_cut) = (
            data.unit(),
            data.is_terminated
                && !data.is_sized
                && matches!(data.flavour, Flavour::Plain | Flavour::Mode),
        );
        match self {
            Self::Bytes(bytes) if is_cut => {
                (bytes.split(|&it| it == 0).next().unwrap_or_default(), 0)
            }
            Self::Bytes(bytes) => (&bytes[..bytes.len() / unit * unit], 0),
            Self::Room(room) if !is_cut => (&[], room / unit * unit),
            _ => (&[], 0),
        }
    }

    /// The size of the buffer that holds its content.
    pub(crate) fn buffer_size(&self, data: &Data) -> usize {
        let (bytes, zeros) = self.content(data);
        (bytes.len() + zeros + usize::from(data.is_terminated)).max(data.room)
    }

    /// For an array of strings, each line is one.
    pub(crate) fn strings(&self) -> impl Iterator<Item = &[u8]> {
        const MOST: usize = 8;
        let bytes = if let Self::Bytes(bytes) = self {
            &bytes[..]
        } else {
            &[]
        };
        bytes
            .split(|&it| it == b'\n' || it == 0)
            .take(if bytes.is_empty() { 0 } else { MOST })
    }
}

impl Call {
    pub(crate) fn parameters<'a>(
        &'a self,
        api: &'a Api,
    ) -> impl Iterator<Item = &'a Parameter> + Clone {
        let Operation {
            parameters, extras, ..
        } = &api.operations[self.operation];
        parameters
            .iter()
            .chain(self.extras.iter().map(|&it| &extras[it]))
    }

    pub(crate) fn yields<'a>(
        &'a self,
        api: &'a Api,
    ) -> impl Iterator<Item = (Option<usize>, &'a Yield)> {
        let given = self
            .parameters(api)
            .zip(&self.values)
            .enumerate()
            .filter(|it| *it.1.1 != Value::Null);
        let written = given.filter_map(|(at, it)| Some((Some(at), it.0.yields()?)));
        written.chain([(None, &api.operations[self.operation].result)])
    }

    /// The number of elements of the argument at `position`.
    pub(crate) fn length(&self, api: &Api, position: usize) -> u64 {
        let (value, role) = (
            &self.values[position],
            &api.operations[self.operation].parameters[position].role,
        );
        (match role {
            Role::Data(data) if data.flavour == Flavour::Strings => value.strings().count(),
            Role::Data(data) => (value.content(data).0.len() + value.content(data).1) / data.unit(),
            _ => 0,
        }) as u64
    }

    fn objects(&self) -> impl Iterator<Item = Slot> {
        self.values.iter().filter_map(Value::slot)
    }
}

fn renumbered(call: &Arc<Call>, number: impl Fn(usize) -> usize) -> Arc<Call> {
    let mut call = call.clone();
    if call.objects().any(|it| number(it.call) != it.call) {
        for value in &mut Arc::make_mut(&mut call).values {
            if let Value::Object(slot) = value {
                slot.call = number(slot.call);
            }
        }
    }
    call
}

impl Sequence {
    pub(crate) fn yield_of<'a>(&'a self, api: &'a Api, slot: Slot) -> Option<&'a Yield> {
        self.calls[slot.call]
            .yields(api)
            .find(|it| it.0 == slot.position)
            .map(|it| it.1)
    }

    /// The objects that the calls before `end` leave.
    pub(super) fn slots<'a>(
        &'a self,
        api: &'a Api,
        end: usize,
    ) -> impl Iterator<Item = (Slot, &'a Yield)> {
        self.calls[..end]
            .iter()
            .enumerate()
            .flat_map(move |(call, it)| {
                let objects = it.yields(api).filter(|it| it.1.object().is_some());
                objects.map(move |(position, yields)| (Slot { call, position }, yields))
            })
    }

    /// Puts the calls of `other` before the one at `at`.
    fn splice(&mut self, at: usize, other: &Self) {
        self.make_room(at, other.calls.len());
        self.calls.splice(
            at..at,
            other.calls.iter().map(|it| renumbered(it, |it| it + at)),
        );
    }

    pub(super) fn insert(&mut self, at: usize, call: Arc<Call>) {
        self.make_room(at, 1);
        self.calls.insert(at, call);
    }

    fn make_room(&mut self, at: usize, count: usize) {
        for call in &mut self.calls[at..] {
            *call = renumbered(call, |it| if it < at { it } else { it + count });
        }
    }

    /// With only the calls that `is_wanted`, and whose objects come from such. Gives their new positions too.
    pub(super) fn filtered(&self, is_wanted: impl Fn(usize) -> bool) -> (Self, Vec<Option<usize>>) {
        let (mut calls, mut places) = (Vec::new(), Vec::<Option<usize>>::new());
        for (at, call) in self.calls.iter().enumerate() {
            let is_kept = is_wanted(at) && call.objects().all(|it| places[it.call].is_some());
            places.push(is_kept.then_some(calls.len()));
            calls.extend(is_kept.then(|| renumbered(call, |it| places[it].unwrap_or(0))));
        }
        (Self { calls, ..*self }, places)
    }

    /// The call at `last` and those that make its objects. `with_users`, also those that use these before it.
    pub(super) fn slice(&self, last: usize, with_users: bool) -> Self {
        let mut wanted = vec![false; self.calls.len()];
        wanted[last] = true;
        for _ in 0..=usize::from(with_users) {
            for at in (0..=last).rev() {
                wanted[at] |= with_users && self.calls[at].objects().any(|it| wanted[it.call]);
                if wanted[at] {
                    self.calls[at]
                        .objects()
                        .for_each(|it| wanted[it.call] = true);
                }
            }
        }
        self.filtered(|at| wanted[at]).0
    }

    pub(super) fn call_mut(&mut self, at: usize) -> &mut Call {
        Arc::make_mut(&mut self.calls[at])
    }

    /// Each with its call and its position there.
    fn values(&self) -> impl Iterator<Item = (usize, usize, &Value)> + Clone {
        let calls = self.calls.iter().enumerate();
        calls.flat_map(|(call, it)| {
            it.values
                .iter()
                .enumerate()
                .map(move |(at, value)| (call, at, value))
        })
    }
}

/// The buffer that the data at a position of a call is.
pub(super) fn part(call: usize, position: usize) -> Buffer {
    Buffer::Part(call * MAX_ARGUMENTS + position)
}

fn place_of(buffer: Buffer) -> (usize, usize) {
    let (Buffer::Part(number) | Buffer::Argument(number) | Buffer::Variable(number)) = buffer;
    (number / MAX_ARGUMENTS, number % MAX_ARGUMENTS)
}

/// Its numbers are its arguments.
impl Buffered for Sequence {
    fn buffers(&self, with_arguments: bool) -> Vec<Buffer> {
        let buffer = |(call, at, value): (usize, usize, &Value)| match value {
            Value::Bytes(_) => Some(part(call, at)),
            Value::Number(..) if with_arguments => {
                Some(Buffer::Argument(call * MAX_ARGUMENTS + at))
            }
            _ => None,
        };
        self.values().filter_map(buffer).collect()
    }

    fn bytes(&self, buffer: Buffer) -> &[u8] {
        let (call, at) = place_of(buffer);
        match self.calls.get(call).and_then(|it| it.values.get(at)) {
            Some(Value::Bytes(bytes)) => bytes,
            Some(Value::Number(bits, count)) => &bits[..usize::from(*count)],
            _ => &[],
        }
    }

    fn with(&self, buffer: Buffer, bytes: Vec<u8>) -> Option<Self> {
        let ((call, at), mut changed) = (place_of(buffer), self.clone());
        match Arc::make_mut(changed.calls.get_mut(call)?)
            .values
            .get_mut(at)?
        {
            Value::Number(bits, count) if usize::from(*count) == bytes.len() => {
                bits[..bytes.len()].copy_from_slice(&bytes)
            }
            value @ Value::Bytes(_) if bytes.len() <= MAX_BYTES => *value = Value::bytes(bytes),
            _ => return None,
        }
        Some(changed)
    }

    fn size(&self) -> usize {
        let data = self.values().map(|it| {
            if let Value::Bytes(bytes) = it.2 {
                bytes.len()
            } else {
                0
            }
        });
        BYTES_A_CALL * self.calls.len() + data.sum::<usize>()
    }

    fn fingerprint(&self) -> u64 {
        FxBuildHasher.hash_one(self)
    }
}

impl super::interface::Number {
    /// The bits that a value stands for, within the type and the rules.
    pub(crate) fn conform(&self, value: &Value) -> u64 {
        let bits = self.scalar.conform(value.bits().into());
        let is_member = || {
            self.constants
                .iter()
                .any(|it| it.1 == self.scalar.integer(bits))
        };
        match self.constants.first().filter(|_| {
            self.hint == super::interface::Hint::Enumerator
                && !self.allows_union(bits)
                && !is_member()
        }) {
            Some(first) => self.scalar.of_integer(first.1) as u64,
            None => bits as u64,
        }
    }

    /// An enum whose members are bits may hold several of them.
    fn allows_union(&self, bits: u128) -> bool {
        let all = self.constants.iter().fold(0, |all, it| all | it.1 as u128);
        self.constants.iter().all(|it| it.1.count_ones() <= 1) && all > 3 && bits & !all == 0
    }
}

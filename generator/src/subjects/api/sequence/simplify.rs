//! The sequences that are one step simpler than a given one.

use std::ops::Range;
use std::sync::Arc;

use super::{Sequence, Value};
use crate::subjects::api::interface::{Api, Flavour, Output, Role};

/// Data is cut into at most so many pieces.
const PIECES: usize = 64;

enum Step {
    Slice(usize, bool),
    Remove(usize),
    /// Without a call, whose result gives way to an object that it was given.
    Bypass(usize),
    Succeed(usize),
    OldestFirst,
    DropExtra(usize),
    Set(usize, usize, Value),
    Cut(usize, usize, Range<usize>),
    Plain(usize, usize, usize),
}

/// Fewer calls first, then less data, then plainer values.
pub(crate) fn simpler(api: Arc<Api>, sequence: Sequence) -> impl Iterator<Item = Sequence> {
    let calls = || (0..sequence.calls.len()).rev();
    let mut steps = Vec::from_iter(
        calls()
            .take(3)
            .flat_map(|at| [Step::Slice(at, false), Step::Slice(at, true)]),
    );
    steps.extend(calls().map(Step::Remove).chain(calls().map(Step::Bypass)));
    steps.extend(
        calls()
            .filter(|&at| sequence.calls[at].failing > 0)
            .map(Step::Succeed),
    );
    steps.extend(
        calls()
            .filter(|&at| !sequence.calls[at].extras.is_empty())
            .map(Step::DropExtra),
    );
    steps.extend(sequence.newest_first.then_some(Step::OldestFirst));
    let data = || {
        sequence.values().filter_map(|it| {
            if let Value::Bytes(bytes) = it.2 {
                Some((it.0, it.1, bytes))
            } else {
                None
            }
        })
    };
    let longest = data().map(|it| it.2.len()).max().unwrap_or(0);
    let cuts = |length: usize| {
        data()
            .filter(move |it| length < 2 * it.2.len() && length * PIECES >= it.2.len())
            .flat_map(move |(call, at, bytes)| {
                (1..=bytes.len())
                    .rev()
                    .step_by(length)
                    .map(move |end| Step::Cut(call, at, end.saturating_sub(length)..end))
            })
    };
    steps.extend(
        (3..=longest.next_power_of_two().ilog2())
            .rev()
            .flat_map(|bits| cuts(1 << bits)),
    );
    for (at, call) in sequence.calls.iter().enumerate() {
        for (position, (parameter, value)) in call.parameters(&api).zip(&call.values).enumerate() {
            steps.extend(
                plainer(&parameter.role, value)
                    .into_iter()
                    .map(|it| Step::Set(at, position, it)),
            );
        }
    }
    steps.extend([4, 2, 1].into_iter().flat_map(cuts));
    for (call, at, bytes) in data().filter(|it| it.2.len() <= PIECES) {
        steps.extend(
            (0..bytes.len())
                .filter(|&it| !(b' '..=b'~').contains(&bytes[it]))
                .map(|it| Step::Plain(call, at, it)),
        );
    }
    let mut known = Vec::new();
    steps.into_iter().filter_map(move |step| {
        let is_of_calls = matches!(step, Step::Slice(..) | Step::Remove(_));
        let simpler = take(&api, &sequence, step)
            .filter(|it| *it != sequence && !it.calls.is_empty() && !known.contains(it))?;
        known.extend(is_of_calls.then(|| simpler.clone()));
        Some(simpler)
    })
}

fn plainer(role: &Role, value: &Value) -> Vec<Value> {
    let number = match role {
        Role::Number(number) => Some(number),
        Role::Cell(yields, _) => {
            if let Output::Number(number) = &yields.output {
                Some(number)
            } else {
                None
            }
        }
        _ => None,
    };
    match (value, number, role) {
        (Value::Number(..), Some(number), _) => {
            let (scalar, bits) = (&number.scalar, u128::from(number.conform(value)));
            let (old, real) = (scalar.integer(bits), scalar.real(bits));
            let candidates = match scalar.float {
                true if real == 0.0 => Vec::new(),
                true => Vec::from_iter(
                    [0.0, 1.0, 0.5]
                        .into_iter()
                        .take_while(|&it| it != real)
                        .map(|it| scalar.of_real(it)),
                ),
                false => {
                    let unions = number
                        .constants
                        .iter()
                        .filter(|it| old > 0 && old & it.1 == it.1)
                        .map(|it| old & !it.1);
                    let nearer = [0, 1, -1, old & 0xff, old / 256, old / 2, old - old.signum()]
                        .into_iter()
                        .chain(unions);
                    let is_plainer = |it: &i128| {
                        (it.abs(), *it < 0) < (old.abs(), old < 0) && (scalar.signed || *it >= 0)
                    };
                    nearer
                        .filter(is_plainer)
                        .map(|it| scalar.of_integer(it))
                        .collect()
                }
            };
            let mut values = Vec::from_iter(
                candidates
                    .into_iter()
                    .map(|it| Value::number(it as u64, number.bytes())),
            );
            values.retain(|it| number.conform(it) == it.bits() && it.bits() != bits as u64);
            values.dedup();
            values
        }
        (Value::Number(..), ..) if value.bits() > 0 => vec![Value::number(0, 1)],
        (Value::Null, Some(number), _) => vec![Value::number(0, number.bytes())],
        (Value::Null, _, Role::Data(_)) => vec![Value::bytes(""), Value::bytes("a")],
        (&Value::Room(room @ 1..), _, Role::Data(data)) if data.flavour == Flavour::Plain => {
            [0, 16, 64, room / 2]
                .into_iter()
                .filter(|&it| it < room)
                .map(Value::Room)
                .collect()
        }
        _ => Vec::new(),
    }
}

fn take(api: &Api, sequence: &Sequence, step: Step) -> Option<Sequence> {
    let mut changed = sequence.clone();
    let data = |it: &mut Sequence, call: usize, at: usize, change: &dyn Fn(&mut Vec<u8>)| {
        if let Value::Bytes(bytes) = &mut it.call_mut(call).values[at] {
            change(Arc::make_mut(bytes));
        }
    };
    match step {
        Step::Slice(last, with_users) => return Some(sequence.slice(last, with_users)),
        Step::Remove(at) => return Some(sequence.filtered(|it| it != at).0),
        Step::Bypass(at) => {
            let given = sequence.calls[at].objects().next()?;
            let yields = sequence.yield_of(api, given)?;
            let mut uses = sequence
                .values()
                .filter(|it| it.2.slot().is_some_and(|it| it.call == at))
                .peekable();
            uses.peek()?;
            for (call, position, _) in uses {
                api.conversion(
                    yields,
                    sequence.calls[call]
                        .parameters(api)
                        .nth(position)?
                        .wanted()?,
                )?;
                changed.call_mut(call).values[position] = Value::Object(given);
            }
            return Some(changed.filtered(|it| it != at).0);
        }
        Step::Succeed(at) => changed.call_mut(at).failing = 0,
        Step::OldestFirst => changed.newest_first = false,
        Step::DropExtra(at) => {
            let call = changed.call_mut(at);
            (call.extras.pop(), call.values.pop()).0?;
            let last = call.values.len();
            return Some(changed.without_users_of(at, last..last + 1));
        }
        Step::Set(call, at, value) => changed.call_mut(call).values[at] = value,
        Step::Cut(call, at, range) => {
            data(&mut changed, call, at, &|it| _ = it.drain(range.clone()))
        }
        Step::Plain(call, at, byte) => data(&mut changed, call, at, &|it| it[byte] = b'a'),
    }
    Some(changed)
}

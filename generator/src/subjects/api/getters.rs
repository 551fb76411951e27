//! Ends a test with the calls that show what has become of its objects.

use std::sync::Arc;

use super::executor::{Conditions, Executor};
use super::interface::{
    Api, Flavour, Hint, Operation, OperationId, Output, Parameter, Purpose, Role,
};
use super::observation::{Ending, Note, What};
use super::sequence::{Call, Sequence, Slot, Value};
use crate::Result;
use crate::feedback::Detail;
use crate::subjects::words::{has_word, last_name};

const ASKING: [&str; 22] = [
    "get", "is", "has", "size", "length", "len", "count", "print", "dump", "dumps", "to", "str",
    "type", "error", "value", "name", "empty", "tell", "eof", "peek", "top", "string",
];
/// So many objects are asked, so many getters are tried on each, and so many are kept.
const OBJECTS: usize = 2;
const TRIED: usize = 20;
const KEPT: usize = 3;

fn is_key(it: &Parameter) -> bool {
    matches!(&it.role, Role::Data(it) if it.flavour == Flavour::Plain && !it.is_writable && it.number.is_none())
}

fn is_getter(it: &Operation) -> bool {
    let Some((wanted, others)) = it
        .parameters
        .split_first()
        .and_then(|it| Some((it.0.wanted()?, it.1)))
    else {
        return false;
    };
    let are_flags = others
        .iter()
        .all(|it| matches!(&it.role, Role::Number(it) if it.hint == Hint::Flags));
    let is_keyed = matches!(others, [key] if is_key(key));
    (wanted.is_const || has_word(last_name(&it.name), &ASKING))
        && (it.result.is_text() && (are_flags || is_keyed)
            || (others.is_empty() || is_keyed) && matches!(it.result.output, Output::Number(_)))
        && it.purpose == Purpose::Ordinary
        && wanted.effect.is_none()
        && it.extras.is_empty()
}

/// Those of the last call, the ones that it was given first.
fn objects(api: &Api, sequence: &Sequence) -> Vec<Slot> {
    let Some((call, last)) = sequence.calls.iter().enumerate().next_back() else {
        return Vec::new();
    };
    let is_changed = |it: &(&Parameter, &Value)| it.0.wanted().is_some_and(|it| !it.is_const);
    let given = last
        .parameters(api)
        .zip(&last.values)
        .filter(is_changed)
        .filter_map(|it| it.1.slot())
        .take(1);
    let made = last
        .yields(api)
        .filter(|it| it.1.object().is_some() && !it.1.is_text())
        .map(|it| Slot {
            call,
            position: it.0,
        });
    given.chain(made).take(OBJECTS).collect()
}

fn getters(api: &Api, sequence: &Sequence, slot: Slot) -> Vec<Arc<Call>> {
    let fits = |it: &Operation| {
        sequence
            .yield_of(api, slot)
            .zip(it.parameters[0].wanted())
            .is_some_and(|it| api.conversion(it.0, it.1).is_some())
    };
    let mut all = Vec::<(OperationId, &Operation)>::from_iter(
        api.usable().filter(|it| is_getter(it.1) && fits(it.1)),
    );
    // What the last call has stored under a key is asked for by that key.
    let key = sequence.calls.last().and_then(|call| {
        let mut given = call.parameters(api).zip(&call.values).skip(1);
        given
            .find(|it| is_key(it.0) && matches!(it.1, Value::Bytes(_)))
            .map(|it| it.1)
    });
    let is_keyed = |it: &Operation| it.parameters.iter().any(is_key);
    all.retain(|it| key.is_some() || !is_keyed(it.1));
    all.sort_by_key(|it| (!it.1.result.is_text(), !is_keyed(it.1)));
    let call = |(operation, it): (OperationId, &Operation)| {
        let flags = it.parameters[1..].iter().map(|it| {
            key.filter(|_| is_key(it))
                .cloned()
                .unwrap_or(Value::number(0, 8))
        });
        Arc::new(Call {
            operation,
            values: [Value::Object(slot)].into_iter().chain(flags).collect(),
            ..Call::default()
        })
    };
    all.into_iter().take(TRIED).map(call).collect()
}

/// What each getter says after `sequence`, unless that goes wrong.
fn answers(
    executor: &mut Executor,
    api: &Api,
    sequence: &Sequence,
    getters: &[Arc<Call>],
) -> Result<Vec<Option<What>>> {
    let (mut longer, first) = (sequence.clone(), sequence.calls.len());
    longer.calls.extend_from_slice(getters);
    let observed = executor.observe(api, &longer, Detail::COUNTS, Conditions::OBSERVED)?;
    let answer = |call| {
        let is_it = |it: &&Note| {
            it.slot
                == Slot {
                    call,
                    position: None,
                }
                && matches!(it.what, What::Number(_) | What::Text(_))
        };
        observed.notes.iter().find(is_it).map(|it| it.what.clone())
    };
    let failing = observed
        .ending
        .fault()
        .and_then(|it| it.call.checked_sub(first))
        .filter(|&it| it < getters.len());
    Ok(match (observed.ending, failing) {
        (Ending::Returned, _) => (first..longer.calls.len()).map(answer).collect(),
        (_, Some(at)) => [
            answers(executor, api, sequence, &getters[..at])?,
            vec![None],
            answers(executor, api, sequence, &getters[at + 1..])?,
        ]
        .concat(),
        _ => vec![None; getters.len()],
    })
}

/// A getter says more if its answer is text, is not zero, and is not that of another.
pub(super) fn with_getters(
    executor: &mut Executor,
    api: &Api,
    sequence: &Sequence,
) -> Result<Sequence> {
    let mut longer = sequence.clone();
    for slot in objects(api, sequence) {
        let getters = getters(api, sequence, slot);
        if getters.is_empty() {
            continue;
        }
        let answers = answers(executor, api, sequence, &getters)?;
        let mut ranked = Vec::from_iter(
            getters
                .into_iter()
                .zip(answers)
                .filter_map(|it| Some((it.0, it.1?))),
        );
        let worth = |what: &What| match what {
            What::Text(text) if !text.is_empty() => 4 - usize::from(text.contains(&b'\n')),
            What::Number(2..) => 2,
            What::Number(1) => 1,
            _ => 0,
        };
        ranked.retain(|it| !sequence.calls.contains(&it.0));
        ranked.sort_by_key(|it| std::cmp::Reverse(worth(&it.1)));
        let letters = |what: &What| {
            if let What::Text(text) = what {
                Some(Vec::from_iter(
                    text.iter().copied().filter(u8::is_ascii_graphic),
                ))
            } else {
                None
            }
        };
        let mut said = Vec::new();
        for (getter, answer) in ranked {
            let is_repeated = said.iter().any(|it| {
                *it == answer || letters(it).is_some() && letters(it) == letters(&answer)
            });
            if said.len() < KEPT && !is_repeated && (said.is_empty() || worth(&answer) > 0) {
                longer.calls.push(getter);
                said.push(answer);
            }
        }
    }
    Ok(longer)
}

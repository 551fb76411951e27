//! The signs that a sequence which fails has broken a rule that a careful caller would keep.

use super::interface::{
    Api, Data, Effect, Flavour, Form, Hint, MEMORY, Operation, Output, Parameter, Purpose, Role,
};
use super::observation::Fault;
use super::sequence::{Call, Sequence, Value};
use crate::instrument::harness::host::{BUFFER_OVERRUN, CONSTANT_WRITTEN};
use crate::subjects::function::signature::read_bits;
use crate::subjects::words::{has_word, last_name, shared_prefix};

/// A larger number that is no constant of the header is taken to be out of range.
const ORDINARY: i128 = 4096;
/// The last code point of Unicode.
const ORDINARY_ELEMENT: i128 = 0x10_ffff;

/// The first sign in the calls up to the failing one.
pub(super) fn sign(api: &Api, sequence: &Sequence, fault: Fault) -> Option<String> {
    let made = &sequence.calls[..sequence.calls.len().min(fault.call + 1)];
    let in_call = |(at, call): (usize, &std::sync::Arc<Call>)| {
        let (operation, is_last) = (&api.operations[call.operation], at == fault.call);
        let name = operation.plain_name();
        let mut arguments = call.parameters(api).zip(&call.values);
        let argument = arguments.find_map(|(parameter, value)| {
            let what = in_argument(api, parameter, value, is_last)
                .or_else(|| of_object(api, sequence, operation, value))?;
            Some(format!("{name} is given {what} for {}", parameter.name))
        });
        argument.or_else(|| {
            in_operation(api, operation, call, is_last, at + 1 < made.len())
                .map(|it| format!("{name} {it}"))
        })
    };
    made.iter()
        .enumerate()
        .find_map(in_call)
        .or_else(|| in_buffer(api, sequence, fault))
}

/// Whether an earlier call has made a new object from another, or has been given two.
pub(super) fn may_share(api: &Api, sequence: &Sequence, fault: Fault) -> bool {
    sequence.calls.iter().take(fault.call).any(|call| {
        let given = call.values.iter().filter_map(Value::slot).count();
        let made = call
            .yields(api)
            .filter(|it| it.1.is_new == Some(true) || matches!(it.1.output, Output::Stored(_)));
        given > 0 && given + made.count() > 1
    })
}

/// Whether a call, up to the failing one, is named like those that need an element to be there.
pub(super) fn may_lack_element(api: &Api, sequence: &Sequence, fault: Fault) -> bool {
    let mut names = sequence
        .calls
        .iter()
        .take(fault.call + 1)
        .map(|it| &api.operations[it.operation].name);
    names.any(|it| {
        has_word(
            last_name(it),
            &["pop", "top", "peek", "front", "back", "remove", "exit"],
        )
    })
}

fn in_argument(api: &Api, parameter: &Parameter, value: &Value, is_last: bool) -> Option<String> {
    Some(match (&parameter.role, value) {
        (_, Value::Null) if is_last || parameter.may_be_null != Some(true) => "NULL".to_owned(),
        (Role::Number(it), _) if !it.scalar.float && it.scalar.range.is_none() => {
            let number = it.scalar.integer(it.conform(value).into());
            let all = it.constants.iter().fold(0, |all, it| all | it.1);
            let is_ordinary = match it.hint {
                _ if it.constants.iter().any(|it| it.1 == number) => true,
                Hint::Flags => number & !all == 0,
                Hint::Choice => number == 0,
                Hint::Character | Hint::Enumerator => true,
                _ => (0..=ORDINARY).contains(&number),
            };
            (!is_ordinary).then(|| number.to_string())?
        }
        (&Role::Callback(id), Value::Number(..))
            if !value
                .bits()
                .is_multiple_of(api.callbacks[id].variants.len() as u64) =>
        {
            "a callback with an unusual result".to_owned()
        }
        (Role::Data(it), _)
            if !it.is_sized
                && (parameter.spelling.contains("void") || it.room > ORDINARY as usize) =>
        {
            "a void pointer of unknown meaning".to_owned()
        }
        (
            Role::Data(
                data @ Data {
                    number: Some(it), ..
                },
            ),
            _,
        ) if !it.scalar.float => {
            let elements = value.content(data).0.chunks(data.unit());
            let number = |bytes: &[u8]| read_bits(bytes, 0, 8 * bytes.len());
            let mut numbers = elements.map(|bytes| it.scalar.integer(number(bytes)));
            format!(
                "an element {}",
                numbers.find(|it| !(0..=ORDINARY_ELEMENT).contains(it))?
            )
        }
        (Role::Object(it), _) if it.kind == MEMORY || api.kinds[it.kind].spelling == "void" => {
            "a void pointer of unknown meaning".to_owned()
        }
        _ => return None,
    })
}

/// One struct may serve several families of functions, each with its own way to begin.
fn of_object(api: &Api, sequence: &Sequence, user: &Operation, value: &Value) -> Option<String> {
    let slot = value.slot()?;
    let maker = &api.operations[sequence.calls[slot.call].operation];
    let kind = sequence.yield_of(api, slot)?.object()?.0;
    let begins = |it: &&Operation| {
        it.purpose == Purpose::Initialises
            && it.yields().any(|it| it.1.object() == Some((kind, false)))
    };
    let nearest = api
        .operations
        .iter()
        .filter(begins)
        .map(|it| shared_prefix(&it.name, &user.name))
        .max();
    let is_state = nearest.is_some()
        || api.operations[sequence.calls[slot.call].operation]
            .parameters
            .first()
            .and_then(Parameter::yields)
            .is_some_and(|it| it.releaser.is_some());
    match maker.form {
        _ if user.form == Form::Assignment => None,
        _ if ["begin", "end", "cbegin", "cend", "rbegin", "rend"]
            .contains(&last_name(maker.plain_name())) =>
        {
            Some("an iterator that may be at its end".to_owned())
        }
        Form::Declaration if has_word(last_name(&user.name), &["free", "delete", "destroy"]) => {
            Some("a struct that is not on the heap".to_owned())
        }
        Form::Declaration if is_state => Some("a struct that nothing has initialised".to_owned()),
        _ if maker.purpose == Purpose::Initialises
            && nearest > Some(shared_prefix(&maker.name, &user.name) + 2) =>
        {
            Some(format!("what {} has initialised", maker.plain_name()))
        }
        _ => None,
    }
}

fn in_operation(
    api: &Api,
    operation: &Operation,
    call: &Call,
    is_last: bool,
    is_followed: bool,
) -> Option<&'static str> {
    let given = || call.parameters(api).zip(&call.values);
    let family = |kind: usize| api.kinds[kind].bases.first().map_or(kind, |it| it.0);
    let kinds = Vec::from_iter(
        given()
            .filter_map(|it| it.0.wanted())
            .filter(|it| it.effect != Some(Effect::Takes))
            .map(|it| (family(it.kind), it.is_const)),
    );
    let are_related = (1..kinds.len()).any(|at| {
        kinds[..at]
            .iter()
            .any(|it| it.0 == kinds[at].0 && !(it.1 && kinds[at].1))
    });
    let is_range =
        given().any(|it| it.0.wanted().is_some() && has_word(&it.0.name, &["end", "last"]));
    let is_stored_number =
        |it: (&Parameter, &Value)| matches!(it.0.role, Role::Number(_)) && it.1.bits() != 0;
    Some(match operation.form {
        _ if !operation.extras.is_empty() => "may be given arguments that do not fit its format",
        _ if are_related || is_range => "is given objects that may have to belong together",
        _ if call.failing > 0 && is_followed && !is_last => "has failed, and the test goes on",
        Form::Assignment if given().any(is_stored_number) => "is set by the test",
        _ => return None,
    })
}

fn in_buffer(api: &Api, sequence: &Sequence, fault: Fault) -> Option<String> {
    let slot = fault.buffer?;
    let parameter = sequence
        .calls
        .get(slot.call)?
        .parameters(api)
        .nth(slot.position?)?;
    let all = || sequence.calls[slot.call].parameters(api).map(|it| &it.role);
    let buffers = all().filter_map(|it| match it {
        Role::Data(it) if it.flavour == Flavour::Plain && it.wrapper.is_none() => Some(it),
        _ => None,
    });
    let buffers = Vec::from_iter(buffers);
    // A length behind a pointer may only be a result, and one that is left over may be anyone's.
    let is_guessed = all().any(|it| match it {
        &Role::Length { of, is_cell, .. } => is_cell && Some(of) == slot.position,
        Role::Number(it) => it.hint == Hint::Size,
        _ => false,
    }) || buffers.len() > 1
        && buffers.iter().any(|it| it.is_writable)
        && buffers.iter().any(|it| !it.is_sized);
    let is_known = match &parameter.role {
        _ if is_guessed => false,
        Role::Data(it) => {
            it.is_sized || it.room == 0 && it.flavour != Flavour::Strings && it.element == "char"
        }
        role => matches!(role, Role::Callback(_)),
    };
    match fault.cause {
        BUFFER_OVERRUN if !is_known => {
            Some(format!("nothing says how long {} must be", parameter.name))
        }
        CONSTANT_WRITTEN => Some(format!("{} is a string literal", parameter.name)),
        _ => None,
    }
}

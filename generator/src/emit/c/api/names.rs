//! Names a test after its last call, and what is special about that.

use super::spell;
use crate::subjects::api::interface::{Api, OperationId, Output, Parameter, Role};
use crate::subjects::api::observation::{Note, What};
use crate::subjects::api::sequence::{Call, Sequence, Slot, Value};
use crate::subjects::words::last_name;

const OPERATORS: [(&str, &str); 12] = [
    ("==", "equals"),
    ("!=", "differs"),
    ("<<", "shift_left"),
    (">>", "shift_right"),
    ("[]", "index"),
    ("()", "call"),
    ("<", "less"),
    (">", "greater"),
    ("+", "plus"),
    ("-", "minus"),
    ("*", "star"),
    ("=", "assign"),
];

/// Of letters, digits and single underscores, without namespaces and template arguments.
pub(super) fn identifier(name: &str) -> String {
    let (name, sign) = name
        .split_once("operator")
        .map_or((name, None), |it| (it.0, Some(it.1)));
    let mut depth = 0;
    let plain = String::from_iter(name.chars().filter(|&it| {
        depth += i32::from(it == '<') - i32::from(it == '>');
        depth == 0 && it != '>'
    }));
    let mut parts = Vec::from_iter(plain.rsplit("::").take(2).map(str::to_owned));
    parts.reverse();
    parts.extend(sign.map(|sign| {
        OPERATORS.iter().fold(sign.to_owned(), |text, it| {
            text.replace(it.0, &format!("_{}", it.1))
        })
    }));
    let all = parts.join("_");
    Vec::from_iter(
        all.split(|it: char| !it.is_ascii_alphanumeric())
            .filter(|it| !it.is_empty()),
    )
    .join("_")
}

/// The words of a call's first data, or else the name of its first constant.
fn telling_argument(api: &Api, call: &Call) -> Option<String> {
    const LETTERS: usize = 24;
    let spelled = |(parameter, value): (&Parameter, &Value)| match (&parameter.role, value) {
        (_, Value::Bytes(bytes)) => {
            let plain = bytes.iter().take(LETTERS).map(|&it| {
                if it.is_ascii_alphanumeric() {
                    it.into()
                } else {
                    ' '
                }
            });
            Some((
                0,
                Vec::from_iter(String::from_iter(plain).split_whitespace()).join("_"),
            ))
        }
        (Role::Number(it), _) => {
            let number = it.scalar.integer(it.conform(value).into());
            Some((
                1,
                identifier(last_name(&it.constants.iter().find(|it| it.1 == number)?.0)),
            ))
        }
        _ => None,
    };
    let all = call.parameters(api).zip(&call.values).filter_map(spelled);
    all.filter(|it| !it.1.is_empty())
        .min_by_key(|it| it.0)
        .map(|it| it.1)
}

/// The operation that a test is about, its name without `test_`, and what may tell it from a
/// namesake. `count` leaves the getters out.
pub(super) fn wish(
    api: &Api,
    sequence: &Sequence,
    notes: &[Note],
    count: usize,
) -> (OperationId, String, Option<String>) {
    let made = || {
        notes
            .iter()
            .filter(|it| it.what == What::Called && it.after < count)
            .map(|it| it.after)
    };
    let mut declared =
        made().filter(|&at| api.operations[sequence.calls[at].operation].is_declared);
    let failing = made().find(|&at| sequence.calls[at].failing > 0);
    let Some(at) = failing.or(declared.next_back()).or(made().next_back()) else {
        return (0, "nothing".to_owned(), None);
    };
    let (call, result) = (
        &sequence.calls[at],
        Slot {
            call: at,
            position: None,
        },
    );
    let operation = &api.operations[call.operation];
    let null = call
        .parameters(api)
        .zip(&call.values)
        .find(|it| *it.1 == Value::Null)
        .map(|it| format!("_with_null_{}", identifier(&it.0.name)));
    let outcome = |note: &Note| match (&note.what, &operation.result.output) {
        (What::Thrown(_), _) => Some("_throws".to_owned()),
        (What::IsNull(true), _) => Some("_returns_null".to_owned()),
        (&What::Number(bits), Output::Number(number)) => {
            let text = spell::number(number, bits);
            let is_telling = text.parse::<i64>().map_or(
                text.chars()
                    .all(|it| it.is_alphanumeric() || it == '_' || it == ':')
                    && !text.starts_with('0'),
                |it| it.abs() <= 1,
            );
            is_telling.then(|| {
                format!(
                    "_returns_{}",
                    identifier(
                        text.rsplit("::")
                            .next()
                            .unwrap_or_default()
                            .replace('-', "minus_")
                            .as_str()
                    )
                )
            })
        }
        _ => None,
    };
    let outcome = notes
        .iter()
        .filter(|it| it.slot == result)
        .find_map(outcome)
        .unwrap_or_default();
    let cause = failing
        .map(|_| "_without_memory".to_owned())
        .or(null)
        .unwrap_or_default();
    (
        call.operation,
        format!("{}{cause}{outcome}", identifier(operation.plain_name())),
        telling_argument(api, call),
    )
}

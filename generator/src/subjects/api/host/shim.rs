//! Writes the shim: for each operation, a function that makes its call with the host's arguments.

use std::collections::BTreeSet;

use super::support;
use crate::instrument::harness::host::{EXTRA_REALS, EXTRA_WORDS, MAX_ARGUMENTS, SENTINEL};
use crate::subjects::api::interface::{
    Api, Form, Number, Operation, Output, Parameter, Passing, Role,
};
use crate::subjects::api::library::label;

/// The name of an operation's function is this and its number.
pub(super) const THUNK: &str = "pathlode_call_";

/// The operations are the pieces from 0 on, and the callbacks follow them.
pub(super) fn text(api: &Api, includes: &str, dropped: &BTreeSet<usize>) -> String {
    let mut text = [
        includes,
        support::NOTES,
        support::FEED,
        support::FILES,
        include_str!("glue.c"),
    ]
    .concat();
    let pieces = (api.operations.len()..).zip(api.callbacks.iter().enumerate());
    for (piece, (at, callback)) in pieces.filter(|it| !dropped.contains(&it.0)) {
        let definitions = String::from_iter(callback.variants.iter().map(|it| &*it.definition));
        let names = String::from_iter(callback.variants.iter().map(|it| format!(", {}", it.name)));
        text += &format!(
            "{}{definitions}static {} pathlode_callbacks_{at}[] = {{0{names}}};\n",
            label(piece),
            callback.spelling
        );
    }
    let (linkage, mut table) = (if api.is_cpp { "extern \"C\" " } else { "" }, String::new());
    for (id, operation) in api.operations.iter().enumerate() {
        if dropped.contains(&id) {
            table += "0,\n";
            continue;
        }
        let (start, body) = (label(id), body(api, operation));
        let head = format!(
            "pathlode_word {THUNK}{id}(struct pathlode_argument *pathlode_a, void *pathlode_storage)"
        );
        text += &format!(
            "{start}{}{linkage}{head} {{\n{body}\nreturn 0; }}\n",
            operation.prelude
        );
        table += &format!("{THUNK}{id},\n");
    }
    text + &format!("#line 1 \"@@@\"\npathlode_thunk *const pathlode_calls[] = {{\n{table}}};\n")
}

fn float_member(number: &Number) -> &'static str {
    if number.scalar.width == 32 {
        "single"
    } else {
        "wide"
    }
}

fn argument(at: usize, parameter: &Parameter) -> String {
    let (value, spelling) = (format!("pathlode_a[{at}].value"), &parameter.spelling);
    match &parameter.role {
        Role::Number(it) if it.scalar.float => format!(
            "({})pathlode_bits_of({value}).{}",
            it.spelling,
            float_member(it)
        ),
        Role::Number(number)
        | Role::Length {
            number,
            is_cell: false,
            ..
        } => format!("({}){value}", number.spelling),
        Role::End(of) => format!("({spelling})(pathlode_a[{of}].value + pathlode_a[{of}].size)"),
        Role::Data(data) if data.wrapper.is_some() => {
            format!(
                "{}((const char *){value}, pathlode_a[{at}].size)",
                data.wrapper.as_deref().unwrap_or_default()
            )
        }
        Role::Callback(id) => format!("pathlode_callbacks_{id}[{value}]"),
        Role::Object(it) if it.passing == Passing::Receiver => format!("(({spelling} *){value})->"),
        Role::Object(it) if it.passing == Passing::Moved => {
            format!("std::move(*({spelling} *){value})")
        }
        Role::Object(it) if it.passing == Passing::Address => format!("({spelling})&{value}"),
        Role::Object(it) if it.passing == Passing::Direct => format!("*({spelling} *){value}"),
        _ if parameter.is_reference => format!("*({spelling} *){value}"),
        _ => format!("({spelling}){value}"),
    }
}

fn body(api: &Api, operation: &Operation) -> String {
    let mut arguments = Vec::from_iter(
        operation
            .parameters
            .iter()
            .enumerate()
            .map(|(at, it)| argument(at, it)),
    );
    if !operation.extras.is_empty() {
        let reals = MAX_ARGUMENTS + EXTRA_WORDS;
        arguments.extend((MAX_ARGUMENTS..reals).map(|at| format!("pathlode_a[{at}].value")));
        arguments.push(format!("{SENTINEL:#x}ul"));
        arguments.extend(
            (reals..reals + EXTRA_REALS)
                .map(|at| format!("pathlode_bits_of(pathlode_a[{at}].value).wide")),
        );
    }
    let call = operation.spell(&arguments);
    match (&operation.result.output, operation.form) {
        (&Output::Stored(kind), Form::Constructor) if arguments.is_empty() => {
            format!("::new (pathlode_storage) {}{{}};", api.kinds[kind].spelling)
        }
        (&Output::Stored(kind), _) if api.is_cpp => format!(
            "::new (pathlode_storage) {}({call});",
            api.kinds[kind].spelling
        ),
        (Output::Stored(_), _) => format!(
            "{} pathlode_it = {call}; memcpy(pathlode_storage, &pathlode_it, sizeof pathlode_it);",
            operation.result.spelling
        ),
        (Output::Nothing, _) => format!("{call};"),
        (Output::Number(it), _) if it.scalar.float => {
            format!("return pathlode_{}({call});", float_member(it))
        }
        (Output::Number(_) | Output::Pointer { .. }, _) => {
            format!("return (pathlode_word)({call});")
        }
        (Output::Reference { .. }, _) => {
            format!("return (pathlode_word)__builtin_addressof({call});")
        }
        // A view may be of a temporary, which lasts to the end of the statement.
        (Output::String, _) => {
            format!("[](const auto &it) {{ pathlode_string(it.data(), it.size()); }}({call});")
        }
    }
}

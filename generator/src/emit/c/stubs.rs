//! Writes the function that stands in for an outside one.

use pathlode_binary::dwarf::{Prototype, TypeId, Types};

use crate::instrument::harness::function::MAX_WRITTEN;
use crate::subjects::function::stubs::{Output, Stub};

/// A stub has a name of its own in C, so that it need not match the subject's prototype.
pub(super) fn define(types: &Types, stub: &Stub, is_input: bool) -> String {
    let (name, result) = (&stub.name, types.without_const(stub.result));
    let taken = stub.parameters.iter().filter(|_| !stub.outputs.is_empty());
    let parameters = Vec::from_iter((1..).zip(taken).map(|(at, it)| (format!("p{at}"), it.1)));
    let unused = parameters.iter().map(|it| format!("(void){};", it.0));
    let mut body = Vec::from_iter(unused.chain(stub.outputs.iter().map(|it| write(types, it))));
    let mut lists = String::from_iter(
        stub.outputs
            .iter()
            .map(|it| list(types, &it.name, it.element)),
    );
    if is_input {
        lists += &list(types, name, result);
        body.extend([
            format!("if (!{name}_next) return 0;"),
            format!("return {};", next(name)),
        ]);
    } else if types.size(result) > 0 {
        body.push("return 0;".to_owned());
    }
    let head = match parameters.is_empty() {
        true => types.declare(result, &format!("stub_{name}(void)")),
        false => types.declare_function(
            &Prototype {
                result,
                parameters,
                variadic: false,
            },
            &format!("stub_{name}"),
        ),
    };
    let comment = match lists.is_empty() {
        true => "",
        false => "/* Gives the test's values in turn, and then the last one again. */\n",
    };
    let body = String::from_iter(body.iter().map(|it| format!("    {it}\n")));
    format!("{comment}{lists}{head} __asm__(\"{name}\");\n{head} {{\n{body}}}\n")
}

fn list(types: &Types, name: &str, element: TypeId) -> String {
    let pointer = |end| {
        format!(
            "static {};\n",
            types.declare(element, &format!("*{name}_{end}"))
        )
    };
    pointer("next") + &pointer("last")
}

fn next(name: &str) -> String {
    format!("{name}_next < {name}_last ? *{name}_next++ : *{name}_next")
}

fn write(types: &Types, output: &Output) -> String {
    let (name, to, value) = (&output.name, output.position + 1, next(&output.name));
    let Some(bytes) = output.length_bytes else {
        return format!("if (p{to} && {name}_next) *p{to} = {value};");
    };
    let signed = ["signed char", "short", "int", "long"][(bytes.ilog2() as usize).min(3)];
    format!(
        "for (long at = 0; p{to} && {name}_next && at < ({signed})p{} && at < {MAX_WRITTEN}; at++)\n        (({} *)p{to})[at] = {value};",
        to + 1,
        types.spell(output.element)
    )
}

//! Writes the call of one test, and its checks.

use pathlode_binary::dwarf::Type;

use super::check::label;
use super::identifiers::OWN;
use super::literal;
use super::names::Names;
use crate::subjects::function::Interface;
use crate::subjects::function::input::Pointer;
use crate::subjects::function::observation::{Check, Expected, Output};

/// Without `has_subject`, the checks of static variables are left to a build with `SUBJECT`.
/// With `labelled`, a message about a check names that test and the check's number.
pub(super) fn call_and_check(
    interface: &Interface,
    names: &Names,
    call: &str,
    checks: &[Check],
    has_subject: bool,
    labelled: Option<&str>,
) -> Vec<String> {
    let types = &interface.signature.types;
    let result = interface.signature.function.prototype.result;
    let is_number = !matches!(types.bare(result), Type::Pointer(_) | Type::Record(_));
    let (mut lines, mut guarded) = (Vec::new(), Vec::new());
    match checks.first().map(|check| check.output) {
        Some(Output::Result) if is_number => {}
        Some(Output::Result) => {
            let variable = types.declare(types.without_const(result), &names.result);
            lines.push(format!("{variable} = {call};"));
        }
        _ => lines.push(format!("{call};")),
    }
    for (number, check) in checks.iter().enumerate() {
        let (start, is_static) = match check.output {
            Output::Result => (if is_number { call } else { &names.result }, false),
            Output::Object(object) => (&*names.objects[object], false),
            Output::Global(index) => {
                let global = &interface.outputs[index];
                (&*global.name, !global.external)
            }
        };
        let line = statement(interface, names, &format!("{start}{}", check.path), check);
        let label = labelled.map(|test| label(test, Some(number)));
        match is_static && !has_subject {
            true => guarded.extend(label.into_iter().chain([line])),
            false => lines.extend(label.into_iter().chain([line])),
        }
    }
    if !guarded.is_empty() {
        lines.push("#ifdef SUBJECT".to_owned());
        lines.extend(guarded);
        lines.push("#endif".to_owned());
    }
    lines
}

fn statement(interface: &Interface, names: &Names, value: &str, check: &Check) -> String {
    let types = &interface.signature.types;
    let equals = |expected: &str| format!("{OWN}EXPECT({value} == {expected});");
    let pointer = |object, element| names.pointer(Pointer::To { object, element });
    match &check.expected {
        Expected::Number(ty, scalar, bits) => equals(&literal::number(types, *ty, scalar, *bits)),
        Expected::NotANumber => format!("{OWN}EXPECT_NAN({value});"),
        Expected::Numbers(ty, scalar, all) => {
            let numbers = (all.iter()).map(|&bits| literal::number(types, *ty, scalar, bits));
            let ty = types.spell(types.without_const(*ty));
            format!(
                "{OWN}EXPECT_ARRAY({value}, {ty}, {});",
                literal::list(numbers)
            )
        }
        Expected::String(text) => {
            format!("{OWN}EXPECT_STRING({value}, {});", literal::string(text))
        }
        Expected::Bytes(bytes) => {
            format!("{OWN}EXPECT_BYTES({value}, {});", literal::string(bytes))
        }
        Expected::Null => equals("NULL"),
        Expected::NotNull => format!("{OWN}EXPECT({value} != NULL);"),
        Expected::Element(object, index) => equals(&pointer(*object, *index).unwrap_or_default()),
        Expected::Inside(object, offset) => {
            let start = pointer(*object, 0).unwrap_or_default();
            format!("{OWN}EXPECT((const char *){value} == (const char *)({start}) + {offset});")
        }
    }
}

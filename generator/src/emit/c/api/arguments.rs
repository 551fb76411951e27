//! Writes the arguments of a call, and declares what they point to.

use super::body::Body;
use super::spell::{declaration, number, string_object};
use crate::emit::c::literal::{list, string};
use crate::subjects::api::interface::{
    Data, Flavour, Operation, Output, Parameter, Passing, Role, Wanted, Yield,
};
use crate::subjects::api::path_name;
use crate::subjects::api::sequence::{Slot, Value};
use crate::subjects::function::signature::read_bits;

impl Body<'_> {
    pub(super) fn argument(&mut self, slot: Slot, parameter: &Parameter, value: &Value) -> String {
        let (api, call) = (self.api, &self.sequence.calls[slot.call]);
        let operation = &api.operations[call.operation];
        // An overload is chosen by the types, and a variadic function has none to convert to.
        let is_exact = operation.is_overloaded || slot.position >= Some(operation.parameters.len());
        let exact = |text: String, own: &str| {
            let natural = if text.starts_with('\'') {
                "char"
            } else if text.bytes().all(|it| it.is_ascii_digit() || it == b'-') && text.len() < 10 {
                "int"
            } else {
                ""
            };
            let is_typed = own == natural
                || matches!(own, "bool" | "double" | "float") && !text.ends_with(['N', 'Y']);
            match (is_exact && !is_typed, text.contains(' ')) {
                (false, _) => text,
                (true, false) => format!("({own}){text}"),
                (true, true) => format!("({own})({text})"),
            }
        };
        let address = |name: String| {
            if parameter.is_reference {
                name
            } else {
                format!("&{name}")
            }
        };
        match (&parameter.role, value) {
            (
                Role::Length {
                    of,
                    number,
                    is_cell,
                },
                _,
            ) => {
                let length = call
                    .length(api, *of)
                    .min(number.scalar.bounds().1 as u64)
                    .to_string();
                if !is_cell {
                    return exact(length, &number.spelling);
                }
                let name = self.variable(slot, &parameter.name);
                self.line(format!(
                    "{} = {length};",
                    declaration(&number.spelling, &name)
                ));
                address(name)
            }
            (Role::One, _) => exact("1".to_owned(), &parameter.spelling),
            (Role::End(of), _) => match self.names.get(&Slot {
                position: Some(*of),
                ..slot
            }) {
                Some(array) => format!("{array} + {}", call.length(api, *of)),
                None => exact(self.null().to_owned(), &parameter.spelling),
            },
            (Role::Number(it), _)
                if it.constants.is_empty()
                    || it.hint != crate::subjects::api::interface::Hint::Enumerator =>
            {
                exact(number(it, it.conform(value)), &it.spelling)
            }
            (Role::Number(it), _) => number(it, it.conform(value)),
            (Role::Fresh(yields), _) => {
                let name = self.object_variable(slot, yields);
                self.line(format!("{};", declaration(&yields.spelling, &name)));
                self.line(format!("memset(&{name}, 0, sizeof {name});"));
                address(name)
            }
            (Role::Null, _) | (_, Value::Null) => {
                exact(self.null().to_owned(), &parameter.spelling)
            }
            (Role::Data(data), _) => self.data(slot, (parameter, data), value, operation),
            (Role::Cell(yields, count), _) => {
                let first = if let Output::Number(it) = &yields.output {
                    number(it, it.conform(value))
                } else {
                    self.null().to_owned()
                };
                let name = self.variable(slot, &parameter.name);
                if *count == 1 {
                    self.line(format!(
                        "{} = {first};",
                        declaration(&yields.spelling, &name)
                    ));
                    return address(name);
                }
                self.line(format!(
                    "{}[{count}] = {{{first}}};",
                    declaration(&yields.spelling, &name)
                ));
                self.names.insert(slot, format!("{name}[0]"));
                if parameter.is_reference {
                    format!("{name}[0]")
                } else {
                    name
                }
            }
            (&Role::Callback(id), _) => {
                let (variants, mut variant) = (&api.callbacks[id].variants, value.bits() as usize);
                if let Value::Bytes(bytes) = value
                    && api.callbacks[id].reads
                {
                    self.line(format!("test_feed({}, {});", string(bytes), bytes.len()));
                }
                variant %= variants.len();
                self.definitions
                    .insert((false, variants[variant].definition.clone()));
                variants[variant].name.clone()
            }
            (Role::Object(wanted), _) => value
                .slot()
                .map(|it| self.object(it, parameter, wanted, operation))
                .unwrap_or_default(),
        }
    }

    fn data(
        &mut self,
        slot: Slot,
        (parameter, data): (&Parameter, &Data),
        value: &Value,
        operation: &Operation,
    ) -> String {
        let (bytes, _) = value.content(data);
        let cast = |text: String| match data.element == "char" {
            true => text,
            false => format!("({}){text}", parameter.spelling),
        };
        let has_end = operation
            .parameters
            .iter()
            .any(|it| matches!(it.role, Role::End(of) if Some(of) == slot.position));
        let size = value.buffer_size(data);
        let literal = string(bytes);
        match (data.flavour, value, &data.wrapper) {
            (Flavour::Path, &Value::Room(which), _) => {
                return cast(string(path_name(which).as_bytes()));
            }
            (Flavour::Path, ..) => return cast(format!("test_file({literal}, {})", bytes.len())),
            (Flavour::Descriptor, ..) => {
                return format!("test_descriptor({literal}, {})", bytes.len());
            }
            (Flavour::Strings, ..) => {
                let (name, all) = (
                    self.variable(slot, &parameter.name),
                    value.strings().map(string),
                );
                self.line(format!(
                    "const char *{name}[] = {{{}}};",
                    list(all.chain([self.null().to_owned()]))
                ));
                return if data.element == "const char" {
                    name
                } else {
                    format!("({}){name}", parameter.spelling)
                };
            }
            (_, _, Some(class)) => return string_object(class, bytes),
            _ if !data.is_writable
                && data.number.is_none()
                && data.room == 0
                && !has_end
                && !self.guards =>
            {
                return cast(literal);
            }
            _ => {}
        }
        let (name, element) = (self.variable(slot, &parameter.name), &data.element);
        let qualifier = if data.is_writable { "" } else { "const " };
        self.line(match &data.number {
            _ if self.guards => format!(
                "{qualifier}{element} *{name} = ({element} *)test_guarded({literal}, {}, {size});",
                bytes.len()
            ),
            Some(it) => {
                let bits = bytes
                    .chunks(data.unit())
                    .map(|it| read_bits(it, 0, 8 * it.len()) as u64);
                let first = list(
                    bits.map(|bits| number(it, bits))
                        .chain(bytes.is_empty().then(|| "0".to_owned())),
                );
                format!(
                    "{qualifier}{element} {name}[{}] = {{{first}}};",
                    size.div_ceil(data.unit()).max(1)
                )
            }
            None if bytes.is_empty() => {
                format!("{qualifier}{element} {name}[{}] = {{0}};", size.max(1))
            }
            None if size <= bytes.len() + 1 => {
                format!("{qualifier}{element} {name}[] = {literal};")
            }
            None => format!("{qualifier}{element} {name}[{size}] = {literal};"),
        });
        name
    }

    /// The variable of `slot`, as a parameter takes it.
    pub(super) fn object(
        &self,
        slot: Slot,
        parameter: &Parameter,
        wanted: &Wanted,
        user: &Operation,
    ) -> String {
        let name = self.names.get(&slot).cloned().unwrap_or_default();
        let yields = self
            .sequence
            .yield_of(self.api, slot)
            .cloned()
            .unwrap_or_default();
        let (is_pointer, (kind, is_const)) = (
            matches!(yields.output, Output::Pointer { .. }),
            yields.object().unwrap_or_default(),
        );
        let member = |name: &str| name.rsplit("::").next().map(str::to_owned);
        let own = format!("{}::", self.api.kinds[kind].spelling);
        let hides = |it: &Operation| {
            it.name.starts_with(&own) && member(it.plain_name()) == member(user.plain_name())
        };
        let is_hidden = kind != wanted.kind
            && !user.is_virtual
            && wanted.passing == Passing::Receiver
            && self.api.operations.iter().any(hides);
        let has_twin = |it: &Operation| {
            let other = it
                .parameters
                .get(
                    user.parameters
                        .iter()
                        .position(|it| std::ptr::eq(it, parameter))
                        .unwrap_or(0),
                )
                .and_then(Parameter::wanted);
            it.plain_name() == user.plain_name()
                && it.parameters.len() == user.parameters.len()
                && other.is_some_and(|it| (it.kind, it.is_const) != (wanted.kind, wanted.is_const))
        };
        let differs = (kind, is_const) != (wanted.kind, wanted.is_const);
        let needs_cast =
            is_hidden || differs && user.is_overloaded && self.api.operations.iter().any(has_twin);
        let (pointer, direct) = if is_pointer {
            (name.clone(), format!("*{name}"))
        } else {
            (format!("&{name}"), name.clone())
        };
        let spelling = &parameter.spelling;
        match wanted.passing {
            Passing::Receiver if needs_cast => format!("static_cast<{spelling} &>({direct})."),
            Passing::Direct if needs_cast => format!("static_cast<{spelling} &>({direct})"),
            Passing::Pointer if needs_cast => format!("static_cast<{spelling}>({pointer})"),
            Passing::Pointer if needs_conversion(&yields, spelling, wanted) => {
                format!("({spelling}){pointer}")
            }
            Passing::Receiver => name + if is_pointer { "->" } else { "." },
            Passing::Pointer => pointer,
            Passing::Direct => direct,
            Passing::Moved => format!("std::move({direct})"),
            Passing::Address => format!("&{name}"),
        }
    }
}

/// All plain memory is of one kind, whatever its type.
fn needs_conversion(yields: &Yield, spelling: &str, wanted: &Wanted) -> bool {
    wanted.kind == crate::subjects::api::interface::MEMORY
        && yields.spelling != spelling
        && !spelling.contains("void")
}

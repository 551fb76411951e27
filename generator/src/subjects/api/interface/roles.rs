//! Guesses from its type and its name what each parameter is for.

use pathlode_binary::dwarf::Encoding;
use pathlode_binary::dwarf::declared::{Declared, Shape};

use super::builder::Builder;
use super::lifetimes::release_rank;
use super::numbers::{is_length, plain_number};
use super::{
    Data, Flavour, Hint, KindId, MEMORY, Operation, Output, Parameter, Passing, Role, Wanted, Yield,
};
use crate::subjects::api::header::Function;
use crate::subjects::words::{has_word, last_name, words};

/// The bytes of a buffer that may be written and has no length, until a run needs more.
const ROOM: usize = 64;
const INPUTS: [&str; 8] = [
    "in", "input", "src", "source", "data", "xml", "json", "text",
];
const USER_DATA: [&str; 11] = [
    "user", "userdata", "ctx", "context", "opaque", "arg", "ud", "cookie", "closure", "desc",
    "priv",
];
/// A `void *` of such a name is no handle, whichever function has the word in its own.
const NO_HANDLES: [&str; 12] = [
    "data", "value", "key", "buffer", "buf", "ptr", "item", "element", "object", "memory", "user",
    "entry",
];

type Named = (String, Declared);

fn is_count(declared: &Declared) -> bool {
    matches!(
        declared.shape,
        Shape::Scalar {
            encoding: Encoding::Signed | Encoding::Unsigned,
            size: 2..=8,
            ..
        }
    )
}

fn is_text(declared: &Declared) -> bool {
    matches!(&declared.shape, Shape::Pointer(it) if matches!(it.shape, Shape::Scalar { is_char: true, .. }))
}

fn may_be_array((name, declared): &Named) -> bool {
    match &declared.shape {
        Shape::Pointer(target) => {
            let is_itself_a_length = is_count(target)
                && (is_length(name) || has_word(name, &["offset", "pos", "index"]))
                && !target.is_const;
            !is_itself_a_length
                && (matches!(target.shape, Shape::Void | Shape::Scalar { size: ..=8, .. })
                    || is_text(target))
        }
        _ => false,
    }
}

/// For each parameter, the array that it is the length of.
pub(super) fn lengths(all: &[Named]) -> Vec<Option<usize>> {
    let counts = |(_, it): &Named| {
        is_count(it) || it.target().is_some_and(|it| is_count(it) && !it.is_const)
    };
    let is_named_after = |(length, _): &Named, (array, _): &Named| {
        let (own, other) = (length.to_lowercase(), array.to_lowercase());
        let all = words(array);
        let stem = match &all[..] {
            [first, last] if ["buffer", "buf", "data", "ptr", "start"].contains(&&**last) => first,
            _ => other
                .get(..4)
                .filter(|_| !other.contains('_'))
                .unwrap_or(&other),
        };
        let is_cursor = own
            .strip_prefix("avail_")
            .is_some_and(|it| other.strip_prefix("next_") == Some(it));
        is_cursor
            || stem.len() > 1
                && is_length(length)
                && (own.starts_with(stem) || own.ends_with(&format!("_{other}")))
    };
    // `char **text, size_t *length` are two results.
    let fits = |array: &Named, length: &Named| {
        may_be_array(array)
            && counts(length)
            && (is_count(&length.1) || array.1.target().is_some_and(|it| !is_text(it)))
    };
    let named = |it: &Named| {
        all.iter()
            .position(|array| fits(array, it) && is_named_after(it, array))
    };
    let mut lengths = Vec::from_iter(all.iter().map(named));
    // As in `(source, destination, size_of_source, size_of_destination)`.
    for (at, three) in all.windows(3).enumerate() {
        let is_input = three[0].1.target().is_some_and(|it| it.is_const)
            && three[1].1.target().is_some_and(|it| !it.is_const);
        let has_second = all
            .get(at + 3)
            .is_some_and(|it| is_count(&it.1) && is_length(&it.0));
        let is_of_first = has_second || has_word(&three[2].0, &INPUTS);
        let are_arrays = is_input && may_be_array(&three[0]) && may_be_array(&three[1]);
        if are_arrays
            && is_of_first
            && is_count(&three[2].1)
            && is_length(&three[2].0)
            && lengths[at + 2].is_none()
            && !lengths.contains(&Some(at))
        {
            lengths[at + 2] = Some(at);
            let run = all[at + 3..]
                .iter()
                .take_while(|it| is_count(&it.1) && is_length(&it.0))
                .count();
            if has_second && lengths[at + 2 + run].is_none() && !lengths.contains(&Some(at + 1)) {
                lengths[at + 2 + run] = Some(at + 1);
            }
        }
    }
    for step in [1, -1] {
        for (at, array) in all.iter().enumerate() {
            let Some((next, it)) = at
                .checked_add_signed(step)
                .and_then(|next| Some((next, all.get(next)?)))
            else {
                continue;
            };
            let is_likely =
                is_length(&it.0) || it.0.is_empty() && it.1.aliases.iter().any(|it| it == "size_t");
            let is_result = !is_count(&it.1) && array.1.target().is_some_and(|it| it.is_const);
            let is_free = lengths[next].is_none() && !lengths.contains(&Some(at));
            let is_user_data = has_word(&array.0, &USER_DATA);
            if is_free
                && is_likely
                && !is_result
                && !is_user_data
                && fits(array, it)
                && (step == 1 || !is_text(&array.1))
            {
                lengths[next] = Some(at);
            }
        }
    }
    lengths
}

impl Builder<'_> {
    /// They stand from `first` on among all of an operation. The error says what cannot be made.
    pub(super) fn parameters(
        &mut self,
        function: &Function,
        all: &[Named],
        first: usize,
    ) -> Result<Vec<Parameter>, String> {
        let (mut lengths, mut parameters) = (lengths(all), Vec::new());
        let is_end = |at: usize| {
            let is_alike = at > 0
                && may_be_array(&all[at - 1])
                && all[at - 1].1.spelling == all[at].1.spelling;
            is_alike && has_word(&all[at].0, &["end", "last", "limit"])
        };
        for (at, (name, declared)) in all.iter().enumerate() {
            let next_counts = all.get(at + 1).is_some_and(|it| {
                is_count(&it.1) && has_word(&it.0, &["nitems", "nmemb", "count"])
            });
            let is_sized = lengths.contains(&Some(at)) || at + 1 < all.len() && is_end(at + 1);
            let role = match lengths[at] {
                Some(_) if next_counts && name == "size" && lengths[at + 1].is_none() => {
                    lengths[at + 1] = lengths[at];
                    Some(Role::One)
                }
                Some(of) => {
                    plain_number(declared.target().unwrap_or(declared)).map(|number| Role::Length {
                        of: first + of,
                        number,
                        is_cell: !is_count(declared),
                    })
                }
                None if is_end(at) => Some(Role::End(first + at - 1)),
                None => self.role(function, all, at, is_sized),
            };
            let what = || match declared
                .target()
                .is_some_and(|it| it.spelling.contains("va_list"))
            {
                true => "a va_list".to_owned(),
                false => declared.spelling.clone(),
            };
            let role = role.ok_or_else(|| format!("it takes {}", what()))?;
            let is_pointer = matches!(declared.shape, Shape::Pointer(_));
            let has_null = matches!(
                role,
                Role::Object(_) | Role::Data(_) | Role::Cell(..) | Role::Callback(_)
            );
            let is_reference = matches!(declared.shape, Shape::Reference(..));
            parameters.push(Parameter {
                name: if name.is_empty() {
                    format!("argument{}", at + 1)
                } else {
                    name.clone()
                },
                spelling: declared
                    .target()
                    .filter(|_| is_reference)
                    .map_or(declared.unqualified(), |it| &it.spelling)
                    .to_owned(),
                may_be_null: (!is_pointer
                    || !has_null
                    || function.declaration.to_lowercase().contains("nonnull"))
                .then_some(false),
                is_reference,
                role,
            });
        }
        Ok(parameters)
    }

    fn role(
        &mut self,
        function: &Function,
        all: &[Named],
        at: usize,
        is_sized: bool,
    ) -> Option<Role> {
        let (name, declared) = &all[at];
        let (target, is_pointer) = (
            declared.target().unwrap_or(declared),
            matches!(declared.shape, Shape::Pointer(_)),
        );
        let is_written = declared.target().is_some_and(|it| !it.is_const)
            && !matches!(declared.shape, Shape::Reference(_, true));
        let releases = at == 0 && release_rank(&function.name, "").is_some();
        let object = |kind, is_const, passing| {
            Role::Object(Wanted {
                kind,
                is_const,
                passing,
                effect: None,
            })
        };
        Some(match &target.shape {
            Shape::Function(signature) => {
                Role::Callback(self.callback(function, name, declared, signature)?)
            }
            &Shape::Record(place) => {
                let class = self.class(place);
                let called = class
                    .argument
                    .as_ref()
                    .filter(|_| class.spelling.starts_with("std::function<") && !is_pointer);
                match (self.string_class(place), called.map(|it| &it.shape)) {
                    _ if class.spelling.contains("va_list") => return None,
                    (_, Some(Shape::Function(signature))) => {
                        Role::Callback(self.callback(function, name, declared, signature)?)
                    }
                    (Some(wrapper), _) if !is_pointer && !is_written => Role::Data(Data {
                        wrapper: Some(wrapper.to_owned()),
                        is_terminated: false,
                        ..text_data(name)
                    }),
                    _ => {
                        let is_moved = class.spelling.starts_with("std::unique_ptr<")
                            && declared.target().is_none();
                        let passing = match declared.shape {
                            Shape::Pointer(_) => Passing::Pointer,
                            Shape::Reference(_, true) => Passing::Moved,
                            _ if is_moved => Passing::Moved,
                            _ => Passing::Direct,
                        };
                        object(
                            self.kind_as(place, target),
                            !is_written && passing != Passing::Moved,
                            passing,
                        )
                    }
                }
            }
            Shape::Void if !is_sized => match self.handle_taken_by(name, declared) {
                Some(kind) => object(kind, target.is_const, Passing::Pointer),
                None if releases && all.len() == 1 => object(MEMORY, false, Passing::Pointer),
                None if has_word(name, &USER_DATA)
                    || all.iter().any(|it| {
                        matches!(it.1.target().map(|it| &it.shape), Some(Shape::Function(_)))
                    }) =>
                {
                    Role::Null
                }
                None => Role::Data(Data {
                    room: 0,
                    is_output: false,
                    ..buffer(name, target, false)
                }),
            },
            Shape::Pointer(inner)
                if is_text(target)
                    && is_pointer
                    && (is_sized
                        || target.is_const
                        || has_word(name, &["argv", "names", "strings"])) =>
            {
                Role::Data(Data {
                    flavour: Flavour::Strings,
                    element: inner.spelling.clone(),
                    is_sized,
                    ..text_data(name)
                })
            }
            Shape::Pointer(inner) => match inner.shape {
                Shape::Record(place) if releases && is_pointer => {
                    object(self.kind_as(place, inner), false, Passing::Address)
                }
                _ if is_written => Role::Cell(self.result(function, target), 1),
                _ => return None,
            },
            Shape::Scalar { is_char: true, .. }
                if is_pointer && is_written && releases && all.len() == 1 =>
            {
                object(MEMORY, false, Passing::Pointer)
            }
            Shape::Void | Shape::Scalar { size: ..=8, .. }
                if is_pointer && (is_sized || !is_written || is_bytes(target)) =>
            {
                Role::Data(buffer(name, target, is_sized))
            }
            Shape::Scalar { size: 9.., .. } if is_written => return None,
            _ if is_written => {
                let output = Output::Number(plain_number(target)?);
                Role::Cell(
                    Yield {
                        output,
                        spelling: target.spelling.clone(),
                        ..Yield::default()
                    },
                    1,
                )
            }
            _ if is_pointer => return None,
            _ => {
                let number = self.number(function, name, target)?;
                let is_for_one =
                    last_name(&function.name).ends_with("fd") && number.hint == Hint::Plain;
                match number.scalar.width == 32
                    && number.scalar.signed
                    && (is_for_one || has_word(name, &["fd", "fildes"]))
                {
                    true => Role::Data(Data {
                        flavour: Flavour::Descriptor,
                        is_terminated: false,
                        ..text_data(name)
                    }),
                    false => Role::Number(number),
                }
            }
        })
    }

    /// A `void *` is a handle if it has a typedef that some function returns, or the name of one.
    fn handle_taken_by(&mut self, name: &str, declared: &Declared) -> Option<KindId> {
        let functions = self.header.functions.iter();
        let mut makers = functions.filter(|it| {
            matches!(
                it.signature.result.target().map(|it| &it.shape),
                Some(Shape::Void)
            )
        });
        let key = match alias(declared) {
            Some(own) => makers
                .any(|it| alias(&it.signature.result) == Some(own))
                .then_some(&**own),
            None => (!NO_HANDLES.contains(&name) && makers.any(|it| has_word(&it.name, &[name])))
                .then_some(name),
        }?;
        let known = self
            .api
            .kinds
            .iter()
            .position(|it| it.spelling == "void" && it.stem == key.to_lowercase());
        Some(known.unwrap_or_else(|| {
            let kind = self.new_kind("void");
            self.api.kinds[kind].stem = key.to_lowercase();
            kind
        }))
    }

    pub(super) fn handle_made_by(
        &mut self,
        function: &Function,
        result: &Declared,
    ) -> Option<KindId> {
        let (header, own) = (self.header, words(&function.name));
        let all = header
            .functions
            .iter()
            .flat_map(|it| it.names.iter().zip(&it.signature.parameters));
        let mut voids =
            all.filter(|it| matches!(it.1.target().map(|it| &it.shape), Some(Shape::Void)));
        let is_it = |(name, it): &(&String, &Declared)| match alias(result) {
            Some(own) => alias(it) == Some(own),
            None => alias(it).is_none() && own.contains(name) && !NO_HANDLES.contains(&&***name),
        };
        let (name, declared) = voids.find(is_it)?;
        self.handle_taken_by(name, declared)
    }

    /// What a variadic function may fetch: numbers, strings, its own kinds of object, and places for each.
    pub(super) fn extras(&mut self, operation: &Operation) -> Vec<Parameter> {
        let scalar = |spelling: &str, encoding, size| Declared {
            spelling: spelling.to_owned(),
            shape: Shape::Scalar {
                encoding,
                size,
                is_char: size == 1,
            },
            is_const: size == 1,
            ..Declared::default()
        };
        let pointer = |to: &Declared| Declared {
            spelling: format!("{} *", to.spelling).replace("* *", "**"),
            shape: Shape::Pointer(Box::new(to.clone())),
            ..Declared::default()
        };
        let (whole, real) = (
            scalar("long", Encoding::Signed, 8),
            scalar("double", Encoding::Float, 8),
        );
        let text = pointer(&scalar("const char", Encoding::Signed, 1));
        let plain = [
            ("number", whole.clone()),
            ("text", text.clone()),
            ("real", real.clone()),
        ];
        let places = [
            ("number", pointer(&whole)),
            ("text", pointer(&text)),
            ("real", pointer(&real)),
        ];
        let each = plain
            .into_iter()
            .chain(places)
            .map(|(name, it)| self.parameters(&Function::default(), &[(name.to_owned(), it)], 0));
        let mut extras = Vec::from_iter(each.flatten().flatten());
        let taken = operation
            .parameters
            .iter()
            .filter_map(|it| Some(it.wanted()?.kind));
        if let Some(kind) = operation
            .result
            .object()
            .map(|it| it.0)
            .into_iter()
            .chain(taken)
            .next()
        {
            let object = self.object("object", kind, false, Passing::Pointer);
            let output = Output::Pointer {
                kind,
                is_const: false,
                is_text: false,
            };
            let role = Role::Cell(
                Yield {
                    output,
                    spelling: object.spelling.clone(),
                    ..Yield::default()
                },
                1,
            );
            extras.extend([
                Parameter {
                    role,
                    spelling: format!("{}*", object.spelling),
                    ..object.clone()
                },
                object,
            ]);
        }
        extras
    }
}

/// The typedef of a pointer, or else of what it points to.
fn alias(pointer: &Declared) -> Option<&String> {
    pointer
        .aliases
        .first()
        .or_else(|| pointer.target()?.aliases.first())
}

fn is_bytes(element: &Declared) -> bool {
    matches!(
        element.shape,
        Shape::Void
            | Shape::Scalar {
                size: 1,
                encoding: Encoding::Signed | Encoding::Unsigned,
                ..
            }
    )
}

/// A constant string.
pub(super) fn text_data(name: &str) -> Data {
    Data {
        flavour: match () {
            () if name == "mode" => Flavour::Mode,
            () if ["filename", "fname", "filepath"].contains(&&*words(name).concat()) => {
                Flavour::Path
            }
            () => Flavour::Plain,
        },
        number: None,
        element: "char".to_owned(),
        is_writable: false,
        is_output: false,
        is_terminated: true,
        is_sized: false,
        room: 0,
        wrapper: None,
    }
}

fn buffer(name: &str, element: &Declared, is_sized: bool) -> Data {
    let (number, is_writable) = (
        plain_number(element).filter(|_| !is_bytes(element)),
        !element.is_const,
    );
    let is_void = matches!(element.shape, Shape::Void);
    let plain = text_data(if is_sized || is_writable || number.is_some() {
        ""
    } else {
        name
    });
    Data {
        element: if is_void {
            "char"
        } else {
            element.unqualified()
        }
        .to_owned(),
        is_output: is_writable && !has_word(name, &INPUTS),
        is_terminated: !is_sized && number.is_none(),
        room: if !is_sized && (is_writable || number.is_some()) {
            ROOM
        } else {
            0
        },
        is_writable,
        is_sized,
        number,
        ..plain
    }
}

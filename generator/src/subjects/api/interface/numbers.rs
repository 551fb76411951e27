//! Guesses what an integer means, and which of the header's constants go with it.

use pathlode_binary::dwarf::Encoding;
use pathlode_binary::dwarf::declared::{Declared, Shape};

use super::builder::Builder;
use super::{Hint, Number};
use crate::subjects::api::header::{Function, Group};
use crate::subjects::function::input::Scalar;
use crate::subjects::words::{has_word, last_name, words};

const LENGTHS: [&str; 15] = [
    "len", "length", "size", "sz", "count", "cnt", "n", "num", "nb", "nmemb", "nitems", "bytes",
    "nbytes", "capacity", "max",
];
const INDICES: [&str; 9] = [
    "index", "idx", "i", "pos", "position", "which", "at", "offset", "nth",
];
const FLAGS: [&str; 7] = ["flags", "flag", "options", "option", "opts", "opt", "mask"];
/// These say nothing of which constants a parameter takes.
const VAGUE: [&str; 10] = [
    "value", "val", "the", "new", "data", "number", "default", "for", "end", "file",
];

pub(super) fn is_length(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    has_word(name, &LENGTHS)
        || ["len", "length", "size"]
            .iter()
            .any(|it| lower.ends_with(it))
}

/// Without any hint from a name. A `long double` is searched as a `double`.
pub(super) fn plain_number(declared: &Declared) -> Option<Number> {
    let (size, signed, float, hint, constants) = match declared.shape {
        Shape::Scalar {
            encoding: Encoding::Float,
            size,
            ..
        } => (size.min(8), true, true, Hint::Plain, Vec::new()),
        Shape::Scalar {
            encoding,
            size: size @ ..=8,
            is_char,
        } => {
            let hint = if is_char {
                Hint::Character
            } else {
                Hint::Plain
            };
            (
                if encoding == Encoding::Bool { 0 } else { size },
                encoding == Encoding::Signed,
                false,
                hint,
                Vec::new(),
            )
        }
        Shape::Enum {
            size: size @ 1..=8,
            signed,
            ref members,
        } => (size, signed, false, Hint::Enumerator, members.clone()),
        _ => return None,
    };
    let scalar = Scalar {
        width: (8 * size as u8).max(1),
        signed,
        float,
        range: None,
    };
    Some(Number {
        scalar,
        spelling: declared.unqualified().to_owned(),
        hint,
        constants,
    })
}

fn mentions(text: &str, name: &str) -> bool {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    text.split(|letter| !is_in_name(letter))
        .any(|word| word == last_name(name))
}

impl Builder<'_> {
    pub(super) fn number(
        &self,
        function: &Function,
        name: &str,
        declared: &Declared,
    ) -> Option<Number> {
        let mut number = plain_number(declared)?;
        if number.scalar.float || number.scalar.width == 1 || number.hint != Hint::Plain {
            return Some(number);
        }
        let groups = || self.header.groups.iter();
        let members = |groups: Vec<&Group>| {
            Vec::from_iter(groups.into_iter().flat_map(|it| it.members.clone()))
        };
        let mut own = words(name);
        own.retain(|it| it.len() > 2 && !VAGUE.contains(&&**it));
        let default = function.declaration.split([',', ')']).find_map(|it| {
            it.split_once('=')
                .filter(|it| mentions(it.0, name))
                .map(|it| it.1)
        });
        let of_default = groups().find(|group| {
            default.is_some_and(|default| group.members.iter().any(|it| mentions(default, &it.0)))
        });
        (number.hint, number.constants) = match () {
            () if let Some(group) = of_default => {
                let is_flags = group.is_flags() || has_word(name, &FLAGS);
                (
                    if is_flags { Hint::Flags } else { Hint::Choice },
                    group.members.clone(),
                )
            }
            () if has_word(name, &FLAGS)
                || declared.aliases.iter().any(|it| has_word(it, &FLAGS)) =>
            {
                // A header lists flags before the functions that take them.
                let mut before = groups().filter(|it| it.is_flags() && it.spot < function.spot);
                let nearest = Vec::from_iter(before.next_back());
                let all = || groups().filter(|it| it.is_flags()).collect();
                (
                    Hint::Flags,
                    members(if nearest.is_empty() { all() } else { nearest }),
                )
            }
            () if has_word(name, &INDICES) => (Hint::Index, Vec::new()),
            () if is_length(name) => (Hint::Size, Vec::new()),
            () if matches!(name, "c" | "ch" | "chr")
                || has_word(name, &["char", "quote", "delim", "delimiter", "separator"]) =>
            {
                (Hint::Character, Vec::new())
            }
            () => match members(groups().filter(|it| it.goes_with(&own)).collect()) {
                none if none.is_empty() => (Hint::Plain, none),
                some => (Hint::Choice, some),
            },
        };
        Some(number)
    }

    /// A result is named by a status code only if the function's documentation speaks of that.
    pub(super) fn returned_number(
        &self,
        function: &Function,
        declared: &Declared,
    ) -> Option<Number> {
        let mut number = plain_number(declared)?;
        let is_success = |it: &&(String, i128)| has_word(&it.0, &["ok", "success"]);
        let is_asked = has_word(&function.name, &["error", "errno", "status"]);
        let is_int =
            number.hint == Hint::Plain && number.scalar.width == 32 && !number.scalar.float;
        for group in self.header.groups.iter().filter(|_| is_int) {
            let is_mentioned =
                |it: &&(String, i128)| is_asked || mentions(&function.surroundings, &it.0);
            if group
                .members
                .iter()
                .filter(is_success)
                .any(|it| is_mentioned(&it))
            {
                number
                    .constants
                    .extend(group.members.iter().filter(is_mentioned).cloned());
            }
        }
        Some(number)
    }
}

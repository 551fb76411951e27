//! Guesses which parameter or member gives a pointer's length. `--arg` overrules the guess.

use crate::function::types::{Encoding, Qualifier, Type, TypeId, Types};

/// A parameter among parameters, or a member among members.
pub(super) type Sibling<'a> = (&'a str, TypeId);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Link {
    /// The sibling counts the elements.
    Length(usize),
    /// The sibling may count the characters, or just limit a string: room for both is made.
    Limit(usize),
    /// This pointer marks the end of what the sibling points to.
    End(usize),
}

const LENGTHS: [&str; 13] = [
    "n", "l", "cnt", "num", "nb", "nmemb", "nel", "nelem", "nelems", "nitems", "nbytes", "cap",
    "argc",
];
const LENGTH_ENDINGS: [&str; 7] = ["len", "length", "size", "count", "capacity", "sz", "_n"];
const LENGTH_BEGINNINGS: [&str; 5] = ["n_", "num_", "len", "size_", "avail"];
const POSITIONS: [&str; 10] = [
    "i", "j", "k", "idx", "index", "pos", "off", "offset", "start", "at",
];

pub(super) fn guess(
    types: &Types,
    siblings: &[Sibling],
    index: usize,
    parameters: bool,
) -> Option<Link> {
    let (name, ty) = siblings[index];
    let element = pointee(types, ty)?;
    let alike = |other: usize| {
        pointee(types, siblings[other].1)
            .is_some_and(|found| types.canonical(found) == types.canonical(element))
    };
    if index > 0 && alike(index - 1) && marks_an_end(name) {
        return Some(Link::End(index - 1));
    }
    let counts = |&other: &usize| {
        siblings
            .get(other)
            .is_some_and(|&sibling| is_length(types, sibling))
    };
    let named = |&other: &usize| {
        name.len() > 1 && siblings[other].0.contains(name)
            || siblings[other].0 == format!("n{name}")
    };
    if let Some(other) = (0..siblings.len()).filter(named).find(|other| {
        counts(other)
            || siblings[*other].0.strip_prefix('n') == Some(name)
                && is_integer(types, siblings[*other].1)
    }) {
        return Some(Link::Length(other));
    }
    let is_pointer = |other: usize| pointee(types, siblings[other].1).is_some();
    let after = (index + 1..siblings.len()).find(|&other| !alike(other));
    let before = index
        .checked_sub(1)
        .filter(|&other| other == 0 || !is_pointer(other - 1));
    let is_record = matches!(types.bare(element), Type::Record(_));
    if is_record && (is_linked(types, element) || after != Some(index + 1)) {
        return None;
    }
    let pointers = (0..siblings.len())
        .filter(|&other| is_pointer(other))
        .count();
    let later = || {
        (index + 1..siblings.len())
            .find(counts)
            .filter(|_| parameters && pointers == 1 && !is_record)
    };
    let other = after
        .filter(counts)
        .or(before.filter(counts))
        .or_else(later)?;
    let shared = (0..siblings.len()).filter(|&other| alike(other)).count() > 1;
    let string = types.is_char(element) && types.has(element, Qualifier::Const);
    Some(
        if string && shared && parameters && (index > 0 && alike(index - 1) || other != index + 1) {
            Link::Limit(other)
        } else {
            Link::Length(other)
        },
    )
}

fn pointee(types: &Types, ty: TypeId) -> Option<TypeId> {
    match types.bare(ty) {
        Type::Pointer(target) if !matches!(types.bare(*target), Type::Function(_)) => Some(*target),
        _ => None,
    }
}

/// Whether a struct points to its own kind, as the node of a list or a tree does.
fn is_linked(types: &Types, ty: TypeId) -> bool {
    let Type::Record(record) = types.bare(ty) else {
        return false;
    };
    let mut targets = record
        .members
        .iter()
        .filter_map(|member| pointee(types, member.ty));
    targets.any(|target| types.strip(target) == types.strip(ty))
}

fn marks_an_end(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["end", "limit", "e"].contains(&name.as_str()) || name.ends_with("_end")
}

pub(super) fn is_integer(types: &Types, ty: TypeId) -> bool {
    matches!(
        types.bare(ty),
        Type::Scalar {
            encoding: Encoding::Signed | Encoding::Unsigned,
            ..
        }
    )
}

fn is_length(types: &Types, (name, ty): Sibling) -> bool {
    let name = name.to_ascii_lowercase();
    is_integer(types, ty)
        && (LENGTHS.contains(&name.as_str())
            || LENGTH_ENDINGS.iter().any(|ending| name.ends_with(ending))
            || LENGTH_BEGINNINGS
                .iter()
                .any(|beginning| name.starts_with(beginning))
            || types.is_called(ty, "size_t") && !POSITIONS.contains(&name.as_str()))
}

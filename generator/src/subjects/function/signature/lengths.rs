//! Guesses which parameter or member gives a pointer's length. `--arg` overrules the guess.

use pathlode_binary::dwarf::{Encoding, Qualifier, Type, TypeId, Types};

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
const ABBREVIATIONS: [(&str, &str); 6] = [
    ("source", "src"),
    ("destination", "dst"),
    ("dest", "dst"),
    ("input", "in"),
    ("output", "out"),
    ("buffer", "buf"),
];
/// What else a `size_t` is often called.
const NOT_LENGTHS: [&str; 21] = [
    "flag", "flags", "mode", "options", "mask", "hash", "seed", "value", "id", "i", "j", "k",
    "idx", "index", "pos", "position", "depth", "off", "offset", "start", "at",
];

/// A pointer among the parameters of a function, or among the members of a struct.
struct Neighbourhood<'a> {
    types: &'a Types,
    siblings: &'a [Sibling<'a>],
    index: usize,
    element: TypeId,
}

pub(super) fn guess(
    types: &Types,
    siblings: &[Sibling],
    index: usize,
    parameters: bool,
) -> Option<Link> {
    let (name, ty) = siblings[index];
    let around = Neighbourhood {
        types,
        siblings,
        index,
        element: pointee(types, ty)?,
    };
    let follows_its_like = index > 0 && around.is_alike(index - 1);
    if follows_its_like && marks_an_end(name) {
        return Some(Link::End(index - 1));
    }
    if let Some(length) = around
        .length_named_after(index)
        .or_else(|| around.length_in_order())
    {
        return Some(Link::Length(length));
    }
    let is_anothers = |length| {
        let mut pointers = (0..siblings.len()).filter(|&other| around.target(other).is_some());
        pointers.any(|other| around.length_named_after(other) == Some(length))
    };
    let length = around
        .length_by_position(parameters)
        .filter(|&length| !is_anothers(length))?;
    // As in strncmp and strlcpy.
    let is_one_of_two = parameters && (follows_its_like || around.is_alike(index + 1));
    let is_string = types.is_char(around.element) && types.has(around.element, Qualifier::Const);
    Some(if is_string && is_one_of_two {
        Link::Limit(length)
    } else {
        Link::Length(length)
    })
}

impl Neighbourhood<'_> {
    fn target(&self, other: usize) -> Option<TypeId> {
        pointee(self.types, self.siblings.get(other)?.1)
    }

    fn is_alike(&self, other: usize) -> bool {
        self.target(other).is_some_and(|target| {
            self.types.canonical(target) == self.types.canonical(self.element)
        })
    }

    fn counts(&self, other: usize) -> bool {
        self.siblings
            .get(other)
            .is_some_and(|&sibling| is_length(self.types, sibling))
    }

    /// Such as `key_len`, `nkeys`, or `srcSize` for `source`.
    fn length_named_after(&self, pointer: usize) -> Option<usize> {
        let name = shortened(self.siblings[pointer].0);
        self.siblings
            .iter()
            .enumerate()
            .position(|(other, &(other_name, ty))| {
                let other_name = shortened(other_name);
                name.len() > 1 && other_name.contains(&name) && self.counts(other)
                    || other_name.strip_prefix('n') == Some(&name) && is_integer(self.types, ty)
            })
    }

    /// Several pointers, then a length for each: `(from, to, packed_size, room_size)`. A bare name
    /// such as `n` or `size` more likely serves them all.
    fn length_in_order(&self) -> Option<usize> {
        let is_pointer = |other: &usize| self.target(*other).is_some();
        let first = (0..=self.index).rev().take_while(is_pointer).last()?;
        let pointers = (first..).take_while(is_pointer).count();
        let has_own_name = |other: usize| {
            let name = self.siblings[other].0.to_ascii_lowercase();
            let qualifies = |ending| {
                name.strip_suffix(ending)
                    .is_some_and(|rest| !rest.is_empty())
            };
            LENGTH_ENDINGS.into_iter().any(qualifies)
        };
        let mut lengths = first + pointers..first + 2 * pointers;
        (pointers > 1 && lengths.all(|other| self.counts(other) && has_own_name(other)))
            .then_some(self.index + pointers)
    }

    /// The length after this pointer and its like, or just before it, or the only one there is.
    fn length_by_position(&self, parameters: bool) -> Option<usize> {
        let (index, all) = (self.index, self.siblings.len());
        let after = (index + 1..all)
            .find(|&other| !self.is_alike(other))
            .filter(|&other| self.counts(other));
        if matches!(self.types.bare(self.element), Type::Record(_)) {
            return after
                .filter(|&other| other == index + 1 && !is_linked(self.types, self.element));
        }
        let is_unclaimed = |other: usize| other == 0 || self.target(other - 1).is_none();
        let before = index
            .checked_sub(1)
            .filter(|&other| self.counts(other) && is_unclaimed(other));
        let is_only_pointer =
            parameters && (0..all).filter_map(|other| self.target(other)).count() == 1;
        after
            .or(before)
            .or_else(|| (index + 1..all).find(|&other| is_only_pointer && self.counts(other)))
    }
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

fn shortened(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    ABBREVIATIONS
        .iter()
        .fold(name, |name, (long, short)| name.replace(long, short))
}

fn marks_an_end(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["end", "limit"].contains(&name.as_str()) || name.ends_with("_end")
}

pub(crate) fn is_integer(types: &Types, ty: TypeId) -> bool {
    matches!(
        types.bare(ty),
        Type::Scalar {
            encoding: Encoding::Signed | Encoding::Unsigned,
            ..
        }
    )
}

pub(super) fn is_named_like_one(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    LENGTHS.contains(&name.as_str())
        || LENGTH_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || LENGTH_BEGINNINGS
            .iter()
            .any(|start| name.starts_with(start))
}

fn is_length(types: &Types, (name, ty): Sibling) -> bool {
    let is_other = NOT_LENGTHS.contains(&name.to_ascii_lowercase().as_str());
    is_integer(types, ty) && (is_named_like_one(name) || types.is_called(ty, "size_t") && !is_other)
}

//! The flat layout of each kind of object that an input holds.

use std::ops::Range;

use pathlode_binary::dwarf::TypeId;

use super::Scalar;

/// One element of an object, as a list of its numbers and pointers.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub ty: TypeId,
    pub size: usize,
    pub fields: Vec<Field>,
    /// Runs of fields that mutation picks with equal chance, so that an array counts once.
    pub groups: Vec<Range<usize>>,
    /// The fields that are not numbers.
    pub pointers: Vec<usize>,
    /// Whether zero lies outside the range of some field.
    pub ranged: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    /// The offset in the element.
    pub bit: usize,
    pub ty: TypeId,
    pub kind: Kind,
    /// How C names it from the element, such as `.body[2]`.
    pub path: String,
    /// Whether it gives the length of a buffer.
    pub is_length: bool,
    pub in_union: bool,
    /// Whether it is a `const` member, or lies in one.
    pub is_const: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Number(Scalar),
    /// Points to an object, as the site with this index says.
    Pointer(usize),
    /// A pointer that is one of these words: NULL, or the address of a function.
    Choice(Vec<u64>),
}

/// What one pointer parameter or member may point to.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub shape: usize,
    /// The type pointed to, with its qualifiers.
    pub target: TypeId,
    /// The pointer's name, such as `m.range`.
    pub key: String,
    pub length: Length,
    /// The fewest and the most elements.
    pub minimum: usize,
    pub maximum: usize,
    /// How many elements a new object gets at least, as learnt from the function's overruns.
    pub usual: usize,
    pub nullable: bool,
    /// Whether NULL has only ever made the function crash, so that search does not bother with it.
    pub needed: bool,
    /// Whether the last element is a NUL that ends a string.
    pub text: bool,
    /// Whether it may not alias another pointer, as `restrict` says.
    pub exclusive: bool,
    /// Whether the length comes from `--arg`, and not from a guess.
    pub stated: bool,
    /// Why a field is taken for the length, if one is.
    pub tie: Tie,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tie {
    Stated,
    /// It has a name such as `len`.
    Named,
    /// It only has a fitting type, or seemed to work. An overrun then shows no fault.
    Doubtful,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Length {
    Free,
    /// Given by the field with this index, in the element that holds the pointer.
    Field(usize),
    /// The pointer marks the end of the object that this field points to.
    EndOf(usize),
}

impl Field {
    pub(crate) fn width(&self) -> usize {
        self.scalar().map_or(64, |scalar| scalar.width.into())
    }

    pub(crate) fn scalar(&self) -> Option<&Scalar> {
        match &self.kind {
            Kind::Number(scalar) => Some(scalar),
            _ => None,
        }
    }
}

impl Shape {
    pub(super) fn new(ty: TypeId, size: usize) -> Self {
        Self {
            ty,
            size,
            fields: Vec::new(),
            groups: Vec::new(),
            pointers: Vec::new(),
            ranged: false,
        }
    }

    /// Whether the element is one byte, as in a string or a raw buffer.
    pub(crate) fn is_byte(&self) -> bool {
        self.size == 1 && self.fields.first().is_some_and(|field| field.width() == 8)
    }
}

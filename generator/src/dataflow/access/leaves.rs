//! Finds the scalars, fields and elements that some bytes of an object belong to.

use std::ops::Range;

use pathlode_binary::dwarf::{MAX_NESTING, Member, Record, Type, TypeId, Types};

use super::CellId;
use super::alias::Cells;

/// A copy of a struct with more fields than this counts for the first ones only.
const MAX_LEAVES: usize = 256;

/// Some bytes of an object.
#[derive(Clone)]
pub(super) struct Part {
    pub name: Name,
    pub ty: TypeId,
    pub cell: CellId,
    /// From the start of the object, for index 0.
    pub bytes: Range<i64>,
    /// The step of an index that no array has accounted for yet; 0 if there is none.
    pub stride: i64,
    /// Where the first of `bytes` lies in the access.
    pub position: i64,
    pub is_in_array: bool,
}

/// An expression of the source.
#[derive(Clone)]
pub(super) enum Name {
    Object(String),
    /// What this pointer points to.
    Target(String),
}

impl Name {
    pub(super) fn text(&self) -> String {
        match self {
            Self::Object(name) => name.clone(),
            Self::Target(pointer) => format!("*{pointer}"),
        }
    }

    /// The name with a postfix operator, which binds tighter than `*`.
    fn postfix(name: &str, operator: &str) -> Self {
        Self::Object(if name.starts_with('*') {
            format!("({name}){operator}")
        } else {
            format!("{name}{operator}")
        })
    }

    fn field(&self, field: &str) -> Self {
        match self {
            _ if field.is_empty() => self.clone(),
            Self::Object(name) => Self::postfix(name, &format!(".{field}")),
            Self::Target(pointer) => Self::postfix(pointer, &format!("->{field}")),
        }
    }

    pub(super) fn element_of(array: &str) -> Self {
        Self::postfix(array, "[]")
    }
}

/// Takes objects apart by their types.
pub(super) struct Splitter<'a> {
    pub types: &'a Types,
    pub cells: &'a mut Cells,
}

impl Splitter<'_> {
    /// The parts of `whole` that have no parts themselves. A union counts as one, and so do
    /// bit-fields that share a byte or a word.
    pub(super) fn leaves(&mut self, whole: Part) -> Vec<Part> {
        let mut leaves = Vec::new();
        let mut pending = vec![(whole, 0)];
        while let Some((part, depth)) = pending.pop().filter(|_| leaves.len() < MAX_LEAVES) {
            match self.split(&part).filter(|_| depth < MAX_NESTING) {
                Some(parts) => {
                    pending.extend(parts.into_iter().rev().map(|part| (part, depth + 1)))
                }
                None => leaves.push(part),
            }
        }
        leaves
    }

    /// The part that a pointer to the start of `whole.bytes` means: the outermost one that starts
    /// there and has the type `wanted`, or just the outermost one.
    pub(super) fn pointed_to(&mut self, whole: Part, wanted: Option<TypeId>) -> Part {
        let mut part = whole;
        let mut outermost = None;
        for _ in 0..MAX_NESTING {
            if part.bytes.start == 0 && part.stride == 0 {
                if wanted.is_none_or(|wanted| self.are_alike(part.ty, wanted)) {
                    return part;
                }
                outermost.get_or_insert_with(|| part.clone());
            }
            match self.split(&part).and_then(|parts| parts.into_iter().next()) {
                Some(inner) => part = inner,
                None => break,
            }
        }
        outermost.unwrap_or(part)
    }

    /// Each unit has its own copy of a type, so types are compared by shape.
    fn are_alike(&self, first: TypeId, second: TypeId) -> bool {
        match (self.types.bare(first), self.types.bare(second)) {
            (Type::Record(first), Type::Record(second)) => {
                (&first.name, first.size) == (&second.name, second.size)
            }
            (Type::Record(_) | Type::Array { .. }, _) | (_, Type::Record(_)) => false,
            _ => true,
        }
    }

    fn split(&mut self, part: &Part) -> Option<Vec<Part>> {
        match self.types.bare(part.ty) {
            &Type::Array { element, .. } => Some(vec![self.element(
                part,
                element,
                Name::element_of(&part.name.text()),
            )]),
            Type::Record(record) if !record.is_union => Some(self.members(part, record)),
            _ => None,
        }
    }

    /// `part` as bytes of one element of an array of `element`.
    pub(super) fn element(&self, part: &Part, element: TypeId, name: Name) -> Part {
        let size = (self.types.size(element) as i64).max(1);
        let start = part.bytes.start.rem_euclid(size);
        let length = part.bytes.end - part.bytes.start;
        Part {
            name,
            ty: element,
            bytes: if start + length > size {
                0..size
            } else {
                start..start + length
            },
            stride: if part.stride % size == 0 {
                0
            } else {
                part.stride
            },
            is_in_array: true,
            ..part.clone()
        }
    }

    fn members(&mut self, part: &Part, record: &Record) -> Vec<Part> {
        let fields = self.fields(record);
        let wanted = &part.bytes;
        let touched = |bytes: &Range<i64>| bytes.start < wanted.end && wanted.start < bytes.end;
        // With an index, as in `s.a[i - 1]`, the offset may lie just outside the array.
        let arrays = fields
            .iter()
            .filter(|field| part.stride != 0 && self.holds_array(field.ty, 0));
        let indexed = arrays.min_by_key(|field| {
            (field.bytes.start - wanted.start)
                .max(wanted.start + 1 - field.bytes.end)
                .max(0)
        });
        let chosen: Vec<&Field> = match indexed {
            Some(array) => vec![array],
            None => fields
                .iter()
                .filter(|field| touched(&field.bytes))
                .collect(),
        };
        let inner = |field: &Field| {
            let bytes = match indexed {
                Some(_) => wanted.clone(),
                None => wanted.start.max(field.bytes.start)..wanted.end.min(field.bytes.end),
            };
            Part {
                name: part.name.field(&field.name),
                ty: field.ty,
                cell: self.cells.field(part.cell, &field.name),
                position: part.position + bytes.start - wanted.start,
                bytes: bytes.start - field.bytes.start..bytes.end - field.bytes.start,
                ..part.clone()
            }
        };
        chosen.into_iter().map(inner).collect()
    }

    fn fields(&self, record: &Record) -> Vec<Field> {
        let adjoin =
            |first: &Member, second: &Member| first.bits.is_some() && second.bits.is_some();
        let field = |members: &[Member]| {
            let (first, last) = (&members[0], &members[members.len() - 1]);
            let start = (first.bit_offset / 8) as i64;
            let end = match (last.bits, self.types.bare(last.ty)) {
                (Some(bits), _) => (last.bit_offset + bits).div_ceil(8) as i64,
                (
                    _,
                    Type::Array {
                        length: None | Some(0),
                        ..
                    },
                ) => i64::from(u32::MAX),
                _ => start + self.types.size(last.ty) as i64,
            };
            Field {
                name: self.name_of(members),
                ty: first.ty,
                bytes: start..end,
            }
        };
        record.members.chunk_by(adjoin).map(field).collect()
    }

    /// Members that count as one, and those of a union without a name, are joined by `|`.
    fn name_of(&self, members: &[Member]) -> String {
        let members = match (members, self.types.bare(members[0].ty)) {
            ([only], Type::Record(inner)) if only.name.is_empty() && inner.is_union => {
                &inner.members
            }
            _ => members,
        };
        let names: Vec<&str> = members.iter().map(|member| member.name.as_str()).collect();
        names.join("|")
    }

    fn holds_array(&self, ty: TypeId, depth: usize) -> bool {
        match self.types.bare(ty) {
            Type::Array { .. } => true,
            Type::Record(record) if depth < MAX_NESTING => record
                .members
                .iter()
                .any(|member| self.holds_array(member.ty, depth + 1)),
            _ => false,
        }
    }
}

struct Field {
    name: String,
    ty: TypeId,
    bytes: Range<i64>,
}

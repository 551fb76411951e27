//! The C types of a binary, as its DWARF describes them.

mod catalogue;
pub mod declared;
mod frame;
mod parameters;
mod reader;
mod sources;
mod spelling;
mod variables;

pub use catalogue::{Catalogue, Global, Place, Subprogram};
pub use frame::unoptimised_locals;
pub use parameters::{Arrival, Entrance, Spot};
pub use sources::Sources;
pub use variables::{Declaration, FrameBase, Home};

/// Bounds the chains of typedefs and arrays, which only damaged DWARF makes circular.
pub const MAX_NESTING: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TypeId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Signed,
    Unsigned,
    Bool,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Qualifier {
    Const,
    Volatile,
    Restrict,
    Atomic,
}

#[derive(Clone, Debug)]
pub enum Type {
    Void,
    Scalar {
        name: String,
        encoding: Encoding,
        size: usize,
    },
    Enum(Enum),
    Pointer(TypeId),
    /// A flexible array member has no length.
    Array {
        element: TypeId,
        length: Option<usize>,
    },
    Record(Record),
    /// A struct or union that no part of the binary defines.
    Opaque {
        keyword: &'static str,
        name: String,
    },
    /// A typedef.
    Alias {
        name: String,
        target: TypeId,
    },
    Qualified(Qualifier, TypeId),
    Function(Prototype),
    Unsupported {
        name: String,
        size: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub name: Option<String>,
    pub size: usize,
    pub signed: bool,
    pub members: Vec<(String, i128)>,
}

/// A struct or a union.
#[derive(Clone, Debug)]
pub struct Record {
    pub name: Option<String>,
    pub is_union: bool,
    pub size: usize,
    /// Set only where the source asked for one.
    pub alignment: Option<usize>,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug)]
pub struct Member {
    /// Empty for an anonymous struct or union.
    pub name: String,
    pub ty: TypeId,
    pub bit_offset: usize,
    /// The width of a bit-field.
    pub bits: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Prototype {
    pub result: TypeId,
    pub parameters: Vec<(String, TypeId)>,
    pub variadic: bool,
}

/// Every type read so far.
#[derive(Clone, Debug)]
pub struct Types(Vec<Type>);

impl Default for Types {
    fn default() -> Self {
        Self(vec![Type::Void])
    }
}

impl std::ops::Index<TypeId> for Types {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.0[id.0 as usize]
    }
}

impl Types {
    pub const VOID: TypeId = TypeId(0);

    pub fn add(&mut self, ty: Type) -> TypeId {
        self.0.push(ty);
        TypeId(self.0.len() as u32 - 1)
    }

    pub fn all(&self) -> impl Iterator<Item = &Type> {
        self.0.iter()
    }

    /// The outermost layer of `id` that can be assigned to.
    pub fn without_const(&self, id: TypeId) -> TypeId {
        let is_plain = |&layer: &TypeId| {
            let qualifiers = [Qualifier::Const, Qualifier::Restrict];
            !qualifiers
                .into_iter()
                .any(|qualifier| self.has(layer, qualifier))
        };
        self.layers(id).find(is_plain).unwrap_or(id)
    }

    /// Adds the arithmetic type that C spells `name`.
    pub fn add_scalar(&mut self, name: &str) -> Option<TypeId> {
        let (encoding, size) = match name {
            "_Bool" => (Encoding::Bool, 1),
            "char" | "signed char" => (Encoding::Signed, 1),
            "short" => (Encoding::Signed, 2),
            "int" => (Encoding::Signed, 4),
            "long" | "long long" => (Encoding::Signed, 8),
            "unsigned char" => (Encoding::Unsigned, 1),
            "unsigned short" => (Encoding::Unsigned, 2),
            "unsigned" | "unsigned int" => (Encoding::Unsigned, 4),
            "unsigned long" | "unsigned long long" => (Encoding::Unsigned, 8),
            "float" => (Encoding::Float, 4),
            "double" => (Encoding::Float, 8),
            _ => return None,
        };
        let name = name.to_owned();
        Some(self.add(Type::Scalar {
            name,
            encoding,
            size,
        }))
    }

    /// `id`, then what each of its typedefs and qualifiers stands for.
    pub fn layers(&self, id: TypeId) -> impl Iterator<Item = TypeId> + '_ {
        std::iter::successors(Some(id), |&id| match self[id] {
            Type::Alias { target, .. } | Type::Qualified(_, target) => Some(target),
            _ => None,
        })
        .take(MAX_NESTING)
    }

    /// The type beneath all typedefs and qualifiers.
    pub fn strip(&self, id: TypeId) -> TypeId {
        self.layers(id).last().unwrap_or(id)
    }

    pub fn bare(&self, id: TypeId) -> &Type {
        &self[self.strip(id)]
    }

    /// Whether `id`, or for an array its elements, has the qualifier.
    pub fn has(&self, id: TypeId, qualifier: Qualifier) -> bool {
        self.layers(id).any(|layer| match self[layer] {
            Type::Qualified(found, _) => found == qualifier,
            Type::Array { element, .. } => self.has(element, qualifier),
            _ => false,
        })
    }

    /// Whether one of the typedefs of `id` is called `name`.
    pub fn is_called(&self, id: TypeId, name: &str) -> bool {
        self.layers(id)
            .any(|layer| matches!(&self[layer], Type::Alias { name: found, .. } if found == name))
    }

    /// Whether `id` is plain `char`, the element of a string.
    pub fn is_char(&self, id: TypeId) -> bool {
        matches!(self.bare(id), Type::Scalar { name, .. } if name == "char")
    }

    pub fn size(&self, id: TypeId) -> usize {
        match self.bare(id) {
            Type::Scalar { size, .. } | Type::Unsupported { size, .. } => *size,
            Type::Enum(enumeration) => enumeration.size,
            Type::Record(record) => record.size,
            Type::Pointer(_) => 8,
            Type::Array { element, length } => {
                self.size(*element).saturating_mul(length.unwrap_or(0))
            }
            _ => 0,
        }
    }

    pub fn alignment(&self, id: TypeId) -> usize {
        match self.bare(id) {
            Type::Array { element, .. } => self.alignment(*element),
            Type::Record(record) => record.alignment.unwrap_or_else(|| {
                if self.is_packed(record) {
                    1
                } else {
                    self.widest_alignment(record)
                }
            }),
            _ => self.size(id).clamp(1, 16),
        }
    }

    /// DWARF has no mark for a packed struct, so this looks for a member out of its alignment.
    pub fn is_packed(&self, record: &Record) -> bool {
        let misplaced = |member: &Member| {
            let unit = 8 * self.alignment(member.ty);
            match member.bits {
                Some(bits) => member.bit_offset % unit + bits > unit,
                None => !member.bit_offset.is_multiple_of(unit),
            }
        };
        record.members.iter().any(misplaced)
            || !record.size.is_multiple_of(self.widest_alignment(record))
    }

    fn widest_alignment(&self, record: &Record) -> usize {
        let alignments = record
            .members
            .iter()
            .map(|member| self.alignment(member.ty));
        alignments.max().unwrap_or(1)
    }
}

impl Types {
    /// Whether a typedef or an enumerator has this name.
    pub fn declares(&self, wanted: &str) -> bool {
        self.all().any(|ty| match ty {
            Type::Alias { name, .. } => name == wanted,
            Type::Enum(enumeration) => enumeration.members.iter().any(|(name, _)| name == wanted),
            _ => false,
        })
    }
}

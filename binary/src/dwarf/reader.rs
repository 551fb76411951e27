//! Turns DWARF's type entries into [`Type`]s.

use gimli::{AttributeValue, constants as dw};

use super::catalogue::{Catalogue, Entry, Place};
use super::{Encoding, Enum, Member, Prototype, Qualifier, Record, Type, TypeId, Types};

impl<'d> Catalogue<'d> {
    /// The type that `entry` refers to. It is only queued, so that no chain of pointers recurses.
    pub(super) fn target(&mut self, unit: usize, entry: &Entry<'d>) -> TypeId {
        let Some(place) = self.reference(unit, entry, dw::DW_AT_type) else {
            if !entry.has_attr(dw::DW_AT_type) {
                return Types::VOID;
            }
            let name = "a type that is described in another file".to_owned();
            return self.types.add(Type::Unsupported { name, size: 0 });
        };
        let place = self.definition(place).unwrap_or(place);
        *self.known.entry(place).or_insert_with(|| {
            let id = self.types.add(Type::Void);
            self.unread.push((place, id));
            id
        })
    }

    fn definition(&self, Place(unit, offset): Place) -> Option<Place> {
        let entry = self.units[unit].entry(offset).ok()?;
        if let Some(elsewhere) = self.reference(unit, &entry, dw::DW_AT_signature) {
            return Some(elsewhere);
        }
        entry.attr(dw::DW_AT_declaration)?;
        self.records
            .get(&self.text(unit, &entry, dw::DW_AT_name)?)
            .copied()
    }

    pub(super) fn read_unread(&mut self) -> gimli::Result<()> {
        while let Some((place, id)) = self.unread.pop() {
            self.types.0[id.0 as usize] = self.read(place)?;
        }
        Ok(())
    }

    fn read(&mut self, place: Place) -> gimli::Result<Type> {
        let entry = self.units[place.0].entry(place.1)?;
        let name = self.text(place.0, &entry, dw::DW_AT_name);
        let size = number(&entry, dw::DW_AT_byte_size).unwrap_or(0);
        let target = self.target(place.0, &entry);
        let unsupported = |name: &str| Type::Unsupported {
            name: name.to_owned(),
            size,
        };
        Ok(match entry.tag() {
            dw::DW_TAG_base_type => scalar(&entry, name.unwrap_or_default(), size),
            dw::DW_TAG_pointer_type => Type::Pointer(target),
            dw::DW_TAG_typedef => Type::Alias {
                name: name.unwrap_or_default(),
                target,
            },
            dw::DW_TAG_const_type => Type::Qualified(Qualifier::Const, target),
            dw::DW_TAG_volatile_type => Type::Qualified(Qualifier::Volatile, target),
            dw::DW_TAG_restrict_type => Type::Qualified(Qualifier::Restrict, target),
            dw::DW_TAG_atomic_type => Type::Qualified(Qualifier::Atomic, target),
            dw::DW_TAG_array_type if entry.has_attr(dw::DW_AT_GNU_vector) => {
                unsupported("a vector")
            }
            dw::DW_TAG_array_type => self.array(place, target)?,
            dw::DW_TAG_enumeration_type => self.enumeration(place, name, size)?,
            dw::DW_TAG_subroutine_type => Type::Function(self.prototype(place, target)?),
            dw::DW_TAG_structure_type | dw::DW_TAG_union_type => {
                self.record(place, &entry, name)?
            }
            dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type => {
                unsupported("a C++ reference")
            }
            _ => unsupported(name.as_deref().unwrap_or("a type that C does not have")),
        })
    }

    pub(super) fn prototype(&mut self, place: Place, result: TypeId) -> gimli::Result<Prototype> {
        let mut prototype = Prototype {
            result,
            parameters: Vec::new(),
            variadic: false,
        };
        for child in self.children(place)? {
            match child.tag() {
                dw::DW_TAG_formal_parameter => {
                    let name = self
                        .text(place.0, &child, dw::DW_AT_name)
                        .unwrap_or_default();
                    prototype
                        .parameters
                        .push((name, self.target(place.0, &child)));
                }
                dw::DW_TAG_unspecified_parameters => prototype.variadic = true,
                _ => {}
            }
        }
        Ok(prototype)
    }

    fn array(&mut self, place: Place, mut element: TypeId) -> gimli::Result<Type> {
        let length = |range: &Entry<'d>| {
            number(range, dw::DW_AT_count)
                .or_else(|| number(range, dw::DW_AT_upper_bound)?.checked_add(1))
        };
        let ranges = self.children(place)?;
        for range in ranges.iter().skip(1).rev() {
            element = self.types.add(Type::Array {
                element,
                length: length(range),
            });
        }
        Ok(Type::Array {
            element,
            length: ranges.first().and_then(length),
        })
    }

    pub(super) fn enumeration(
        &self,
        place: Place,
        name: Option<String>,
        size: usize,
    ) -> gimli::Result<Type> {
        let member = |child: &Entry<'d>| {
            let value = match child.attr_value(dw::DW_AT_const_value)? {
                AttributeValue::Sdata(value) => i128::from(value),
                other => i128::from(other.udata_value()?),
            };
            Some((self.text(place.0, child, dw::DW_AT_name)?, value))
        };
        let members: Vec<_> = self.children(place)?.iter().filter_map(member).collect();
        let signed = members.iter().any(|&(_, value)| value < 0);
        Ok(Type::Enum(Enum {
            name,
            size,
            signed,
            members,
        }))
    }

    fn record(
        &mut self,
        place: Place,
        entry: &Entry<'d>,
        name: Option<String>,
    ) -> gimli::Result<Type> {
        let is_union = entry.tag() == dw::DW_TAG_union_type;
        let Some(size) = number(entry, dw::DW_AT_byte_size) else {
            let keyword = if is_union { "union" } else { "struct" };
            return Ok(Type::Opaque {
                keyword,
                name: name.unwrap_or_default(),
            });
        };
        let mut members = Vec::new();
        for child in self.children(place)? {
            match child.tag() {
                dw::DW_TAG_member if child.has_attr(dw::DW_AT_declaration) => {}
                dw::DW_TAG_member if self.member_offset(place.0, &child).is_some() => {
                    members.push(self.member(place.0, &child))
                }
                dw::DW_TAG_member
                | dw::DW_TAG_inheritance
                | dw::DW_TAG_variant_part
                | dw::DW_TAG_subprogram => {
                    return Ok(Type::Unsupported {
                        name: name.unwrap_or_default(),
                        size,
                    });
                }
                _ => {}
            }
        }
        let alignment = number(entry, dw::DW_AT_alignment).filter(|&alignment| alignment > 0);
        Ok(Type::Record(Record {
            name,
            is_union,
            size,
            alignment,
            members,
        }))
    }

    /// DWARF 2 has an expression here, and a union's members have nothing.
    fn member_offset(&self, unit: usize, entry: &Entry<'d>) -> Option<usize> {
        let Some(location) = entry.attr(dw::DW_AT_data_member_location) else {
            return Some(0);
        };
        let Some(expression) = location.exprloc_value() else {
            return Some(location.udata_value()? as usize);
        };
        let mut operations = expression.operations(self.units[unit].encoding());
        match (operations.next().ok()??, operations.next().ok()?) {
            (gimli::Operation::PlusConstant { value }, None) => Some(value as usize),
            _ => None,
        }
    }

    fn member(&mut self, unit: usize, entry: &Entry<'d>) -> Member {
        let bits = number(entry, dw::DW_AT_bit_size);
        let start = self
            .member_offset(unit, entry)
            .unwrap_or(0)
            .saturating_mul(8);
        // Before version 5, DWARF counts from the most significant bit of the storage unit.
        let from_the_top = || {
            let above = match entry.attr_value(dw::DW_AT_bit_offset)? {
                AttributeValue::Sdata(above) => above as usize,
                other => other.udata_value()? as usize,
            };
            let unit = number(entry, dw::DW_AT_byte_size)?.wrapping_mul(8);
            Some(
                start
                    .wrapping_add(unit)
                    .wrapping_sub(above)
                    .wrapping_sub(bits?),
            )
        };
        Member {
            name: self.text(unit, entry, dw::DW_AT_name).unwrap_or_default(),
            ty: self.target(unit, entry),
            bit_offset: number(entry, dw::DW_AT_data_bit_offset)
                .or_else(from_the_top)
                .unwrap_or(start),
            bits,
        }
    }
}

pub(super) fn number(entry: &Entry<'_>, name: dw::DwAt) -> Option<usize> {
    Some(entry.attr(name)?.udata_value()? as usize)
}

pub(super) fn scalar(entry: &Entry<'_>, name: String, size: usize) -> Type {
    let encoding = match entry.attr_value(dw::DW_AT_encoding) {
        Some(AttributeValue::Encoding(encoding)) => encoding,
        _ => return Type::Unsupported { name, size },
    };
    let encoding = match (encoding, size) {
        (dw::DW_ATE_boolean, 1) => Encoding::Bool,
        (dw::DW_ATE_signed | dw::DW_ATE_signed_char, 1..=16) => Encoding::Signed,
        (dw::DW_ATE_unsigned | dw::DW_ATE_unsigned_char | dw::DW_ATE_UTF, 1..=16) => {
            Encoding::Unsigned
        }
        (dw::DW_ATE_float, 4 | 8) => Encoding::Float,
        (dw::DW_ATE_float, 16) if name == "long double" => Encoding::Float,
        _ => return Type::Unsupported { name, size },
    };
    let name = usual_name(name, encoding, size);
    Type::Scalar {
        name,
        encoding,
        size,
    }
}

/// The way people write an arithmetic type: gcc says `long unsigned int`, and rustc `u64`.
fn usual_name(name: String, encoding: Encoding, size: usize) -> String {
    let base = match (encoding, size) {
        (Encoding::Bool, _) => "_Bool",
        (Encoding::Float, 4) => "float",
        (Encoding::Float, 8) => "double",
        (Encoding::Float, _) => "long double",
        (_, 1) if name == "char" => return name,
        (Encoding::Signed, 1) => "signed char",
        (_, 1) => "char",
        (_, 2) => "short",
        (_, 4) => "int",
        (_, 8) if name.contains("long long") => "long long",
        (_, 8) => "long",
        _ => "__int128",
    };
    match encoding {
        Encoding::Unsigned => format!("unsigned {base}"),
        _ => base.to_owned(),
    }
}

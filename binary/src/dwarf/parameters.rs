//! Where DWARF says that a function first has each of its parameters.

use gimli::{AttributeValue, Expression, Operation, constants as dw};

use super::FrameBase;
use super::catalogue::{Bytes, Catalogue, Entry, Place};

/// What is recorded of how a function is called.
pub struct Entrance {
    /// The compiler's name for its calling convention, unless that is the usual one.
    pub convention: Option<String>,
    /// In the order of the source.
    pub parameters: Vec<Arrival>,
}

#[derive(Debug)]
pub enum Arrival {
    /// It is unused, or the compiler has lost track of it.
    Unrecorded,
    /// The compiler has built its value into the function.
    Constant,
    /// Its parts, each with its offset in the parameter. `from` is the instruction before which
    /// they lie there, or none if that is their home for the whole function.
    At {
        from: Option<u64>,
        parts: Vec<(usize, Spot)>,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Spot {
    Register(gimli::Register),
    /// So many bytes, from this far beyond a base.
    Memory(FrameBase, i64, usize),
}

impl<'d> Catalogue<'d> {
    pub fn entrance(&self, address: u64) -> gimli::Result<Option<Entrance>> {
        let Some(&function) = self.functions.get(&address) else {
            return Ok(None);
        };
        let (unit, origins) = (function.0, self.origins(function)?);
        let convention = origins.iter().find_map(|(_, entry)| {
            match entry.attr_value(dw::DW_AT_calling_convention)? {
                AttributeValue::CallingConvention(dw::DW_CC_normal | dw::DW_CC_program) => None,
                AttributeValue::CallingConvention(other) => Some(other.to_string()),
                _ => None,
            }
        });
        let base = self.frame_base(unit, &origins[0].1);
        let is_parameter = |entry: &Entry| entry.tag() == dw::DW_TAG_formal_parameter;
        let (source, own) = (Self::source_of(&origins), self.children(function)?);
        let mut parameters = Vec::new();
        for declared in self.children(source)?.into_iter().filter(is_parameter) {
            let declared = Place(source.0, declared.offset());
            let is_it = |entry: &&Entry<'d>| {
                Place(unit, entry.offset()) == declared
                    || self.reference(unit, entry, dw::DW_AT_abstract_origin) == Some(declared)
            };
            parameters.push(match own.iter().find(is_it) {
                Some(entry) => self.arrival(unit, entry, base)?,
                None => Arrival::Unrecorded,
            });
        }
        Ok(Some(Entrance {
            convention,
            parameters,
        }))
    }

    fn arrival(
        &self,
        unit: usize,
        entry: &Entry<'d>,
        base: Option<FrameBase>,
    ) -> gimli::Result<Arrival> {
        let Some(location) = entry.attr(dw::DW_AT_location) else {
            return Ok(match entry.has_attr(dw::DW_AT_const_value) {
                true => Arrival::Constant,
                false => Arrival::Unrecorded,
            });
        };
        let unit = &self.units[unit];
        let mut first = location.exprloc_value().map(|home| (None, home));
        if first.is_none()
            && let Some(mut list) = self.dwarf.attr_locations(unit, location.value())?
        {
            // gcc lists the function's body before its cold part, which may lie lower.
            first = list.next()?.map(|it| (Some(it.range.begin), it.data));
        }
        Ok(match first {
            Some((from, expression)) => Arrival::At {
                from,
                parts: parts(expression, unit.encoding(), base)?,
            },
            None => Arrival::Unrecorded,
        })
    }
}

/// The pieces of a location that are simply a register or a stretch of the stack.
fn parts(
    expression: Expression<Bytes>,
    encoding: gimli::Encoding,
    base: Option<FrameBase>,
) -> gimli::Result<Vec<(usize, Spot)>> {
    let spot = |piece: &[Operation<Bytes>], size| match *piece {
        [Operation::Register { register }] => Some(Spot::Register(register)),
        [Operation::FrameOffset { offset }] => Some(Spot::Memory(base?, offset, size)),
        [
            Operation::RegisterOffset {
                register, offset, ..
            },
        ] => Some(Spot::Memory(FrameBase::Register(register), offset, size)),
        _ => None,
    };
    let (mut parts, mut piece, mut bit) = (Vec::new(), Vec::new(), 0usize);
    let mut operations = expression.operations(encoding);
    while let Some(operation) = operations.next()? {
        let Operation::Piece {
            size_in_bits,
            bit_offset,
        } = operation
        else {
            piece.push(operation);
            continue;
        };
        let found = spot(&std::mem::take(&mut piece), size_in_bits as usize / 8);
        let is_whole = bit_offset.is_none() && bit.is_multiple_of(8);
        parts.extend(found.filter(|_| is_whole).map(|spot| (bit / 8, spot)));
        bit = bit.saturating_add(size_in_bits as usize);
    }
    parts.extend(spot(&piece, usize::MAX).map(|spot| (0, spot)));
    Ok(parts)
}

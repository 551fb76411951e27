//! Turns an address into the object that it lies in, and the places that it names.

use std::ops::Range;

use iced_x86::Register;
use pathlode_binary::dwarf::{FrameBase, Home, Type};

use super::leaves::{Name, Part, Splitter};
use super::scan::Scan;
use super::state::{Spill, State};
use super::value::{Base, Value};
use super::variables::Variable;
use super::{DeclarationId, Place, Root};

/// How far before an array the address of `a[i - 1]` and the like may start.
const INDEX_SLACK: i64 = 32;

/// An object that an address lies in.
pub(super) struct Object {
    pub root: Root,
    pub whole: Part,
    /// The offset from the root, unless an index hides it.
    pub offset: Option<i64>,
}

/// Where a variable of the frame starts, given the registers.
pub(super) fn start_of(variable: &Variable, state: &State) -> Option<Value> {
    let (Home::Frame(base, offset) | Home::BehindFrame(base, offset)) = variable.declaration.home
    else {
        return None;
    };
    let base = match base {
        FrameBase::CallFrame => Value::at(Base::Stack, 0),
        FrameBase::Register(gimli::X86_64::RBP) => state.get(Register::RBP)?,
        FrameBase::Register(gimli::X86_64::RSP) => state.get(Register::RSP)?,
        FrameBase::Register(gimli::X86_64::RBX) => state.get(Register::RBX)?,
        FrameBase::Register(_) => return None,
    };
    base.plus(Value::constant(offset))
        .filter(|start| spill_at(*start).is_some())
}

pub(super) fn spill_at(address: Value) -> Option<Spill> {
    let is_in_frame =
        matches!(address.base, Base::Stack | Base::AlignedStack) && address.stride == 0;
    is_in_frame.then_some((address.base == Base::Stack, address.offset))
}

impl Scan<'_, '_> {
    pub(super) fn splitter(&mut self) -> Splitter<'_> {
        Splitter {
            types: &self.survey.catalogue.types,
            cells: &mut self.survey.cells,
        }
    }

    /// The variables of the frame, each with the offset of `address` from it.
    pub(super) fn around(
        &self,
        at: u64,
        address: Value,
    ) -> impl Iterator<Item = (DeclarationId, &Variable, i64)> {
        let variables = &self.survey.variables;
        variables.of(self.function).filter_map(move |id| {
            let variable = variables.get(id);
            let start =
                start_of(variable, &self.state).filter(|start| start.base == address.base)?;
            let scope = &variable.declaration.scope;
            let is_in_scope = scope.is_empty() || scope.iter().any(|range| range.contains(&at));
            let is_alone = || {
                let others = variables.of(self.function).filter(|&other| other != id);
                !others
                    .into_iter()
                    .any(|other| start_of(variables.get(other), &self.state) == Some(start))
            };
            let offset = address.offset.wrapping_sub(start.offset);
            let is_near = (-INDEX_SLACK..variable.size.max(8)).contains(&offset);
            (is_near && (is_in_scope || is_alone())).then_some((id, variable, offset))
        })
    }

    fn local_at(&self, at: u64, address: Value) -> Option<(DeclarationId, i64)> {
        let types = &self.survey.catalogue.types;
        let candidates = self.around(at, address).filter(|(_, variable, offset)| {
            let is_aggregate = matches!(
                types.bare(variable.declaration.ty),
                Type::Array { .. } | Type::Record(_)
            );
            matches!(variable.declaration.home, Home::Frame(..))
                && *offset < variable.size
                && if address.stride == 0 {
                    *offset >= 0
                } else {
                    is_aggregate
                }
        });
        let (id, _, offset) = candidates.max_by_key(|&(_, _, offset)| offset.min(0))?;
        Some((id, offset))
    }

    /// Notes the locals that a value in a register may be the address of.
    pub(super) fn note_address(&mut self, value: Value) {
        let variables = &self.survey.variables;
        let is_addressed = |&id: &DeclarationId| {
            let variable = variables.get(id);
            let start = start_of(variable, &self.state).filter(|start| start.base == value.base);
            start.is_some_and(|start| {
                (0..variable.size.max(1)).contains(&value.offset.wrapping_sub(start.offset))
            })
        };
        let addressed = variables
            .of(self.function)
            .filter(|_| value.is_address())
            .filter(is_addressed);
        self.survey.found.addressed.extend(addressed);
    }

    /// The object that holds the `size` bytes at `address`.
    pub(super) fn object_at(&mut self, at: u64, address: Value, size: i64) -> Option<Object> {
        let (root, offset) = match address.base {
            Base::Stack | Base::AlignedStack => self
                .local_at(at, address)
                .map(|(id, offset)| (Root::Local(id), offset))?,
            Base::Zero if self.model.binary().is_position_independent() => return None,
            Base::Zero | Base::Image => {
                let (id, offset) = self.survey.variables.static_at(address.offset as u64)?;
                (Root::Static(id), offset)
            }
            Base::Pointer(id) => (
                Root::Pointer(id),
                i64::from(i32::try_from(address.offset).ok()?),
            ),
            Base::Argument(_) => return None,
        };
        let (name, ty, cell) = match root {
            Root::Local(id) | Root::Static(id) => {
                let Variable {
                    declaration, cell, ..
                } = self.survey.variables.get(id);
                (
                    Name::Object(declaration.name.clone()),
                    declaration.ty,
                    *cell,
                )
            }
            Root::Pointer(id) => {
                let pointer = self.survey.variables.pointer(id);
                (
                    Name::Target(pointer.name.clone()),
                    pointer.pointee,
                    pointer.cell,
                )
            }
        };
        let stride = address.stride.checked_abs()?;
        let mut whole = Part {
            name,
            ty,
            cell,
            bytes: offset..offset + size,
            stride,
            position: 0,
            is_in_array: false,
        };
        if let Name::Target(pointer) = &whole.name
            && self.is_beyond_target(&whole)
        {
            let name = Name::element_of(pointer);
            whole = self.splitter().element(&whole, ty, name);
            self.survey.cells.multiply(cell);
        }
        Some(Object {
            root,
            whole,
            offset: (stride == 0).then_some(offset),
        })
    }

    /// Whether a pointer is used as an array.
    fn is_beyond_target(&self, part: &Part) -> bool {
        let types = &self.survey.catalogue.types;
        let size = (types.size(part.ty) as i64).max(1);
        let is_record = matches!(types.bare(part.ty), Type::Record(_));
        let is_open_ended = matches!(types.bare(part.ty), Type::Record(record)
            if record.members.last().is_some_and(|last| types.size(last.ty) == 0));
        match part.stride {
            0 if types.size(part.ty) == 0 => part.bytes.start != 0,
            0 if is_open_ended => part.bytes.start < 0,
            0 => {
                part.bytes.start < 0
                    || part.bytes.start >= size
                    || !is_record && part.bytes.end > size
            }
            stride => stride % size == 0 && !is_open_ended,
        }
    }

    /// The places among the `size` bytes of `object`, each with its part.
    pub(super) fn places(&mut self, object: &Object) -> Vec<(Place, Part)> {
        let leaves = self.splitter().leaves(object.whole.clone());
        let place = |mut leaf: Part| {
            let types = &self.survey.catalogue.types;
            let accessed = object.whole.bytes.end - object.whole.bytes.start;
            let length = leaf.bytes.end - leaf.bytes.start;
            let is_whole = leaf.bytes.start == 0 && length >= types.size(leaf.ty) as i64;
            // An access of several elements is one of the array, not of its first element.
            if leaf.is_in_array && leaf.position == 0 && leaf.cell == object.whole.cell {
                leaf.bytes.end = leaf.bytes.start + accessed;
            }
            let start = object.offset.map(|offset| offset + leaf.position);
            let place = Place {
                name: leaf.name.text().into(),
                cell: leaf.cell,
                root: object.root,
                range: start.map(|start| start..start + leaf.bytes.end - leaf.bytes.start),
                is_all_of_cell: is_whole && !leaf.is_in_array && start.is_some(),
                object: object.whole.cell,
            };
            (place, leaf)
        };
        leaves.into_iter().map(place).collect()
    }

    /// Where the locals lie, from the stack pointer on entry.
    pub(super) fn frame_extent(&self) -> Option<Range<i64>> {
        let variables = self
            .survey
            .variables
            .of(self.function)
            .map(|id| self.survey.variables.get(id));
        let locals = variables.filter(|variable| !variable.declaration.is_parameter);
        let extents = locals.filter_map(|variable| {
            let start = start_of(variable, &self.state)
                .filter(|start| start.base == Base::Stack)?
                .offset
                + 8;
            (start < 0).then(|| start..start.saturating_add(variable.size).min(0))
        });
        extents.reduce(|first, second| first.start.min(second.start)..first.end.max(second.end))
    }
}

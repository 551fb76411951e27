//! Notes loads and stores, and the pointers that they move.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};
use pathlode_binary::RelocationTarget;
use pathlode_binary::address::FileAddress;
use pathlode_binary::dwarf::{Home, Type, TypeId, Types};

use super::leaves::Part;
use super::objects::{Object, spill_at, start_of};
use super::scan::Scan;
use super::state::{Sources, State};
use super::value::{Base, Value};
use super::variables::Pointer;
use super::{CellId, Length, Origin, Place, Read, ReadId, Root, Span, Write};

impl Scan<'_, '_> {
    /// Notes the reads of `span`, adds them to `sources`, and returns the value if it is an address.
    pub(super) fn load(
        &mut self,
        instruction: &Instruction,
        address: Value,
        span: Span,
        sources: &mut Sources,
    ) -> Option<Value> {
        let size = span.length.fixed().unwrap_or(1) as i64;
        let Some(object) = self.object_at(instruction.ip(), address, size) else {
            return self.load_unnamed(instruction, address, sources);
        };
        let places = self.places(&object);
        let is_constant =
            matches!(object.root, Root::Static(id) if self.survey.variables.get(id).is_constant);
        let is_noted =
            !is_constant && !self.is_repeating && !self.is_in_prologue(instruction, &object);
        for (place, leaf) in places.iter().filter(|_| is_noted) {
            let length = match span.length {
                Length::Fixed(_) if places.len() > 1 => {
                    Length::Fixed((leaf.bytes.end - leaf.bytes.start) as u64)
                }
                length => length,
            };
            let site = self.site(
                instruction,
                Span {
                    offset: leaf.position,
                    length,
                    ..span
                },
            );
            if site.location.is_some() {
                sources.push(ReadId::at(self.survey.found.reads.len()));
                self.survey.found.reads.push(Read {
                    site,
                    place: place.clone(),
                    branches: Vec::new(),
                });
            }
        }
        match &places[..] {
            [(place, leaf)] if size == 8 => self.pointer_in(place, leaf),
            _ => None,
        }
    }

    /// Whether this is clang's load of an argument from the stack, which precedes the first statement.
    fn is_in_prologue(&self, instruction: &Instruction, object: &Object) -> bool {
        let is_on_stack = |id| {
            let variable = self.survey.variables.get(id);
            let start = start_of(variable, &self.state);
            start.is_some_and(|start| start.base == Base::Stack && start.offset >= 0)
        };
        let line = |address| {
            self.model
                .binary()
                .location(FileAddress(address))
                .map(|at| at.line)
        };
        let entry = self
            .model
            .instructions(self.model.entry_block(self.function));
        let mut opening = entry
            .iter()
            .take_while(|other| line(other.ip()) == line(entry[0].ip()));
        // It comes before the arguments in registers are stored, which no statement does.
        matches!(object.root, Root::Local(id) if is_on_stack(id))
            && opening.any(|other| other.ip() == instruction.ip())
            && self.stored.is_empty()
            && entry
                .iter()
                .any(|other| other.ip() > instruction.ip() && other.op0_kind() == OpKind::Memory)
    }

    fn load_unnamed(
        &mut self,
        instruction: &Instruction,
        address: Value,
        sources: &mut Sources,
    ) -> Option<Value> {
        if address.base == Base::Image {
            let relocations = self.model.binary().relocations();
            let found =
                relocations.binary_search_by_key(&(address.offset as u64), |entry| entry.address.0);
            return match relocations[found.ok()?].target {
                RelocationTarget::Local(target)
                | RelocationTarget::Symbol {
                    defined: Some(target),
                    ..
                } => Some(Value::at(Base::Image, target.0 as i64)),
                _ => None,
            };
        }
        let spill = spill_at(address)?;
        let behind = self
            .around(instruction.ip(), address)
            .find(|(_, variable, offset)| {
                *offset == 0 && matches!(variable.declaration.home, Home::BehindFrame(..))
            });
        if let Some((id, variable, _)) = behind {
            let (name, pointee) = match self.survey.catalogue.types.bare(variable.declaration.ty) {
                Type::Array { element, .. } => (variable.declaration.name.clone(), *element),
                _ => (
                    format!("(&{})", variable.declaration.name),
                    variable.declaration.ty,
                ),
            };
            return Some(self.pointer(Pointer {
                name,
                pointee,
                cell: variable.cell,
                origin: Some(id),
            }));
        }
        let (value, held) = self.state.spills.get(&spill)?;
        sources.extend(held);
        Some(*value)
    }

    pub(super) fn pointer(&mut self, pointer: Pointer) -> Value {
        Value::at(
            Base::Pointer(self.survey.variables.intern(self.function, pointer)),
            0,
        )
    }

    /// What a pointer of type `ty` points to. A C++ reference, or a union, points to anything.
    pub(super) fn pointee_of(&self, ty: TypeId) -> Option<TypeId> {
        let types = &self.survey.catalogue.types;
        match types.bare(ty) {
            Type::Pointer(pointee) => Some(*pointee),
            Type::Unsupported { name, .. } if name.ends_with("reference") => Some(Types::VOID),
            Type::Record(union) => {
                union
                    .members
                    .iter()
                    .find_map(|member| match types.bare(member.ty) {
                        Type::Pointer(pointee) => Some(*pointee),
                        _ => None,
                    })
            }
            _ => None,
        }
    }

    fn pointer_in(&mut self, place: &Place, leaf: &Part) -> Option<Value> {
        let origin = match place.root {
            Root::Local(id) | Root::Static(id) => Some(id),
            Root::Pointer(id) => self.survey.variables.pointer(id).origin,
        };
        let pointer = Pointer {
            name: leaf.name.text(),
            pointee: self.pointee_of(leaf.ty)?,
            cell: self.survey.cells.pointee(leaf.cell),
            origin: origin.filter(|_| !leaf.is_in_array),
        };
        Some(self.pointer(pointer))
    }

    /// The cell that `value` points to, as a pointer to `wanted`.
    pub(super) fn target_of(
        &mut self,
        at: u64,
        value: Value,
        wanted: Option<TypeId>,
    ) -> Option<CellId> {
        let object = self.object_at(at, value, 1)?;
        let wanted = wanted.filter(|&wanted| self.survey.catalogue.types.size(wanted) > 0);
        let part = self.splitter().pointed_to(object.whole.clone(), wanted);
        if part.is_in_array || part.cell != object.whole.cell {
            self.survey.cells.multiply(part.cell);
        }
        Some(part.cell)
    }

    /// Notes that the pointers to `pointee` which lead to `cell` may have `value`.
    pub(super) fn point(&mut self, at: u64, cell: CellId, pointee: TypeId, value: Option<Value>) {
        match value {
            Some(Value {
                base: Base::Argument(index),
                ..
            }) => self.bind_argument(index, cell, pointee),
            Some(value) if value.as_constant() == Some(0) => {}
            _ => match value.and_then(|value| self.target_of(at, value, Some(pointee))) {
                Some(target) => self.survey.cells.merge(cell, target),
                None => self.survey.cells.multiply(cell),
            },
        }
    }

    /// One value for a register that holds `first` on one way to a block and `second` on another.
    pub(super) fn either(&mut self, first: Value, second: Value) -> Option<Value> {
        match (first.base, second.base) {
            (Base::Pointer(_), _) if second.as_constant() == Some(0) => Some(first),
            (_, Base::Pointer(_)) if first.as_constant() == Some(0) => Some(second),
            (Base::Pointer(own), Base::Pointer(other)) if own == other => {
                first.plus(self.unknown())
            }
            _ => None,
        }
    }

    /// Notes a write of `value` to `span`. One through an unknown pointer is noted too, since it
    /// may end a definition.
    pub(super) fn store(
        &mut self,
        instruction: &Instruction,
        address: Option<Value>,
        span: Span,
        value: Option<Value>,
        sources: &[ReadId],
    ) {
        let size = match span.length {
            Length::Fixed(size) | Length::IfChanged(size) => size as i64,
            _ => 1,
        };
        let object = address.and_then(|address| self.object_at(instruction.ip(), address, size));
        if let Some(spill) = address
            .and_then(spill_at)
            .filter(|_| object.is_none() && span.pointer.is_none())
        {
            let value = value.unwrap_or_else(|| self.unknown());
            self.state.spills.insert(spill, (value, sources.to_vec()));
            return;
        }
        let mut places = Vec::new();
        for (mut place, leaf) in object
            .iter()
            .flat_map(|object| self.places(object))
            .collect::<Vec<_>>()
        {
            if let Some(pointee) = self.pointee_of(leaf.ty) {
                let cell = self.survey.cells.pointee(leaf.cell);
                self.point(instruction.ip(), cell, pointee, value);
            }
            if span.length.fixed().is_none() {
                (place.range, place.is_all_of_cell) = (None, false);
            }
            places.push(place);
        }
        let is_first = |scan: &mut Self, id, offset| {
            let variable = scan.survey.variables.get(id);
            let is_own = start_of(variable, &scan.state)
                .is_some_and(|start| start.offset < 0 || start.base != Base::Stack);
            variable.declaration.is_parameter && is_own && scan.stored.insert((id, offset))
        };
        let origin = match object {
            Some(Object {
                root: Root::Local(id),
                offset: Some(offset),
                ..
            }) if is_first(self, id, offset) => {
                let end = self.survey.variables.get(id).size.min(offset + size);
                self.stored.extend((offset..end).map(|byte| (id, byte)));
                Origin::RegisterParameter
            }
            _ => Origin::Statement,
        };
        let site = self.site(instruction, span);
        self.survey.found.writes.push(Write {
            site,
            places,
            origin,
        });
    }

    /// Notes the accesses of `movs` and `stos`, with which compilers copy and clear aggregates.
    pub(super) fn string_operation(&mut self, instruction: &Instruction) {
        use Mnemonic::*;
        let copies = match instruction.mnemonic() {
            Movsb | Movsw | Movsd | Movsq => true,
            Stosb | Stosw | Stosd | Stosq => false,
            _ => return,
        };
        let size = instruction.memory_size().size() as u8;
        let length = match instruction.has_rep_prefix() {
            true => Length::Counted(Register::RCX, size),
            false => Length::Fixed(size.into()),
        };
        self.copy(
            instruction,
            Register::RDI,
            length,
            copies.then_some(Register::RSI),
        );
    }

    /// Notes a write of the memory that `destination` points to, and a read of as much at `source`.
    pub(super) fn copy(
        &mut self,
        instruction: &Instruction,
        destination: Register,
        length: Length,
        source: Option<Register>,
    ) {
        let count = |register| u32::try_from(self.state.get(register)?.as_constant()?).ok();
        let length = match length {
            Length::Counted(register, size) => count(register).map_or(length, |count| {
                Length::Fixed(u64::from(count) * u64::from(size))
            }),
            _ => length,
        };
        let span = |pointer| Span {
            pointer: Some(pointer),
            offset: 0,
            length,
        };
        if let Some(source) = source {
            let address = self.register(source);
            self.load(instruction, address, span(source), &mut Vec::new());
        }
        let address = self.register(destination);
        if address.as_constant() != Some(0) {
            self.store(instruction, Some(address), span(destination), None, &[]);
        }
    }

    /// Notes the arguments that stay where the caller put them. `state` is one after the prologue.
    pub(super) fn define_stack_parameters(&mut self, state: &State) {
        self.block = self.model.entry_block(self.function);
        self.state = state.clone();
        // A function of one block has left its frame by then.
        if self.state.get(Register::RBP).is_none() {
            self.state
                .set(Register::RBP, Some(Value::at(Base::Stack, -16)));
        }
        let first = self.model.instructions(self.block)[0];
        for id in self.survey.variables.of(self.function) {
            let variable = self.survey.variables.get(id);
            let start = start_of(variable, &self.state)
                .filter(|start| start.base == Base::Stack && start.offset >= 0);
            let Some(start) = start.filter(|_| variable.declaration.is_parameter) else {
                continue;
            };
            let length = Length::Fixed(variable.size as u64);
            let span = Span {
                pointer: Some(Register::RSP),
                offset: start.offset + 8,
                length,
            };
            self.store(&first, Some(start), span, None, &[]);
            if let Some(write) = self.survey.found.writes.last_mut() {
                write.origin = Origin::StackParameter;
            }
        }
    }
}

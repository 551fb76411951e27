//! Follows pointers into calls and out of them, and notes what outside functions write.

use iced_x86::{FlowControl, Instruction, Register};
use pathlode_binary::abi::ARGUMENTS;
use pathlode_binary::address::FileAddress;
use pathlode_binary::dwarf::{Encoding, Prototype, Qualifier, Type, TypeId, Types};
use pathlode_binary::libc::{self, Writes};
use pathlode_binary::{FunctionId, RelocationTarget};
use rustc_hash::FxHashMap;

use super::scan::Scan;
use super::value::{Base, Value};
use super::variables::Pointer;
use super::{Call, CellId, Length, Root, Span, Survey};
use crate::model::Model;

/// An outside call is watched for changes to at most this much of a variable.
const MAX_BYTES_WATCHED: usize = 4096;

/// How the functions of a model are joined.
pub(super) struct Links {
    /// The functions that a call through a pointer may reach.
    pointed_to: Vec<FunctionId>,
    /// The callee of each direct call or tail call.
    direct: FxHashMap<u64, FunctionId>,
    interfaces: FxHashMap<FunctionId, Interface>,
    /// What each argument of each call points to.
    passed: Vec<(FunctionId, usize, Option<CellId>)>,
}

struct Interface {
    prototype: Prototype,
    /// For each argument register that holds a pointer, what that points to.
    arguments: [Option<(CellId, TypeId)>; ARGUMENTS.len()],
    result: CellId,
}

impl Links {
    pub(super) fn new(model: &Model) -> Self {
        let binary = model.binary();

        let instructions = || {
            model
                .functions()
                .iter()
                .flat_map(|&id| &model.code(id).instructions)
        };
        let relocated =
            binary
                .relocations()
                .iter()
                .filter_map(|relocation| match relocation.target {
                    RelocationTarget::Local(target) => Some(target),
                    _ => None,
                });
        // Without relocations, a table of functions is just words in the data.
        let data = binary
            .segments()
            .iter()
            .filter(|_| !binary.is_position_independent());
        let words = data.flat_map(|segment| binary.bytes_at(segment.address).as_chunks().0);
        let stored = relocated.chain(words.map(|word| FileAddress(u64::from_le_bytes(*word))));
        let mut pointed_to: Vec<FunctionId> = instructions()
            .filter_map(|instruction| binary.address_taken(instruction))
            .chain(stored.filter_map(|address| binary.function_starting_at(address)))
            .filter(|&id| model.has_function(id))
            .collect();
        pointed_to.sort_unstable();
        pointed_to.dedup();
        let direct = instructions().filter_map(|instruction| {
            Some((
                instruction.ip(),
                binary
                    .callee(instruction)
                    .filter(|&id| model.has_function(id))?,
            ))
        });
        Self {
            pointed_to,
            direct: direct.collect(),
            interfaces: FxHashMap::default(),
            passed: Vec::new(),
        }
    }
}

/// The parameter in each argument register, as far as that is plain from the types.
fn in_registers<'p>(types: &Types, prototype: &'p Prototype) -> Vec<Option<&'p (String, TypeId)>> {
    let returns_in_memory =
        matches!(types.bare(prototype.result), Type::Record(record) if record.size > 16);
    let mut registers = Vec::from_iter(returns_in_memory.then_some(None));
    for parameter in &prototype.parameters {
        match types.bare(parameter.1) {
            Type::Scalar {
                encoding: Encoding::Float,
                ..
            } => {}
            Type::Record(record) if record.size > 16 => {}
            Type::Record(_) => break,
            _ if types.size(parameter.1) > 8 => break,
            _ => registers.push(Some(parameter)),
        }
    }
    registers.truncate(ARGUMENTS.len());
    registers
}

impl Survey<'_> {
    pub(super) fn read_prototypes(&mut self) -> gimli::Result<()> {
        for &function in self.model.functions() {
            let address = self.model.binary().function(function).address;
            let prototype = match self.catalogue.function_at(address.0)? {
                Some(subprogram) => subprogram.prototype,
                None => Prototype {
                    result: Types::VOID,
                    parameters: Vec::new(),
                    variadic: false,
                },
            };
            let mut arguments = [None; ARGUMENTS.len()];
            let types = &self.catalogue.types;
            for (argument, parameter) in arguments.iter_mut().zip(in_registers(types, &prototype)) {
                if let Some(&Type::Pointer(pointee)) = parameter.map(|(_, ty)| types.bare(*ty)) {
                    *argument = Some((self.cells.empty(), pointee));
                }
            }
            let interface = Interface {
                prototype,
                arguments,
                result: self.cells.empty(),
            };
            self.links.interfaces.insert(function, interface);
        }
        Ok(())
    }

    /// Merges what was passed with what was received. A register that the callee takes no pointer
    /// from may hold anything, so this waits until all callees are known.
    pub(super) fn join_arguments(&mut self) {
        for &(callee, index, passed) in &self.links.passed {
            match (self.links.interfaces[&callee].arguments[index], passed) {
                (Some((received, _)), Some(passed)) => self.cells.merge(received, passed),
                (Some((received, _)), None) => self.cells.multiply(received),
                _ => {}
            }
        }
    }
}

impl Scan<'_, '_> {
    /// Gives the argument registers the names of their parameters, since optimised code never
    /// stores them.
    pub(super) fn name_arguments(&mut self) {
        let interface = &self.survey.links.interfaces[&self.function];
        let parameters = in_registers(&self.survey.catalogue.types, &interface.prototype);
        let variables = &self.survey.variables;
        let pointers =
            parameters
                .into_iter()
                .zip(interface.arguments)
                .map(|(parameter, argument)| {
                    let ((name, _), (cell, pointee)) = (parameter?, argument?);
                    let origin = variables
                        .of(self.function)
                        .find(|&id| variables.get(id).declaration.name == *name);
                    Some(Pointer {
                        name: name.clone(),
                        pointee,
                        cell,
                        origin,
                    })
                });
        for (register, pointer) in ARGUMENTS.into_iter().zip(pointers.collect::<Vec<_>>()) {
            let Some(pointer) = pointer else { continue };
            if let Some(origin) = pointer.origin {
                let held = self
                    .survey
                    .cells
                    .pointee(self.survey.variables.get(origin).cell);
                self.survey.cells.merge(held, pointer.cell);
            }
            let value = self.pointer(pointer);
            self.state.set(register, Some(value));
        }
    }

    /// Notes that argument register `index` brings pointers that lead to `cell`.
    pub(super) fn bind_argument(&mut self, index: usize, cell: CellId, pointee: TypeId) {
        if let Some(interface) = self.survey.links.interfaces.get_mut(&self.function) {
            let (known, _) = *interface.arguments[index].get_or_insert((cell, pointee));
            self.survey.cells.merge(known, cell);
        }
    }

    /// Handles a call, a tail call or a return, and says whether it was one. `loaded` is the value
    /// of the memory operand.
    pub(super) fn transfer(&mut self, instruction: &Instruction, loaded: Option<Value>) -> bool {
        let direct = self.survey.links.direct.get(&instruction.ip()).copied();
        let outside = self.model.binary().callee_name(instruction);
        let callees = match (instruction.flow_control(), direct) {
            (FlowControl::Return, _) => {
                self.note_result(instruction);
                return true;
            }
            (FlowControl::Call | FlowControl::IndirectCall, Some(callee)) => vec![callee],
            (FlowControl::UnconditionalBranch, Some(callee)) if callee != self.function => {
                vec![callee]
            }
            (FlowControl::IndirectCall, _) if outside.is_none() => {
                self.candidates(instruction, loaded)
            }
            (FlowControl::Call | FlowControl::IndirectCall, _) => Vec::new(),
            _ => return false,
        };
        if let Some(name) = outside.filter(|_| callees.is_empty()) {
            self.call_outside(instruction, name);
        } else {
            // The callee may run this very code again before the branch is reached.
            self.state.forget_sources();
        }
        for &callee in &callees {
            self.pass_arguments(instruction, callee);
        }
        self.state.forget_scratch_registers();
        if let [callee] = callees[..] {
            self.take_result(callee);
        }
        if !callees.is_empty() {
            self.calls.push(Call {
                instruction: FileAddress(instruction.ip()),
                block: self.block,
                callees,
            });
        }
        true
    }

    /// The functions that a call through a pointer may reach, going by the pointer's type.
    fn candidates(&mut self, instruction: &Instruction, loaded: Option<Value>) -> Vec<FunctionId> {
        let target = self.operand(instruction, 0, loaded);
        let Survey {
            catalogue,
            variables,
            links,
            ..
        } = &*self.survey;
        let types = &catalogue.types;
        let Base::Pointer(pointer) = target.base else {
            return Vec::new();
        };
        let Type::Function(wanted) = types.bare(variables.pointer(pointer).pointee) else {
            return Vec::new();
        };
        let shape = |prototype: &Prototype| -> Vec<usize> {
            let parameters = prototype.parameters.iter().map(|(_, ty)| *ty);
            parameters
                .chain([prototype.result])
                .map(|ty| types.size(ty))
                .collect()
        };
        let fits = |id: &FunctionId| shape(&links.interfaces[id].prototype) == shape(wanted);
        links.pointed_to.iter().copied().filter(fits).collect()
    }

    fn pass_arguments(&mut self, instruction: &Instruction, callee: FunctionId) {
        for (index, register) in ARGUMENTS.into_iter().enumerate() {
            let interface = &self.survey.links.interfaces[&callee];
            let wanted = interface.arguments[index].map(|(_, pointee)| pointee);
            let plain = in_registers(&self.survey.catalogue.types, &interface.prototype).len();
            let may_be_pointer =
                wanted.is_some() || index >= plain && plain < interface.prototype.parameters.len();
            let value = self.register(register);
            if may_be_pointer && value.as_constant() != Some(0) {
                let passed = self.target_of(instruction.ip(), value, wanted);
                self.survey.links.passed.push((callee, index, passed));
            }
        }
    }

    /// What the result of `function` points to. One of type `void *` is taken for new memory, or
    /// an allocator would make all its blocks one.
    fn result_of(&self, function: FunctionId) -> Option<(CellId, TypeId)> {
        let interface = &self.survey.links.interfaces[&function];
        let types = &self.survey.catalogue.types;
        match *types.bare(interface.prototype.result) {
            Type::Pointer(pointee) if !matches!(types.bare(pointee), Type::Void) => {
                Some((interface.result, pointee))
            }
            _ => None,
        }
    }

    fn note_result(&mut self, instruction: &Instruction) {
        if let Some((cell, pointee)) = self.result_of(self.function) {
            self.point(
                instruction.ip(),
                cell,
                pointee,
                self.state.get(Register::RAX),
            );
        }
    }

    /// Notes a way to the function's `ret`, where ways with different results meet.
    pub(super) fn note_early_result(&mut self) {
        let leads_to_return = |to| {
            let instructions = self.model.instructions(to);
            instructions
                .last()
                .is_some_and(|last| last.flow_control() == FlowControl::Return)
                && !instructions
                    .iter()
                    .any(|i| i.op0_register().full_register() == Register::RAX)
        };
        if let [edge] = self.model.block(self.block).successors[..]
            && leads_to_return(edge.to)
            && let Some(last) = self.model.instructions(self.block).last()
        {
            self.note_result(last);
        }
    }

    fn take_result(&mut self, callee: FunctionId) {
        if let Some((cell, pointee)) = self.result_of(callee) {
            let name = format!("{}()", self.model.function_name(callee));
            let value = self.pointer(Pointer {
                name,
                pointee,
                cell,
                origin: None,
            });
            self.state.set(Register::RAX, Some(value));
        }
    }

    fn call_outside(&mut self, instruction: &Instruction, name: &str) {
        if let Writes::Buffer {
            destination,
            length,
            source,
        } = libc::facts(name).writes
        {
            return self.copy(instruction, destination, length, source);
        }
        let mut watched = Vec::new();
        for (register, pointee) in self.writable_arguments(name) {
            let value = self.register(register);
            let object = self
                .object_at(instruction.ip(), value, 1)
                .filter(|_| value.stride == 0);
            let Some(object) = object.filter(|_| !watched.contains(&value)) else {
                continue;
            };
            if let Root::Local(id) | Root::Static(id) = object.root
                && !self.survey.variables.get(id).is_constant
            {
                watched.push(value);
                let room = self.survey.variables.get(id).size - object.whole.bytes.start;
                let part = self.splitter().pointed_to(object.whole, pointee);
                let size = if part.is_in_array {
                    room as usize
                } else {
                    self.survey.catalogue.types.size(part.ty)
                };
                let length =
                    Length::IfChanged(size.min(room as usize).min(MAX_BYTES_WATCHED) as u64);
                self.store(
                    instruction,
                    Some(value),
                    Span {
                        pointer: Some(register),
                        offset: 0,
                        length,
                    },
                    None,
                    &[],
                );
            }
        }
    }

    /// The argument registers that an outside function may write through, with the type written.
    fn writable_arguments(&mut self, name: &str) -> Vec<(Register, Option<TypeId>)> {
        let writes = libc::facts(name).writes;
        if let Writes::Arguments(first) = writes {
            return ARGUMENTS[first..]
                .iter()
                .map(|&register| (register, Some(Types::VOID)))
                .collect();
        }
        let Ok(Some(declared)) = self.survey.catalogue.declaration(name) else {
            let registers = ARGUMENTS.into_iter().filter(|_| writes != Writes::Nothing);
            return registers.map(|register| (register, None)).collect();
        };
        let types = &self.survey.catalogue.types;
        let writable = |(register, parameter): (Register, Option<&(String, TypeId)>)| match *types
            .bare(parameter?.1)
        {
            Type::Pointer(pointee) if !types.has(pointee, Qualifier::Const) => {
                Some((register, (types.size(pointee) > 0).then_some(pointee)))
            }
            _ => None,
        };
        ARGUMENTS
            .into_iter()
            .zip(in_registers(types, &declared.prototype))
            .filter_map(writable)
            .collect()
    }
}

//! The ways into each function: who calls it, who has its address, and what leads into its middle.

use iced_x86::{Instruction, OpKind};
use object::{Object, ObjectSymbol};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Stop;
use crate::address::FileAddress;
use crate::{Binary, Code, FunctionId, RelocationTarget, landing_pads};

const BYTES_BETWEEN_STOPS: usize = 1 << 20;
/// glibc's `_start` has named `main` within this many bytes.
const START_BYTES: u64 = 40;

#[derive(Default)]
pub struct Entries {
    callees: FxHashMap<FunctionId, FxHashSet<FunctionId>>,
    /// The functions whose address is taken, or that code without debug information calls.
    pointed_to: FxHashSet<FunctionId>,
    exported: Vec<FunctionId>,
    sides: FxHashMap<FunctionId, SideEntries>,
}

/// How control may get into a function other than at its start or by its own jumps.
#[derive(Clone, Debug, Default)]
pub struct SideEntries {
    /// Addresses that other code jumps to, or that any code takes.
    pub certain: Vec<FileAddress>,
    /// Numbers in the file that lie in the function, and may or may not be addresses.
    pub possible: Vec<FileAddress>,
    /// Whether an unwinder may resume it at a place that is not known, or not known to be part of it.
    pub has_outside_pads: bool,
}

impl Entries {
    pub fn sides(&self, function: FunctionId) -> Option<&SideEntries> {
        self.sides.get(&function)
    }

    /// Whether `root` can be reached from itself, or from any function that outside code can call.
    pub fn is_reentrant(&self, root: FunctionId, are_exports_called: bool) -> bool {
        let callees = |function| self.callees.get(&function).into_iter().flatten();
        let exported = self.exported.iter().filter(|_| are_exports_called);
        let mut pending: Vec<_> = callees(root)
            .chain(&self.pointed_to)
            .chain(exported)
            .collect();
        let mut seen = FxHashSet::default();
        while let Some(&function) = pending.pop() {
            if seen.insert(function) {
                pending.extend(callees(function));
            }
        }
        seen.contains(&root)
    }

    /// The functions that some function calls or jumps to.
    pub fn called(&self) -> impl Iterator<Item = FunctionId> {
        self.callees.values().flatten().copied()
    }

    /// The functions that outside code, or one of `unknown`, may run other than by way of `root`.
    pub fn run_from_outside(
        &self,
        unknown: &FxHashSet<FunctionId>,
        are_exports_called: bool,
        root: FunctionId,
    ) -> FxHashSet<FunctionId> {
        let exported = self.exported.iter().filter(|_| are_exports_called);
        let entered = self
            .sides
            .iter()
            .filter(|it| !it.1.certain.is_empty())
            .map(|it| it.0);
        let mut pending = Vec::from_iter(
            unknown
                .iter()
                .chain(&self.pointed_to)
                .chain(exported)
                .chain(entered),
        );
        let mut seen = FxHashSet::default();
        while let Some(&function) = pending.pop() {
            if seen.insert(function) && function != root {
                pending.extend(self.callees.get(&function).into_iter().flatten());
            }
        }
        seen
    }

    /// Those that the file's data and tables show.
    pub(super) fn of_data(binary: &Binary, stop: Stop) -> Option<Self> {
        let mut entries = Self::default();
        for relocation in binary.relocations() {
            let target = match relocation.target {
                RelocationTarget::Local(target) | RelocationTarget::Resolver(target) => target.0,
                RelocationTarget::Symbol {
                    defined: Some(target),
                    addend,
                    ..
                } => target.0.wrapping_add_signed(addend),
                _ => continue,
            };
            entries.note_address(binary, target, false);
        }
        // Without relocations, an address is just a word in the data.
        let extent = binary.elf().extent();
        for segment in binary
            .segments()
            .iter()
            .filter(|_| !binary.is_position_independent())
        {
            for (index, &word) in binary.bytes_at(segment.address).array_windows().enumerate() {
                (index % BYTES_BETWEEN_STOPS != 0 || !stop()).then_some(())?;
                if extent.contains(&u64::from_le_bytes(word)) {
                    entries.note_address(binary, u64::from_le_bytes(word), false);
                }
            }
        }
        let parsed = binary.elf().parsed();
        for symbol in parsed.dynamic_symbols().filter(ObjectSymbol::is_definition) {
            match binary.function_starting_at(FileAddress(symbol.address())) {
                Some(function) => entries.exported.push(function),
                None => entries.note_address(binary, symbol.address(), true),
            }
        }
        for (pad, owner) in landing_pads::with_owners(binary.elf()).unwrap_or_default() {
            if let Some(function) = binary.function_at(owner)
                && binary.function_at(pad) != Some(function)
            {
                entries.sides.entry(function).or_default().has_outside_pads = true;
            }
        }
        // Go's runtime resumes functions by tables of its own.
        if parsed.section_by_name(".gopclntab").is_some() {
            for function in (0..binary.functions().len() as u32).map(FunctionId) {
                entries.sides.entry(function).or_default().has_outside_pads = true;
            }
        }
        Some(entries)
    }

    pub(super) fn note(
        &mut self,
        binary: &Binary,
        owner: Option<FunctionId>,
        instruction: &Instruction,
    ) {
        // The start-up code takes the address of `main`, and calls it once.
        if owner.is_none()
            && instruction.ip().wrapping_sub(binary.entry().0) < START_BYTES
            && !instruction.is_call_near()
        {
            return;
        }
        if let Some(target) = Code::direct_target(instruction) {
            match (owner, binary.function_starting_at(target)) {
                (Some(caller), Some(callee)) => {
                    self.callees.entry(caller).or_default().insert(callee);
                }
                (Some(_), None) if binary.function_at(target) == owner => {}
                _ => self.note_address(binary, target.0, true),
            }
        } else if instruction.is_ip_rel_memory_operand() {
            self.note_address(binary, instruction.ip_rel_memory_address(), true);
        }
        if !binary.is_position_independent() {
            for operand in 0..instruction.op_count() {
                let number = match instruction.op_kind(operand) {
                    OpKind::Memory => Ok(instruction.memory_displacement64()),
                    _ => instruction.try_immediate(operand),
                };
                if let Ok(number) = number {
                    self.note_address(binary, number, false);
                }
            }
        }
    }

    fn note_address(&mut self, binary: &Binary, address: u64, is_certain: bool) {
        let address = FileAddress(address);
        let Some(function) = binary.function_at(address) else {
            return;
        };
        if binary.function(function).address == address {
            self.pointed_to.insert(function);
        } else if is_certain {
            self.sides
                .entry(function)
                .or_default()
                .certain
                .push(address);
        } else {
            self.sides
                .entry(function)
                .or_default()
                .possible
                .push(address);
        }
    }
}

//! Tells a static table, which no code writes though it is not declared `const`, from a variable.
//!
//! It follows the table's address through registers, stack slots and calls. A write through a
//! pointer that was stored elsewhere is missed, which costs coverage but no proof.

use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use pathlode_binary::abi::ARGUMENTS;
use pathlode_binary::libc::{self, Writes};
use pathlode_binary::{Binary, FunctionId};
use rustc_hash::FxHashSet;
use std::ops::Range;

/// Each address that an instruction names, with its function, in order.
pub(super) struct References(Vec<(u64, FunctionId)>);

impl References {
    pub(super) fn of(binary: &Binary) -> Self {
        let mut all = Vec::new();
        for function in (0..binary.functions().len() as u32).map(FunctionId) {
            let named = binary.code(function).instructions;
            let named = named.iter().filter_map(|it| address(binary, it));
            all.extend(named.map(|address| (address, function)));
        }
        all.sort_unstable();
        Self(all)
    }

    /// Whether some code is seen to write to `table`.
    pub(super) fn write_to(&self, binary: &Binary, table: Range<u64>) -> bool {
        let first = self.0.partition_point(|&(at, _)| at < table.start);
        let users = self.0[first..].iter().take_while(|(at, _)| *at < table.end);
        let mut search = Search {
            binary,
            table: table.clone(),
            seen: FxHashSet::default(),
            returning: FxHashSet::default(),
        };
        let mut pending = Vec::from_iter(users.map(|&(_, function)| function));
        while let Some(function) = pending.pop() {
            let before = search.returning.len();
            if search.writes(function, Vec::new()) {
                return true;
            }
            // The callers of a look-up get a pointer into the table.
            if search.returning.len() > before {
                let entry = binary.function(function).address.0;
                let callers = self.0.iter().filter(|(at, _)| *at == entry);
                for &(_, caller) in callers {
                    search.seen.remove(&(caller, Vec::new()));
                    pending.push(caller);
                }
            }
        }
        false
    }
}

/// The fixed address in an instruction, or the function that it calls.
fn address(binary: &Binary, instruction: &Instruction) -> Option<u64> {
    if let Some(callee) = binary.callee(instruction) {
        return Some(binary.function(callee).address.0);
    }
    let is_fixed = !binary.is_position_independent();
    let displacement = instruction.memory_displacement64();
    let named = match instruction.try_immediate(1) {
        _ if instruction.is_ip_rel_memory_operand() => return Some(displacement),
        _ if !is_fixed => return None,
        Ok(value) if instruction.op0_kind() == OpKind::Register => value,
        _ => displacement,
    };
    binary.elf().extent().contains(&named).then_some(named)
}

struct Search<'a> {
    binary: &'a Binary,
    table: Range<u64>,
    seen: FxHashSet<(FunctionId, Vec<Register>)>,
    /// The functions that may return a pointer into the table.
    returning: FxHashSet<FunctionId>,
}

impl Search<'_> {
    /// `given` are the registers that point into the table on entry.
    fn writes(&mut self, function: FunctionId, given: Vec<Register>) -> bool {
        const MAX_VISITS: usize = 2000;
        if self.seen.len() > MAX_VISITS || !self.seen.insert((function, given.clone())) {
            return false;
        }
        let (code, mut factory) = (self.binary.code(function), InstructionInfoFactory::new());
        let (mut pointers, mut slots) = (FxHashSet::from_iter(given), FxHashSet::default());
        // The second pass sees the slots that a loop fills after it has read them.
        for instruction in code.instructions.iter().chain(&code.instructions) {
            let info = factory.info(instruction);
            let is_named =
                address(self.binary, instruction).is_some_and(|at| self.table.contains(&at));
            let is_through = [instruction.memory_base(), instruction.memory_index()]
                .iter()
                .any(|register| pointers.contains(register));
            let slot = (
                instruction.memory_base(),
                instruction.memory_displacement64(),
            );
            let is_stored = |used: &iced_x86::UsedMemory| {
                used.access() != OpAccess::Read
                    && (is_named
                        || pointers.contains(&used.base())
                        || pointers.contains(&used.index()))
            };
            if info.used_memory().iter().any(is_stored) && !instruction.is_stack_instruction() {
                return true;
            }
            let from = instruction.op1_register().full_register();
            let yields = match (instruction.mnemonic(), instruction.op1_kind()) {
                (Mnemonic::Lea, _) => is_named || is_through,
                (Mnemonic::Mov, OpKind::Memory) => slots.contains(&slot),
                (Mnemonic::Mov, _) => is_named || pointers.contains(&from),
                (Mnemonic::Add, _) => {
                    is_named
                        || pointers.contains(&from)
                        || pointers.contains(&instruction.op0_register())
                }
                _ => false,
            };
            let callee = self.binary.callee(instruction).filter(|&it| it != function);
            if callee.is_some() || instruction.is_call_near() || instruction.is_call_near_indirect()
            {
                let passed =
                    Vec::from_iter(ARGUMENTS.into_iter().filter(|it| pointers.contains(it)));
                if self.call_writes(instruction, callee, passed) {
                    return true;
                }
                pointers.retain(|it| !ARGUMENTS.contains(it) && *it != Register::RAX);
                pointers.extend(
                    callee
                        .filter(|it| self.returning.contains(it))
                        .map(|_| Register::RAX),
                );
            } else if instruction.flow_control() == FlowControl::Return
                && pointers.contains(&Register::RAX)
            {
                self.returning.insert(function);
            } else if yields && instruction.op0_kind() == OpKind::Memory {
                slots.extend(matches!(slot.0, Register::RBP | Register::RSP).then_some(slot));
            } else if yields {
                pointers.insert(instruction.op0_register().full_register());
            } else if instruction.op_count() > 0 && info.op0_access() == OpAccess::Write {
                pointers.remove(&instruction.op0_register().full_register());
            }
        }
        false
    }

    fn call_writes(
        &mut self,
        call: &Instruction,
        callee: Option<FunctionId>,
        passed: Vec<Register>,
    ) -> bool {
        if passed.is_empty() {
            return false;
        }
        if let Some(callee) = callee {
            return self.writes(callee, passed);
        }
        let facts = self.binary.callee_name(call).map(libc::facts);
        match facts.map(|facts| facts.writes) {
            Some(Writes::Nothing) => false,
            Some(Writes::Buffer { destination, .. }) => passed.contains(&destination),
            Some(Writes::Arguments(first)) => {
                ARGUMENTS.iter().skip(first).any(|it| passed.contains(it))
            }
            Some(Writes::AsDeclared) | None => true,
        }
    }
}

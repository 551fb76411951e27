//! Which function a call, a jump or an address names.

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind};

use crate::address::FileAddress;
use crate::{Binary, FunctionId};

impl Binary {
    pub fn function_starting_at(&self, address: FileAddress) -> Option<FunctionId> {
        self.function_at(address)
            .filter(|&function| self.function(function).address == address)
    }

    /// The own function that `instruction` calls or jumps to, also by way of the PLT, as the
    /// exported functions of a shared library call each other.
    pub fn callee(&self, instruction: &Instruction) -> Option<FunctionId> {
        let destination = destination(instruction)?;
        self.function_starting_at(destination)
            .or_else(|| self.function_starting_at(self.bound_to(destination)?))
    }

    /// The name of what `instruction` calls or jumps to, whether imported or linked in.
    pub fn callee_name(&self, instruction: &Instruction) -> Option<&str> {
        let destination = destination(instruction)?;
        let own = || Some(&*self.function(self.function_starting_at(destination)?).name);
        self.import_at(destination).or_else(own)
    }

    /// The function whose address `instruction` puts into a register or a variable.
    pub fn address_taken(&self, instruction: &Instruction) -> Option<FunctionId> {
        use OpKind::{Immediate32, Immediate32to64, Immediate64};
        let address = match (instruction.mnemonic(), instruction.op1_kind()) {
            (Mnemonic::Lea, _) if instruction.is_ip_rel_memory_operand() => {
                instruction.ip_rel_memory_address()
            }
            (Mnemonic::Mov, Immediate32 | Immediate32to64 | Immediate64)
                if !self.is_position_independent() =>
            {
                instruction.immediate(1)
            }
            _ => return None,
        };
        self.function_starting_at(FileAddress(address))
    }
}

/// The place that a call or jump names: its target, or the slot that holds the target.
fn destination(instruction: &Instruction) -> Option<FileAddress> {
    match instruction.flow_control() {
        FlowControl::Call | FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
            Some(FileAddress(instruction.near_branch_target()))
        }
        FlowControl::IndirectCall | FlowControl::IndirectBranch => instruction
            .is_ip_rel_memory_operand()
            .then(|| FileAddress(instruction.ip_rel_memory_address())),
        _ => None,
    }
}

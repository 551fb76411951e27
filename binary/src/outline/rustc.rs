//! Tells whether rustc optimised a crate. DWARF does not say: unoptimised code too has variables in
//! registers, in what it inlines from Rust's library.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::flow::slot;
use crate::Binary;
use crate::address::FileAddress;

/// What a unit shows of its functions.
#[derive(Default)]
pub(super) struct Signs {
    /// The functions whose first parameter is on the stack throughout.
    pub spilling: Vec<FileAddress>,
    /// Whether some function has its first parameter in a register.
    pub keeps_register: bool,
}

impl Signs {
    /// Whether one of the unit's functions does what no optimised code does: it jumps to the next
    /// instruction, or it stores a parameter for a debugger alone.
    pub(super) fn show_plain(
        &self,
        binary: &Binary,
        mut functions: impl Iterator<Item = FileAddress>,
    ) -> bool {
        let shows = |address: FileAddress, sign: fn(&[Instruction]) -> bool| {
            let function = binary.function_starting_at(address);
            function.is_some_and(|id| sign(&binary.code(id).instructions))
        };
        functions.any(|it| shows(it, jumps_idly))
            || !self.keeps_register && self.spilling.iter().any(|&it| shows(it, stores_idly))
    }
}

fn jumps_idly(instructions: &[Instruction]) -> bool {
    let is_idle = |jump: &Instruction| {
        jump.is_jmp_short_or_near() && jump.near_branch_target() == jump.next_ip()
    };
    // The last one may be a tail call of the next function.
    instructions.iter().rev().skip(1).any(is_idle)
}

/// It writes to the stack, though it takes no address there.
fn stores_idly(instructions: &[Instruction]) -> bool {
    let takes_address = |it: &Instruction| match it.mnemonic() {
        Mnemonic::Lea => matches!(it.memory_base(), Register::RSP | Register::RBP),
        _ => it.op1_register() == Register::RSP && it.op0_register() != Register::RBP,
    };
    let stores = |it: &Instruction| it.op0_kind() == OpKind::Memory && slot(it).is_some();
    instructions.iter().any(stores) && !instructions.iter().any(takes_address)
}

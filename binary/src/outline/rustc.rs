//! Tells whether rustc optimised a crate. DWARF does not say: unoptimised code too has variables in
//! registers, in what it inlines from Rust's library.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::flow::slot;
use crate::Binary;
use crate::address::FileAddress;

/// What the functions of a unit or a crate show. Optimised code has each sign too, but rarely.
#[derive(Clone, Copy, Default)]
pub(super) struct Signs {
    /// How many have their first parameter on the stack throughout, and how many in a register.
    spilled: usize,
    pub in_register: usize,
    /// Whether one stores its parameter for a debugger alone.
    stores_idly: bool,
    jumps: usize,
    /// The jumps to the next instruction.
    idle_jumps: usize,
}

impl Signs {
    pub(super) fn add_function(&mut self, binary: &Binary, address: FileAddress, spills: bool) {
        let Some(code) = binary
            .function_starting_at(address)
            .map(|id| binary.code(id))
        else {
            return;
        };
        self.spilled += usize::from(spills);
        self.stores_idly |= spills && stores_idly(&code.instructions);
        // The last one may be a tail call of the next function.
        let all = code.instructions.iter().rev().skip(1);
        for jump in all.filter(|it| it.is_jmp_short_or_near()) {
            let is_idle = jump.near_branch_target() == jump.next_ip()
                && !code.landing_pads.contains(&FileAddress(jump.ip()));
            self.jumps += 1;
            self.idle_jumps += usize::from(is_idle);
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.spilled += other.spilled;
        self.in_register += other.in_register;
        self.stores_idly |= other.stores_idly;
        self.jumps += other.jumps;
        self.idle_jumps += other.idle_jumps;
    }

    pub(super) fn show_plain(self) -> bool {
        match (self.spilled, self.in_register) {
            // Limited debug information has no variables.
            (0, 0) => self.idle_jumps >= 3 && self.idle_jumps * 10 >= self.jumps,
            (spilled, in_register) => {
                spilled > in_register && (self.idle_jumps > 0 || self.stores_idly)
            }
        }
    }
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

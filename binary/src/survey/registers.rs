//! Where the file's functions do not keep to the ABI's rules for calls.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use rustc_hash::FxHashMap;

use crate::address::FileAddress;
use crate::libc::{self, ControlEffect};
use crate::{Binary, Code, FunctionId};

const PRESERVED: [Register; 6] = {
    use Register::*;
    [RBX, RBP, R12, R13, R14, R15]
};
/// How far into a function a copy of `setjmp` is looked for.
const OPENING: usize = 32;

/// What each function does with the preserved registers.
#[derive(Default)]
pub(super) struct Use(FxHashMap<FunctionId, Seen>);

#[derive(Default)]
struct Seen {
    changes: [bool; PRESERVED.len()],
    saves: [bool; PRESERVED.len()],
    returns: bool,
}

impl Use {
    pub(super) fn note(
        &mut self,
        binary: &Binary,
        owner: Option<FunctionId>,
        instruction: &Instruction,
    ) {
        let Some(function) = owner else { return };
        let seen = self.0.entry(function).or_default();
        let position = |register: Register| {
            PRESERVED
                .iter()
                .position(|&r| r == register.full_register())
        };
        let (first, second) = (
            position(instruction.op0_register()),
            position(instruction.op1_register()),
        );
        let is_to_frame = instruction.op0_kind() == OpKind::Memory
            && matches!(instruction.memory_base(), Register::RSP | Register::RBP);
        match (instruction.mnemonic(), first, second) {
            (Mnemonic::Push, Some(saved), _) => seen.saves[saved] = true,
            (Mnemonic::Mov, _, Some(saved)) if is_to_frame => seen.saves[saved] = true,
            (Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Call | Mnemonic::Jmp, ..) => {}
            (_, Some(changed), _) => seen.changes[changed] = true,
            _ => {}
        }
        seen.returns |= match instruction.flow_control() {
            FlowControl::Return | FlowControl::IndirectBranch => true,
            FlowControl::UnconditionalBranch => {
                binary.function_at(FileAddress(instruction.near_branch_target())) != owner
            }
            _ => false,
        };
    }

    /// Those that some function changes for its caller, as for a global register variable.
    pub(super) fn unpreserved(&self) -> Vec<Register> {
        let returning = || self.0.values().filter(|seen| seen.returns);
        let is_lost =
            |&index: &usize| returning().any(|seen| seen.changes[index] && !seen.saves[index]);
        (0..PRESERVED.len())
            .filter(is_lost)
            .map(|index| PRESERVED[index])
            .collect()
    }
}

/// Whether the function at `address`, or behind the stub or slot there, may return again later: by
/// its name, or since it begins by reading its return address.
pub fn returns_twice(binary: &Binary, address: FileAddress) -> bool {
    let own = || Some(&*binary.function(binary.function_starting_at(address)?).name);
    let name = binary.import_at(address).or_else(own);
    if name.is_some_and(|name| libc::facts(name).control == ControlEffect::ReturnsTwice) {
        return true;
    }
    let mut address = binary.bound_to(address).unwrap_or(address);
    if !binary
        .elf()
        .segment_at(address)
        .is_some_and(|segment| segment.executable)
    {
        return false;
    }
    for _ in 0..OPENING {
        let instruction = Decoder::with_ip(
            64,
            binary.bytes_at(address),
            address.0,
            DecoderOptions::NONE,
        )
        .decode();
        let reads_top = instruction.memory_base() == Register::RSP
            && instruction.memory_index() == Register::None
            && instruction.memory_displacement64() == 0
            && instruction.mnemonic() != Mnemonic::Lea;
        if reads_top || instruction.mnemonic() == Mnemonic::Pop {
            return true;
        }
        address = match instruction.flow_control() {
            _ if instruction.is_stack_instruction()
                || instruction.op0_register() == Register::RSP =>
            {
                break;
            }
            FlowControl::Next | FlowControl::ConditionalBranch => {
                FileAddress(instruction.next_ip())
            }
            _ => match Code::direct_target(&instruction) {
                Some(target) => target,
                None => break,
            },
        };
    }
    false
}

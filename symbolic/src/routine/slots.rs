//! The scalar variables of an unoptimised function whose addresses are never taken.
//!
//! They keep their values across an outside call that was given a pointer into the frame.

use std::ops::Range;

use iced_x86::{Instruction, Mnemonic, Register};
use pathlode_binary::dwarf::{Declaration, FrameBase, Home, Qualifier, Type, unoptimised_locals};
use pathlode_binary::{Binary, Function};

/// From `rbp` to the canonical frame address: the saved `rbp` and the return address.
const FRAME_HEADER: i64 = 16;

/// Their offsets from `rbp`. `start` is the code from the function's entry on.
pub(crate) fn private(
    binary: &Binary,
    function: &Function,
    start: &[Instruction],
    all: &[Instruction],
) -> Vec<Range<i64>> {
    let mentions_rbp = |instruction: &&Instruction| {
        (0..instruction.op_count())
            .any(|op| instruction.op_register(op).full_register() == Register::RBP)
    };
    let sets_frame = |instruction: &Instruction| {
        (
            instruction.mnemonic(),
            instruction.op0_register(),
            instruction.op1_register(),
        ) == (Mnemonic::Mov, Register::RBP, Register::RSP)
    };
    let mut uses = all
        .iter()
        .filter(mentions_rbp)
        .filter(|i| !matches!(i.mnemonic(), Mnemonic::Push | Mnemonic::Pop));
    if !start.iter().take(3).any(sets_frame) || !uses.all(sets_frame) {
        return Vec::new();
    }
    let takes_address = |i: &&Instruction| {
        i.memory_base() == Register::RBP
            && (i.mnemonic() == Mnemonic::Lea || i.memory_index() != Register::None)
    };
    let taken: Vec<i64> = all
        .iter()
        .filter(takes_address)
        .map(|i| i.memory_displacement64() as i64)
        .collect();
    let (types, locals) = unoptimised_locals(binary, function).unwrap_or_default();
    let slot = |local: &Declaration| {
        let start = match local.home {
            Home::Frame(FrameBase::CallFrame, offset) => offset.checked_add(FRAME_HEADER)?,
            Home::Frame(FrameBase::Register(gimli::X86_64::RBP), offset) => offset,
            _ => return None,
        };
        let (ty, size) = (local.ty, types.size(local.ty));
        let is_scalar = matches!(
            types.bare(ty),
            Type::Scalar { .. } | Type::Enum(_) | Type::Pointer(_)
        );
        let is_plain = !types.has(ty, Qualifier::Volatile) && !types.has(ty, Qualifier::Atomic);
        let slot = start..start.checked_add(size as i64)?;
        (is_scalar && is_plain && size <= 8 && !taken.iter().any(|offset| slot.contains(offset)))
            .then_some(slot)
    };
    locals.iter().filter_map(slot).collect()
}

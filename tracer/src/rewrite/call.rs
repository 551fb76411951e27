//! Makes a call from the cache, for which the old code has no room, with its old return address.

use iced_x86::code_asm::rsp;
use iced_x86::{Code, Instruction, MemoryOperand, OpKind, Register};
use pathlode_binary::address::FileAddress;

use super::emitter::{Emitter, Target};

pub(super) fn emulate(out: &mut Emitter, call: &Instruction) {
    let (body, return_address) = (out.label(), out.label());
    out.point(FileAddress(call.ip()));
    // A real call keeps the processor's stack of predicted returns in step with the real one.
    // Processors do not count a call to the very next instruction.
    out.jump(Code::Call_rel32_64, body);
    out.assemble(|a| a.int3());
    out.bind(body);
    out.assemble(|a| a.lea(rsp, rsp + 8));
    out.with_operand_at(return_address, |place| {
        Instruction::with1(Code::Push_rm64, place)
    });
    match (
        pathlode_binary::Code::direct_target(call),
        memory_operand(call, 8),
    ) {
        (Some(target), _) => out.jump_to(Code::Jmp_rel32_64, Target::Moved(target)),
        (_, Some(operand)) => out.instruction(Instruction::with1(Code::Jmp_rm64, operand)),
        _ => out.instruction(Instruction::with1(Code::Jmp_rm64, call.op0_register())),
    }
    out.bind(return_address);
    out.pointer(FileAddress(call.next_ip()));
}

/// The memory that an indirect jump or call reads, once the stack has grown by `stack_moved`.
pub(super) fn memory_operand(instruction: &Instruction, stack_moved: i32) -> Option<MemoryOperand> {
    let base = instruction.memory_base();
    let moved = if base == Register::RSP {
        stack_moved
    } else {
        0
    };
    (instruction.op0_kind() == OpKind::Memory).then(|| {
        let (index, scale) = (instruction.memory_index(), instruction.memory_index_scale());
        let displacement = instruction.memory_displacement64() as i64 + i64::from(moved);
        MemoryOperand::new(
            base,
            index,
            scale,
            displacement,
            8,
            false,
            instruction.segment_prefix(),
        )
    })
}

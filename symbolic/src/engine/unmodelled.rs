//! An instruction without a model: whatever it may write becomes unknown.

use iced_x86::{
    FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
};

use super::access::Port;
use super::{Engine, State, Step};
use crate::Limit;
use crate::x86::{self, Bus, Flags, RSP};

/// These change how later instructions behave, or do anything at all.
const DISRUPTIVE: [Mnemonic; 14] = {
    use Mnemonic::*;
    [
        Std, Popf, Popfq, Ldmxcsr, Vldmxcsr, Fxrstor, Fxrstor64, Xrstor, Xrstor64, Wrfsbase,
        Wrgsbase, Syscall, Sysenter, Enter,
    ]
};

pub(super) fn writes(access: OpAccess) -> bool {
    matches!(
        access,
        OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite
    )
}

/// Whether it does no more than write its operands and go on.
pub(super) fn is_harmless(instruction: &Instruction, info: &InstructionInfo) -> bool {
    let moves_stack = info.used_registers().iter().any(|used| {
        writes(used.access())
            && used.register().is_gpr()
            && used.register().full_register().number() == RSP
    });
    instruction.flow_control() == FlowControl::Next
        && !DISRUPTIVE.contains(&instruction.mnemonic())
        && !moves_stack
}

/// The size of its memory operand, if that is all the memory that it touches.
pub(super) fn plain_operand(instruction: &Instruction, info: &InstructionInfo) -> Option<u64> {
    let bytes = instruction.memory_size().size() as u64;
    let has_plain_operand = instruction.op_kinds().any(|kind| kind == OpKind::Memory)
        && info.used_memory().len() == 1
        && (1..=64).contains(&bytes)
        && !instruction.is_vsib()
        && instruction.segment_prefix() != iced_x86::Register::GS
        && !matches!(
            instruction.mnemonic(),
            Mnemonic::Bts | Mnemonic::Btr | Mnemonic::Btc
        );
    has_plain_operand.then_some(bytes)
}

impl Engine {
    pub(super) fn unmodelled(&self, state: &mut State) -> Step {
        let instruction = *state.position.instruction();
        let mut factory = InstructionInfoFactory::new();
        let info = factory.info(&instruction);
        if !is_harmless(&instruction, info) {
            return Step::Lost(Limit::Instruction);
        }
        // Any address on the stack that the instruction reads is lost from sight.
        state.memory.has_escaped = true;
        self.forget_rare_registers(state);
        if info.used_memory().iter().any(|used| writes(used.access())) {
            if let Some(bytes) = plain_operand(&instruction, info) {
                self.scramble_operand(state, bytes)
            } else {
                self.forget_memory(state)
            }
        }
        for used in info
            .used_registers()
            .iter()
            .filter(|used| writes(used.access()))
        {
            let register = used.register();
            if register.is_gpr() {
                state.cpu.registers[register.full_register().number()] = self.terms.variable(64);
            } else if let Some(vector) = state
                .cpu
                .vectors
                .get_mut(register.number())
                .filter(|_| register.is_vector_register())
            {
                vector.fill_with(|| self.terms.variable(64));
            }
        }
        if instruction.rflags_modified() != 0 {
            state.cpu.flags = Flags::UNKNOWN;
        }
        self.advance(state)
    }

    fn scramble_operand(&self, state: &mut State, bytes: u64) {
        let (instruction, mut cpu) = (*state.position.instruction(), state.cpu.clone());
        let mut port = Port {
            engine: self,
            state,
            is_speculative: true,
        };
        let address = x86::address(&self.terms, &mut cpu, &mut port, &instruction);
        let size = if bytes.is_multiple_of(4) { 4 } else { 1 };
        for offset in (0..bytes).step_by(size) {
            port.store(
                self.terms.offset(address, offset),
                self.terms.variable(8 * size as u8),
            );
        }
    }
}

//! Machine code that pushes the two operands of a comparison, just before it runs.

use iced_x86::code_asm::*;
use iced_x86::{Code, Instruction, MemoryOperand, Mnemonic, OpKind, Register};
use pathlode_tracer::rewrite::Emitter;

use super::SAVED;
use crate::model::ComparisonKind;

/// Pushes the left and then the right operand. The probe has saved `rax` on top of the stack.
pub(super) fn push_both(out: &mut Emitter, comparison: &Instruction, kind: ComparisonKind) {
    let last = comparison.op_count() - 1;
    let load = |out: &mut Emitter, operand, pushed: i64| {
        let source = Source {
            comparison,
            operand,
            displaced: SAVED + pushed,
        };
        match kind {
            ComparisonKind::Integer { bytes, signed } => source.load_integer(out, bytes, signed),
            _ => source.load_float(out, kind),
        }
    };
    load(out, 0, 0);
    out.assemble(|a| a.push(rax));
    if last > 0 {
        out.assemble(|a| a.mov(rax, qword_ptr(rsp + 8)));
        load(out, last, 8);
    }
    out.assemble(|a| {
        match comparison.mnemonic() {
            Mnemonic::Test | Mnemonic::And => a.and(qword_ptr(rsp), rax)?,
            Mnemonic::Or => a.or(qword_ptr(rsp), rax)?,
            Mnemonic::Add => a.neg(rax)?,
            _ => {}
        }
        match comparison.mnemonic() {
            Mnemonic::Test | Mnemonic::And | Mnemonic::Or => a.push(0),
            Mnemonic::Inc => a.push(-1),
            Mnemonic::Dec => a.push(1),
            Mnemonic::Neg => {
                a.mov(qword_ptr(rsp), 0)?;
                a.push(rax)
            }
            _ => a.push(rax),
        }
    });
}

/// One operand of an instruction, seen from a probe that has moved the stack pointer.
struct Source<'a> {
    comparison: &'a Instruction,
    operand: u32,
    displaced: i64,
}

impl Source<'_> {
    /// Loads it into `rax`, extended.
    fn load_integer(&self, out: &mut Emitter, bytes: u8, signed: bool) {
        if let Ok(value) = self.comparison.try_immediate(self.operand) {
            let unused = 64 - 8 * u32::from(bytes);
            let value = if signed {
                ((value << unused) as i64 >> unused) as u64
            } else {
                value << unused >> unused
            };
            return out.assemble(|a| a.mov(rax, value));
        }
        let (code, destination) = match (bytes, signed) {
            (1, true) => (Code::Movsx_r32_rm8, Register::EAX),
            (1, false) => (Code::Movzx_r32_rm8, Register::EAX),
            (2, true) => (Code::Movsx_r32_rm16, Register::EAX),
            (2, false) => (Code::Movzx_r32_rm16, Register::EAX),
            (4, _) => (Code::Mov_r32_rm32, Register::EAX),
            _ => (Code::Mov_r64_rm64, Register::RAX),
        };
        out.instruction(match self.register() {
            Some(register) => Instruction::with2(code, destination, register),
            None => Instruction::with2(code, destination, self.memory()),
        });
        if signed && bytes < 8 {
            out.assemble(|a| a.cdqe());
        }
    }

    /// Loads its bits into `rax`: a float's with the sign extended, a long double's as a double.
    fn load_float(&self, out: &mut Emitter, kind: ComparisonKind) {
        let is_float = kind == ComparisonKind::Float;
        let Some(register) = self.register() else {
            return self.load_integer(out, if is_float { 4 } else { 8 }, true);
        };
        if register.is_st() {
            out.instruction(Instruction::with1(Code::Fld_sti, register));
            return out.assemble(|a| {
                a.push(rax)?;
                a.fstp(qword_ptr(rsp))?;
                a.pop(rax)
            });
        }
        let needs_evex = register.number() >= 16;
        let code = if needs_evex {
            Code::EVEX_Vmovq_rm64_xmm
        } else {
            Code::Movq_rm64_xmm
        };
        out.instruction(Instruction::with2(code, Register::RAX, register));
        if is_float {
            out.assemble(|a| a.cdqe());
        }
    }

    fn register(&self) -> Option<Register> {
        (self.comparison.op_kind(self.operand) == OpKind::Register)
            .then(|| self.comparison.op_register(self.operand))
    }

    fn memory(&self) -> MemoryOperand {
        let from = self.comparison;
        let on_stack = from.memory_base().full_register() == Register::RSP;
        let displacement =
            from.memory_displacement64() as i64 + if on_stack { self.displaced } else { 0 };
        // 8 stands for a displacement of 32 bits in a 64-bit address, which holds any of them.
        let is_narrow = from.memory_base().is_gpr32() || from.memory_index().is_gpr32();
        MemoryOperand::new(
            from.memory_base(),
            from.memory_index(),
            from.memory_index_scale(),
            displacement,
            if is_narrow { 4 } else { 8 },
            false,
            from.segment_prefix(),
        )
    }
}

//! Moves, control flow and string instructions, and the way to the other integer instructions.

use iced_x86::{Code, ConditionCode, Mnemonic, OpKind};

use super::{Bus, Execution, Flow, RAX, RBP, RCX, RDI, RDX, RSI, RSP};
use crate::term::Term;

/// A repeated string instruction that moves more elements has no model.
const REPEATS: u64 = 1 << 13;

impl<B: Bus> Execution<'_, B> {
    pub(super) fn integer(&mut self) -> Option<Flow> {
        use Mnemonic::*;
        let (terms, instruction) = (self.terms, self.instruction);
        match instruction.mnemonic() {
            Pause if instruction.len() == 2 => {}
            Nop | Endbr64 | Lfence | Sfence | Mfence | Prefetchnta | Prefetcht0 | Prefetcht1
            | Prefetcht2 => {}
            Mov | Movzx | Movsx | Movsxd | Movnti => {
                let value = self.read(1);
                self.write(
                    0,
                    terms.extend(value, self.width(0), instruction.mnemonic() != Movzx),
                );
            }
            Lea => {
                let address = self.effective_address(self.width(0));
                self.write(0, address);
            }
            Xchg => {
                let (a, b) = (self.read(0), self.read(1));
                self.write(0, b);
                self.write(1, a);
            }
            Cbw | Cwde | Cdqe => {
                let width = self.implied_width();
                self.set_bits(RAX, 0, terms.sext(self.low_bits(RAX, width / 2), width));
            }
            Cwd | Cdq | Cqo => {
                let value = self.low_bits(RAX, self.implied_width());
                self.set_bits(RDX, 0, terms.sext(terms.sign(value), value.width()));
            }
            Push if instruction.stack_pointer_increment() == -8 => {
                let value = self.read(0);
                self.push(value);
            }
            Pop if instruction.stack_pointer_increment() == 8 => {
                let value = self.pop();
                self.write(0, value);
            }
            Leave if instruction.code() == Code::Leaveq => {
                self.cpu.registers[RSP] = self.cpu.registers[RBP];
                self.cpu.registers[RBP] = self.pop();
            }
            Movsb | Movsw | Movsd | Movsq | Stosb | Stosw | Stosd | Stosq => self.string()?,
            Jmp | Call | Ret | Jrcxz | Ud0 | Ud1 | Ud2 | Hlt => return self.transfer(),
            _ if instruction.is_jcc_short_or_near() => return Some(Flow::Branch(self.condition())),
            _ if instruction.condition_code() != ConditionCode::None => self.conditional()?,
            _ => self.arithmetic().or_else(|| self.shift())?,
        }
        Some(Flow::Next)
    }

    fn implied_width(&self) -> u8 {
        match self.instruction.mnemonic() {
            Mnemonic::Cbw | Mnemonic::Cwd => 16,
            Mnemonic::Cwde | Mnemonic::Cdq => 32,
            _ => 64,
        }
    }

    fn condition(&mut self) -> Term {
        let condition = self
            .cpu
            .flags
            .condition(self.terms, self.instruction.condition_code());
        condition.unwrap_or_else(|| self.bus.unknown(1))
    }

    /// `setcc` and `cmovcc`.
    fn conditional(&mut self) -> Option<()> {
        let value = match (self.instruction.op0_kind(), self.instruction.op_count()) {
            (OpKind::NearBranch64, _) => return None,
            (_, 1) => self.terms.zext(self.condition(), 8),
            _ => self.terms.ite(self.condition(), self.read(1), self.read(0)),
        };
        self.write(0, value);
        Some(())
    }

    fn transfer(&mut self) -> Option<Flow> {
        Some(match self.instruction.code() {
            Code::Jmp_rel8_64 | Code::Jmp_rel32_64 | Code::Jmp_rm64 => Flow::Jump(self.read(0)),
            Code::Call_rel32_64 | Code::Call_rm64 => Flow::Call(self.read(0)),
            Code::Retnq => Flow::Return,
            Code::Jrcxz_rel8_64 => Flow::Branch(self.terms.is_zero(self.cpu.registers[RCX])),
            _ if matches!(
                self.instruction.mnemonic(),
                Mnemonic::Jmp | Mnemonic::Call | Mnemonic::Ret | Mnemonic::Jrcxz
            ) =>
            {
                return None;
            }
            _ => Flow::Trap,
        })
    }

    /// `movs` and `stos`, upwards: `std` has no model, and the ABI has the direction flag clear.
    fn string(&mut self) -> Option<()> {
        let instruction = self.instruction;
        let is_plain = instruction.op0_kind() == OpKind::MemoryESRDI
            && !instruction.has_segment_prefix()
            && !instruction.has_repne_prefix();
        let count = if instruction.has_rep_prefix() {
            self.cpu.registers[RCX].value()?
        } else {
            1
        };
        (is_plain && count <= REPEATS).then_some(())?;
        let bytes = self.width(0) / 8;
        for _ in 0..count {
            let value = match instruction.op1_kind() {
                OpKind::Register => self.read(1),
                _ => {
                    let source = self.advance(RSI, bytes);
                    self.bus.load(source, bytes)
                }
            };
            let destination = self.advance(RDI, bytes);
            self.bus.store(destination, value);
        }
        if instruction.has_rep_prefix() {
            self.cpu.registers[RCX] = Term::word(0);
        }
        Some(())
    }

    /// Adds to a register, and gives what it held before.
    fn advance(&mut self, register: usize, bytes: u8) -> Term {
        let before = self.cpu.registers[register];
        self.cpu.registers[register] = self.terms.offset(before, bytes.into());
        before
    }
}

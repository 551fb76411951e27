//! Follows values through the few instructions that compilers use to compute addresses.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::scan::Scan;
use super::value::{Base, Value};

impl Scan<'_, '_> {
    /// The value of a register. An unknown one gets a name, so that its copies are known as such.
    pub(super) fn register(&mut self, register: Register) -> Value {
        self.state.get(register).unwrap_or_else(|| {
            let value = self.unknown();
            self.state.set(register, Some(value));
            value
        })
    }

    pub(super) fn unknown(&mut self) -> Value {
        self.unknowns += 1;
        Value::unknown(self.unknowns)
    }

    /// The address of the memory operand.
    pub(super) fn address(&mut self, instruction: &Instruction) -> Option<Value> {
        if instruction.is_ip_rel_memory_operand() {
            return Some(Value::at(
                Base::Image,
                instruction.ip_rel_memory_address() as i64,
            ));
        }
        let mut address = Value::constant(instruction.memory_displacement64() as i64);
        let scale = i64::from(instruction.memory_index_scale());
        for (register, scale) in [
            (instruction.memory_base(), 1),
            (instruction.memory_index(), scale),
        ] {
            if register.is_gpr64() {
                address = address.plus(self.register(register).times(scale)?)?;
            } else if register != Register::None {
                return None;
            }
        }
        Some(address)
    }

    /// The value of an operand. `loaded` is that of the memory operand.
    pub(super) fn operand(
        &mut self,
        instruction: &Instruction,
        operand: u32,
        loaded: Option<Value>,
    ) -> Value {
        let known = match instruction.op_kind(operand) {
            OpKind::Register => Some(self.register(instruction.op_register(operand))),
            OpKind::Memory => loaded,
            _ => instruction
                .try_immediate(operand)
                .ok()
                .map(|value| Value::constant(value as i64)),
        };
        known.unwrap_or_else(|| self.unknown())
    }

    /// What the instruction leaves in its first operand, where that is of interest.
    pub(super) fn result(
        &mut self,
        instruction: &Instruction,
        loaded: Option<Value>,
    ) -> Option<Value> {
        use Mnemonic::*;
        let target = instruction.op0_register();
        let mut operand = |index| self.operand(instruction, index, loaded);
        let result = match instruction.mnemonic() {
            Mov | Movsxd | Movq | Cmovne | Cmove => operand(1),
            Add => operand(0).plus(operand(1))?,
            Sub => operand(0).plus(operand(1).times(-1)?)?,
            Inc => operand(0).plus(Value::constant(1))?,
            Dec => operand(0).plus(Value::constant(-1))?,
            Neg => operand(0).times(-1)?,
            Shl | Sal => {
                operand(0).times(1_i64.checked_shl(operand(1).as_constant()?.try_into().ok()?)?)?
            }
            Imul if instruction.op_count() == 3 => operand(1).times(operand(2).as_constant()?)?,
            Xor if instruction.op1_register() == target => Value::constant(0),
            And if target == Register::RSP => Value::at(Base::AlignedStack, 0),
            Lea => self.address(instruction)?,
            _ => return Option::None,
        };
        let is_narrow = target != Register::None && target.size() < 8;
        (!is_narrow || target.size() == 4 && !result.is_address()).then_some(result)
    }
}

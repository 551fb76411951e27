//! Writes the few kinds of instruction that a change is made of.

use iced_x86::{Code, ConditionCode, Instruction, MemoryOperand, OpKind, Register};
use pathlode_binary::address::FileAddress;
use pathlode_binary::outline::Relation;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operand {
    Register(Register),
    Memory(MemoryOperand),
    Immediate(i64),
}

impl Operand {
    pub(crate) fn of(instruction: &Instruction, number: u32) -> Option<Self> {
        match instruction.op_kind(number) {
            _ if number >= instruction.op_count() => None,
            OpKind::Register => Some(Self::Register(instruction.op_register(number))),
            OpKind::Memory => Some(Self::Memory(memory(instruction))),
            _ => {
                let unused = 64 - 8 * width(instruction).clamp(1, 8);
                let value = instruction.try_immediate(number).ok()?.cast_signed();
                Some(Self::Immediate(value << unused >> unused))
            }
        }
    }

    /// A general register's part of so many bytes. Any other operand stays as it is.
    pub(crate) fn resized(self, width: usize) -> Self {
        match self {
            Self::Register(register) if register.is_gpr() => Self::Register(sized(register, width)),
            other => other,
        }
    }
}

pub(crate) fn memory(instruction: &Instruction) -> MemoryOperand {
    MemoryOperand::new(
        instruction.memory_base(),
        instruction.memory_index(),
        instruction.memory_index_scale(),
        instruction.memory_displacement64().cast_signed(),
        instruction.memory_displ_size(),
        false,
        instruction.segment_prefix(),
    )
}

/// The bytes of its first operand.
pub(crate) fn width(instruction: &Instruction) -> usize {
    match instruction.op0_kind() {
        OpKind::Register => instruction.op0_register().size(),
        _ => instruction.memory_size().size(),
    }
}

pub(crate) fn sized(register: Register, width: usize) -> Register {
    let number = register.full_register().number() as u32;
    match width {
        // The high bytes lie between BL and SPL.
        1 if number >= 4 => Register::SPL + (number - 4),
        1 => Register::AL + number,
        2 => Register::AX + number,
        4 => Register::EAX + number,
        _ => Register::RAX + number,
    }
}

/// An instruction with a destination and a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Move,
    Compare,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
}

impl Op {
    /// For 1, 2, 4 and 8 bytes: into anything from a register, into a register from anything, and
    /// from an immediate.
    #[rustfmt::skip]
    fn codes(self) -> [[Code; 4]; 3] {
        use Code::*;
        const NONE: [Code; 4] = [INVALID; 4];
        match self {
            Self::Move => [[Mov_rm8_r8, Mov_rm16_r16, Mov_rm32_r32, Mov_rm64_r64], [Mov_r8_rm8, Mov_r16_rm16, Mov_r32_rm32, Mov_r64_rm64], [Mov_rm8_imm8, Mov_rm16_imm16, Mov_rm32_imm32, Mov_rm64_imm32]],
            Self::Compare => [[Cmp_rm8_r8, Cmp_rm16_r16, Cmp_rm32_r32, Cmp_rm64_r64], [Cmp_r8_rm8, Cmp_r16_rm16, Cmp_r32_rm32, Cmp_r64_rm64], [Cmp_rm8_imm8, Cmp_rm16_imm16, Cmp_rm32_imm32, Cmp_rm64_imm32]],
            Self::Add => [NONE, [Add_r8_rm8, Add_r16_rm16, Add_r32_rm32, Add_r64_rm64], [Add_rm8_imm8, Add_rm16_imm16, Add_rm32_imm32, Add_rm64_imm32]],
            Self::Subtract => [NONE, [Sub_r8_rm8, Sub_r16_rm16, Sub_r32_rm32, Sub_r64_rm64], [Sub_rm8_imm8, Sub_rm16_imm16, Sub_rm32_imm32, Sub_rm64_imm32]],
            Self::And => [NONE, [And_r8_rm8, And_r16_rm16, And_r32_rm32, And_r64_rm64], [And_rm8_imm8, And_rm16_imm16, And_rm32_imm32, And_rm64_imm32]],
            Self::Or => [NONE, [Or_r8_rm8, Or_r16_rm16, Or_r32_rm32, Or_r64_rm64], [Or_rm8_imm8, Or_rm16_imm16, Or_rm32_imm32, Or_rm64_imm32]],
            Self::Xor => [NONE, [Xor_r8_rm8, Xor_r16_rm16, Xor_r32_rm32, Xor_r64_rm64], [Xor_rm8_imm8, Xor_rm16_imm16, Xor_rm32_imm32, Xor_rm64_imm32]],
            Self::Multiply => [NONE, [INVALID, Imul_r16_rm16, Imul_r32_rm32, Imul_r64_rm64], [INVALID, Imul_r16_rm16_imm16, Imul_r32_rm32_imm32, Imul_r64_rm64_imm32]],
            Self::ShiftLeft => [NONE, [Shl_rm8_CL, Shl_rm16_CL, Shl_rm32_CL, Shl_rm64_CL], [Shl_rm8_imm8, Shl_rm16_imm8, Shl_rm32_imm8, Shl_rm64_imm8]],
            Self::ShiftRight => [NONE, [Shr_rm8_CL, Shr_rm16_CL, Shr_rm32_CL, Shr_rm64_CL], [Shr_rm8_imm8, Shr_rm16_imm8, Shr_rm32_imm8, Shr_rm64_imm8]],
            Self::ShiftRightSigned => [NONE, [Sar_rm8_CL, Sar_rm16_CL, Sar_rm32_CL, Sar_rm64_CL], [Sar_rm8_imm8, Sar_rm16_imm8, Sar_rm32_imm8, Sar_rm64_imm8]],
            Self::Divide | Self::Remainder => [NONE; 3],
        }
    }

    /// On integers of `width` bytes, if the processor has such an instruction.
    pub(crate) fn integers(self, width: usize, to: Operand, from: Operand) -> Option<Instruction> {
        use Operand::{Immediate, Memory, Register};
        let code = |form: usize| {
            let code = *self.codes()[form].get(width.checked_ilog2()? as usize)?;
            (code != Code::INVALID).then_some(code)
        };
        let narrowed = |value: i64| match width {
            8 => i32::try_from(value).ok(),
            _ => Some((value << (64 - 8 * width) >> (64 - 8 * width)) as i32),
        };
        match (to, from) {
            (Register(to), Immediate(value)) if self == Self::Multiply => {
                Instruction::with3(code(2)?, to, to, narrowed(value)?)
            }
            (Register(to), Immediate(value)) => Instruction::with2(code(2)?, to, narrowed(value)?),
            (Memory(to), Immediate(value)) if self != Self::Multiply => {
                Instruction::with2(code(2)?, to, narrowed(value)?)
            }
            (Register(to), Register(from)) => Instruction::with2(code(1)?, to, from),
            (Register(to), Memory(from)) => Instruction::with2(code(1)?, to, from),
            (Memory(to), Register(from)) => Instruction::with2(code(0)?, to, from),
            _ => return None,
        }
        .ok()
    }

    /// On a `float` or a `double`, into a vector register.
    pub(crate) fn floats(self, width: usize, to: Register, from: Operand) -> Option<Instruction> {
        let codes = match self {
            Self::Move => [Code::Movss_xmm_xmmm32, Code::Movsd_xmm_xmmm64],
            Self::Add => [Code::Addss_xmm_xmmm32, Code::Addsd_xmm_xmmm64],
            Self::Subtract => [Code::Subss_xmm_xmmm32, Code::Subsd_xmm_xmmm64],
            Self::Multiply => [Code::Mulss_xmm_xmmm32, Code::Mulsd_xmm_xmmm64],
            _ => return None,
        };
        let code = codes[usize::from(width == 8)];
        match from {
            Operand::Register(from) => Instruction::with2(code, to, from).ok(),
            Operand::Memory(from) => Instruction::with2(code, to, from).ok(),
            Operand::Immediate(_) => None,
        }
    }
}

/// What each condition code says of two numbers, whether they are signed, and its jump and `set`.
#[rustfmt::skip]
const CONDITIONS: [(ConditionCode, Relation, bool, Code, Code); 10] = {
    use {Code::*, ConditionCode as C, Relation::*};
    [
        (C::e, Equal, false, Je_rel32_64, Sete_rm8), (C::ne, Unequal, false, Jne_rel32_64, Setne_rm8),
        (C::b, Less, false, Jb_rel32_64, Setb_rm8), (C::ae, NotLess, false, Jae_rel32_64, Setae_rm8),
        (C::a, Greater, false, Ja_rel32_64, Seta_rm8), (C::be, NotGreater, false, Jbe_rel32_64, Setbe_rm8),
        (C::l, Less, true, Jl_rel32_64, Setl_rm8), (C::ge, NotLess, true, Jge_rel32_64, Setge_rm8),
        (C::g, Greater, true, Jg_rel32_64, Setg_rm8), (C::le, NotGreater, true, Jle_rel32_64, Setle_rm8),
    ]
};

/// The relation that a jump or a `set` tests, and whether of signed numbers.
pub(super) fn relation(instruction: &Instruction) -> Option<(Relation, bool)> {
    let found = CONDITIONS
        .iter()
        .find(|it| it.0 == instruction.condition_code())?;
    Some((found.1, found.2))
}

/// The same jump or `set`, on another relation.
pub(super) fn testing(
    mut instruction: Instruction,
    relation: Relation,
    is_signed: bool,
) -> Option<Instruction> {
    let is_signed = is_signed && !matches!(relation, Relation::Equal | Relation::Unequal);
    let found = CONDITIONS
        .iter()
        .find(|it| (it.1, it.2) == (relation, is_signed))?;
    instruction.set_code(if instruction.is_jcc_short_or_near() {
        found.3
    } else {
        found.4
    });
    Some(instruction)
}

pub(super) fn jump(code: Code, to: FileAddress) -> Option<Instruction> {
    Instruction::with_branch(code, to.0).ok()
}

//! Cuts the frame of an unoptimised function into slots that may move without changing what it does.
//!
//! A new variable anywhere moves the others. Offsets count from the stack pointer at the entry.

use std::ops::Range;

use iced_x86::{Code as Opcode, Instruction, MemoryOperand, Mnemonic, OpKind, Register};

use super::Digest;
use super::variables::Variable;
use crate::Code;
use crate::dwarf::FrameBase;

pub(super) struct Frame {
    base: Register,
    /// The offset of the base register.
    base_offset: i64,
    pub size: u32,
    /// Sorted and apart.
    slots: Vec<Slot>,
    /// Whether each instruction only sets the frame up or takes it down.
    is_upkeep: Vec<bool>,
}

struct Slot {
    range: Range<i64>,
    is_variable: bool,
    is_taken: bool,
}

impl Frame {
    /// `None` if the frame can be reached in a way that is not understood.
    pub(super) fn of(code: &Code, variables: &[Variable]) -> Option<Self> {
        let mut frame = Self::from_upkeep(&code.instructions)?;
        let mut slots = Vec::new();
        let (mut starts, mut open) = (Vec::new(), Vec::new());
        for variable in variables {
            let start = variable.offset.checked_add(match variable.base {
                FrameBase::CallFrame => 8,
                FrameBase::Register(it) if it == dwarf_number(frame.base) => frame.base_offset,
                FrameBase::Register(_) => continue,
            })?;
            match variable.size.filter(|_| start < 0) {
                Some(0) => continue,
                Some(size) => slots.push(Slot {
                    range: start..start.checked_add_unsigned(size)?,
                    is_variable: true,
                    is_taken: false,
                }),
                None => open.push(start),
            }
            starts.push(start);
        }
        let named = merge(slots);
        let mut slots = Vec::new();
        let (mut writes_top, mut reads_top, mut calls) = (false, false, false);
        let body = code.instructions.iter().zip(&frame.is_upkeep);
        for (instruction, _) in body.filter(|it| !it.1) {
            let instruction = &frame.spelled_out(instruction);
            calls |= instruction.is_call_near() || instruction.is_call_near_indirect();
            frame.is_understood(instruction).then_some(())?;
            let Some(start) = frame.offset(instruction).filter(|&it| it < 0) else {
                continue;
            };
            let size = instruction.memory_size().size() as i64;
            let is_taken = size == 0 || instruction.memory_index() != Register::None;
            let is_named = holding(&named, start).is_some();
            open.extend((is_taken && !is_named).then_some(start));
            if frame.base == Register::RSP && start == frame.base_offset && !is_named {
                let is_store = instruction.op0_kind() == OpKind::Memory && is_move(instruction);
                *(if is_store {
                    &mut writes_top
                } else {
                    &mut reads_top
                }) = true;
            }
            slots.push(Slot {
                range: start..start + size.max(1),
                is_variable: false,
                is_taken,
            });
        }
        // Those are arguments, whose places matter to the callee.
        if calls && writes_top && !reads_top {
            return None;
        }
        starts.sort_unstable();
        // An object of unknown size may reach up to the next variable.
        slots.extend(open.into_iter().filter(|&it| it < 0).map(|start| {
            let next = starts.get(starts.partition_point(|&it| it <= start));
            Slot {
                range: start..next.map_or(0, |&next| next.min(0)),
                is_variable: false,
                is_taken: true,
            }
        }));
        slots.extend(named);
        frame.slots = merge(slots);
        Some(frame)
    }

    fn from_upkeep(instructions: &[Instruction]) -> Option<Self> {
        let (mut base, mut depth, mut length) = (Register::RSP, 0, 0);
        for instruction in instructions {
            match instruction.code() {
                Opcode::Endbr64 => {}
                Opcode::Push_r64 if is_preserved(instruction.op0_register()) => depth += 8,
                _ if is_copy(instruction, Register::RBP, Register::RSP) && depth == 8 => {
                    base = Register::RBP;
                }
                _ => break,
            }
            length += 1;
        }
        let (saved, next) = (depth, instructions.get(length)?);
        // LLVM takes eight bytes by pushing a register that holds nothing.
        let is_filler = next.code() == Opcode::Push_r64 && next.op0_register() == Register::RAX;
        if let Some(growth) = growth(next).or(is_filler.then_some(8)) {
            (depth, length) = (depth + growth, length + 1);
        }
        let mut is_upkeep = vec![false; instructions.len()];
        is_upkeep[..length].fill(true);
        let undoes = |it: &Instruction| match it.code() {
            Opcode::Leaveq => true,
            Opcode::Pop_r64 => is_filler || is_preserved(it.op0_register()),
            Opcode::Lea_r64_m => it.op0_register() == Register::RSP,
            Opcode::Mov_r64_rm64 if it.memory_base() == Register::RBP && base == Register::RBP => {
                let offset = it.memory_displacement64() as i64 - 8;
                is_preserved(it.op0_register()) && (-saved..-8).contains(&offset)
            }
            _ => growth(it).is_some() || is_copy(it, Register::RSP, Register::RBP),
        };
        for end in (0..instructions.len()).filter(|&it| instructions[it].code() == Opcode::Retnq) {
            let epilogue = (0..end).rev().take_while(|&it| undoes(&instructions[it]));
            epilogue.for_each(|it| is_upkeep[it] = true);
        }
        Some(Self {
            base,
            base_offset: if base == Register::RBP { -8 } else { -depth },
            size: depth.try_into().ok()?,
            slots: Vec::new(),
            is_upkeep,
        })
    }

    /// LLVM takes the address of the lowest slot by copying the stack pointer.
    pub(super) fn spelled_out(&self, instruction: &Instruction) -> Instruction {
        let to = instruction.op0_register();
        let is_short =
            self.base == Register::RSP && to.is_gpr64() && is_copy(instruction, to, self.base);
        let long =
            || Instruction::with2(Opcode::Lea_r64_m, to, MemoryOperand::with_base(self.base)).ok();
        is_short.then(long).flatten().unwrap_or(*instruction)
    }

    /// Whether it leaves the base register alone, apart from adding a constant to it.
    fn is_understood(&self, instruction: &Instruction) -> bool {
        let is_base = |register: Register| register.full_register() == self.base;
        let moves_stack = instruction.is_stack_instruction()
            && !matches!(instruction.mnemonic(), Mnemonic::Call | Mnemonic::Ret);
        !((0..instruction.op_count()).any(|it| is_base(instruction.op_register(it)))
            || is_base(instruction.memory_index())
            || moves_stack && self.base == Register::RSP)
    }

    fn offset(&self, instruction: &Instruction) -> Option<i64> {
        let displacement = instruction.memory_displacement64() as i64;
        (instruction.memory_base() == self.base).then(|| displacement + self.base_offset)
    }

    pub(super) fn is_upkeep(&self, index: usize) -> bool {
        self.is_upkeep[index]
    }

    /// What stands for the displacement of an operand in the frame, and the slot that it lies in.
    pub(super) fn place(&self, instruction: &Instruction) -> Option<(Digest, Option<u32>)> {
        let offset = self.offset(instruction)?;
        let Some(index) = holding(&self.slots, offset).filter(|_| offset < 0) else {
            return Some((Digest::of("argument").and(offset as u64), None));
        };
        let Slot { range, .. } = &self.slots[index];
        let is_buffer = self.slots[index].is_variable && self.slots[index].is_taken;
        let size = if is_buffer {
            range.end - range.start
        } else {
            0
        };
        let digest = Digest::default().and((offset - range.start) as u64);
        Some((digest.and(size as u64), Some(index as u32)))
    }
}

fn merge(mut slots: Vec<Slot>) -> Vec<Slot> {
    slots.sort_by_key(|it| it.range.start);
    slots.dedup_by(|later, slot| {
        let overlaps = later.range.start < slot.range.end;
        if overlaps {
            slot.range.end = slot.range.end.max(later.range.end);
            slot.is_variable |= later.is_variable;
            slot.is_taken |= later.is_taken;
        }
        overlaps
    });
    slots
}

fn holding(slots: &[Slot], offset: i64) -> Option<usize> {
    let index = slots.partition_point(|it| it.range.start <= offset);
    index
        .checked_sub(1)
        .filter(|&it| offset < slots[it].range.end)
}

fn dwarf_number(register: Register) -> gimli::Register {
    match register {
        Register::RBP => gimli::X86_64::RBP,
        _ => gimli::X86_64::RSP,
    }
}

fn is_preserved(register: Register) -> bool {
    use Register::{R12, R13, R14, R15, RBP, RBX};
    matches!(register, RBX | RBP | R12 | R13 | R14 | R15)
}

fn is_move(instruction: &Instruction) -> bool {
    !matches!(instruction.mnemonic(), Mnemonic::Cmp | Mnemonic::Test)
}

fn is_copy(instruction: &Instruction, to: Register, from: Register) -> bool {
    instruction.mnemonic() == Mnemonic::Mov
        && (instruction.op0_register(), instruction.op1_register()) == (to, from)
}

/// How many bytes it adds to the stack.
fn growth(instruction: &Instruction) -> Option<i64> {
    let amount = instruction.try_immediate(1).ok()? as i64;
    match (instruction.mnemonic(), instruction.op0_register()) {
        (Mnemonic::Sub, Register::RSP) => Some(amount),
        (Mnemonic::Add, Register::RSP) => Some(-amount),
        _ => None,
    }
}

//! Tries each mutant of a site beside the original, on copies of the registers, and marks those that
//! would differ. A test in which a mutant never differs cannot kill it.

use iced_x86::code_asm::{byte_ptr, dword_ptr, ptr, rsp};
use iced_x86::{
    Code, Instruction, InstructionInfoFactory, MemoryOperand, Mnemonic, OpKind, Register,
};
use pathlode_binary::Change;
use pathlode_binary::address::FileAddress;
use pathlode_tracer::rewrite::Emitter;

use super::Layout;
use crate::find::assembly::{Op, Operand, memory, width};
use crate::find::routine::{bit, uses};

/// A trial keeps, for so many registers, what they held before and what the original left.
const REGISTERS: i64 = 8;
/// Where it keeps the way by which the original left, and what it takes with the red zone.
const EXIT: i64 = 32 * REGISTERS;
const FRAME: i64 = EXIT + 16 + 128;

/// Two pieces of code that write only to registers.
struct Trial {
    sides: [Vec<Instruction>; 2],
    resume: FileAddress,
    /// Those that either writes, and those of them whose values matter.
    written: Vec<Register>,
    compared: u32,
}

pub(super) fn write(out: &mut Emitter, layout: Layout, variants: &[(u32, &Change)]) {
    for &(mutant, change) in variants {
        let (known, infected) = (out.label(), byte_ptr(layout.infected(mutant)));
        out.assemble(|a| a.cmp(infected, 0));
        out.jump(Code::Jne_rel32_64, known);
        out.assemble(|a| a.mov(byte_ptr(layout.reached(mutant)), 1));
        match Trial::of(change) {
            Some(trial) => trial.write(out, &|out| out.assemble(|a| a.mov(infected, 1))),
            None => out.assemble(|a| a.mov(infected, 1)),
        }
        out.bind(known);
    }
}

impl Trial {
    /// `None` if the change cannot be tried without harm, and so must count as differing.
    fn of(change: &Change) -> Option<Self> {
        let (mut sides, mut factory) = (
            [change.original.clone()?, change.code.clone()],
            InstructionInfoFactory::new(),
        );
        let mut uses = |it: &Instruction| uses(&mut factory, it);
        let faults = |it: &Instruction| {
            matches!(it.mnemonic(), Mnemonic::Div | Mnemonic::Idiv) || it.is_stack_instruction()
        };
        // Both sides spill alike, from a register that keeps its value and is compared anyway.
        let is_spill = |it: &&Instruction| {
            let mut stays = |side: &Vec<Instruction>| {
                let later = side.iter().position(|other| other == *it);
                let source = uses(it).0;
                later.is_some_and(|at| side[at..].iter().all(|it| uses(it).1 & source == 0))
            };
            it.mnemonic() == Mnemonic::Mov
                && it.op0_kind() == OpKind::Memory
                && sides.iter().all(&mut stays)
        };
        let spills = Vec::from_iter(sides[0].iter().filter(is_spill).copied());
        sides
            .iter_mut()
            .for_each(|side| side.retain(|it| !spills.contains(it)));
        let all = Vec::from_iter(sides.iter().flatten().map(|it| (*it, uses(it))));
        let (mentioned, mut written) = all.iter().fold((0, 0), |(mentioned, written), (_, it)| {
            (mentioned | it.0 | it.1, written | it.1)
        });
        let scratch = [
            Register::R10,
            Register::R11,
            Register::XMM14,
            Register::XMM15,
        ]
        .map(bit)
        .iter()
        .sum::<u32>();
        let mut compared = sides[0]
            .iter()
            .fold(written & !scratch, |all, it| all | uses(it).1);
        if let Some((store, _)) = all.iter().find(|it| it.1.2) {
            // What a variable holds before its first assignment is chance.
            let may_be_unset = change.code.is_empty()
                && store.mnemonic() == Mnemonic::Mov
                && matches!(store.memory_base(), Register::RBP | Register::RSP);
            let is_fit = |it: &Instruction| {
                memory(it) == memory(store)
                    && it.op0_kind() == OpKind::Memory
                    && !it.op1_register().is_xmm()
                    && it.op_count() == 2
                    && !it.has_lock_prefix()
            };
            (!may_be_unset && all.iter().all(|(it, uses)| !uses.2 || is_fit(it))).then_some(())?;
            let stand_in = [Register::R8, Register::R9, Register::RSI, Register::RDI]
                .into_iter()
                .find(|it| mentioned & bit(*it) == 0)?;
            let stand_in = Operand::Register(stand_in).resized(width(store));
            for side in &mut sides {
                side.iter_mut()
                    .try_for_each(|it| in_register(it, store, stand_in))?;
                side.insert(
                    0,
                    Op::Move.integers(width(store), stand_in, Operand::Memory(memory(store)))?,
                );
            }
            let added = uses(&sides[0][0]).1;
            (written, compared) = (written | added, compared | added);
        }
        let registers = (0..16)
            .map(|it| Register::RAX + it)
            .chain((0..16).map(|it| Register::XMM0 + it));
        let written = Vec::from_iter(registers.filter(|it| written & bit(*it) != 0));
        let is_fit = written.len() as i64 <= REGISTERS
            && !written.contains(&Register::RSP)
            && !all.iter().any(|it| faults(&it.0));
        is_fit.then_some(Self {
            sides,
            resume: change.resume,
            written,
            compared,
        })
    }

    fn write(&self, out: &mut Emitter, mark: &dyn Fn(&mut Emitter)) {
        let (differs, done) = (out.label(), out.label());
        out.assemble(|a| a.lea(rsp, ptr(rsp - FRAME)));
        self.copy(out, 0, true);
        self.run(out, 0, &|out, exit| {
            out.assemble(|a| a.mov(dword_ptr(rsp + EXIT), exit))
        });
        self.copy(out, 16, true);
        self.copy(out, 0, false);
        self.run(out, 1, &|out, exit| {
            out.assemble(|a| a.cmp(dword_ptr(rsp + EXIT), exit));
            out.jump(Code::Jne_rel32_64, differs);
        });
        for (&register, number) in self
            .written
            .iter()
            .zip(0..)
            .filter(|it| self.compared & bit(*it.0) != 0)
        {
            let left = place(32 * number + 16);
            if register.is_xmm() {
                // Only a general register can be compared bit for bit.
                let spare = place(EXIT + 8);
                out.instruction(Instruction::with2(Code::Mov_rm64_r64, spare, Register::RAX));
                out.instruction(Instruction::with2(
                    Code::Movq_rm64_xmm,
                    Register::RAX,
                    register,
                ));
                out.instruction(Instruction::with2(Code::Cmp_r64_rm64, Register::RAX, left));
                out.instruction(Instruction::with2(Code::Mov_r64_rm64, Register::RAX, spare));
            } else {
                out.instruction(Instruction::with2(Code::Cmp_r64_rm64, register, left));
            }
            out.jump(Code::Jne_rel32_64, differs);
        }
        out.jump(Code::Jmp_rel32_64, done);
        out.bind(differs);
        mark(out);
        out.bind(done);
        self.copy(out, 0, false);
        out.assemble(|a| a.lea(rsp, ptr(rsp + FRAME)));
    }

    /// Saves or restores the written registers, at `offset` in the room of each.
    fn copy(&self, out: &mut Emitter, offset: i64, saves: bool) {
        for (&register, number) in self.written.iter().zip(0..) {
            let place = place(32 * number + offset);
            out.instruction(match (saves, register.is_xmm()) {
                (true, false) => Instruction::with2(Code::Mov_rm64_r64, place, register),
                (true, true) => Instruction::with2(Code::Movups_xmmm128_xmm, place, register),
                (false, false) => Instruction::with2(Code::Mov_r64_rm64, register, place),
                (false, true) => Instruction::with2(Code::Movups_xmm_xmmm128, register, place),
            });
        }
    }

    /// Adds one side. `leave` adds what follows when it has chosen where to go on.
    fn run(&self, out: &mut Emitter, side: usize, leave: &dyn Fn(&mut Emitter, u32)) {
        let (end, mut exits) = (out.label(), Vec::new());
        for mut instruction in self.sides[side].iter().copied() {
            if let Some(target) = pathlode_binary::Code::direct_target(&instruction) {
                let &mut (label, _) = exits.push_mut((out.label(), target));
                out.jump(instruction.code().as_near_branch(), label);
                continue;
            }
            if instruction.memory_base() == Register::RSP {
                instruction.set_memory_displacement64(
                    instruction
                        .memory_displacement64()
                        .wrapping_add_signed(FRAME),
                );
                instruction.set_memory_displ_size(8);
            }
            out.instruction(Ok(instruction));
        }
        leave(out, self.resume.0 as u32);
        for (label, target) in exits {
            out.jump(Code::Jmp_rel32_64, end);
            out.bind(label);
            leave(out, target.0 as u32);
        }
        out.bind(end);
    }
}

fn place(offset: i64) -> MemoryOperand {
    MemoryOperand::with_base_displ(Register::RSP, offset)
}

/// Puts `stand_in` in the place of the memory that `store` writes to.
fn in_register(
    instruction: &mut Instruction,
    store: &Instruction,
    stand_in: Operand,
) -> Option<()> {
    let Operand::Register(register) = stand_in else {
        return None;
    };
    let Some(number) = instruction.op_kinds().position(|it| it == OpKind::Memory) else {
        return Some(());
    };
    if memory(instruction) == memory(store) {
        // These forms have an address in place of an operand that may be either.
        let is_either = instruction.memory_size().size() == register.size()
            && instruction.memory_base() != Register::None;
        let is_high = |it| (Register::AH..=Register::BH).contains(&instruction.op_register(it));
        (is_either && !(0..instruction.op_count()).any(is_high)).then_some(())?;
        instruction.set_op_kind(number as u32, OpKind::Register);
        instruction.set_op_register(number as u32, register);
        instruction.set_memory_base(Register::None);
        instruction.set_memory_index(Register::None);
        instruction.set_segment_prefix(Register::None);
    }
    Some(())
}

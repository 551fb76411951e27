//! Indirect jumps: looks the original target up in a table of the places that code has moved to.

use iced_x86::code_asm::{AsmMemoryOperand, al, dword_ptr, qword_ptr, rax, rcx, rsp};
use iced_x86::{Code, Instruction, MemoryOperand, Register};
use pathlode_binary::address::FileAddress;

use super::emitter::{Emitter, Label, Reference, Target};
use super::settle::{FLAGS_SLOT, TARGET_SLOT, spill_slot};

/// Where the lookup keeps the registers that it borrows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scratch {
    /// At the start of the GS segment, which every thread must have for itself. The stack is
    /// untouched, and [`super::Image::settle`] can take a thread out of the lookup.
    Segment,
    /// Below the red zone. It needs no set-up.
    Stack,
}

/// Room for the red zone and, below it, the slots.
const STACK_ROOM: i32 = 128 + super::SCRATCH_SIZE as i32;

impl Scratch {
    fn slot(self, offset: u32) -> AsmMemoryOperand {
        match self {
            Self::Segment => qword_ptr(offset).gs(),
            Self::Stack => qword_ptr(rsp + offset),
        }
    }

    fn stack_room(self) -> i32 {
        if self == Self::Stack { STACK_ROOM } else { 0 }
    }

    fn move_stack(self, out: &mut Emitter, direction: i32) {
        if self == Self::Stack {
            out.assemble(|a| a.lea(rsp, rsp + direction * STACK_ROOM));
        }
    }
}

/// A table with one entry for each byte of a stretch of original code: how far from the table
/// that address has moved to, or 0.
pub(super) struct Lookup {
    label: Label,
    start: FileAddress,
    length: u32,
    entries: Vec<(FileAddress, Label)>,
}

impl Lookup {
    /// `entries` are sorted by address.
    pub(super) fn new(out: &mut Emitter, entries: Vec<(FileAddress, Label)>) -> Option<Self> {
        let (start, last) = (entries.first()?.0, entries.last()?.0);
        Some(Self {
            label: out.label(),
            start,
            length: (last.0 - start.0) as u32 + 1,
            entries,
        })
    }

    pub(super) fn write(&self, out: &mut Emitter) {
        let from = out.offset().next_multiple_of(4);
        out.code.resize(from as usize, 0);
        out.bind(self.label);
        out.code.resize((from + 4 * self.length) as usize, 0);
        for &(address, label) in &self.entries {
            let at = from + 4 * (address.0 - self.start.0) as u32;
            out.references.push(Reference {
                at,
                from,
                target: Target::Label(label),
            });
        }
    }

    /// Goes to `found` with the table in `rax` and its entry in `rcx`, if it has the target.
    fn search(&self, out: &mut Emitter, scratch: Scratch, found: Label) {
        let outside = out.label();
        let start = MemoryOperand::with_base_displ(Register::RIP, self.start.0 as i64);
        out.instruction(Instruction::with2(Code::Lea_r64_m, Register::RAX, start));
        out.assemble(|a| {
            a.mov(rcx, scratch.slot(TARGET_SLOT))?;
            a.sub(rcx, rax)?;
            a.cmp(rcx, self.length as i32)
        });
        out.jump(Code::Jae_rel8_64, outside);
        out.load_address(Register::RAX, self.label);
        out.assemble(|a| {
            a.movsxd(rcx, dword_ptr(rax + rcx * 4))?;
            a.test(rcx, rcx)
        });
        out.jump(Code::Jne_rel32_64, found);
        out.bind(outside);
    }
}

/// Does what `jump` does if one of `lookups` has its target, and else falls through.
pub(super) fn write<'a>(
    out: &mut Emitter,
    scratch: Scratch,
    jump: &Instruction,
    lookups: impl Iterator<Item = &'a Lookup>,
) {
    let (found, missing) = (out.label(), out.label());
    scratch.move_stack(out, -1);
    out.assemble(|a| {
        a.mov(scratch.slot(spill_slot(Register::RCX)), rcx)?;
        a.mov(scratch.slot(spill_slot(Register::RAX)), rax)
    });
    out.instruction(load_target(jump, scratch.stack_room()));
    out.assemble(|a| {
        a.mov(scratch.slot(TARGET_SLOT), rcx)?;
        a.lahf()?;
        a.seto(al)?;
        a.mov(scratch.slot(FLAGS_SLOT), rax)
    });
    lookups.for_each(|lookup| lookup.search(out, scratch, found));
    restore(out, scratch);
    out.jump(Code::Jmp_rel32_64, missing);

    out.bind(found);
    out.assemble(|a| {
        a.add(rcx, rax)?;
        a.mov(scratch.slot(TARGET_SLOT), rcx)
    });
    restore(out, scratch);
    out.assemble(|a| a.jmp(scratch.slot(TARGET_SLOT) - scratch.stack_room()));
    out.bind(missing);
}

fn restore(out: &mut Emitter, scratch: Scratch) {
    out.assemble(|a| {
        a.mov(rax, scratch.slot(FLAGS_SLOT))?;
        // Overflows exactly if `seto` gave 1.
        a.add(al, 127)?;
        a.sahf()?;
        a.mov(rax, scratch.slot(spill_slot(Register::RAX)))?;
        a.mov(rcx, scratch.slot(spill_slot(Register::RCX)))
    });
    scratch.move_stack(out, 1);
}

/// `mov rcx, OPERAND` for `jmp OPERAND`.
fn load_target(jump: &Instruction, stack_moved: i32) -> Result<Instruction, iced_x86::IcedError> {
    match super::call::memory_operand(jump, stack_moved) {
        Some(operand) => Instruction::with2(Code::Mov_r64_rm64, Register::RCX, operand),
        None => Instruction::with2(Code::Mov_r64_rm64, Register::RCX, jump.op0_register()),
    }
}

//! Indirect jumps and calls: looks the original target up in tables of where code has moved to.

use std::ops::Range;

use iced_x86::code_asm::*;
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

/// For the cases of one jump table. It has an entry for each byte of a stretch of original code:
/// how far from the lookup that address has moved to, or 0.
pub(super) struct Lookup {
    label: Label,
    range: Range<u64>,
    entries: Vec<(FileAddress, Label)>,
}

impl Lookup {
    /// `entries` are sorted by address.
    pub(super) fn new(out: &mut Emitter, entries: Vec<(FileAddress, Label)>) -> Option<Self> {
        let (first, last) = (entries.first()?.0, entries.last()?.0);
        Some(Self {
            label: out.label(),
            range: first.0..last.0 + 1,
            entries,
        })
    }

    pub(super) fn write(&self, out: &mut Emitter) {
        let from = table(out, self.label, self.range.end - self.range.start);
        for &(address, label) in &self.entries {
            let at = from + 4 * (address.0 - self.range.start) as u32;
            let target = Target::Label(label);
            out.references.push(Reference { at, from, target });
        }
    }

    /// Goes to `found` with the table in `rax` and its entry in `rcx`, if it has the target.
    fn search(&self, out: &mut Emitter, scratch: Scratch, found: Label) {
        let outside = check_range(out, scratch, &self.range);
        out.load_address(Register::RAX, self.label);
        out.assemble(|a| {
            a.movsxd(rcx, dword_ptr(rax + rcx * 4))?;
            a.test(rcx, rcx)
        });
        out.jump(Code::Jne_rel32_64, found);
        out.bind(outside);
    }
}

/// Where every moved instruction is, but for the entries of functions.
///
/// Each block of 32 bytes has a word with a bit for each instruction that starts in it, and a word
/// that counts the instructions up to its end. Together they index a list of the places.
pub(super) struct Directory {
    range: Range<u64>,
    blocks: Label,
    places: Label,
    /// Sorted by address before it is written.
    pub entries: Vec<(FileAddress, Label)>,
}

impl Directory {
    const BLOCK: u64 = 32;

    pub(super) fn new(out: &mut Emitter, range: Range<u64>) -> Self {
        let (blocks, places, entries) = (out.label(), out.label(), Vec::new());
        Self {
            range,
            blocks,
            places,
            entries,
        }
    }

    pub(super) fn find(&self, address: FileAddress) -> Option<(FileAddress, Label)> {
        let index = self.entries.binary_search_by_key(&address, |entry| entry.0);
        index.ok().map(|index| self.entries[index])
    }

    pub(super) fn write(&self, out: &mut Emitter) {
        let length = (self.range.end - self.range.start).div_ceil(Self::BLOCK);
        let mut blocks = vec![[0u32; 2]; length as usize];
        let from = table(out, self.places, 0);
        for (count, &(address, label)) in (1..).zip(&self.entries) {
            let offset = address.0 - self.range.start;
            let block = &mut blocks[(offset / Self::BLOCK) as usize];
            *block = [block[0] | 1 << (offset % Self::BLOCK), count];
            let place = out.position(label).expect("every function has been copied");
            out.bytes(&place.wrapping_sub(from).to_le_bytes());
        }
        out.bind(self.blocks);
        let words = blocks.as_flattened().iter();
        words.for_each(|word| out.bytes(&word.to_le_bytes()));
    }

    /// As [`Lookup::search`], but it also borrows `rdx`.
    fn search(&self, out: &mut Emitter, scratch: Scratch, found: Label) {
        let outside = check_range(out, scratch, &self.range);
        out.load_address(Register::RDX, self.blocks);
        out.assemble(|a| {
            a.mov(eax, ecx)?;
            a.shr(eax, Self::BLOCK.ilog2())?;
            a.lea(rdx, rdx + rax * 8)?;
            a.mov(eax, dword_ptr(rdx))?;
            // The count is taken modulo 32. What is left are the target and those behind it.
            a.shr(eax, cl)?;
            a.test(al, 1)
        });
        out.jump(Code::Je_rel8_64, outside);
        out.assemble(|a| {
            a.popcnt(eax, eax)?;
            a.mov(ecx, dword_ptr(rdx + 4))?;
            a.sub(ecx, eax)
        });
        out.load_address(Register::RAX, self.places);
        out.assemble(|a| a.movsxd(rcx, dword_ptr(rax + rcx * 4)));
        out.jump(Code::Jmp_rel8_64, found);
        out.bind(outside);
    }
}

/// Adds so many aligned 32-bit zeros at `label`, and gives their offset.
fn table(out: &mut Emitter, label: Label, words: u64) -> u32 {
    let from = out.offset().next_multiple_of(4);
    out.code.resize(from as usize, 0);
    out.bind(label);
    out.code.resize(from as usize + 4 * words as usize, 0);
    from
}

/// Puts the target's offset in `range` into `rcx`, or else jumps to the label that it returns.
fn check_range(out: &mut Emitter, scratch: Scratch, range: &Range<u64>) -> Label {
    let outside = out.label();
    let start = MemoryOperand::with_base_displ(Register::RIP, range.start as i64);
    out.instruction(Instruction::with2(Code::Lea_r64_m, Register::RAX, start));
    out.assemble(|a| {
        a.mov(rcx, scratch.slot(TARGET_SLOT))?;
        a.sub(rcx, rax)?;
        a.cmp(rcx, (range.end - range.start) as i32)
    });
    out.jump(Code::Jae_rel8_64, outside);
    outside
}

const BORROWED: [AsmRegister64; 3] = [rax, rcx, rdx];

/// Does what an indirect jump, a call or a `ret` does if `cases` or `directory` has its target,
/// and else falls through.
pub(super) fn write(
    out: &mut Emitter,
    scratch: Scratch,
    jump: &Instruction,
    cases: &[Lookup],
    directory: &Directory,
) {
    let (found, missing, return_address) = (out.label(), out.label(), out.label());
    scratch.move_stack(out, -1);
    for register in BORROWED {
        out.assemble(|a| a.mov(scratch.slot(spill_slot(register.into())), register));
    }
    out.instruction(load_target(jump, scratch.stack_room()));
    out.assemble(|a| {
        a.mov(scratch.slot(TARGET_SLOT), rcx)?;
        a.lahf()?;
        a.seto(al)?;
        a.mov(scratch.slot(FLAGS_SLOT), rax)
    });
    cases
        .iter()
        .for_each(|lookup| lookup.search(out, scratch, found));
    directory.search(out, scratch, found);
    restore(out, scratch);
    out.jump(Code::Jmp_rel32_64, missing);

    out.bind(found);
    out.assemble(|a| {
        a.add(rcx, rax)?;
        a.mov(scratch.slot(TARGET_SLOT), rcx)
    });
    restore(out, scratch);
    let growth = -jump.stack_pointer_increment();
    if growth > 0 {
        out.with_operand_at(return_address, |at| Instruction::with1(Code::Push_rm64, at));
    } else if growth < 0 {
        out.assemble(|a| a.lea(rsp, rsp - growth));
    }
    let moved = if scratch == Scratch::Stack {
        growth - STACK_ROOM
    } else {
        0
    };
    out.assemble(|a| a.jmp(scratch.slot(TARGET_SLOT) + moved));
    if growth > 0 {
        out.bind(return_address);
        out.pointer(FileAddress(jump.next_ip()));
    }
    out.bind(missing);
    out.point(FileAddress(jump.ip()));
}

fn restore(out: &mut Emitter, scratch: Scratch) {
    out.assemble(|a| {
        a.mov(rax, scratch.slot(FLAGS_SLOT))?;
        // Overflows exactly if `seto` gave 1.
        a.add(al, 127)?;
        a.sahf()?;
        let restore = |&r: &AsmRegister64| a.mov(r, scratch.slot(spill_slot(r.into())));
        BORROWED.iter().try_for_each(restore)
    });
    scratch.move_stack(out, 1);
}

/// Loads into `rcx` where `jump` goes.
fn load_target(jump: &Instruction, stack_moved: i32) -> Result<Instruction, IcedError> {
    let top = MemoryOperand::with_base_displ(Register::RSP, stack_moved.into());
    let popped = (jump.stack_pointer_increment() > 0).then_some(top);
    match popped.or(super::call::memory_operand(jump, stack_moved)) {
        Some(operand) => Instruction::with2(Code::Mov_r64_rm64, Register::RCX, operand),
        None => Instruction::with2(Code::Mov_r64_rm64, Register::RCX, jump.op0_register()),
    }
}

//! Takes a stopped thread out of a probe, so that a signal handler finds only the program's state.
//!
//! Code that uses [`super::Scratch::Segment`] follows four rules, so that reading it is enough to
//! undo it:
//! - It saves a register in [`spill_slot`] before it changes it.
//! - It takes effect with one store to a fixed GS address past the scratch area, and after that
//!   only restores registers.
//! - It jumps back only to a place at which the same registers were already saved.
//! - The one shared routine is entered with its return address in `rcx`, first saves that in
//!   [`RETURN_SLOT`], and may be abandoned at any instruction.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use libc::user_regs_struct;
use pathlode_binary::address::ProcessAddress;

use super::{Image, Placement};

/// The flags as `lahf` and `seto al` leave them in `rax`.
pub(super) const FLAGS_SLOT: u32 = 16 * 8;
pub(super) const TARGET_SLOT: u32 = FLAGS_SLOT + 8;
pub(crate) const RETURN_SLOT: u32 = TARGET_SLOT + 8;
pub(crate) const SCRATCH_SIZE: u32 = RETURN_SLOT + 8;

/// SF, ZF, AF, PF and CF.
const LAHF_FLAGS: u64 = 0xd5;
const OVERFLOW_BIT: u64 = 11;

pub(crate) fn spill_slot(register: Register) -> u32 {
    8 * register.number() as u32
}

impl Image {
    /// Moves `registers` back to the start of the probe that they are in, or on to its end if it
    /// has taken effect. `slot` reads the thread's scratch area.
    pub fn settle(
        &self,
        place: Placement,
        registers: &mut user_regs_struct,
        slot: impl Fn(u32) -> u64,
    ) {
        let Some(mut offset) = self.cache_offset(place, ProcessAddress(registers.rip)) else {
            return;
        };
        if offset < self.shared_size {
            let back = if offset == 0 {
                registers.rcx
            } else {
                slot(RETURN_SLOT)
            };
            self.undo(0, offset, registers, &slot);
            // The routine's system call must not be restarted from its caller.
            registers.orig_rax = u64::MAX;
            offset = back.wrapping_sub(place.cache.0) as u32;
        }
        let Some(start) = self.points.at_or_before(offset) else {
            return;
        };
        let took_effect = self.undo(start.offset(), offset, registers, &slot);
        let end = self.points.after(offset).filter(|_| took_effect);
        registers.rip = place.in_cache(end.unwrap_or(start).offset()).0;
    }

    /// Restores what the code between two offsets has changed, and says whether it took effect.
    fn undo(
        &self,
        from: u32,
        to: u32,
        registers: &mut user_regs_struct,
        slot: impl Fn(u32) -> u64,
    ) -> bool {
        let code = self
            .code
            .get(from as usize..to as usize)
            .unwrap_or_default();
        let mut took_effect = false;
        for instruction in Decoder::new(64, code, DecoderOptions::NONE) {
            registers.rsp = registers
                .rsp
                .wrapping_add_signed(-stack_change(&instruction));
            match stored_slot(&instruction) {
                Some(FLAGS_SLOT) => {
                    let saved = slot(FLAGS_SLOT);
                    registers.eflags &= !(LAHF_FLAGS | 1 << OVERFLOW_BIT);
                    registers.eflags |= saved >> 8 & LAHF_FLAGS | (saved & 1) << OVERFLOW_BIT;
                }
                Some(offset) if offset < FLAGS_SLOT => {
                    *spilled(registers, instruction.op1_register()) = slot(offset)
                }
                Some(offset) => took_effect |= offset >= SCRATCH_SIZE,
                None => {}
            }
        }
        took_effect
    }
}

fn stack_change(instruction: &Instruction) -> i64 {
    if instruction.mnemonic() == Mnemonic::Lea && instruction.op0_register() == Register::RSP {
        instruction.memory_displacement64() as i64
    } else {
        instruction.stack_pointer_increment().into()
    }
}

fn stored_slot(instruction: &Instruction) -> Option<u32> {
    let is_store =
        instruction.mnemonic() == Mnemonic::Mov && instruction.op0_kind() == OpKind::Memory;
    (is_store
        && instruction.segment_prefix() == Register::GS
        && instruction.memory_base() == Register::None)
        .then(|| instruction.memory_displacement32())
}

fn spilled(registers: &mut user_regs_struct, register: Register) -> &mut u64 {
    match register {
        Register::RAX => &mut registers.rax,
        Register::RCX => &mut registers.rcx,
        Register::RDX => &mut registers.rdx,
        Register::RSI => &mut registers.rsi,
        Register::RDI => &mut registers.rdi,
        Register::R10 => &mut registers.r10,
        Register::R11 => &mut registers.r11,
        other => unreachable!("no probe borrows {other:?}"),
    }
}

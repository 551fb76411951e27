//! Keeps a sanitizer's summary in a process that is no longer traced, as during a leak check.
//!
//! The hook then jumps to a routine that copies its argument to the thread's slot.

use std::io;

use iced_x86::code_asm::*;
use iced_x86::{Decoder, DecoderOptions};
use pathlode_binary::Code;
use pathlode_binary::address::ProcessAddress;

use super::slot::{SUMMARY, SUMMARY_SIZE};
use crate::process::Stopped;

/// More than the routine takes, and than the instructions that a jump displaces.
const ROOM: usize = 256;

/// Puts the routine into the process, and returns the jump to write over `hook` when the time comes.
/// There is none if the hook is too short for it.
pub(super) fn prepare(stopped: &mut Stopped, hook: ProcessAddress) -> io::Result<Option<Vec<u8>>> {
    let routine = stopped.map_near(hook.0..hook.0 + 1, ROOM as u64)?;
    let old = stopped.memory.read_some(hook, ROOM);
    let Ok(Some([code, jump])) = assemble(&old, hook.0, routine.0) else {
        return Ok(None);
    };
    stopped.memory.write(routine, &code)?;
    Ok(Some(jump))
}

fn assemble(old: &[u8], hook: u64, routine: u64) -> Result<Option<[Vec<u8>; 2]>, IcedError> {
    let mut a = CodeAssembler::new(64)?;
    a.jmp(routine)?;
    let jump = a.assemble(hook)?;
    a.reset();

    let (mut again, mut done) = (a.create_label(), a.create_label());
    a.xor(ecx, ecx)?;
    a.set_label(&mut again)?;
    a.mov(al, byte_ptr(rdi + rcx))?;
    a.mov(byte_ptr(rcx + SUMMARY).gs(), al)?;
    a.test(al, al)?;
    a.jz(done)?;
    a.inc(ecx)?;
    a.cmp(ecx, SUMMARY_SIZE)?;
    a.jb(again)?;
    a.set_label(&mut done)?;
    a.nop()?;
    let mut decoder = Decoder::with_ip(64, old, hook, DecoderOptions::NONE);
    while decoder.position() < jump.len() {
        let displaced = decoder.decode();
        if !Code::falls_through(&displaced) && decoder.position() < jump.len() {
            return Ok(None);
        }
        a.add_instruction(displaced)?;
    }
    a.jmp(decoder.ip())?;
    Ok(Some([a.assemble(routine)?, jump]))
}

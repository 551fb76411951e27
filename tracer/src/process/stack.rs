//! Lets the unwinder walk the stack of a traced thread.

use std::ops::Range;

use pathlode_binary::address::{Bias, FileAddress, ProcessAddress};
use pathlode_binary::{Elf, unwind};

use super::{Mapping, Registers};

/// The files whose code is mapped into a process, and a way to read a word of its memory.
pub struct Unwinder<W> {
    files: Vec<(Range<u64>, Bias, Elf)>,
    word: W,
}

impl<W: Fn(ProcessAddress) -> Option<u64>> Unwinder<W> {
    pub fn new(mappings: &[Mapping], word: W) -> Self {
        let open = |mapping: &Mapping| {
            let elf = Elf::open(&mapping.path).ok()?;
            Some((mapping.range.clone(), mapping.bias_of(&elf)?, elf))
        };
        let code = mappings.iter().filter(|mapping| mapping.executable);
        let files = code.filter_map(open).collect();
        Self { files, word }
    }

    /// Innermost first, each with the bias of its file.
    pub fn frames(&self, r: &Registers) -> impl Iterator<Item = (Bias, unwind::Frame<'_>)> {
        self.frames_from([
            r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11,
            r.r12, r.r13, r.r14, r.r15, r.rip,
        ])
    }

    /// The same from registers in DWARF's order.
    pub fn frames_from(
        &self,
        registers: unwind::Registers,
    ) -> impl Iterator<Item = (Bias, unwind::Frame<'_>)> {
        unwind::frames(self, registers).filter_map(|frame| {
            let file = self
                .files
                .iter()
                .find(|file| std::ptr::eq(&file.2, frame.elf))?;
            Some((file.1, frame))
        })
    }
}

impl<W: Fn(ProcessAddress) -> Option<u64>> unwind::AddressSpace for Unwinder<W> {
    fn word(&self, address: ProcessAddress) -> Option<u64> {
        (self.word)(address)
    }

    fn code(&self, address: ProcessAddress) -> Option<(&Elf, FileAddress)> {
        let (_, bias, elf) = self.files.iter().find(|file| file.0.contains(&address.0))?;
        Some((elf, bias.to_file(address)))
    }
}

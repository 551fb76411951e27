//! Finds the addresses inside functions that control may come to without a lookup: by a `ret`, or
//! from code that has not moved. A false find only costs a trampoline.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, Code, RelocationTarget};

/// For so many instructions after an address was taken, a constant may be added to it.
const LOOK_AHEAD: u32 = 8;

pub(super) struct Entrances<'a> {
    binary: &'a Binary,
    pub found: Vec<FileAddress>,
    /// The register that was last given an address of code, that address, and how long ago.
    latest: (Register, u64, u32),
}

impl<'a> Entrances<'a> {
    /// Starts with the pointers in the binary's data, but for jump tables, which have a lookup.
    pub(super) fn new(binary: &'a Binary) -> Self {
        let mut pointers = Vec::from_iter(binary.relocations().iter().filter_map(|relocation| {
            match relocation.target {
                RelocationTarget::Local(target) => Some(target.0),
                RelocationTarget::Symbol {
                    defined, addend, ..
                } => Some(defined?.0.wrapping_add_signed(addend)),
                _ => None,
            }
        }));
        let segments = binary
            .segments()
            .iter()
            .filter(|_| !binary.is_position_independent());
        for segment in segments {
            let bytes = binary.bytes_at(FileAddress(segment.address.0.next_multiple_of(8)));
            let words = bytes
                .as_chunks()
                .0
                .iter()
                .map(|word| u64::from_le_bytes(*word));
            pointers.extend(words.filter(|&word| is_code(binary, word)));
        }
        let function = |pointer: &u64| binary.function_at(FileAddress(*pointer));
        let runs = pointers.chunk_by(|a, b| function(a) == function(b));
        let found = runs.filter(|run| run.len() <= 2).flatten();
        Self {
            binary,
            found: found.copied().map(FileAddress).collect(),
            latest: (Register::None, 0, LOOK_AHEAD),
        }
    }

    /// Notes the address that the next instruction takes, or makes from one that was just taken.
    pub(super) fn scan(&mut self, instruction: &Instruction) {
        let (register, address, age) = self.latest;
        self.latest.2 = LOOK_AHEAD.min(age + 1);
        let holds = |other: Register| age < LOOK_AHEAD && other.full_register() == register;
        let is_absolute = !self.binary.is_position_independent();
        let (first, displacement) = (
            instruction.op0_register(),
            instruction.memory_displacement64(),
        );
        let constant = || instruction.try_immediate(instruction.op_count() - 1).ok();
        let taken = match instruction.mnemonic() {
            Mnemonic::Lea if holds(instruction.memory_base()) => {
                Some(address.wrapping_add(displacement))
            }
            Mnemonic::Lea if is_absolute || instruction.is_ip_rel_memory_operand() => {
                Some(displacement)
            }
            Mnemonic::Mov | Mnemonic::Push if is_absolute => constant(),
            Mnemonic::Add if holds(first) => constant().map(|more| address.wrapping_add(more)),
            Mnemonic::Inc if holds(first) => Some(address + 1),
            _ => None,
        };
        if let Some(taken) = taken.filter(|&taken| is_code(self.binary, taken)) {
            self.found.push(FileAddress(taken));
            if instruction.op0_kind() == OpKind::Register {
                self.latest = (first.full_register(), taken, 0);
            }
        }
    }

    /// Reads a stretch that stays where it is as if it were code, and notes the ways out of it.
    pub(super) fn scan_unmoved(&mut self, start: FileAddress, length: usize) {
        let bytes = &self.binary.bytes_at(start)[..length];
        let stretch = start.0..start.0 + length as u64;
        for instruction in Decoder::with_ip(64, bytes, start.0, DecoderOptions::NONE) {
            self.scan(&instruction);
            let is_padding = matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3);
            let next =
                (Code::falls_through(&instruction) && !is_padding).then(|| instruction.next_ip());
            let ways = Code::direct_target(&instruction)
                .into_iter()
                .chain(next.map(FileAddress));
            self.found
                .extend(ways.filter(|to| !stretch.contains(&to.0)));
        }
    }
}

fn is_code(binary: &Binary, address: u64) -> bool {
    let segment = binary.elf().segment_at(FileAddress(address));
    segment.is_some_and(|segment| segment.executable)
}

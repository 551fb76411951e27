//! What the dynamic loader writes into a program, and the PLT stubs that jump through it.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic};
use object::read::elf::SectionHeader;
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationFlags, elf,
};

use crate::Elf;
use crate::address::FileAddress;

/// Eight bytes at `address` that the loader fills, or a variable that it copies there.
#[derive(Clone, Debug)]
pub struct Relocation {
    pub address: FileAddress,
    pub target: RelocationTarget,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RelocationTarget {
    /// An address in this file.
    Local(FileAddress),
    /// The address of a symbol, which is at `defined` if this file has it.
    Symbol {
        name: String,
        addend: i64,
        defined: Option<FileAddress>,
    },
    /// Whatever the IFUNC resolver at this address returns.
    Resolver(FileAddress),
    /// A library's variable of this many bytes.
    Copy { name: String, size: u64 },
    /// Thread-local storage, and anything else whose value the file does not give.
    Other,
}

pub(super) fn read(elf: &Elf) -> Vec<Relocation> {
    let parsed = elf.parsed();
    let table = parsed.dynamic_symbol_table();
    let entries = parsed.dynamic_relocations().into_iter().flatten();
    let convert = |(address, entry): (u64, object::Relocation)| {
        let RelocationFlags::Elf { r_type } = entry.flags() else {
            return None;
        };
        let symbol = match entry.target() {
            object::RelocationTarget::Symbol(index) => table.as_ref()?.symbol_by_index(index).ok(),
            _ => None,
        };
        let addend = entry.addend();
        let target = match (r_type, symbol) {
            (elf::R_X86_64_RELATIVE, _) => RelocationTarget::Local(FileAddress(addend as u64)),
            (elf::R_X86_64_IRELATIVE, _) => RelocationTarget::Resolver(FileAddress(addend as u64)),
            (elf::R_X86_64_COPY, Some(symbol)) => RelocationTarget::Copy {
                name: symbol.name().ok()?.to_owned(),
                size: symbol.size(),
            },
            (elf::R_X86_64_64 | elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT, Some(symbol)) => {
                let defined = symbol
                    .is_definition()
                    .then(|| FileAddress(symbol.address()));
                RelocationTarget::Symbol {
                    name: symbol.name().ok()?.to_owned(),
                    addend,
                    defined,
                }
            }
            _ => RelocationTarget::Other,
        };
        Some(Relocation {
            address: FileAddress(address),
            target,
        })
    };
    let mut relocations: Vec<_> = entries.filter_map(convert).collect();
    // A packed relocation keeps its addend in the place that it applies to.
    let packed = parsed
        .elf_section_table()
        .iter()
        .filter_map(|section| section.relr(LittleEndian, parsed.data()).ok()?);
    relocations.extend(packed.flatten().map(FileAddress).filter_map(|address| {
        let target = FileAddress(u64::from_le_bytes(*elf.bytes_at(address).first_chunk()?));
        Some(Relocation {
            address,
            target: RelocationTarget::Local(target),
        })
    }));
    if table.is_none() {
        relocations.extend(static_resolvers(elf));
    }
    relocations.sort_by_key(|relocation| relocation.address);
    relocations
}

/// A static executable has no dynamic relocations, but its start-up code applies these itself.
fn static_resolvers(elf: &Elf) -> Vec<Relocation> {
    let parsed = elf.parsed();
    let sections = [".rela.plt", ".rela.iplt"].map(|name| parsed.section_by_name(name));
    let tables = sections
        .iter()
        .flatten()
        .filter_map(|section| section.data().ok());
    let entries = tables.flat_map(|bytes| bytes.as_chunks::<8>().0.as_chunks::<3>().0);
    let resolver = |entry: &[[u8; 8]; 3]| {
        const IRELATIVE: u64 = 37;
        let [address, kind, addend] = entry.map(u64::from_le_bytes);
        (kind == IRELATIVE).then_some(Relocation {
            address: FileAddress(address),
            target: RelocationTarget::Resolver(FileAddress(addend)),
        })
    };
    entries.filter_map(resolver).collect()
}

/// The address ranges of the sections that hold PLT stubs.
pub(super) fn stub_ranges(elf: &Elf) -> Vec<std::ops::Range<u64>> {
    let parsed = elf.parsed();
    let stubs = parsed
        .sections()
        .filter(|s| s.name().is_ok_and(|name| name.contains("plt")));
    let code = stubs.filter(|s| s.kind() == object::SectionKind::Text);
    code.map(|s| s.address()..s.address().saturating_add(s.size()))
        .collect()
}

/// The GOT slot that the PLT stub at `address` jumps through.
pub(super) fn slot_of_stub(elf: &Elf, address: FileAddress) -> Option<FileAddress> {
    let decoder = Decoder::with_ip(64, elf.bytes_at(address), address.0, DecoderOptions::NONE);
    // mold's stubs load the relocation's index before they jump.
    let lead_in = |m| matches!(m, Mnemonic::Endbr64 | Mnemonic::Mov);
    let jump = decoder
        .into_iter()
        .take(3)
        .find(|i| !lead_in(i.mnemonic()))?;
    (jump.flow_control() == FlowControl::IndirectBranch && jump.is_ip_rel_memory_operand())
        .then(|| FileAddress(jump.ip_rel_memory_address()))
}

/// The names of the symbols that have a PLT stub.
pub(super) fn called_symbols(elf: &Elf) -> rustc_hash::FxHashSet<String> {
    let parsed = elf.parsed();
    let name = |(_, entry): (u64, object::Relocation)| match (entry.flags(), entry.target()) {
        (
            RelocationFlags::Elf {
                r_type: elf::R_X86_64_JUMP_SLOT,
            },
            object::RelocationTarget::Symbol(index),
        ) => {
            let symbol = parsed.dynamic_symbol_table()?.symbol_by_index(index).ok()?;
            Some(symbol.name().ok()?.to_owned())
        }
        _ => None,
    };
    parsed
        .dynamic_relocations()
        .into_iter()
        .flatten()
        .filter_map(name)
        .collect()
}

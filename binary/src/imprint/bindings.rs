//! The versions of symbols, and the relocations that hold no address.

use object::{Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, elf};
use rustc_hash::FxHashMap;

use super::Digest;
use crate::Elf;
use crate::libraries::imports;

/// What [`crate::Relocation`] leaves out.
pub(super) struct Bindings<'a> {
    versions: FxHashMap<&'a str, &'a [u8]>,
    /// By address.
    others: FxHashMap<u64, Digest>,
}

impl<'a> Bindings<'a> {
    pub(super) fn read(file: &'a Elf) -> Self {
        let parsed = file.parsed();
        let (table, mut others) = (parsed.dynamic_symbol_table(), FxHashMap::default());
        for (address, entry) in parsed.dynamic_relocations().into_iter().flatten() {
            if let RelocationFlags::Elf { r_type } = entry.flags()
                && r_type != elf::R_X86_64_RELATIVE
            {
                let name = match (entry.target(), &table) {
                    (object::RelocationTarget::Symbol(index), Some(table)) => {
                        table.symbol_by_index(index).and_then(|it| it.name()).ok()
                    }
                    _ => None,
                };
                let digest = Digest::of(name.unwrap_or("")).and(r_type.0);
                others.insert(address, digest.and(entry.addend() as u64));
            }
        }
        let versions = imports(file).into_iter().map(|it| (it.name, it.version));
        Self {
            versions: versions.collect(),
            others,
        }
    }

    pub(super) fn version(&self, name: &str) -> &'a [u8] {
        self.versions.get(name).copied().unwrap_or_default()
    }

    pub(super) fn other(&self, address: u64) -> Digest {
        self.others.get(&address).copied().unwrap_or_default()
    }
}

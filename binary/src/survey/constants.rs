//! Which of the data that the loader protects after relocating is what the file says it is.

use std::ops::Range;

use object::{Object, ObjectSection, ObjectSymbol, elf};

use crate::address::FileAddress;
use crate::{Binary, RelocationTarget};

const PAGE: u64 = 4096;

pub struct Constants {
    /// What the compiler made constant.
    data: Vec<Range<u64>>,
    /// The GOT, where the loader also keeps things of its own.
    slots: Vec<Range<u64>>,
}

impl Constants {
    pub(super) fn of(binary: &Binary) -> Self {
        let parsed = binary.elf().parsed();
        let relro = binary.elf().relro();
        // Only whole pages are protected.
        let protected = |prefix: &str| {
            let named = parsed
                .sections()
                .filter(|s| s.name().is_ok_and(|name| name.starts_with(prefix)));
            let clipped = named.map(|section| {
                let end = section.address().saturating_add(section.size());
                section.address().max(relro.start)..end.min(relro.end / PAGE * PAGE)
            });
            clipped.collect()
        };
        // The start-up code of a static program, and an ifunc's resolver, run before the protection.
        let is_static = binary.elf().interpreter().is_none() && !binary.elf().is_library();
        let has_resolver = (binary.relocations().iter())
            .any(|relocation| matches!(relocation.target, RelocationTarget::Resolver(_)))
            || (parsed.dynamic_symbols())
                .any(|s| !s.is_undefined() && s.elf_symbol().st_type() == elf::STT_GNU_IFUNC);
        Self {
            data: if is_static || has_resolver {
                Vec::new()
            } else {
                protected(".data.rel.ro")
            },
            slots: protected(".got"),
        }
    }

    pub fn is_data(&self, bytes: &Range<u64>) -> bool {
        covers(&self.data, bytes)
    }

    /// Whether these bytes are a slot of the GOT that one relocation fills.
    pub fn is_slot(&self, binary: &Binary, bytes: &Range<u64>) -> bool {
        covers(&self.slots, bytes)
            && bytes.end - bytes.start <= 8
            && binary.relocation_at(FileAddress(bytes.start)).is_some()
    }
}

fn covers(ranges: &[Range<u64>], bytes: &Range<u64>) -> bool {
    (ranges.iter()).any(|range| range.contains(&bytes.start) && bytes.end <= range.end)
}

//! The bytes by which one build of a file is told from another.

use object::{Object, ObjectSection, SectionKind, elf};

use crate::Elf;

impl Elf {
    /// The code and data that the loader maps. The build id, which also depends on the debug
    /// information and so on the build's folder, is left out.
    pub fn loaded_sections(&self) -> Vec<&[u8]> {
        let parsed = self.parsed();
        let loaded = parsed.sections().filter(|section| {
            let flags = section
                .elf_section_header()
                .sh_flags
                .get(object::LittleEndian);
            flags.contains(elf::SHF_ALLOC) && section.kind() != SectionKind::Note
        });
        loaded.filter_map(|section| section.data().ok()).collect()
    }
}

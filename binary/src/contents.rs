//! What the sections of a file say of its build.

use object::{Object, ObjectSection, SectionKind, elf};

use crate::Elf;

impl Elf {
    /// Whether `dwz -m` has moved part of its debug information into a file that several share.
    pub(crate) fn has_supplement(&self) -> bool {
        let parsed = self.parsed();
        [".gnu_debugaltlink", ".debug_sup"]
            .iter()
            .any(|name| parsed.section_by_name(name).is_some())
    }

    /// Where its strings are.
    pub fn constant_data(&self) -> Vec<&[u8]> {
        let parsed = self.parsed();
        let is_data = |name: &str| name.starts_with(".rodata") || name.starts_with(".data");
        let sections = parsed.sections().filter(|it| it.name().is_ok_and(is_data));
        sections.filter_map(|section| section.data().ok()).collect()
    }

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

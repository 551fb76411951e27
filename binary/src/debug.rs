//! Finds a program's DWARF sections, in the file itself or in a separate debug file.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection};

use crate::{BinaryError, DwarfReader, Elf};

/// Where distributions install debug files; see "Separate Debug Files" in the GDB manual.
const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";

pub(super) struct DebugInfo {
    separate: Option<Elf>,
    sections: gimli::DwarfSections<Section>,
}

enum Section {
    InFile(Range<usize>),
    Decompressed(Vec<u8>),
}

impl DebugInfo {
    pub(crate) fn load(elf: &Elf) -> Result<Self, BinaryError> {
        let separate = if has_lines(elf) {
            None
        } else {
            Some(find_separate(elf)?)
        };
        let file = separate.as_ref().unwrap_or(elf);
        let parsed = file.parsed();
        let sections = gimli::DwarfSections::load(|id| {
            let Some(section) = parsed.section_by_name(id.name()) else {
                return Ok(Section::InFile(0..0));
            };
            section.uncompressed_data().map(|data| match data {
                Cow::Owned(bytes) => Section::Decompressed(bytes),
                Cow::Borrowed(bytes) => {
                    let start = section.file_range().map_or(0, |(start, _)| start as usize);
                    Section::InFile(start..start + bytes.len())
                }
            })
        });
        let sections = sections.map_err(|cause| file.damaged(cause))?;
        Ok(Self { separate, sections })
    }

    /// The file that holds the sections and the full symbol table.
    pub(crate) fn file<'a>(&'a self, elf: &'a Elf) -> &'a Elf {
        self.separate.as_ref().unwrap_or(elf)
    }

    pub(crate) fn dwarf<'a>(&'a self, elf: &'a Elf) -> gimli::Dwarf<DwarfReader<'a>> {
        self.sections.borrow(|section| {
            let bytes = match section {
                Section::InFile(range) => &self.file(elf).bytes()[range.clone()],
                Section::Decompressed(bytes) => bytes,
            };
            DwarfReader::new(bytes, gimli::LittleEndian)
        })
    }
}

fn has_lines(elf: &Elf) -> bool {
    elf.parsed().section_by_name(".debug_line").is_some()
}

fn find_separate(elf: &Elf) -> Result<Elf, BinaryError> {
    let parsed = elf.parsed();
    let build_id = parsed.build_id().ok().flatten();
    let link = parsed.gnu_debuglink().ok().flatten();
    let belongs = |file: &Elf| match (build_id, link) {
        (Some(id), _) => file.parsed().build_id() == Ok(Some(id)),
        (None, link) => link.is_some_and(|(_, crc)| crc32fast::hash(file.bytes()) == crc),
    };
    let name = link.map(|(name, _)| Path::new(OsStr::from_bytes(name)));
    let by_link = name
        .into_iter()
        .flat_map(|name| linked_paths(elf.path(), name));
    by_link
        .chain(build_id.and_then(build_id_path))
        .filter_map(|path| Elf::open(&path).ok())
        .find(|file| has_lines(file) && belongs(file))
        .ok_or_else(|| match name {
            Some(name) => BinaryError::DebugFileMissing {
                path: elf.path().to_owned(),
                name: name.display().to_string(),
            },
            None => BinaryError::NoDebugInfo(elf.path().to_owned()),
        })
}

fn linked_paths(program: &Path, name: &Path) -> [PathBuf; 3] {
    let mut folder = program
        .canonicalize()
        .unwrap_or_else(|_| program.to_owned());
    folder.pop();
    let mirrored = Path::new(SYSTEM_DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(&folder));
    [
        folder.join(name),
        folder.join(".debug").join(name),
        mirrored.join(name),
    ]
}

fn build_id_path(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("{SYSTEM_DEBUG_FOLDER}/.build-id/{first:02x}/{rest}.debug").into())
}

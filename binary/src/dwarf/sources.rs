//! The files from which a binary was built.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::DwarfReader;

#[derive(Default)]
pub struct Sources {
    /// Those that the compiler was given.
    pub units: Vec<PathBuf>,
    /// The folders of the headers that declare something which they use.
    pub header_folders: BTreeSet<PathBuf>,
}

impl Sources {
    pub fn of(dwarf: &gimli::Dwarf<DwarfReader>) -> Self {
        let (mut sources, mut headers) = (Self::default(), dwarf.units());
        for unit in std::iter::from_fn(|| dwarf.unit(headers.next().ok()??).ok()) {
            sources.units.extend(unit_file(&unit));
            let Some(header) = unit.line_program.as_ref().map(|lines| lines.header()) else {
                continue;
            };
            let text = |value| dwarf.attr_string(&unit, value).ok().map(path);
            for file in header.file_names() {
                let folder = file.directory(header).and_then(text).unwrap_or_default();
                let name = text(file.path_name()).unwrap_or_default();
                let mut file = (unit.comp_dir.map(path).unwrap_or_default())
                    .join(folder)
                    .join(name);
                if file.extension().is_some_and(|it| it == "h") && file.pop() {
                    sources.header_folders.insert(file.components().collect());
                }
            }
        }
        sources
    }
}

pub(super) fn unit_file(unit: &gimli::Unit<DwarfReader>) -> Option<PathBuf> {
    Some((unit.comp_dir.map(path).unwrap_or_default()).join(path(unit.name?)))
}

fn path(bytes: DwarfReader) -> PathBuf {
    Path::new(OsStr::from_bytes(bytes.slice())).to_owned()
}

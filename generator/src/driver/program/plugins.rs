//! The libraries that a program opens by itself.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathlode_binary::{Binary, real_path};
use pathlode_tracer::format::{Input, InputKind};

use super::binaries::Binaries;
use crate::Result;
use crate::subjects::program::{Part, ProgramInput, Scout};

const LOADERS: [&str; 5] = [
    "dlopen",
    "dlmopen",
    "lt_dlopen",
    "lt_dlopenext",
    "g_module_open",
];
/// So many of the first inputs are surveyed.
const SURVEYED: usize = 8;

pub(super) fn may_open(linked: &[Arc<Binary>]) -> bool {
    // A sanitizer that is linked in defines its own.
    let imports =
        |it: &Arc<Binary>, name| it.elf().mentions(&[name]) && it.elf().exported(name).is_none();
    linked
        .iter()
        .any(|it| LOADERS.into_iter().any(|name| imports(it, name)))
}

/// Those that recorded runs have `loaded`, that the `inputs` load now, and that the code names. An
/// input that loads a copy of one gets a link to it instead, so that its tests are of the real one.
pub(super) fn find(
    linked: &[Arc<Binary>],
    (mut scout, mut inputs): (Option<Scout>, Vec<&mut ProgramInput>),
    loaded: &[PathBuf],
    binaries: &mut Binaries,
) -> Result<Vec<Arc<Binary>>> {
    let mut paths = loaded.to_vec();
    if let Some(scout) = &mut scout {
        for input in inputs.iter().take(SURVEYED) {
            for path in scout.survey(input)?.loaded {
                let copy = input.parts.iter().find(|it| it.path() == path);
                let is_it = |it: &&PathBuf| {
                    copy.is_some_and(|copy| std::fs::read(it).is_ok_and(|it| it == *copy.bytes))
                };
                paths.extend(binaries.originals.iter().find(is_it).cloned());
                paths.extend(path.is_absolute().then_some(path));
            }
        }
        paths.extend(linked.iter().flat_map(|it| named_in(it)));
        paths.extend(
            binaries
                .late
                .iter()
                .flat_map(|it| with_siblings(it, linked)),
        );
    }
    let mut opened = Vec::<Arc<Binary>>::new();
    for library in paths.iter().filter_map(|it| binaries.library(it)) {
        if !linked
            .iter()
            .chain(&opened)
            .any(|it| Arc::ptr_eq(it, &library))
        {
            opened.push(library);
        }
    }
    for part in inputs.iter_mut().flat_map(|it| &mut it.parts) {
        let is_copy = |it: &&Arc<Binary>| {
            part.about.kind == InputKind::File && it.elf().bytes() == *part.bytes
        };
        if let Some(library) = opened.iter().find(is_copy) {
            let [program, library] = [&linked[0], library].map(|it| real_path(it.path()));
            *part = Part::new(Input::link_beside(part.path(), &program, &library));
        }
    }
    Ok(opened)
}

/// The files that a string in `binary` may mean as a library.
fn named_in(binary: &Binary) -> Vec<PathBuf> {
    let strings = binary.elf().loaded_sections().into_iter();
    let names = strings
        .flat_map(|it| it.split(|&byte| byte == 0))
        .filter(|it| it.ends_with(b".so"));
    let (folders, mut paths) = (binary.elf().library_folders(), Vec::new());
    for name in names.map(|it| Path::new(std::ffi::OsStr::from_bytes(it))) {
        match name.parent() == Some(Path::new("")) {
            true => paths.extend(
                folders
                    .iter()
                    .map(|it| it.join(name))
                    .find(|it| it.is_file()),
            ),
            false => paths.extend(name.is_absolute().then(|| name.to_owned())),
        }
    }
    paths
}

/// Which plugin is opened depends on the input, so the others in a folder of their own may be too.
fn with_siblings(plugin: &Path, linked: &[Arc<Binary>]) -> Vec<PathBuf> {
    let is_apart = |it: &&Path| {
        linked
            .iter()
            .all(|other| real_path(other.path()).parent() != Some(it))
    };
    let entries = plugin
        .parent()
        .filter(is_apart)
        .into_iter()
        .flat_map(std::fs::read_dir)
        .flatten();
    let mut paths = Vec::from_iter(entries.flatten().map(|it| it.path()));
    paths.retain(|it| it.extension() == plugin.extension());
    paths.sort();
    paths.push(plugin.to_owned());
    paths
}

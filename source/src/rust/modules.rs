//! Finds the other files of a Rust crate, through its `mod` items.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::File;
use super::model::Module;
use crate::text::Text;

/// The file of a module that `parent` declares, if only one can be meant.
pub(super) fn child(parent: &Path, module: &Module) -> Option<PathBuf> {
    let mut folders = vec![parent.parent()?.to_owned()];
    if !parent.ends_with("mod.rs") {
        // Nothing says whether the parent is the root of its crate.
        folders.push(parent.with_extension(""));
    }
    let stems = folders
        .into_iter()
        .map(|it| it.join(PathBuf::from_iter(&module.path)));
    let files = stems.flat_map(|stem| [stem.with_extension("rs"), stem.join("mod.rs")]);
    let mut files = Vec::from_iter(files.filter(|it| it.is_file() && it != parent));
    files.pop().filter(|_| files.is_empty())
}

/// Whether a file may have a `mod name;`, which spares most files the parsing.
pub(super) fn are_declared(text: &Text) -> bool {
    text.lines()
        .any(|(_, line)| line.contains("mod ") && line.contains(';'))
}

/// The one file that declares `file` as a module.
pub(super) fn parent(file: &Path, parse: &dyn Fn(&Path) -> Option<Arc<File>>) -> Option<PathBuf> {
    let mut parents = possible_parents(file);
    parents.retain(|parent| {
        let parsed = parse(parent);
        let mut modules = parsed.iter().flat_map(|it| &it.parsed.modules);
        modules.any(|it| child(parent, it).as_deref() == Some(file))
    });
    parents.pop().filter(|_| parents.is_empty())
}

fn possible_parents(file: &Path) -> Vec<PathBuf> {
    let module = if file.ends_with("mod.rs") {
        file.parent()
    } else {
        Some(file)
    };
    let Some(folder) = module.and_then(Path::parent) else {
        return Vec::new();
    };
    let inside = ["lib.rs", "main.rs", "mod.rs"].map(|name| folder.join(name));
    let all = inside.into_iter().chain([folder.with_extension("rs")]);
    all.filter(|it| it != file && it.is_file()).collect()
}

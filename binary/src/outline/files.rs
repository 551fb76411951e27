//! Finds a binary's source files, and notes what they held.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::model::{Content, FileFacts};
use crate::path::Spelling;
use crate::{Binary, is_toolchain_file, resolve};

/// The folder that Bazel's compilers give as their own.
const BAZEL_FOLDER: &str = "/proc/self/cwd";

/// Where the file or folder is that DWARF calls `path`, and that the compiler opened as `name`.
///
/// A prefix map or Bazel leaves paths that are relative to some root. That is looked for among the
/// folders around `binary`, and then in the current one.
pub fn locate(path: &Path, name: &Path, binary: &Path) -> Option<PathBuf> {
    let relative = path.strip_prefix(BAZEL_FOLDER).unwrap_or(path);
    if relative.is_absolute() {
        return relative.exists().then(|| relative.to_owned());
    }
    let here = std::env::current_dir().unwrap_or_default();
    let binary = resolve(&here.join(binary));
    let roots = Vec::from_iter(binary.ancestors().skip(1).chain([&*here]));
    let paths = [relative, name].into_iter().filter(|it| it.is_relative());
    let mut candidates = paths.flat_map(|path| roots.iter().map(move |root| root.join(path)));
    candidates.find(|it| it.exists()).map(|it| resolve(&it))
}

pub(super) fn facts(binary: &Binary, further: &[Spelling]) -> Vec<FileFacts> {
    let modified = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
    let built = modified(binary.path());
    let spellings = binary.lines.spellings().par_iter().chain(further);
    let facts = spellings.map(|spelling| {
        let stated = spelling.path();
        let is_own = !is_toolchain_file(&stated.to_string_lossy());
        let found = is_own.then(|| locate(&stated, &spelling.name, binary.path()));
        let found = found.flatten();
        let on_disk = |path: &PathBuf| {
            let digest = md5::compute(path.is_file().then(|| fs::read(path).ok())??).0;
            Some(match modified(path)? <= built? {
                true => Content::Md5(digest),
                false => Content::Later(digest),
            })
        };
        let vouched = spelling.md5.filter(|_| is_own).map(Content::Md5);
        let content = vouched.or_else(|| on_disk(found.as_ref()?));
        FileFacts {
            path: found.unwrap_or(stated).to_string_lossy().into_owned(),
            name: spelling.name.to_string_lossy().into_owned(),
            content: content.unwrap_or(Content::Unknown),
        }
    });
    facts.collect()
}

pub(super) fn folders(binary: &Binary, stated: BTreeSet<(PathBuf, PathBuf)>) -> Vec<String> {
    let found = stated.into_iter().map(|(folder, name)| {
        let path = resolve(&folder.join(&name));
        let path = locate(&path, &name, binary.path()).unwrap_or(path);
        path.to_string_lossy().into_owned()
    });
    Vec::from_iter(BTreeSet::from_iter(found))
}

//! Moves staged results over earlier ones, around the user's files.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::manifest::Manifest;
use super::{OutputError, at};

pub(super) fn replace(staging: &Path, folder: &Path, command: &str) -> Result<(), OutputError> {
    let old = Manifest::read(folder, command)?;
    let mut new = Manifest::new(command);
    for (path, is_folder) in list(staging, |_, _| true)? {
        check_free(folder, &path, is_folder, &old)?;
        new.add(&path, is_folder);
    }
    // If we are killed half way, every file of either set is still known to be ours.
    old.union(&new).write(staging, folder)?;
    let earlier = list(folder, |path, is_folder| old.has(path, is_folder))?;
    for (path, is_folder) in earlier.iter().rev() {
        let place = folder.join(path);
        match (new.has(path, *is_folder), is_folder) {
            (true, _) => {}
            (false, false) => fs::remove_file(&place).map_err(at(&place))?,
            // It stays if the user has put something in it.
            (false, true) => drop(fs::remove_dir(&place)),
        }
    }
    move_contents(staging, folder).map_err(at(folder))?;
    new.write(staging, folder)
}

/// Fails if writing a file or folder at `path` would take the place of something of the user's.
pub(super) fn check_free(
    folder: &Path,
    path: &Path,
    is_folder: bool,
    written: &Manifest,
) -> Result<(), OutputError> {
    let place = folder.join(path);
    match place.symlink_metadata() {
        Ok(old) if !(written.has(path, old.is_dir()) || old.is_dir() && is_folder) => {
            Err(OutputError::InTheWay {
                path: place,
                command: written.command.clone(),
            })
        }
        _ => Ok(()),
    }
}

/// The `wanted` paths beneath `root`, each with whether it is a folder, parents first.
fn list(
    root: &Path,
    wanted: impl Fn(&Path, bool) -> bool,
) -> Result<Vec<(PathBuf, bool)>, OutputError> {
    let mut found = Vec::new();
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        for (name, is_folder) in children(&root.join(&folder)).map_err(at(root))? {
            let path = folder.join(name);
            if wanted(&path, is_folder) {
                folders.extend(is_folder.then(|| path.clone()));
                found.push((path, is_folder));
            }
        }
    }
    Ok(found)
}

/// Folders come first, so that a table arrives after the files that it names.
fn children(folder: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
    let mut children = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        children.push((entry.file_name().into(), entry.file_type()?.is_dir()));
    }
    children.sort_by_key(|&(_, is_folder)| !is_folder);
    Ok(children)
}

fn move_contents(from: &Path, to: &Path) -> io::Result<()> {
    for (name, is_folder) in children(from)? {
        let (from, to) = (from.join(&name), to.join(&name));
        if is_folder && to.is_dir() {
            let staged = from.metadata()?;
            move_contents(&from, &to)?;
            // Only its owner may do this, and the folder may be shared with others.
            let _ = fs::set_permissions(&to, staged.permissions());
            let _ = File::open(&to)?.set_modified(staged.modified()?);
        } else {
            fs::rename(from, to)?;
        }
    }
    Ok(())
}

//! Moves a test's files between disk and memory, with their modes and times.

use std::collections::HashSet;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use super::error::{SuiteError, reading, writing};
use crate::format::{Input, InputKind};
use crate::path::as_path;

/// The most that a test's folder may hold. It is half of what the sandbox allows.
const MAX_BYTES: u64 = 512 << 20;
const MAX_FILES: usize = 100_000;

/// Git keeps no empty folder, so a stored one holds this file, which its copies lack.
const PLACEHOLDER: &str = ".pathlode-keep";

/// A link that each copy gets to the folder of its program, if another link leads through it.
pub(super) const ORIGIN: &str = ".pathlode-origin";

pub(super) fn link_origin(inputs: &[Input], root: &Path, program: &Path) -> Result<(), SuiteError> {
    let leads_there = |it: &Input| {
        it.kind == InputKind::Symlink && as_path(&it.bytes).iter().any(|it| it == ORIGIN)
    };
    if !inputs.iter().any(leads_there) {
        return Ok(());
    }
    let link = || {
        symlink(
            program.canonicalize()?.with_file_name(""),
            root.join(ORIGIN),
        )
    };
    link().map_err(writing(&root.join(ORIGIN)))
}

pub(super) fn read_stdin(path: &Path, kind: InputKind) -> Result<Input, SuiteError> {
    let read = || {
        let input = describe(PathBuf::new(), kind, &path.metadata()?)?;
        Ok(Input {
            bytes: fs::read(path)?,
            ..input
        })
    };
    read().map_err(reading(path))
}

/// Everything beneath `root`, in order of path.
pub(super) fn read_folder(root: &Path) -> Result<Vec<Input>, SuiteError> {
    let mut inputs = list(root)?;
    for input in &mut inputs {
        let path = root.join(&input.path);
        let content = match input.kind {
            InputKind::File => fs::read(&path),
            InputKind::Symlink => path
                .read_link()
                .map(|target| target.into_os_string().into_vec()),
            _ => continue,
        };
        input.bytes = content.map_err(reading(&path))?;
    }
    Ok(inputs)
}

pub(super) fn list(root: &Path) -> Result<Vec<Input>, SuiteError> {
    let (mut inputs, mut size) = (Vec::new(), 0);
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let place = root.join(&folder);
        for entry in fs::read_dir(&place).map_err(reading(&place))? {
            let entry = entry.map_err(reading(&place))?;
            if entry.file_name() == PLACEHOLDER || entry.file_name() == ORIGIN {
                continue;
            }
            let (input, length) =
                describe_entry(&folder, &entry).map_err(reading(&entry.path()))?;
            folders.extend((input.kind == InputKind::Folder).then(|| input.path.clone()));
            inputs.push(input);
            size += length;
            if size > MAX_BYTES || inputs.len() > MAX_FILES {
                return Err(reading(root)(io::Error::new(
                    ErrorKind::FileTooLarge,
                    format!(
                        "it holds more than {} MiB or {MAX_FILES} files, too much to copy for each \
                     run: give the test a `dir` with only what it needs",
                        MAX_BYTES >> 20
                    ),
                )));
            }
        }
    }
    inputs.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(inputs)
}

fn describe_entry(folder: &Path, entry: &fs::DirEntry) -> io::Result<(Input, u64)> {
    let metadata = entry.metadata()?;
    let (kind, length) = match metadata.file_type() {
        kind if kind.is_file() => (InputKind::File, metadata.len()),
        kind if kind.is_dir() => (InputKind::Folder, 0),
        kind if kind.is_symlink() => (InputKind::Symlink, 0),
        _ => {
            return Err(io::Error::new(
                ErrorKind::Unsupported,
                "a pipe, socket or device cannot be copied: remove it",
            ));
        }
    };
    Ok((
        describe(folder.join(entry.file_name()), kind, &metadata)?,
        length,
    ))
}

fn describe(path: PathBuf, kind: InputKind, metadata: &Metadata) -> io::Result<Input> {
    Ok(Input {
        kind,
        path,
        mode: metadata.permissions().mode() & 0o7777,
        modified: metadata.modified()?,
        bytes: Vec::new(),
    })
}

/// Inputs may come from someone else's trace, so nothing is written through a link or a `..`.
pub(super) fn write_folder(inputs: &[Input], root: &Path) -> Result<(), SuiteError> {
    fs::create_dir_all(root).map_err(writing(root))?;
    let mut made = HashSet::new();
    for input in inputs {
        let path = root.join(&input.path);
        let mut write = || match input.kind {
            InputKind::Folder => make_folders(root, &input.path, &mut made),
            kind => {
                make_folders(root, input.path.parent().unwrap_or(&input.path), &mut made)?;
                match kind {
                    InputKind::Symlink => symlink(as_path(&input.bytes), &path),
                    _ => write_file(input, &path),
                }
            }
        };
        write().map_err(writing(&path))?;
    }
    // Filling a folder changes its time, so folders are stamped last.
    for folder in inputs
        .iter()
        .filter(|input| input.kind == InputKind::Folder)
    {
        let path = root.join(&folder.path);
        let stamped = File::open(&path).and_then(|handle| stamp(&handle, folder, 0o700));
        stamped.map_err(writing(&path))?;
    }
    Ok(())
}

/// Puts a placeholder into each folder that [`write_folder`] left empty.
pub(super) fn keep_empty_folders(inputs: &[Input], root: &Path) -> Result<(), SuiteError> {
    let top = Input::folder(Path::new(""));
    for folder in inputs
        .iter()
        .chain([&top])
        .filter(|input| input.kind == InputKind::Folder)
    {
        let path = root.join(&folder.path);
        let keep = || {
            if fs::read_dir(&path)?.next().is_none() {
                File::create_new(path.join(PLACEHOLDER))?;
                File::open(&path)?.set_modified(folder.modified)?;
            }
            Ok(())
        };
        keep().map_err(writing(&path))?;
    }
    Ok(())
}

fn make_folders(root: &Path, path: &Path, made: &mut HashSet<PathBuf>) -> io::Result<()> {
    let mut folder = root.to_owned();
    for component in path.components().filter(|&part| part != Component::CurDir) {
        let Component::Normal(name) = component else {
            return Err(io::Error::new(
                ErrorKind::InvalidInput,
                "it lies outside the test's folder",
            ));
        };
        folder.push(name);
        if made.insert(folder.clone()) {
            fs::create_dir(&folder)?;
        }
    }
    Ok(())
}

pub(super) fn write_file(input: &Input, path: &Path) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    file.write_all(&input.bytes)?;
    stamp(&file, input, 0o400)
}

/// The owner keeps the `needed` rights, or the copy could not be copied or removed in its turn.
/// The copy belongs to us, so it must not run as its owner.
fn stamp(file: &File, input: &Input, needed: u32) -> io::Result<()> {
    file.set_modified(input.modified)?;
    file.set_permissions(Permissions::from_mode(input.mode & 0o1777 | needed))
}

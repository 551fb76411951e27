//! The files of a corpus, each of which is the input of one run.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, bail};
use pathlode_tracer::format::number_repeats;
use pathlode_tracer::suite::named_paths;

const PLACEHOLDER: &[u8] = b"@@";

pub(super) struct CorpusFile {
    /// Its path within the corpus.
    pub name: String,
    path: PathBuf,
    arguments: Arc<[OsString]>,
}

/// Every file in `folder` and beneath it, in name order. Fuzzers keep their own state in hidden
/// folders, which are left out.
pub(super) fn list(folder: &Path, arguments: &[OsString]) -> anyhow::Result<Vec<CorpusFile>> {
    let arguments: Arc<[OsString]> = arguments.into();
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(current) = folders.pop() {
        let unreadable = || format!("cannot list the corpus {}", current.display());
        for entry in fs::read_dir(&current).with_context(unreadable)? {
            let entry = entry.with_context(unreadable)?;
            let path = entry.path();
            if path.is_file() {
                let name = path.strip_prefix(folder)?.to_string_lossy().into_owned();
                files.push(CorpusFile {
                    name,
                    path,
                    arguments: arguments.clone(),
                });
            } else if entry.file_type()?.is_dir() && !entry.file_name().as_bytes().starts_with(b".")
            {
                folders.push(path);
            }
        }
    }
    if files.is_empty() {
        bail!(
            "the corpus {} holds no files; put one input in each file",
            folder.display()
        );
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    number_repeats(files.iter_mut().map(|file| &mut file.name));
    Ok(files)
}

impl CorpusFile {
    /// Makes `command` run in the empty folder `scratch`, on a copy of the file.
    pub fn set_up(&self, command: &mut Command, scratch: &Path) -> anyhow::Result<()> {
        let file_name = self.path.file_name().unwrap_or_default();
        let copy = scratch.join(file_name);
        let copied = fs::copy(&self.path, &copy)
            .and_then(|_| File::open(&copy))
            .and_then(|file| {
                file.set_modified(self.path.metadata()?.modified()?)?;
                Ok(file)
            });
        let copied = copied.with_context(|| format!("cannot copy {}", self.path.display()))?;

        // A name must not pass for an option.
        let is_plain = file_name
            .as_bytes()
            .first()
            .is_some_and(u8::is_ascii_alphanumeric);
        let name = Path::new(if is_plain { "" } else { "." }).join(file_name);
        let mut is_named = false;
        for argument in self.arguments.iter() {
            match substitute(argument, name.as_os_str()) {
                Some(with_name) => {
                    is_named = true;
                    command.arg(with_name)
                }
                None => command.arg(bring_along(argument, scratch)?),
            };
        }
        command.stdin(if is_named {
            Stdio::null()
        } else {
            copied.into()
        });
        command.current_dir(scratch).env("PWD", scratch);
        Ok(())
    }
}

fn substitute(argument: &OsStr, name: &OsStr) -> Option<OsString> {
    let bytes = argument.as_bytes();
    let at = bytes
        .windows(PLACEHOLDER.len())
        .position(|part| part == PLACEHOLDER)?;
    Some(OsString::from_vec(
        [
            &bytes[..at],
            name.as_bytes(),
            &bytes[at + PLACEHOLDER.len()..],
        ]
        .concat(),
    ))
}

/// Lets an argument that names a file of the user's working folder find it from `scratch`. A link
/// does that without changing an argument that only looks like a path.
fn bring_along(argument: &OsStr, scratch: &Path) -> anyhow::Result<OsString> {
    for path in named_paths(argument)
        .into_iter()
        .filter(|path| path.exists())
    {
        match path.components().find(|part| *part != Component::CurDir) {
            Some(Component::Normal(top)) if scratch.join(top).symlink_metadata().is_err() => {
                std::os::unix::fs::symlink(std::path::absolute(top)?, scratch.join(top))?;
            }
            Some(Component::ParentDir) => {
                if let Some(option) = argument
                    .as_bytes()
                    .strip_suffix(path.as_os_str().as_bytes())
                {
                    return Ok(OsString::from_vec(
                        [option, std::path::absolute(path)?.as_os_str().as_bytes()].concat(),
                    ));
                }
            }
            _ => {}
        }
    }
    Ok(argument.to_owned())
}

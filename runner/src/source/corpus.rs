//! The files of a corpus, each of which is the input of one run.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use pathlode_tracer::format::number_repeats;
use pathlode_tracer::suite::named_paths;

use crate::error::{Result, RunError, cannot};
use crate::job::{Job, Program};
use crate::plan::Plan;

const PLACEHOLDER: &[u8] = b"@@";

/// Every file in `folder` and beneath it, in name order. Fuzzers keep their own state in hidden
/// folders, which are left out.
pub fn corpus(folder: &Path, arguments: &[OsString]) -> Result<Plan> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(current) = folders.pop() {
        let unreadable = cannot("list the corpus", &current);
        for entry in fs::read_dir(&current).map_err(&unreadable)? {
            let entry = entry.map_err(&unreadable)?;
            let is_hidden = entry.file_name().as_bytes().starts_with(b".");
            if entry.path().is_file() {
                files.push(entry.path());
            } else if entry.file_type().map_err(&unreadable)?.is_dir() && !is_hidden {
                folders.push(entry.path());
            }
        }
    }
    if files.is_empty() {
        return Err(RunError::EmptyCorpus(folder.into()));
    }
    files.sort();
    let arguments: Arc<[OsString]> = arguments.into();
    let job = |path: PathBuf| {
        let (name, arguments) = (
            path.strip_prefix(folder).unwrap_or(&path),
            arguments.clone(),
        );
        Job::of_program(
            name.to_string_lossy().into_owned(),
            Program {
                expected_status: None,
                runs_on_copies: true,
                row: None,
                is_checked: false,
                set_up: Box::new(move |command, scratch| {
                    set_up(&path, &arguments, command, scratch).map_err(cannot("copy", &path))
                }),
            },
        )
    };
    let mut jobs: Vec<_> = files.into_iter().map(job).collect();
    number_repeats(jobs.iter_mut().map(|job| &mut job.name));
    Ok(Plan::unordered(jobs))
}

/// Makes `command` run in the empty folder `scratch`, on a copy of the file at `path`.
fn set_up(
    path: &Path,
    arguments: &[OsString],
    command: &mut Command,
    scratch: &Path,
) -> io::Result<()> {
    let file_name = path.file_name().unwrap_or_default();
    let copy = scratch.join(file_name);
    fs::copy(path, &copy)?;
    let copied = File::open(&copy)?;
    copied.set_modified(path.metadata()?.modified()?)?;

    // A name must not pass for an option.
    let is_plain = file_name
        .as_bytes()
        .first()
        .is_some_and(u8::is_ascii_alphanumeric);
    let name = Path::new(if is_plain { "" } else { "." }).join(file_name);
    let mut is_named = false;
    for argument in arguments {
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
fn bring_along(argument: &OsStr, scratch: &Path) -> io::Result<OsString> {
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

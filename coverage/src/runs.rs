//! Finds the runs in the files and folders that the user named.

use std::path::{Path, PathBuf};
use std::{fs, io};

use pathlode_tracer::format::{FormatError, ListedRun, list_runs, trace_files};
use rustc_hash::FxHashSet;

use crate::remark::{Listener, Remark};

/// The paths lead to no run.
#[derive(Debug, thiserror::Error)]
pub enum FindError {
    #[error("{path}: {cause}; name a trace file or a folder of traces")]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{0}: a trace cannot be read from a pipe or a device; save it to a file first")]
    NotAFile(PathBuf),
    #[error("{0}: the folder has no traces; record one with `trace -o {0} PROGRAM`")]
    EmptyFolder(PathBuf),
    #[error(transparent)]
    Damaged(#[from] FormatError),
}

/// At least one run, in name order. A file that is named twice counts once.
pub fn find_runs(paths: &[PathBuf], tell: Listener) -> Result<Vec<ListedRun>, FindError> {
    let mut files = Vec::new();
    for path in paths {
        files.extend(files_at(path)?);
    }
    let mut seen = FxHashSet::default();
    files.retain(|file| seen.insert(fs::canonicalize(file).unwrap_or_else(|_| file.clone())));

    let mut listing = list_runs(&files);
    let fatal = listing.runs.is_empty().then(|| listing.unreadable.pop());
    for error in &listing.unreadable {
        tell(Remark::Warning(format!("left out {error}")));
    }
    match fatal.flatten() {
        Some(error) => Err(error.into()),
        None => Ok(listing.runs),
    }
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>, FindError> {
    let unreadable = |cause| FindError::Unreadable {
        path: path.into(),
        cause,
    };
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if metadata.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    if !metadata.is_dir() {
        return Err(FindError::NotAFile(path.into()));
    }
    let files = trace_files(path).map_err(unreadable)?;
    if files.is_empty() {
        return Err(FindError::EmptyFolder(path.into()));
    }
    Ok(files)
}

//! Finds the runs in the files and folders that the user named.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use pathlode_tracer::format::{ListedRun, list_runs, trace_files};
use rustc_hash::FxHashSet;

use crate::console::Console;

/// At least one run, in name order. A file that is named twice counts once.
pub(super) fn find(paths: &[PathBuf], console: &Console) -> anyhow::Result<Vec<ListedRun>> {
    let mut files = Vec::new();
    for path in paths {
        files.extend(files_at(path)?);
    }
    let mut seen = FxHashSet::default();
    files.retain(|file| seen.insert(fs::canonicalize(file).unwrap_or_else(|_| file.clone())));

    let mut listing = list_runs(&files);
    let fatal = listing.runs.is_empty().then(|| listing.unreadable.pop());
    for error in &listing.unreadable {
        console.warn(format_args!("left out {error}"));
    }
    match fatal.flatten() {
        Some(error) => Err(error.into()),
        None => Ok(listing.runs),
    }
}

fn files_at(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let name = path.display();
    let unreadable = |cause| anyhow!("{name}: {cause}; name a trace file or a folder of traces");
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if metadata.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    if !metadata.is_dir() {
        bail!("{name}: a trace cannot be read from a pipe or a device; save it to a file first");
    }
    let files = trace_files(path).map_err(unreadable)?;
    if files.is_empty() {
        bail!("{name}: the folder has no traces; record one with `trace -o {name} PROGRAM`");
    }
    Ok(files)
}

//! Finds the runs in the files and folders that the user named.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use pathlode_tracer::format::{self, ReadOptions, TraceReader};
use rustc_hash::FxHashMap;

use super::trace::command_line_hash;
use crate::error::MineError;
use crate::model::{Source, SourceKind};

/// The runs in `paths`, in name order.
pub(super) fn find(paths: &[PathBuf]) -> Result<Vec<Source>, MineError> {
    let (mut traces, mut event_files) = (Vec::new(), Vec::new());
    for path in paths {
        let unreadable = |source| MineError::Unreadable {
            path: path.clone(),
            source,
        };
        let absolute = absolute(path).map_err(unreadable)?;
        if absolute.is_dir() {
            let found = (traces.len(), event_files.len());
            traces.extend(format::trace_files(&absolute).map_err(unreadable)?);
            if traces.len() == found.0 {
                event_files.extend(csv_files(&absolute).map_err(unreadable)?);
            }
            if found == (traces.len(), event_files.len()) {
                return Err(MineError::EmptyFolder(path.clone()));
            }
        } else if is_trace(&absolute) {
            traces.push(absolute);
        } else {
            event_files.push(absolute);
        }
    }
    for files in [&mut traces, &mut event_files] {
        files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        files.dedup();
    }
    if let (Some(trace), Some(other)) = (traces.first(), event_files.first()) {
        return Err(MineError::MixedSources {
            trace: trace.clone(),
            other: other.clone(),
        });
    }
    let mut sources = trace_sources(&traces);
    sources.extend(
        event_files
            .into_iter()
            .map(|path| named_by_stem(path, SourceKind::EventFile)),
    );
    format::number_repeats(sources.iter_mut().map(|source| &mut source.name));
    sources.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(sources)
}

/// Resolves folders but not a link to a file, which keeps the name that the user gave it.
fn absolute(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (
        fs::metadata(&path)?.is_dir(),
        path.parent(),
        path.file_name(),
    ) {
        (false, Some(folder), Some(name)) => Ok(folder.canonicalize()?.join(name)),
        _ => path.canonicalize(),
    }
}

fn is_trace(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "trace")
        || (path.is_file() && TraceReader::open(path, &ReadOptions::default()).is_ok())
}

fn csv_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut files = paths.collect::<io::Result<Vec<_>>>()?;
    files.retain(|path| {
        let extension = path.extension().unwrap_or_default();
        let hidden = path
            .file_name()
            .unwrap_or_default()
            .as_encoded_bytes()
            .starts_with(b".");
        !hidden
            && ["csv", "tsv"]
                .iter()
                .any(|known| extension.eq_ignore_ascii_case(known))
    });
    Ok(files)
}

fn trace_sources(files: &[PathBuf]) -> Vec<Source> {
    let listing = format::list_runs(files);
    let mut uses = FxHashMap::<u64, usize>::default();
    for listed in &listing.runs {
        *uses.entry(command_line_hash(&listed.run)).or_default() += 1;
    }
    let readable = listing.runs.into_iter().map(|listed| Source {
        name: listed.name,
        path: listed.path,
        origin: listed.origin.clone().map(Box::new),
        kind: SourceKind::Trace {
            compare_inputs: (listed.run.has_inputs || listed.run.only && listed.origin.is_none())
                && uses[&command_line_hash(&listed.run)] > 1,
            run: Some(Box::new(listed.run)),
        },
    });
    let unreadable = listing.unreadable.into_iter().map(|error| Source {
        name: format::name_in_file_name(&error.path),
        path: error.path,
        origin: None,
        kind: SourceKind::Trace {
            run: None,
            compare_inputs: false,
        },
    });
    readable.chain(unreadable).collect()
}

fn named_by_stem(path: PathBuf, kind: SourceKind) -> Source {
    let name = path
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    Source {
        name,
        path,
        origin: None,
        kind,
    }
}

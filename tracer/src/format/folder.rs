//! A folder of traces: the names of its files, and the names of its runs.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::error::FormatError;
use super::failure::Failure;
use super::module::TableCache;
use super::reader::{ReadOptions, Record, TraceReader};
use super::run::{End, Run, Status};
use super::test::{Conclusion, Origin};

/// A trace file, and the name that readers give its run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ListedRun {
    /// Unique in its listing.
    pub name: String,
    pub path: PathBuf,
    pub run: Run,
    #[doc(hidden)]
    pub origin: Option<Origin>,
}

/// The runs of some trace files.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Listing {
    /// In name order.
    pub runs: Vec<ListedRun>,
    /// The files that do not even say which run they hold.
    pub unreadable: Vec<FormatError>,
}

/// The `*.trace` files in `folder`, in order.
pub fn trace_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path
            .extension()
            .is_some_and(|extension| extension == "trace")
        {
            files.push(path);
        }
    }
    files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(files)
}

/// Names the runs in `files`. Repeats are numbered as they started, whatever the order of `files`.
pub fn list_runs(files: &[PathBuf]) -> Listing {
    let mut listing = Listing::default();
    let heads: Vec<_> = files.par_iter().map(|path| read_head(path)).collect();
    for (path, head) in files.iter().zip(heads) {
        match head {
            Ok((run, origin)) => listing.runs.push(ListedRun {
                name: run.name.clone(),
                path: path.clone(),
                run,
                origin,
            }),
            Err(error) => listing.unreadable.push(error),
        }
    }
    listing.runs.sort_by(|a, b| {
        let key = |listed: &ListedRun| (!listed.run.name_given, listed.run.started);
        key(a).cmp(&key(b)).then_with(|| a.path.cmp(&b.path))
    });
    number_repeats(listing.runs.iter_mut().map(|listed| &mut listed.name));
    listing.runs.sort_by(|a, b| a.name.cmp(&b.name));
    listing
}

fn read_head(path: &Path) -> Result<(Run, Option<Origin>), FormatError> {
    let file = File::open(path).map_err(|error| FormatError {
        path: path.to_owned(),
        fault: error.into(),
    })?;
    let source = BufReader::with_capacity(1 << 10, file);
    let reader = TraceReader::new(source, path, &ReadOptions::default())?;
    Ok((reader.run().clone(), reader.origin().cloned()))
}

/// Makes names unique: the second `gzip` becomes `gzip-2`, unless that name is taken.
pub fn number_repeats<'a>(names: impl IntoIterator<Item = &'a mut String>) {
    let mut taken = FxHashSet::default();
    let mut repeats: Vec<_> = names.into_iter().collect();
    repeats.retain(|name| !taken.insert(name.to_string()));
    let mut last_numbers = FxHashMap::default();
    for name in repeats {
        let number = last_numbers.entry(name.clone()).or_insert(1u64);
        *name = loop {
            *number += 1;
            let numbered = format!("{name}-{number}");
            if taken.insert(numbered.clone()) {
                break numbered;
            }
        };
    }
}

/// The traces that a folder held before recording began, found by run name without opening others.
#[derive(Debug, Default)]
pub struct EarlierRuns(FxHashMap<String, Vec<PathBuf>>);

impl EarlierRuns {
    pub fn scan(folder: &Path) -> io::Result<Self> {
        let mut earlier = Self::default();
        for path in trace_files(folder)? {
            let file_name = path.file_name().and_then(|name| name.to_str());
            if let Some((prefix, _)) = file_name.and_then(|name| name.rsplit_once('-')) {
                earlier.0.entry(prefix.to_owned()).or_default().push(path);
            }
        }
        Ok(earlier)
    }

    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The trace and the end of the run that was given this name, if it is complete and undamaged.
    pub fn complete(&self, name: &str) -> Option<(&Path, End)> {
        self.ending(name).map(|(path, ending)| (path, ending.end))
    }

    /// As [`Self::complete`], with all that is known of how it ended.
    #[doc(hidden)]
    pub fn ending(&self, name: &str) -> Option<(&Path, Ending)> {
        self.named(name)
            .find_map(|path| Some((path.as_path(), read_ending(path)?)))
    }

    /// Of the complete runs that were given this name, deletes all but the one that started last.
    /// Commands that record the name at the same time all choose the same one.
    #[doc(hidden)]
    pub fn keep_latest(&self, name: &str) -> io::Result<()> {
        if self
            .0
            .get(&file_prefix(name))
            .is_none_or(|files| files.len() < 2)
        {
            return Ok(());
        }
        let complete = self.named(name).filter(|path| read_ending(path).is_some());
        let started = |path| Some((read_head(path).ok()?.0.started, path));
        let mut runs: Vec<_> = complete.map(PathBuf::as_path).filter_map(started).collect();
        runs.sort();
        runs.pop();
        runs.iter().try_for_each(|(_, path)| remove(path))
    }

    /// Deletes the runs that were given this name, now that `replacement` is complete.
    pub fn remove_others(&self, name: &str, replacement: &Path) -> io::Result<()> {
        self.named(name)
            .filter(|path| path.as_path() != replacement)
            .try_for_each(|path| remove(path))
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &PathBuf> {
        let candidates = self.0.get(&file_prefix(name)).into_iter().flatten();
        candidates.filter(move |path| {
            read_head(path).is_ok_and(|(run, _)| run.name_given && run.name == name)
        })
    }
}

/// How a complete run ended.
pub struct Ending {
    pub end: End,
    pub failures: Vec<Failure>,
    pub conclusion: Option<Conclusion>,
    started: SystemTime,
    /// The path and the build id of each module.
    pub binaries: Vec<(PathBuf, Vec<u8>)>,
}

impl Ending {
    /// Whether the file is known not to have changed since the run began.
    pub fn is_newer_than(&self, file: &Path) -> bool {
        let modified = file.metadata().and_then(|it| it.modified());
        modified.is_ok_and(|at| at <= self.started)
    }
}

fn read_ending(path: &Path) -> Option<Ending> {
    static TABLES: LazyLock<TableCache> = LazyLock::new(TableCache::default);
    let options = ReadOptions {
        events: false,
        tables: TABLES.clone(),
        ..ReadOptions::default()
    };
    let (mut failures, mut conclusion) = (Vec::new(), None);
    let reader = TraceReader::open(path, &options).ok()?;
    let (started, mut binaries) = (reader.run().started, Vec::new());
    for record in reader {
        match record.ok()? {
            Record::Module(module) => binaries.push((module.path, module.build_id)),
            Record::Failure(failure) => failures.push(failure),
            Record::Conclusion(found) => conclusion = Some(found),
            Record::End(end) if end.status != Status::Interrupted => {
                return Some(Ending {
                    end,
                    failures,
                    conclusion,
                    started,
                    binaries,
                });
            }
            _ => {}
        }
    }
    None
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// A run's name as far as it is safe in a file name, with a hash of the whole where it is not.
fn file_prefix(name: &str) -> String {
    let is_safe = |(index, c): &(usize, char)| {
        c.is_ascii_alphanumeric() || *c == '_' || (*index > 0 && matches!(c, '-' | '.'))
    };
    let characters = name.chars().enumerate().take(100);
    let safe: String = characters
        .map(|c| if is_safe(&c) { c.1 } else { '_' })
        .collect();
    if safe == name && !name.is_empty() {
        safe
    } else {
        format!("{safe}-{:08x}", crc32fast::hash(name.as_bytes()))
    }
}

pub(super) fn new_file_name(name: &str) -> String {
    format!("{}-{:016x}.trace", file_prefix(name), rand::random::<u64>())
}

/// The run's name as far as its file's name tells it, for a trace too damaged to say.
pub fn name_in_file_name(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    match stem.rsplit_once('-') {
        Some((name, tag)) if tag.len() == 16 && u64::from_str_radix(tag, 16).is_ok() => name.into(),
        _ => stem.into_owned(),
    }
}

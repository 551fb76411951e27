//! Marks each finished shard of a suite in its folder, and joins the shards.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use pathlode_tracer::format::EarlierRuns;
use pathlode_tracer::shard::Shard;
use serde::{Deserialize, Serialize};

use crate::error::{Result, RunError, cannot};
use crate::job::Job;

const VERSION: u32 = 1;
const EXTENSION: &str = "shard";

/// What a shard leaves in its folder once all its runs are there.
#[derive(Serialize, Deserialize)]
struct Mark {
    version: u32,
    shard: usize,
    shards: usize,
    /// Of all shards together.
    total_runs: usize,
    runs: Vec<String>,
}

fn mark_path(folder: &Path, shard: Shard) -> PathBuf {
    folder.join(format!(
        "{}-of-{}.{EXTENSION}",
        shard.index(),
        shard.count()
    ))
}

/// Takes away the mark of an earlier attempt, so that a killed shard never counts as finished.
pub(crate) fn begin(folder: &Path, shard: Shard) -> Result<()> {
    let path = mark_path(folder, shard);
    match fs::remove_file(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(cannot("remove", &path)),
    }
}

pub(crate) fn finish<'a>(
    folder: &Path,
    shard: Shard,
    total_runs: usize,
    jobs: impl Iterator<Item = &'a Job>,
) -> Result<()> {
    let mark = Mark {
        version: VERSION,
        shard: shard.index(),
        shards: shard.count(),
        total_runs,
        runs: jobs.map(|job| job.name.clone()).collect(),
    };
    fs::create_dir_all(folder).map_err(cannot("make", folder))?;
    put(&mark_path(folder, shard), |part| {
        fs::write(part, serde_json::to_vec_pretty(&mark)?)
    })
}

/// How much was joined.
pub struct Merged {
    pub runs: usize,
    pub shards: usize,
}

/// Copies the runs of all shards into `output`, or names what is missing and copies nothing.
pub fn merge_shards(folders: &[PathBuf], output: &Path) -> Result<Merged> {
    let shards = find_shards(folders)?;
    let mut traces = BTreeMap::new();
    for (folder, mark) in shards.values() {
        let found = EarlierRuns::scan(folder).map_err(cannot("list", folder))?;
        for name in &mark.runs {
            let (trace, _) = found.complete(name).ok_or_else(|| RunError::LostRun {
                folder: folder.into(),
                name: name.clone(),
                shard: format!("{}/{}", mark.shard, mark.shards),
            })?;
            if traces.insert(name, trace.to_owned()).is_some() {
                return Err(RunError::RepeatedRun(name.clone()));
            }
        }
    }
    fs::create_dir_all(output).map_err(cannot("make", output))?;
    let earlier = EarlierRuns::scan(output).map_err(cannot("list", output))?;
    for (name, trace) in &traces {
        let copy = output.join(trace.file_name().unwrap_or_default());
        let known = earlier.complete(name);
        if known.is_none_or(|(known, _)| known != copy) {
            put(&copy, |part| fs::copy(trace, part).map(drop))?;
        }
        let removed = earlier.remove_others(name, &copy);
        removed.map_err(cannot("remove an earlier run from", output))?;
    }
    let (runs, shards) = (traces.len(), shards.len());
    Ok(Merged { runs, shards })
}

/// Each shard by its number. Of two copies the one with the lesser path counts, whatever their order.
fn find_shards(folders: &[PathBuf]) -> Result<BTreeMap<usize, (&Path, Mark)>> {
    let mut marks = Vec::new();
    for folder in folders {
        let entries = fs::read_dir(folder).map_err(cannot("list", folder))?;
        for path in entries.flatten().map(|entry| entry.path()) {
            if path.extension() == Some(EXTENSION.as_ref()) {
                marks.push((folder.as_path(), read_mark(&path)?));
            }
        }
    }
    marks.sort_by_key(|(folder, _)| std::cmp::Reverse(*folder));
    let first = marks.first().ok_or(RunError::NoShards)?;
    let whole = |(_, mark): &(&Path, Mark)| (mark.shards, mark.total_runs);
    if let Some(other) = marks.iter().find(|other| whole(other) != whole(first)) {
        let describe = |found: &(&Path, Mark)| {
            let (folder, (shards, runs)) = (found.0.display(), whole(found));
            format!("{folder} holds one of {shards} shards of {runs} runs")
        };
        return Err(RunError::MixedShards(describe(first), describe(other)));
    }
    let count = first.1.shards;
    let shards = BTreeMap::from_iter(marks.into_iter().map(|found| (found.1.shard, found)));
    let missing = (0..count).filter(|index| !shards.contains_key(index));
    let missing = Vec::from_iter(missing.take(100).map(|index| format!("{index}/{count}")));
    match missing.is_empty() {
        true => Ok(shards),
        false => Err(RunError::MissingShards(missing)),
    }
}

fn read_mark(path: &Path) -> Result<Mark> {
    let read = fs::read(path).and_then(|bytes| Ok(serde_json::from_slice::<Mark>(&bytes)?));
    let path = path.to_owned();
    match read {
        Ok(mark) if mark.version <= VERSION => Ok(mark),
        Ok(_) => Err(RunError::LaterShard(path)),
        Err(cause) => Err(RunError::DamagedShard { path, cause }),
    }
}

/// Makes a file under another name first, so that no reader finds half of it.
fn put(path: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    let part = path.with_added_extension("part");
    let written = write(&part).and_then(|()| fs::rename(&part, path));
    written.map_err(cannot("write", path))
}

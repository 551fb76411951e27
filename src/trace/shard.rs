//! Marks each finished shard of a suite in its folder, and joins the shards.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use pathlode_tracer::format::EarlierRuns;
use serde::{Deserialize, Serialize};

use crate::console::{Console, Shard, counted};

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
pub(super) fn begin(folder: &Path, shard: Shard) -> anyhow::Result<()> {
    let path = mark_path(folder, shard);
    match fs::remove_file(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    }
}

pub(super) fn finish<'a>(
    folder: &Path,
    shard: Shard,
    total_runs: usize,
    runs: impl Iterator<Item = &'a str>,
) -> anyhow::Result<()> {
    let runs = runs.map(str::to_owned).collect();
    let mark = Mark {
        version: VERSION,
        shard: shard.index(),
        shards: shard.count(),
        total_runs,
        runs,
    };
    let text = serde_json::to_vec_pretty(&mark)?;
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    put(&mark_path(folder, shard), |part| fs::write(part, text))
}

/// Copies the runs of all shards into `output`, or names what is missing and copies nothing.
pub(super) fn merge(
    folders: &[PathBuf],
    output: &Path,
    console: &Console,
) -> anyhow::Result<ExitCode> {
    let shards = find_shards(folders)?;
    let mut traces = BTreeMap::new();
    for (folder, mark) in shards.values() {
        let found = EarlierRuns::scan(folder)?;
        for name in &mark.runs {
            let shard = format!("{}/{}", mark.shard, mark.shards);
            let lost = || {
                format!(
                    "{} lacks {name}, or it is damaged; run shard {shard} again with --resume",
                    folder.display()
                )
            };
            let (trace, _) = found.complete(name).with_context(lost)?;
            ensure!(
                traces.insert(name, trace.to_owned()).is_none(),
                "two shards hold {name}; run them all on the same suite"
            );
        }
    }
    fs::create_dir_all(output).with_context(|| format!("cannot make {}", output.display()))?;
    let earlier = EarlierRuns::scan(output)?;
    for (name, trace) in &traces {
        let copy = output.join(trace.file_name().unwrap_or_default());
        if earlier
            .complete(name)
            .is_none_or(|(known, _)| known != copy)
        {
            put(&copy, |part| fs::copy(trace, part).map(drop))?;
        }
        earlier.remove_others(name, &copy)?;
    }
    let (runs, shards) = (counted(traces.len(), "run"), counted(shards.len(), "shard"));
    console.note(format_args!(
        "Merged {runs} of {shards} into {}.",
        output.display()
    ));
    Ok(ExitCode::SUCCESS)
}

/// Each shard by its number. Of two copies the one with the lesser path counts, whatever their order.
fn find_shards(folders: &[PathBuf]) -> anyhow::Result<BTreeMap<usize, (&Path, Mark)>> {
    let mut marks = Vec::new();
    for folder in folders {
        let entries =
            fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
        for path in entries.flatten().map(|entry| entry.path()) {
            if path
                .extension()
                .is_some_and(|extension| extension == EXTENSION)
            {
                marks.push((folder.as_path(), read_mark(&path)?));
            }
        }
    }
    marks.sort_by_key(|(folder, _)| std::cmp::Reverse(*folder));
    let Some((first_folder, first)) = marks.first() else {
        bail!(
            "these folders hold no finished shard; record them with --shard K/N, or copy plain traces with cp"
        );
    };
    let whole = |mark: &Mark| (mark.shards, mark.total_runs);
    if let Some((folder, other)) = marks.iter().find(|(_, mark)| whole(mark) != whole(first)) {
        let describe = |folder: &Path, mark: &Mark| {
            format!(
                "{} holds one of {} shards of {} runs",
                folder.display(),
                mark.shards,
                mark.total_runs
            )
        };
        bail!(
            "{}, but {}; merge the shards of one suite",
            describe(first_folder, first),
            describe(folder, other)
        );
    }
    let count = first.shards;
    let shards: BTreeMap<_, _> = marks
        .into_iter()
        .map(|(folder, mark)| (mark.shard, (folder, mark)))
        .collect();
    let missing = (0..count).filter(|index| !shards.contains_key(index));
    let missing: Vec<_> = missing
        .take(100)
        .map(|index| format!("{index}/{count}"))
        .collect();
    ensure!(
        missing.is_empty(),
        "missing or unfinished: shard {}; run that with --resume, and merge again",
        missing.join(", ")
    );
    Ok(shards)
}

fn read_mark(path: &Path) -> anyhow::Result<Mark> {
    let damaged = || {
        format!(
            "cannot read {}; run that shard again with --resume",
            path.display()
        )
    };
    let mark: Mark =
        serde_json::from_slice(&fs::read(path).with_context(damaged)?).with_context(damaged)?;
    ensure!(
        mark.version <= VERSION,
        "{} is from a later Pathlode; upgrade this one",
        path.display()
    );
    Ok(mark)
}

/// Makes a file under another name first, so that no reader finds half of it.
fn put(path: &Path, write: impl FnOnce(&Path) -> std::io::Result<()>) -> anyhow::Result<()> {
    let part = path.with_added_extension("part");
    write(&part)
        .and_then(|()| fs::rename(&part, path))
        .with_context(|| format!("cannot write {}", path.display()))
}

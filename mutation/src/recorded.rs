//! What the traces say: which binaries each run loaded, which of their lines it ran, and how it ended.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pathlode_binary::Binary;
use pathlode_binary::outline::place;
use pathlode_tracer::format::{
    ListedRun, Module, ReadOptions, Record, Status, TraceReader, Verdict,
};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::error::{MutationError, Result};
use crate::find::Planting;

pub(crate) struct Recorded {
    pub listed: ListedRun,
    modules: Vec<Module>,
    /// Those that it ran, numbered through its modules.
    lines: Vec<u32>,
    /// Its status and its time, or why it cannot show a fault.
    pub ending: std::result::Result<(Status, Duration), String>,
}

impl Recorded {
    pub(crate) fn read(runs: Vec<ListedRun>) -> Vec<Self> {
        let mut options = ReadOptions::default();
        options.events = false;
        runs.into_par_iter()
            .map(|listed| Self::of(listed, &options))
            .collect()
    }

    fn of(listed: ListedRun, options: &ReadOptions) -> Self {
        let (mut modules, mut lines, mut ending, mut fault) = (Vec::new(), Vec::new(), None, None);
        for record in TraceReader::open(&listed.path, options)
            .into_iter()
            .flatten()
            .flatten()
        {
            match record {
                Record::Module(module) => modules.push(module),
                Record::Counts(counts) => {
                    lines.extend(counts.lines.iter().filter(|it| it.1 > 0).map(|it| it.0))
                }
                Record::Conclusion(it) if it.verdict_varies => fault = Some("it is flaky"),
                Record::Conclusion(it) if it.judgement.verdict == Verdict::Failed => {
                    fault = Some("it failed when it was recorded")
                }
                Record::Conclusion(it) if it.judgement.verdict == Verdict::Skipped => {
                    fault = Some("it was skipped")
                }
                Record::End(end) => ending = Some((end.status, end.duration)),
                _ => {}
            }
        }
        let ending = match (fault, ending) {
            (Some(fault), _) => Err(fault),
            (_, None | Some((Status::Interrupted, _))) => Err("its trace is incomplete"),
            (_, Some((Status::TimedOut, _))) => Err("it timed out when it was recorded"),
            (_, Some(ending)) => Ok(ending),
        };
        Self {
            listed,
            modules,
            lines,
            ending: ending.map_err(str::to_owned),
        }
    }

    /// Whether it ran no recorded code at all, like a doc test.
    pub(crate) fn is_unrecorded(&self) -> bool {
        self.modules.is_empty()
    }
}

/// The binaries of the runs, as they are now. One that a test has made and removed is passed over.
pub(crate) fn binaries(runs: &[Recorded], warn: &dyn Fn(String)) -> Result<Vec<Arc<Binary>>> {
    let mut builds = BTreeMap::<&PathBuf, FxHashSet<&[u8]>>::new();
    for module in runs.iter().flat_map(|it| &it.modules) {
        builds
            .entry(&module.path)
            .or_default()
            .insert(&module.build_id);
    }
    let (there, gone): (Vec<_>, Vec<_>) = builds.into_iter().partition(|it| it.0.exists());
    if let (Some((path, _)), true) = (gone.first(), there.is_empty()) {
        Binary::open(path)?;
    }
    gone.iter()
        .for_each(|it| warn(format!("{} is gone, so it gets no mutants", it.0.display())));
    let open = |(path, ids): (&PathBuf, FxHashSet<&[u8]>)| match Binary::open(path)? {
        binary if ids.iter().all(|id| *id == binary.build_id()) => Ok(Arc::new(binary)),
        _ => Err(MutationError::Rebuilt(path.clone())),
    };
    there.into_par_iter().map(open).collect()
}

/// The runs that come to a line with a change, or may.
pub(crate) fn reaching<'a>(runs: &'a [Recorded], plantings: &[Planting]) -> Vec<&'a Recorded> {
    let changed_lines = |planting: &Planting| {
        let (binary, mut lines) = (&planting.binary, FxHashSet::default());
        for variant in &planting.variants {
            // A change may begin at an instruction that has no line.
            let opening = binary.function(variant.function).location;
            let places = variant.changes.iter().map(|it| place(binary, it.at));
            lines.extend(
                places.map(|at| at.map_or((opening.file, opening.line), |at| (at.file, at.line))),
            );
        }
        lines
    };
    let changed = BTreeMap::from_iter(
        plantings
            .iter()
            .map(|it| (it.binary.path(), changed_lines(it))),
    );
    let reaches = |run: &&Recorded| {
        run.modules.iter().any(|module| {
            let Some(changed) = changed.get(&*module.path).filter(|it| !it.is_empty()) else {
                return false;
            };
            let entries = run.lines.iter().filter_map(|it| {
                module
                    .table
                    .lines
                    .get(it.checked_sub(module.first.lines)? as usize)
            });
            !run.listed.run.has_branches
                || entries
                    .into_iter()
                    .any(|it| changed.contains(&(it.file, it.line)))
        })
    };
    runs.iter().filter(reaches).collect()
}

//! Reads each run once, in parallel, and adds the runs to the model in name order.

mod calls;
mod event_file;
mod reach;
mod sources;
mod trace;

use std::path::PathBuf;
use std::time::SystemTime;

use pathlode_tracer::format::{Module, TableCache};
use rayon::prelude::*;

use crate::error::MineError;
use crate::model::{Blindness, Digest, Model, Source, SourceKind};
use crate::scope::{Layouts, Mapper};
use crate::settings::Settings;
use trace::Unmapped;

/// A batch's digests are in memory together, so it ends at this many runs or bytes of files.
const BATCH_RUNS: usize = 256;
const BATCH_BYTES: u64 = 16 << 20;

/// Told how many runs have been read, and how many there are.
pub(crate) type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

pub(crate) fn read(
    paths: &[PathBuf],
    settings: &Settings,
    progress: Progress<'_>,
) -> Result<Model, MineError> {
    let sources = sources::find(paths)?;
    let total = sources.len();
    let mut reader = Reader {
        program: settings.program.as_deref(),
        tables: TableCache::default(),
        layouts: Layouts::default(),
    };
    let (mut model, mut mapper) = (Model::new(settings.over), Mapper::new(settings, &sources));
    let mut sources = sources.into_iter();
    let mut ready: Vec<(Source, Digest)> = Vec::new();
    while sources.len() > 0 || !ready.is_empty() {
        progress(total - sources.len(), total);
        let batch = next_batch(&mut sources);
        let add_ready = || (ready.drain(..)).for_each(|(source, digest)| model.add(source, digest));
        let read_batch = || {
            let batch = batch.into_par_iter().with_max_len(1);
            let wanted = batch.filter(|source| reader.wants(source));
            Vec::from_par_iter(wanted.map(|source| (reader.digest(&source), source)))
        };
        let ((), mut attempts) = rayon::join(add_ready, read_batch);
        // Modules are mapped in name order, so that the ids do not depend on the workers.
        for (_, source) in attempts
            .iter()
            .filter(|it| matches!(it.0, Ok(Err(Unmapped))))
        {
            let recorded = source
                .recorded()
                .map_or(SystemTime::UNIX_EPOCH, |run| run.started);
            for module in trace::modules(&source.path, &reader.tables) {
                if reader.layouts.get(&module).is_none() {
                    let layout = mapper.map(&module, recorded, &mut model.catalogue);
                    reader.layouts.insert(&module, layout);
                }
            }
        }
        (attempts.par_iter_mut().with_max_len(1))
            .filter(|it| matches!(it.0, Ok(Err(Unmapped))))
            .for_each(|(attempt, source)| *attempt = reader.digest(source));
        for (attempt, source) in attempts {
            // Only a trace that is still being written gains modules in between.
            let digest =
                attempt?.unwrap_or_else(|Unmapped| trace::unreadable(Blindness::Incomplete));
            ready.push((source, digest));
        }
    }
    let unused = mapper.scope().unused();
    model.unused_patterns = unused
        .map(|(flag, text)| format!("{flag} {text}"))
        .collect();
    Ok(model)
}

fn next_batch(sources: &mut impl Iterator<Item = Source>) -> Vec<Source> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    let workers = rayon::current_num_threads();
    while batch.len() < workers || (batch.len() < BATCH_RUNS && bytes < BATCH_BYTES) {
        let Some(source) = sources.next() else { break };
        bytes += source.path.metadata().map_or(0, |metadata| metadata.len());
        batch.push(source);
    }
    batch
}

struct Reader<'a> {
    program: Option<&'a str>,
    tables: TableCache,
    layouts: Layouts,
}

impl Reader<'_> {
    fn wants(&self, source: &Source) -> bool {
        self.program.is_none_or(|program| {
            matches!(source.kind, SourceKind::Trace { .. })
                && is_run_of(program, source, &trace::modules(&source.path, &self.tables))
        })
    }

    fn digest(&self, source: &Source) -> Result<Result<Digest, Unmapped>, MineError> {
        match source.kind {
            SourceKind::Trace { compare_inputs, .. } => Ok(trace::digest(
                &source.path,
                &self.tables,
                &self.layouts,
                compare_inputs,
            )),
            SourceKind::EventFile => event_file::digest(&source.path).map(Ok),
        }
    }
}

/// Whether `program` is the path, the file name or the start of the build id of a binary of the run.
fn is_run_of(program: &str, source: &Source, modules: &[Module]) -> bool {
    let resolved = std::fs::canonicalize(program).or_else(|_| std::path::absolute(program));
    let is_named = |path: &PathBuf| {
        path.ends_with(program) || resolved.as_ref().is_ok_and(|resolved| resolved == path)
    };
    if modules.is_empty() {
        // A trace too damaged to name its program may be of this one, and must not vanish.
        return source
            .recorded()
            .is_none_or(|run| run.only || is_named(&run.program));
    }
    modules.iter().any(|module| {
        is_named(&module.path)
            || (program.len() >= 6 && crate::model::hex(&module.build_id).starts_with(program))
    })
}

//! Reads each run once, in parallel, and adds the runs to the model in name order.

mod calls;
mod event_file;
mod sources;
mod trace;

use std::path::PathBuf;

use pathlode_tracer::format::TableCache;
use rayon::prelude::*;

use crate::error::MineError;
use crate::model::{Digest, Model, Source, SourceKind, Symbols};
use crate::settings::Settings;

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
    let tables = TableCache::default();
    let mut model = Model::new(settings.over);
    let mut sources = sources.into_iter();
    let mut ready: Vec<(Source, Digest)> = Vec::new();
    while sources.len() > 0 || !ready.is_empty() {
        progress(total - sources.len(), total);
        let batch = next_batch(&mut sources);
        let digest_batch = || -> Vec<Result<_, MineError>> {
            let digests = batch.into_par_iter().with_max_len(1);
            digests
                .map(|source| digest(&source, &tables).map(|digest| (source, digest)))
                .collect()
        };
        let add_ready = || {
            for (source, digest) in ready.drain(..) {
                if settings
                    .program
                    .as_ref()
                    .is_none_or(|program| is_run_of(program, &source, &digest))
                {
                    model.add(source, digest);
                }
            }
        };
        let ((), digests) = rayon::join(add_ready, digest_batch);
        ready = digests.into_iter().collect::<Result<_, _>>()?;
    }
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

fn digest(source: &Source, tables: &TableCache) -> Result<Digest, MineError> {
    match source.kind {
        SourceKind::Trace { compare_inputs, .. } => {
            Ok(trace::digest(&source.path, tables, compare_inputs))
        }
        SourceKind::EventFile => event_file::digest(&source.path),
    }
}

/// Whether `program` is the path, the file name or the start of the build id of a binary of the run.
fn is_run_of(program: &str, source: &Source, digest: &Digest) -> bool {
    let Symbols::Modules(modules) = &digest.symbols else {
        return false;
    };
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

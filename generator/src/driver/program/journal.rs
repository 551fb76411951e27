//! Saves each find while the search goes on, so that `--resume` has it even after SIGKILL.
//!
//! Each search appends to a hidden suite of its own in the output folder. These go once results
//! have been saved there.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pathlode_tracer::suite::SuiteWriter;

use super::seeds;
use crate::driver::request::Context;
use crate::search::Search;
use crate::subjects::program::{Program, ProgramInput};
use crate::{Error, Result};

const PREFIX: &str = ".pathlode-finds-";
/// A search that ends sooner writes no journal.
const DELAY: Duration = Duration::from_secs(1);

pub(super) struct Journal<'a> {
    context: Context<'a>,
    suite: Option<SuiteWriter>,
    /// How many of the search's finds and failures need no more saving. None after a failed write.
    saved: Option<[usize; 2]>,
}

impl<'a> Journal<'a> {
    /// What `search` has so far came from files that the next search reads too.
    pub(super) fn new(context: Context<'a>, search: &Search<Program>) -> Self {
        Self {
            context,
            suite: None,
            saved: Some(counts(search)),
        }
    }

    pub(super) fn update(&mut self, search: &Search<Program>) {
        let now = counts(search);
        let Some(saved) = self.saved.filter(|&saved| saved != now) else {
            return;
        };
        if search.elapsed() >= DELAY {
            let outcome = self.append(search, saved);
            self.saved = outcome.is_ok().then_some(now);
            if let Err(error) = outcome {
                let text = format!("if this search is killed, its later finds are lost: {error}");
                self.context.warn(text);
            }
        }
    }

    fn append(&mut self, search: &Search<Program>, [finds, failures]: [usize; 2]) -> Result<()> {
        let suite = match &mut self.suite {
            Some(suite) => suite,
            none => {
                let output = &self.context.request.output;
                let folder = tempfile::TempDir::with_prefix_in(PREFIX, output);
                let folder = folder.map_err(Error::file(output))?.keep();
                none.insert(SuiteWriter::create(&folder)?)
            }
        };
        let archive = &search.archive;
        let entries = archive.finds()[finds..].iter();
        for entry in entries.chain(&archive.failures()[failures..]) {
            suite.add(&entry.input.to_case(&entry.execution.to_string()))?;
            suite.flush()?;
        }
        Ok(())
    }
}

fn counts(search: &Search<Program>) -> [usize; 2] {
    [search.archive.finds(), search.archive.failures()].map(<[_]>::len)
}

/// What killed searches had found.
pub(super) fn recover(context: Context) -> Vec<ProgramInput> {
    let mut inputs = Vec::new();
    for journal in journals_in(&context.request.output) {
        match seeds::kept_in(&journal) {
            Ok(kept) => inputs.extend(kept),
            Err(error) => context.warn(format!("a killed search's finds are left out: {error}")),
        }
    }
    inputs
}

pub(crate) fn remove_journals(output: &Path) {
    for journal in journals_in(output) {
        // One that stays only adds seeds to a later search.
        _ = fs::remove_dir_all(journal);
    }
}

fn journals_in(output: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(output).into_iter().flatten().flatten();
    let mut journals: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        .map(|entry| entry.path())
        .collect();
    journals.sort();
    journals
}

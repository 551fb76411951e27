//! Saves each find while the search goes on, so that `--resume` has it even after SIGKILL.
//!
//! Each search appends to a hidden suite of its own in the output folder. These go once results
//! have been saved there.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use pathlode_generator::program::{Program, ProgramInput};
use pathlode_generator::search::Search;
use pathlode_tracer::suite::SuiteWriter;

use super::seeds;
use crate::generate::session::Session;

const PREFIX: &str = ".pathlode-finds-";
/// A search that ends sooner writes no journal.
const DELAY: Duration = Duration::from_secs(1);

pub(super) struct Journal<'a> {
    session: &'a Session,
    suite: Option<SuiteWriter>,
    /// How many of the search's finds and failures need no more saving. None after a failed write.
    saved: Option<[usize; 2]>,
}

impl<'a> Journal<'a> {
    /// What `search` has so far came from files that the next search reads too.
    pub fn new(session: &'a Session, search: &Search<Program>) -> Self {
        Self {
            session,
            suite: None,
            saved: Some(counts(search)),
        }
    }

    pub fn update(&mut self, search: &Search<Program>) {
        let now = counts(search);
        let Some(saved) = self.saved.filter(|&saved| saved != now) else {
            return;
        };
        if search.elapsed() >= DELAY {
            let outcome = self.append(search, saved);
            self.saved = outcome.is_ok().then_some(now);
            if let Err(error) = outcome {
                let text = format!("if this search is killed, its later finds are lost: {error}");
                self.session.console.warn(text);
            }
        }
    }

    fn append(&mut self, search: &Search<Program>, [finds, failures]: [usize; 2]) -> Result<()> {
        let suite = match &mut self.suite {
            Some(suite) => suite,
            none => {
                let output = &self.session.arguments.output;
                let folder = tempfile::TempDir::with_prefix_in(PREFIX, output)?.keep();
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
pub(super) fn recover(session: &Session) -> Vec<ProgramInput> {
    let mut inputs = Vec::new();
    for journal in journals_in(&session.arguments.output) {
        match seeds::kept_in(&journal) {
            Ok(kept) => inputs.extend(kept),
            Err(error) => session
                .console
                .warn(format!("a killed search's finds are left out: {error}")),
        }
    }
    inputs
}

pub fn remove_journals(output: &Path) {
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

//! Writes the kept runs so that they can be run again: as a suite, and as a fuzzer's corpus.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use pathlode_tracer::format::{InputKind, number_repeats};
use pathlode_tracer::output::OutputFolder;
use pathlode_tracer::suite::{Case, RunAs, SuiteError, SuiteWriter};
use rustc_hash::FxHashSet;

use crate::error::MineError;
use crate::model::Run;
use crate::model::SourceKind;
use crate::reduction::Reduction;
use crate::wording::{counted, listed};

/// Leaves room in a file name for numbers.
const MAX_NAME_BYTES: usize = 120;

/// What became of the kept runs' inputs.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Replays {
    /// The number of tests in suite.csv.
    pub tests: usize,
    /// By reason, the kept runs that are not among them.
    pub left_out: BTreeMap<String, Vec<String>>,
    /// The number of files in corpus/, if that was asked for.
    pub corpus_files: Option<usize>,
}

impl Replays {
    /// Says which runs suite.csv lacks, one reason a line.
    pub fn omissions(&self) -> Vec<String> {
        let reasons = self.left_out.iter();
        let lines = reasons.map(|(reason, names)| {
            format!(
                "suite.csv leaves out {} that cannot be replayed ({}): {reason}",
                counted(names.len(), "kept run"),
                listed(names, 3)
            )
        });
        lines.collect()
    }
}

impl Reduction {
    pub(super) fn write_suite(
        &self,
        output: &OutputFolder,
        with_corpus: bool,
        stop: &AtomicBool,
    ) -> Result<Replays, MineError> {
        let mut suite = SuiteWriter::create(output.staging())?;
        let mut replays = Replays::default();
        let mut corpus = Corpus::new(self);
        let program = self.program();
        for (place, run) in self
            .kept()
            .take_while(|_| !stop.load(Ordering::Relaxed))
            .enumerate()
        {
            // Its runner runs it again, given its name.
            if run.source.origin.is_some() {
                continue;
            }
            let case = case_of(run)?;
            if let Some(case) = case.as_ref().ok().filter(|_| with_corpus) {
                corpus.add(place, case, output)?;
            }
            match case {
                Ok(mut case) => {
                    let argv0 = run.source.recorded().and_then(|it| it.arguments.first());
                    if let Some((own, argv0)) = run.program().zip(argv0) {
                        let builds = &self.model.catalogue.builds;
                        case.run_as = RunAs::new(&builds[program].path, &builds[own].path, argv0);
                    }
                    suite.add(&case)?;
                    replays.tests += 1;
                }
                Err(reason) => replays
                    .left_out
                    .entry(reason)
                    .or_default()
                    .push(run.name().to_owned()),
            }
        }
        suite.flush()?;
        replays.corpus_files = with_corpus.then_some(corpus.contents.len());
        Ok(replays)
    }
}

/// The test that replays `run`, or why there is none.
fn case_of(run: &Run) -> Result<Result<Case, String>, SuiteError> {
    if let SourceKind::EventFile = run.source.kind {
        return Ok(Err("an event file holds no command".into()));
    }
    match Case::from_trace(run.name(), &run.source.path) {
        Err(SuiteError::NotReplayable { reason, .. }) => Ok(Err(reason)),
        Err(SuiteError::Trace(_)) => Ok(Err("its trace is damaged or incomplete".into())),
        case => case.map(Ok),
    }
}

/// A flat folder with each distinct input of the kept runs, named after its run.
struct Corpus {
    /// By place among the kept runs.
    names: Vec<String>,
    taken: FxHashSet<String>,
    contents: FxHashSet<u128>,
}

impl Corpus {
    fn new(reduction: &Reduction) -> Self {
        let mut names: Vec<String> = reduction.kept_names().map(file_name).collect();
        number_repeats(&mut names);
        Self {
            taken: names.iter().cloned().collect(),
            names,
            contents: FxHashSet::default(),
        }
    }

    fn add(&mut self, place: usize, case: &Case, output: &OutputFolder) -> Result<(), MineError> {
        let files = case
            .files
            .iter()
            .filter(|input| input.kind == InputKind::File);
        for (index, input) in case.stdin.iter().chain(files).enumerate() {
            if !self
                .contents
                .insert(xxhash_rust::xxh3::xxh3_128(&input.bytes))
            {
                continue;
            }
            let mut name = self.names[place].clone();
            while index > 0 && !self.taken.insert(name.clone()) {
                name = format!("{name}.{index}");
            }
            output.write(Path::new("corpus").join(name), |out| {
                out.write_all(&input.bytes)
            })?;
        }
        Ok(())
    }
}

/// A run's name as one visible file's name.
fn file_name(name: &str) -> String {
    let name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].replace(['/', '\0'], "_");
    if name.is_empty() || name.starts_with('.') {
        format!("_{name}")
    } else {
        name
    }
}

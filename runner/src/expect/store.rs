//! Replays the tests of a suite, and stores what all replays agree on.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use pathlode_tracer::format::{InputKind, Status};
use pathlode_tracer::record::find_program;
use pathlode_tracer::sandbox::Sandbox;
use pathlode_tracer::suite::{
    self, Contents, Expected, ExpectedFiles, Rest, SuiteEdit, Test, contents,
};
use pathlode_tracer::wording::counted;
use rayon::prelude::*;

use super::compare::STREAMS;
use super::replay::{Replay, Replayer};
use crate::error::{Result, RunError, cannot};
use crate::test::process::LONGEST_WHOLE_OUTPUT;

/// A test that changes more files than this has none stored.
const MOST_FILES: usize = 200;
/// So many tests are named for each reason.
const NAMED: usize = 3;

/// A request to store the expected results of a suite.
pub struct Update<'a> {
    pub suite: &'a Path,
    pub program: &'a Path,
    pub sandbox: bool,
    /// For each replay.
    pub timeout: Duration,
    /// Whether a status is replaced by the one that is found. Otherwise its test gets no results.
    pub accepts_status: bool,
    pub workers: Option<NonZeroUsize>,
    /// No test is begun after this.
    pub deadline: Option<Instant>,
    pub interrupt: &'a AtomicBool,
}

/// What came of an update.
#[derive(Default)]
pub struct Stored {
    pub tests: usize,
    /// The tests that now expect something else.
    pub changed: usize,
    /// By what was left out and why, the names of the tests.
    left_out: BTreeMap<(&'static str, &'static str), Vec<String>>,
}

/// What to store for one test.
#[derive(Default)]
struct Observed {
    /// `None` leaves the row as it is.
    expected: Option<Expected>,
    status: Option<Option<u8>>,
    input_time: Option<u64>,
    left_out: Vec<(&'static str, &'static str)>,
}

const ALL: &str = "the results";
const VARIES: &str = "not repeatable";

impl Update<'_> {
    /// The time for a replay, where the user has set none.
    pub const PATIENCE: Duration = Duration::from_secs(60);

    pub fn run(&self) -> Result<Stored> {
        let (mut edit, program) = (SuiteEdit::open(self.suite)?, find_program(self.program)?);
        if self.sandbox && edit.tests.iter().any(|test| test.dir.is_some()) {
            Sandbox::check().map_err(RunError::NoSandbox)?;
        }
        let replayer = Replayer {
            program: &program,
            sandbox: self.sandbox,
            timeout: self.timeout,
            interrupt: self.interrupt,
        };
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(self.workers.map_or(0, NonZeroUsize::get));
        let pool = pool
            .build()
            .map_err(|cause| RunError::Worker(std::io::Error::other(cause)))?;
        let tests = edit.tests.par_iter().with_max_len(1);
        let observed: Result<Vec<_>> =
            pool.install(|| tests.map(|test| self.observe(test, &replayer)).collect());
        let (mut stored, wanted) = (Stored::default(), edit.wanted());
        for (row, observed) in observed?.into_iter().enumerate() {
            let has_new_status = observed
                .status
                .is_some_and(|it| edit.tests[row].status.is_some_and(|old| Some(old) != it));
            observed
                .status
                .into_iter()
                .for_each(|status| edit.set_status(row, status));
            let has_new_results = observed
                .expected
                .map(|it| edit.store(row, &it, observed.input_time));
            stored.changed +=
                usize::from(has_new_results.transpose()? == Some(true) || has_new_status);
            stored.tests += 1;
            let is_wanted = |what: &str| {
                STREAMS
                    .iter()
                    .position(|it| *it == what)
                    .map_or(wanted[2] || what == ALL, |it| wanted[it])
            };
            for reason in observed.left_out.into_iter().filter(|it| is_wanted(it.0)) {
                (stored.left_out.entry(reason).or_default()).push(edit.tests[row].name.clone());
            }
        }
        edit.save()?;
        Ok(stored)
    }

    fn observe(&self, test: &Test, replayer: &Replayer) -> Result<Observed> {
        let nothing = |why| Observed {
            left_out: vec![(ALL, why)],
            ..Observed::default()
        };
        let is_over =
            || self.interrupt.load(Relaxed) || self.deadline.is_some_and(|at| Instant::now() >= at);
        let mut test = test.clone();
        test.input_time = test.input_time.or(test.common_input_time()?);
        let mut replays = Vec::new();
        // A third replay gives a result that is a matter of chance another way to show it.
        for elsewhere in [false, true, false] {
            if is_over() {
                return Ok(nothing("there was no time to replay it"));
            }
            let replay = replays.push_mut(replayer.run(&test, elsewhere)?);
            if replay.status == Status::TimedOut && !elsewhere {
                return Ok(nothing("it timed out"));
            }
        }
        let statuses = Vec::from_iter(replays.iter().map(|replay| replay.status));
        if statuses.contains(&Status::Interrupted) || self.interrupt.load(Relaxed) {
            return Ok(nothing("there was no time to replay it"));
        }
        let status = Some(statuses[0].code()).filter(|_| statuses[0] == statuses[2]);
        if !self.accepts_status && test.status != status {
            return Ok(nothing("its status is not the suite's"));
        }
        let mut observed = Observed {
            expected: Some(Expected::default()),
            status: Some(status),
            input_time: test.input_time,
            left_out: Vec::new(),
        };
        match statuses[..] {
            [Status::Signalled(_), ..] => observed.left_out.push((ALL, "it crashes")),
            [first, second, third] if first != second || first != third => {
                observed.left_out.push((ALL, VARIES))
            }
            _ => {
                observed.expected = Some(agreed(
                    &test,
                    &replays,
                    replayer.program,
                    &mut observed.left_out,
                )?)
            }
        }
        Ok(observed)
    }
}

fn agreed(
    test: &Test,
    replays: &[Replay],
    program: &Path,
    left_out: &mut Vec<(&'static str, &'static str)>,
) -> Result<Expected> {
    // A program can find its own path whatever it is started by.
    let real = program.canonicalize().map_err(cannot("find", program))?;
    let places = [real.parent(), Some(&test.suite_folder)]
        .into_iter()
        .flatten()
        .filter(|it| it.components().count() > 2);
    let places = Vec::from_iter(places.map(|it| it.as_os_str().as_encoded_bytes()));
    let is_portable = |bytes: &[u8]| !places.iter().any(|place| holds(bytes, place));
    let mut expected = Expected::default();
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    for (stream, what) in STREAMS.into_iter().enumerate() {
        let first = &replays[0].streams[stream];
        if first.len() > LONGEST_WHOLE_OUTPUT {
            left_out.push((what, "too long"));
        } else if replays.iter().all(|it| it.streams[stream] == *first) && is_portable(first) {
            expected.streams[stream] = Some(suite::Stored::of(first));
            if holds(first, name.as_bytes()) {
                expected.program_name = name.to_string();
            }
        } else {
            left_out.push((what, VARIES));
        }
    }
    let Some(dir) = &test.dir else {
        return Ok(expected);
    };
    let folders: Option<Vec<_>> = replays
        .iter()
        .map(|replay| replay.folder.as_ref())
        .collect();
    let before = contents(dir)?;
    expected.files = folders.map(|folders| agreed_files(&before, &folders, &is_portable));
    expected
        .files
        .take_if(|files| files.entries.len() > MOST_FILES);
    match expected
        .files
        .as_ref()
        .and_then(|files| files.rest.as_ref())
    {
        None => left_out.push(("the files", "too many, or not plain files")),
        Some(rest) if rest.is_open || !rest.varying.is_empty() => {
            left_out.push(("some files", VARIES))
        }
        Some(_) => {}
    }
    Ok(expected)
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    !part.is_empty()
        && bytes
            .windows(part.len())
            .any(|it| it[0] == part[0] && it == part)
}

fn agreed_files(
    before: &Contents,
    after: &[&Contents],
    is_portable: &dyn Fn(&[u8]) -> bool,
) -> ExpectedFiles {
    let (mut entries, mut rest, mut is_steady) = (Contents::new(), Rest::default(), true);
    for path in BTreeSet::from_iter(after.iter().chain([&before]).flat_map(|it| it.keys())) {
        let versions = Vec::from_iter(after.iter().filter_map(|it| it.get(path)));
        match versions[..] {
            [] => _ = rest.gone.insert(path.clone()),
            _ if versions.len() < after.len() => {
                rest.is_open = true;
                is_steady &= !before.contains_key(path);
            }
            [first, ..] if versions.iter().any(|it| *it != first) => {
                _ = rest.varying.insert(path.clone())
            }
            [first, ..] if before.get(path) == Some(first) => {}
            [(_, bytes), ..] if !is_portable(bytes) => _ = rest.varying.insert(path.clone()),
            [(kind, bytes), ..] => {
                // The stored folder has them in any case.
                for folder in path
                    .ancestors()
                    .skip(1)
                    .filter(|it| !it.as_os_str().is_empty())
                {
                    entries.insert(
                        folder.to_owned(),
                        (InputKind::Folder, suite::Stored::of(&[])),
                    );
                }
                entries.insert(path.clone(), (*kind, suite::Stored::of(bytes)));
            }
        }
    }
    ExpectedFiles {
        entries,
        rest: is_steady.then_some(rest),
    }
}

impl Stored {
    /// One sentence for each thing that was left out, without its full stop.
    pub fn omissions(&self) -> Vec<String> {
        let sentence = |((what, why), names): (&(&str, &str), &Vec<String>)| {
            let more = if names.len() > NAMED { ", …" } else { "" };
            let some = names[..names.len().min(NAMED)].join(", ");
            format!(
                "The suite does not check {what} of {} ({some}{more}): {why}",
                counted(names.len(), "test")
            )
        };
        self.left_out.iter().map(sentence).collect()
    }
}

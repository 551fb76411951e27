//! Replays the tests of a suite, and stores what all replays agree on.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bstr::ByteSlice;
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
use crate::wording::some_of;

/// A test that changes more files than this has none stored.
const MOST_FILES: usize = 200;
/// The replays of a test that chance has a way into, as far as they fit in this time.
const MOST_REPLAYS: u64 = 20;
const TIME_FOR_CHANCE: Duration = Duration::from_secs(3);
/// All replays are held in memory, so larger results get three.
const LARGEST_FOR_CHANCE: usize = 8 << 20;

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
    /// The tests that expected more before.
    weakened: Vec<String>,
    /// Each test whose status was replaced, with the old and the new one.
    new_statuses: Vec<String>,
}

/// What to store for one test.
#[derive(Default)]
struct Observed {
    /// With the test as it was run. `None` leaves the row as it is.
    expected: Option<(Expected, Test)>,
    status: Option<Option<u8>>,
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
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(self.workers.map_or(0, NonZeroUsize::get));
        let pool = pool
            .build()
            .map_err(|cause| RunError::Worker(std::io::Error::other(cause)))?;
        let locale = if edit.wants_locale {
            portable_locale()
        } else {
            ""
        };
        let tests = edit.tests.par_iter().with_max_len(1);
        let observed: Result<Vec<_>> = pool.install(|| {
            tests
                .map(|test| self.observe(test, locale, &test.run_as.program_beside(&program)))
                .collect()
        });
        let (mut stored, wanted) = (Stored::default(), edit.wanted());
        for (row, observed) in observed?.into_iter().enumerate() {
            let (old, mut is_changed) = (edit.tests[row].clone(), false);
            if let Some(status) = observed.status {
                edit.set_status(row, status);
                if let Some(was) = old.status.filter(|&was| Some(was) != status) {
                    let now = status.map_or("none".into(), |it| it.to_string());
                    stored
                        .new_statuses
                        .push(format!("{} from {was} to {now}", old.name));
                    is_changed = true;
                }
            }
            if let Some((new, found_with)) = &observed.expected {
                let has = [
                    new.streams[0].is_some(),
                    new.streams[1].is_some(),
                    new.files.is_some(),
                ];
                if old
                    .expected
                    .iter()
                    .zip(has)
                    .any(|(had, has)| had.is_some() && !has)
                {
                    stored.weakened.push(old.name.clone());
                }
                is_changed |= edit.store(row, new, found_with)?;
            }
            stored.changed += usize::from(is_changed);
            stored.tests += 1;
            let is_wanted = |what: &str| {
                STREAMS
                    .iter()
                    .position(|it| *it == what)
                    .map_or(wanted[2] || what == ALL, |it| wanted[it])
            };
            for reason in observed.left_out.into_iter().filter(|it| is_wanted(it.0)) {
                (stored.left_out.entry(reason).or_default()).push(old.name.clone());
            }
        }
        edit.save()?;
        Ok(stored)
    }

    fn observe(&self, test: &Test, locale: &str, program: &Path) -> Result<Observed> {
        let replayer = Replayer {
            program,
            sandbox: self.sandbox,
            timeout: self.timeout,
            interrupt: self.interrupt,
        };
        let nothing = |why| Observed {
            left_out: vec![(ALL, why)],
            ..Observed::default()
        };
        let is_over =
            || self.interrupt.load(Relaxed) || self.deadline.is_some_and(|at| Instant::now() >= at);
        let mut test = test.clone();
        test.input_time = test.input_time.or(test.common_input_time()?);
        if test.locale.is_empty() {
            test.locale = locale.into();
        }
        let (mut replays, started) = (Vec::<Replay>::new(), Instant::now());
        for round in 0..MOST_REPLAYS {
            if round > 2 && (!replays[1].has_chance || started.elapsed() > TIME_FOR_CHANCE) {
                break;
            }
            if is_over() {
                return Ok(nothing("there was no time to replay it"));
            }
            let elsewhere = Some(round).filter(|round| ![0, 2].contains(round));
            let replay = replays.push_mut(replayer.run(&test, elsewhere)?);
            if replay.status == Status::TimedOut && elsewhere.is_none() {
                return Ok(nothing("it timed out"));
            }
            let size = replay
                .streams
                .iter()
                .chain(
                    replay
                        .folder
                        .iter()
                        .flat_map(|it| it.values().map(|it| &it.1)),
                )
                .map(Vec::len);
            if round >= 2 && size.sum::<usize>() > LARGEST_FOR_CHANCE {
                break;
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
        let (mut expected, mut left_out) = (Expected::default(), Vec::new());
        match statuses[0] {
            Status::Signalled(_) => left_out.push((ALL, "it crashes")),
            first if statuses.iter().any(|&it| it != first) => left_out.push((ALL, VARIES)),
            _ => expected = agreed(&test, &replays, replayer.program, &mut left_out)?,
        }
        Ok(Observed {
            expected: Some((expected, test)),
            status: Some(status),
            left_out,
        })
    }
}

/// Of the two locales that every system has, the one with the user's kind of characters.
fn portable_locale() -> &'static str {
    let mut names = ["LC_ALL", "LC_CTYPE", "LANG"]
        .into_iter()
        .flat_map(std::env::var);
    match names.find(|name| !name.is_empty()) {
        Some(name) if name.to_lowercase().contains(".utf") => "C.UTF-8",
        _ => "C",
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
    let is_portable = |bytes: &[u8]| !places.iter().any(|place| bytes.contains_str(place));
    let mut expected = Expected::default();
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    for (stream, what) in STREAMS.into_iter().enumerate() {
        let first = &replays[0].streams[stream];
        if first.len() > LONGEST_WHOLE_OUTPUT {
            left_out.push((what, "too long"));
        } else if replays.iter().all(|it| it.streams[stream] == *first) && is_portable(first) {
            expected.streams[stream] = Some(suite::Stored::of(first));
            if first.contains_str(&*name) {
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
            [(_, bytes), ..] if !is_portable(bytes) || !ExpectedFiles::can_hold(path) => {
                _ = rest.varying.insert(path.clone())
            }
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
    /// One sentence for each thing that the suite does not check, or no longer, without its full stop.
    pub fn omissions(&self) -> Vec<String> {
        let some =
            |names: &[String]| format!("{} ({})", counted(names.len(), "test"), some_of(names));
        let mut sentences = Vec::from_iter(self.left_out.iter().map(|((what, why), names)| {
            format!("The suite does not check {what} of {}: {why}", some(names))
        }));
        if !self.weakened.is_empty() {
            sentences.push(format!(
                "It emptied an expect_ cell of {}, and kept the files",
                some(&self.weakened)
            ));
        }
        if !self.new_statuses.is_empty() {
            sentences.push(format!(
                "It changed the status of {}",
                some(&self.new_statuses)
            ));
        }
        sentences
    }
}

//! Runs a program with probes inside, and writes what it did to a trace.
//!
//! Two threads share the work of a run. One follows the program's processes with ptrace and is
//! idle while they compute (`follow`). The other empties the rings that the probes fill, and
//! alone writes the trace (`sink`).

mod cache;
mod changes;
mod clock;
mod control;
mod counters;
mod error;
mod follow;
mod foreground;
mod inputs;
mod installed;
mod prepare;
mod probes;
mod selection;
mod sink;
mod slot;
mod stack;
mod station;
mod summary;
mod sums;
mod table;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{env, fs, io, thread};

use pathlode_binary::imprint::Checkout;
use serde::{Deserialize, Serialize};

use crate::format::{End, Failure, Run, Surroundings};
use crate::suite::Test;
use cache::Cache;
use changes::Files;
#[doc(hidden)]
pub use changes::{Basis, Change, Changes, Comparison, is_incidental};
use control::Control;
pub use error::{RecordError, RecordErrorKind};
use selection::Selection;
pub use selection::find_program;
use sink::{Output, Sink};
use slot::Slots;
#[doc(hidden)]
pub use station::{OpenTrace, Running, Station};
#[doc(hidden)]
pub use table::table_of;

/// What to record, and where.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Where the traces go. It is made if it is missing.
    pub folder: PathBuf,
    pub times: bool,
    pub branches: bool,
    pub inputs: bool,
    /// If not empty, any command may be run, and only these executables and libraries are recorded.
    pub only: Vec<PathBuf>,
    pub timeout: Option<Duration>,
    /// Setting this ends every run as interrupted.
    pub interrupt: Arc<AtomicBool>,
    /// With it and `branches`, a run that has a basis gets a fingerprint.
    #[doc(hidden)]
    pub checkout: Option<Checkout>,
}

impl Options {
    /// Calls, branch counts and inputs, with no time limit.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            times: false,
            branches: true,
            inputs: true,
            only: Vec::new(),
            timeout: None,
            interrupt: Arc::default(),
            checkout: None,
        }
    }
}

/// A run that has been recorded.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recording {
    #[serde(with = "crate::format::path_bytes")]
    pub trace: PathBuf,
    pub end: End,
    pub calls: u64,
    /// What was not recorded, and why. The trace holds these too.
    pub warnings: Vec<String>,
    /// The distinct reports of sanitizers, and the panics that ended a process.
    #[doc(hidden)]
    #[serde(default)]
    pub failures: Vec<Failure>,
}

/// The program to record, and what its trace calls it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Launch {
    /// Add its arguments, and any streams or working folder, before it is recorded.
    pub command: Command,
    /// Without one, the run is named after the program.
    pub name: Option<String>,
    #[doc(hidden)]
    pub basis: Option<Basis>,
    program: PathBuf,
    argument_zero: OsString,
    surroundings: Surroundings,
}

impl Launch {
    /// Finds `program` as a shell does. It stays the same file if the working folder is changed.
    pub fn new(program: impl Into<OsString>) -> Result<Self, RecordError> {
        let argument_zero = program.into();
        let program = selection::find_program(Path::new(&argument_zero))?;
        let mut command = Command::new(&program);
        std::os::unix::process::CommandExt::arg0(&mut command, &argument_zero);
        Ok(Self {
            command,
            name: None,
            basis: None,
            program,
            argument_zero,
            surroundings: Surroundings::default(),
        })
    }

    /// For a row of a suite whose own program is `program`. The row has yet to set the command up.
    #[doc(hidden)]
    pub fn of_test(program: &OsStr, test: &Test) -> Result<Self, RecordError> {
        let mut launch = Self::new(program)?;
        let other = test.run_as.program_beside(&launch.program);
        if other != launch.program {
            launch = Self::new(other)?;
        }
        if let Some(name) = test.run_as.argv0() {
            launch.argument_zero = name.into();
        }
        launch.surroundings = test.surroundings.clone();
        Ok(launch)
    }

    fn describe(&self, options: &Options) -> io::Result<Run> {
        let file_name = self
            .program
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let arguments = [self.argument_zero.as_os_str()]
            .into_iter()
            .chain(self.command.get_args());
        let folder = self
            .command
            .get_current_dir()
            .map_or_else(env::current_dir, fs::canonicalize)?;
        Ok(Run {
            name_given: self.name.is_some(),
            arguments: arguments.map(Into::into).collect(),
            working_folder: folder,
            has_times: options.times,
            has_branches: options.branches,
            has_inputs: options.inputs && options.only.is_empty(),
            only: !options.only.is_empty(),
            ..Run::new(self.name.as_deref().unwrap_or(&file_name), &self.program)
        })
    }
}

/// Records runs. Several threads may use one recorder at once, and share its rewritten binaries.
///
/// ```
/// use pathlode_tracer::record::{Launch, Options, Recorder};
///
/// let folder = tempfile::tempdir()?;
/// let (source, program) = (folder.path().join("a.c"), folder.path().join("a"));
/// std::fs::write(&source, "int two(void) { return 2; } int main(void) { return two() + two(); }")?;
/// std::process::Command::new("cc").arg("-g").arg(&source).arg("-o").arg(&program).status()?;
///
/// let recorder = Recorder::new(Options::new(folder.path().join("traces")));
/// let recording = recorder.record(Launch::new(program)?)?;
/// assert_eq!((recording.calls, recording.end.status.code()), (3, 4));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Recorder {
    options: Options,
    cache: Arc<Cache>,
    files: Option<Arc<Files>>,
}

impl Recorder {
    pub fn new(options: Options) -> Self {
        let checkout = options.checkout.clone().filter(|_| options.branches);
        Self {
            cache: Arc::new(Cache::new(&options)),
            files: checkout.map(|it| Arc::new(Files::new(it))),
            options,
        }
    }

    /// Compares earlier runs with what it would record now, if its runs get fingerprints.
    #[doc(hidden)]
    pub fn comparison(&self) -> Option<Comparison> {
        Some(Comparison::new(self.cache.clone(), self.files.clone()?))
    }

    /// Records one run. Processes that outlive the program get five more seconds, and are then
    /// ended with a warning.
    pub fn record(&self, launch: Launch) -> Result<Recording, RecordError> {
        self.run(
            launch,
            &Arc::new(Control::new(Some(control::GRACE))),
            &|_| {},
        )
    }

    /// Records one run as if this process were the program: signals are passed on to it, and this
    /// process stops when it does. Returns when the program ends, while another process goes on
    /// recording any that outlive it.
    ///
    /// Call it once, before this process has started any thread. It gives up this process's stdin
    /// and stdout, and leaves the signals that it passes on blocked.
    pub fn record_in_foreground(&self, launch: Launch) -> Result<Recording, RecordError> {
        foreground::record(self, launch)
    }

    fn run(
        &self,
        launch: Launch,
        control: &Arc<Control>,
        notify: &(dyn Fn(Notice) + Sync),
    ) -> Result<Recording, RecordError> {
        let selection = Selection::new(self.cache.clone(), &launch.program, &self.options.only)?;
        let run = launch
            .describe(&self.options)
            .map_err(RecordError::system)?;
        let slots = Slots::new(selection.counters, 1).map_err(RecordError::system)?;
        let output = Output::create(&self.options.folder, &run, None)?;
        if !launch.surroundings.is_empty() {
            output.write(|writer| writer.surroundings(&launch.surroundings));
        }
        let (sink, outbox) = Sink::new(&output, &self.options, control, Arc::new(slots));
        let order = follow::Order {
            start: follow::Start::Command(Box::new(launch.command)),
            case: None,
            run,
            traces: self.options.folder.clone(),
            basis: launch.basis.zip(self.files.clone()),
            control: control.clone(),
        };
        let outcome = thread::scope(|scope| {
            let follow = || follow::follow(order, &selection, outbox, &mut None, notify);
            let follower = thread::Builder::new().spawn_scoped(scope, follow);
            follower.map_err(RecordError::system)?;
            sink.run(notify)
        });
        if outcome.is_err() && !control.has_started() {
            _ = fs::remove_file(output.path());
        }
        outcome
    }
}

/// What happens to the program while it is recorded.
enum Notice {
    Started(i32),
    /// Stopped by job control, with this signal.
    Stopped(i32),
    Continued,
    /// The program has ended and its trace is whole, but other processes are still recorded.
    Outlived(Result<Recording, RecordError>),
}

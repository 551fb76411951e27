//! The options of `trace`.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Parser};
use pathlode_tracer::record::Options;

use crate::console::{Shard, seconds};

const USAGE: &str = "\
trace [OPTIONS] [--] PROGRAM [ARGS...]
       trace --tests [OPTIONS] -- COMMAND...
       trace --suite FILE [OPTIONS] PROGRAM
       trace --corpus DIR [OPTIONS] PROGRAM [ARGS...]
       trace --merge DIR... [-o DIR]
       trace -r TRACE|DIR... [--format FORMAT]";

const EXAMPLES: &str = "\
Examples:
  trace --tests -- ctest --test-dir build   record each of a project's own tests into traces/
  trace --tests --changed -- ctest --test-dir build   after a rebuild, only what it can affect
  trace ./gzip input                        record one run
  trace --suite tests/suite.csv ./gzip      record one run a row, on all cores
  trace --corpus seeds/ ./gzip -dc @@       record one run a file
  trace -r traces/ --format calls           count the calls of each function

Exit status: the program's, or 128+n for signal n; 124 timed out, 125 trace itself failed,
126 cannot execute, 127 not found. With --suite or --corpus: 0, or 1 if a result differs.
With --tests: 0, 1 if a test failed or a selected one does not exist, 125 if there are none.";

/// Record which functions and branches a program runs, from an ordinary -g binary
#[derive(Debug, Parser)]
#[command(name = "trace", version, override_usage = USAGE, after_help = EXAMPLES)]
#[command(arg_required_else_help = true, group(ArgGroup::new("many").args(["suite", "corpus", "tests"])))]
pub struct Arguments {
    /// The program, built with -g, and its arguments
    #[arg(
        value_name = "PROGRAM",
        trailing_var_arg = true,
        required_unless_present_any = ["read", "merge"]
    )]
    pub(super) command: Vec<OsString>,

    /// The folder for the traces
    #[arg(
        short,
        long,
        value_name = "DIR",
        default_value = "traces",
        conflicts_with = "read"
    )]
    pub(super) output: PathBuf,

    /// The run's name; replaces an earlier run of that name [default: the program's file name]
    #[arg(long, conflicts_with_all = ["many", "read"], value_parser = NonEmptyStringValueParser::new())]
    pub(super) name: Option<String>,

    /// Run any command, and record only this executable or library wherever it runs (repeatable)
    #[arg(long, value_name = "FILE", conflicts_with = "read")]
    pub(super) only: Vec<PathBuf>,

    /// Record the time of each entry and exit
    #[arg(long, conflicts_with = "read")]
    time: bool,

    /// Record no branch or line counts
    #[arg(long, conflicts_with = "read")]
    no_branches: bool,

    /// Keep neither stdin nor input files; the run then cannot be replayed
    #[arg(long, conflicts_with = "read")]
    no_inputs: bool,

    /// End a run after this long, and keep its trace
    #[arg(long, value_name = "SECONDS", value_parser = seconds, conflicts_with = "read")]
    pub(super) timeout: Option<Duration>,

    /// Print only warnings and errors
    #[arg(short, long)]
    pub(super) quiet: bool,

    /// Record one run for each test of ctest, meson test, make check, cargo test, or a GoogleTest,
    /// Catch2, doctest or Rust test executable
    #[arg(long, help_heading = "A project's tests", conflicts_with = "read")]
    pub(super) tests: bool,

    /// Print the names of the tests that would run
    #[arg(long, help_heading = "A project's tests", requires = "many")]
    #[arg(conflicts_with_all = ["junit", "json", "update"])]
    pub(super) list: bool,

    /// Run only the tests that are new, failed last time, or can be affected by what has changed
    /// since they were recorded; also for --suite
    #[arg(long, help_heading = "A project's tests", requires = "many")]
    #[arg(conflicts_with_all = ["corpus", "resume", "update", "no_branches"])]
    pub(super) changed: bool,

    /// Run only these: mine's output, or one name a line; - is stdin
    #[arg(
        long,
        value_name = "FILE",
        help_heading = "A project's tests",
        requires = "tests"
    )]
    pub(super) select: Option<PathBuf>,

    /// Run each test N times, and name those whose result or coverage varies
    #[arg(
        long,
        value_name = "N",
        help_heading = "A project's tests",
        requires = "tests"
    )]
    #[arg(conflicts_with = "no_branches")]
    pub(super) repeat: Option<NonZeroU32>,

    /// Run the tests untraced
    #[arg(
        long,
        help_heading = "A project's tests",
        requires = "tests",
        conflicts_with = "resume"
    )]
    pub(super) no_record: bool,

    /// Record one run for each row of this suite.csv
    #[arg(
        long,
        value_name = "FILE",
        help_heading = "Many runs",
        conflicts_with = "read"
    )]
    pub(super) suite: Option<PathBuf>,

    /// Store each row's status, output and files as its expected results, as far as they repeat
    #[arg(long, help_heading = "Many runs", requires = "suite", conflicts_with_all = ["shard", "resume"])]
    pub(super) update: bool,

    /// Check each row's status, and not its output or files
    #[arg(
        long,
        help_heading = "Many runs",
        requires = "suite",
        conflicts_with = "update"
    )]
    pub(super) status_only: bool,

    /// Record one run for each file in this folder: a copy of it is @@ in ARGS, or else stdin
    #[arg(
        long,
        value_name = "DIR",
        help_heading = "Many runs",
        conflicts_with = "read"
    )]
    pub(super) corpus: Option<PathBuf>,

    /// How many runs at once [default: one a core; with --tests, as many as the runner would]
    #[arg(short, long, value_name = "N", help_heading = "Many runs")]
    pub(super) jobs: Option<NonZeroUsize>,

    /// Record only the Kth of N parts, K from 0
    #[arg(
        long,
        value_name = "K/N",
        help_heading = "Many runs",
        requires = "many"
    )]
    pub(super) shard: Option<Shard>,

    /// Skip the runs that the folder already holds whole
    #[arg(long, help_heading = "Many runs", requires = "many")]
    pub(super) resume: bool,

    /// Run corpus files and tests that have a `dir` without the sandbox
    #[arg(long, help_heading = "Many runs", requires = "many")]
    pub(super) no_sandbox: bool,

    /// Write the runs' results to this file as JUnit XML
    #[arg(
        long,
        value_name = "FILE",
        help_heading = "Many runs",
        requires = "many"
    )]
    pub(super) junit: Option<PathBuf>,

    /// Print the runs' results as JSON
    #[arg(long, help_heading = "Many runs", requires = "many")]
    pub(super) json: bool,

    /// Check that these folders hold every shard, and copy their runs into the output folder
    #[arg(long, value_name = "DIR", num_args = 1.., help_heading = "Many runs", conflicts_with_all = ["command", "many", "read"])]
    pub(super) merge: Vec<PathBuf>,

    #[command(flatten)]
    pub(super) reading: super::read::Arguments,
}

impl Arguments {
    pub(super) fn options(&self) -> Options {
        let mut options = Options::new(&self.output);
        options.times = self.time;
        options.branches = !self.no_branches;
        options.inputs = !self.no_inputs;
        options.only.clone_from(&self.only);
        options.timeout = self.timeout;
        options
    }
}

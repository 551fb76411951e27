//! The command line of `mine`.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use pathlode_miner::{Extras, Form, Over, Preserve, Settings};
use pathlode_mutation::read_table;

use crate::console::one_of;
use crate::own_code::OwnCode;

const EXAMPLES: &str = "\
Examples:
  mine traces/                                    keep the runs that differ, into mined/
  mine traces/ --preserve peaks                   keep about half as many
  mine traces/ --file src/                        preserve only what is under src/
  mine traces/ --explain test-42                  say why a run was kept or dropped
  trace --suite mined/suite.csv ./gzip            run the kept tests again
  make check TESTS=\"$(mine traces/ --format names | xargs)\"
  ctest -R \"$(mine traces/ --format regex)\"
  mine traces/ | generate                         search for what the runs miss";

const OVER: &[(&str, Over, &str)] = &[
    ("functions", Over::Functions, "a function that was entered"),
    (
        "patterns",
        Over::Patterns,
        "a call with everything beneath it, loops folded",
    ),
    (
        "branches",
        Over::Branches,
        "a branch outcome that was taken",
    ),
];

const PRESERVE: &[(&str, Preserve, &str)] = &[
    (
        "counts",
        Preserve::Counts,
        "as `branches`, with each outcome in every range of counts that it had",
    ),
    (
        "peaks",
        Preserve::Peaks,
        "as `branches`, with each outcome in its highest range of counts",
    ),
    (
        "branches",
        Preserve::Branches,
        "as `functions`, and every branch outcome and line",
    ),
    (
        "functions",
        Preserve::Functions,
        "every function, exit status, crash and time-out",
    ),
    ("none", Preserve::None, "nothing: merge by similarity alone"),
];

const FORMS: &[(&str, Form, &str)] = &[
    ("csv", Form::Csv, "a table that `generate` reads"),
    ("names", Form::Names, "one name a line"),
    (
        "regex",
        Form::Regex,
        "a regular expression that matches just their names",
    ),
    (
        "json",
        Form::Json,
        "with the runs that each stands for, and the summary",
    ),
];

/// Keeps the runs that differ, and drops the rest without losing coverage
///
/// A run is dropped only if a kept run is at least --threshold similar to it, and the kept runs
/// together preserve what it covered. The kept runs are printed, those that cover most first.
#[derive(Debug, clap::Parser)]
#[command(name = "mine", version, after_help = EXAMPLES)]
pub struct Arguments {
    /// Trace files, folders of them, or CSV event files with the columns function,flag
    #[arg(required = true)]
    pub(super) traces: Vec<PathBuf>,

    /// How similar a kept run must be to a dropped one, from 0 to 1
    #[arg(long, default_value_t = Settings::default().threshold, value_parser = threshold, allow_negative_numbers = true, value_name = "SHARE")]
    threshold: f64,

    /// What each bit stands for when two runs are compared
    #[arg(long, default_value = "functions", value_parser = one_of(OVER), value_name = "NODES")]
    over: Over,

    /// What the kept runs must still cover
    #[arg(long, default_value = "counts", value_parser = one_of(PRESERVE), value_name = "LEVEL")]
    preserve: Preserve,

    /// Preserve by source alone: the instances of a template, and inlined copies, are one
    #[arg(long)]
    merge_copies: bool,

    /// Keep this run in any case (repeatable)
    #[arg(long, value_name = "NAME")]
    pin: Vec<String>,

    /// Also keep a killer of each mutant that `pathlode mutate` has killed
    #[arg(long, value_name = "DIR")]
    mutants: Option<PathBuf>,

    /// Where the traces are of several programs or builds, take only the runs of this one
    #[arg(long, value_name = "FILE|BUILD-ID")]
    program: Option<String>,

    /// Print why this run is kept or dropped, in place of the kept runs
    #[arg(long, value_name = "NAME", conflicts_with = "format")]
    pub(super) explain: Option<String>,

    /// How to print the kept runs
    #[arg(long, default_value = "csv", value_parser = one_of(FORMS))]
    pub(super) format: Form,

    /// Replay the kept tests, and store their output and files in the suite as expected results
    #[arg(long)]
    pub(super) expect: bool,

    /// Also write similarity.csv, with a row for every pair of runs
    #[arg(long)]
    matrix: bool,

    /// Also write corpus/, with the kept runs' inputs as plain files for a fuzzer
    #[arg(long)]
    corpus: bool,

    /// The folder for the results [default: mined; with --explain, none]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,

    /// The number of workers [default: all cores]
    #[arg(short, long, value_name = "N")]
    pub(super) jobs: Option<NonZeroUsize>,

    /// Print only warnings and errors to stderr
    #[arg(short, long)]
    pub(super) quiet: bool,

    #[command(flatten)]
    own_code: OwnCode,
}

impl Arguments {
    pub(super) fn settings(&self) -> anyhow::Result<Settings> {
        let mut settings = Settings::default();
        settings.threshold = self.threshold;
        settings.over = self.over;
        settings.preserve = self.preserve;
        settings.pins = self.pin.clone();
        let rows = self
            .mutants
            .as_deref()
            .map(read_table)
            .transpose()?
            .into_iter()
            .flatten();
        let killers = rows
            .filter(|it| it.verdict.is_caught())
            .map(|it| it.killed_by);
        settings.killers = Vec::from_iter(BTreeSet::from_iter(killers));
        settings.program = self.program.clone();
        settings.merge_copies = self.merge_copies;
        settings.scope = self.own_code.scope()?;
        Ok(settings)
    }

    pub(super) fn extras(&self) -> Extras {
        let mut extras = Extras::default();
        extras.matrix = self.matrix;
        extras.corpus = self.corpus;
        extras
    }

    /// Where to write. A question about one run leaves earlier results alone.
    pub(super) fn folder(&self) -> Option<PathBuf> {
        let wants_files = self.explain.is_none() || self.matrix || self.corpus;
        self.output.clone().or(wants_files.then(|| "mined".into()))
    }
}

fn threshold(text: &str) -> Result<f64, &'static str> {
    let share = text
        .parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("it must be a number from 0 to 1, such as 0.8")
}

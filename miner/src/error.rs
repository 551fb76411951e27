//! Why runs cannot be mined, or a mined folder cannot be read.

use std::io;
use std::path::PathBuf;

use pathlode_tracer::output::OutputError;
use pathlode_tracer::suite::SuiteError;
use pathlode_tracer::table::TableError;

use crate::fold::MAX_PATTERNS;

/// Each message names what is at fault, the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MineError {
    /// A run that has killed a mutant is not among those given.
    #[error(
        "{0} has killed a mutant, but is not among these runs; run `pathlode mutate` on them again"
    )]
    UnknownKiller(String),
    #[error("cannot read {}: {source}; name a folder that `trace` recorded into, or trace or event files", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{} holds no traces (*.trace) or event files (*.csv); record some with `trace -o {} PROGRAM`", .0.display(), .0.display())]
    EmptyFolder(PathBuf),
    #[error(
        "{} is a trace and {} is not; event files name functions without a binary, so mine the two kinds separately",
        trace.display(), other.display()
    )]
    MixedSources { trace: PathBuf, other: PathBuf },
    #[error(transparent)]
    Table(#[from] TableError),
    #[error(transparent)]
    Output(#[from] OutputError),
    #[error(transparent)]
    Suite(#[from] SuiteError),
    #[error(
        "the runs are of different programs or builds, which cannot be compared:\n  {}\n\
         Pick one with --program FILE or --program BUILD-ID, or record the runs again with one build",
        .0.join("\n  ")
    )]
    SeveralPrograms(Vec<String>),
    #[error(
        "no run is of `{0}`; give --program the path of a traced binary, or at least 6 digits of its build id"
    )]
    NoSuchProgram(String),
    #[error("no run can be compared. {}: {cause}", path.display())]
    NothingReadable { path: PathBuf, cause: String },
    #[error(
        "no run reaches any code that counts{}; check --file, --exclude-file and --diff, or add --all-code",
        .0.iter().map(|pattern| format!(", and {pattern} matches no source file")).collect::<String>()
    )]
    NothingCounts(Vec<String>),
    #[error("no run is named `{name}`; the nearest name is `{near}`")]
    UnknownRun { name: String, near: String },
    #[error("the threshold is {0}, but must be from 0 to 1")]
    Threshold(f64),
    #[error("{} holds no branches; record it without --no-branches, or use --over functions", .0.display())]
    NoBranches(PathBuf),
    #[error(
        "the runs hold more than {MAX_PATTERNS} patterns, too many to compare by; use --over functions or --over branches"
    )]
    TooManyPatterns,
    #[error("{file} would take about {gigabytes} GB, past the limit of {limit} GB; {remedy}")]
    TooLarge {
        file: &'static str,
        gigabytes: u64,
        limit: u64,
        remedy: &'static str,
    },
    #[error(
        "the names of the {0} kept tests make an expression that is too long for ctest, which would then run none; \
         use `mine | trace --tests --select - --no-record -- ctest`"
    )]
    LongExpression(usize),
    #[error("interrupted; earlier results are as they were")]
    Interrupted,
    /// A mined folder that cannot be used; `problem` includes the next step.
    #[error("{}: {problem}", path.display())]
    Mined { path: PathBuf, problem: String },
}

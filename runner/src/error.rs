//! Why tests could not be run, or their shards not be joined.

use std::io;
use std::path::{Path, PathBuf};

use pathlode_tracer::record::RecordError;
use pathlode_tracer::sandbox::SandboxError;
use pathlode_tracer::suite::SuiteError;
use pathlode_tracer::table::TableError;

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Record(#[from] RecordError),
    #[error(transparent)]
    Suite(#[from] SuiteError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error(transparent)]
    Table(#[from] TableError),
    #[error("{0}: {1}")]
    InTest(String, RecordError),
    #[error(
        "{0} is no runner that lists its tests; give `ctest`, `meson test`, `make check`, `cargo test`, \
         or a GoogleTest, Catch2, doctest or Rust test executable, and set any variables before `trace`"
    )]
    UnknownRunner(String),
    #[error("--tests cannot be used with {0}; {1}")]
    Unsupported(String, &'static str),
    #[error("`{command}` failed before any test ran{said}")]
    Listing { command: String, said: String },
    #[error("cannot read the list of tests from `{0}`: {1}")]
    UnreadableListing(String, String),
    #[error("`{0}` lists no tests; {1}")]
    NoTests(String, &'static str),
    #[error("{0} waits for itself, through the tests that it depends on; take one dependency out")]
    Circle(String),
    #[error(
        "--changed needs --tests or --suite, and the branch counts that --no-branches leaves out"
    )]
    NoFingerprints,
    #[error("{0} names no tests")]
    EmptySelection(PathBuf),
    #[error("{0} has more than {1} MiB, which is too much for a list of tests")]
    LongSelection(PathBuf, u64),
    #[error("these runs need the sandbox; --no-sandbox runs them without it: {0}")]
    NoSandbox(SandboxError),
    #[error("cannot {action} {path}: {cause}")]
    File {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("cannot make a temporary folder: {0}")]
    Scratch(io::Error),
    #[error("cannot give a worker its own view of the files: {0}")]
    View(io::Error),
    #[error("cannot start a worker: {0}")]
    Worker(io::Error),
    #[error("{0} has no tests; add a row for each")]
    EmptySuite(PathBuf),
    #[error("the corpus {0} holds no files; put one input in each file")]
    EmptyCorpus(PathBuf),
    #[error(
        "these folders hold no finished shard; record them with --shard K/N, or copy plain traces with cp"
    )]
    NoShards,
    #[error("{0}, but {1}; merge the shards of one suite")]
    MixedShards(String, String),
    #[error("missing or unfinished: shard {}; run that with --resume, and merge again", .0.join(", "))]
    MissingShards(Vec<String>),
    #[error("cannot read {path}; run that shard again with --resume: {cause}")]
    DamagedShard { path: PathBuf, cause: io::Error },
    #[error("{0} is from a later Pathlode; upgrade this one")]
    LaterShard(PathBuf),
    #[error("{folder} lacks {name}, or it is damaged; run shard {shard} again with --resume")]
    LostRun {
        folder: PathBuf,
        name: String,
        shard: String,
    },
    #[error("two shards hold {0}; run them all on the same suite")]
    RepeatedRun(String),
}

pub(crate) type Result<T> = std::result::Result<T, RunError>;

/// For `map_err`: the failure to do `action`, such as "list", with `path`.
pub(crate) fn cannot(action: &'static str, path: &Path) -> impl Fn(io::Error) -> RunError {
    move |cause| RunError::File {
        action,
        path: path.into(),
        cause,
    }
}

//! Why mutants could not be made, run or read.

use std::io;
use std::path::{Path, PathBuf};

use pathlode_binary::BinaryError;
use pathlode_coverage::FindError;
use pathlode_runner::RunError;
use pathlode_tracer::output::OutputError;
use pathlode_tracer::rewrite::RewriteError;
use pathlode_tracer::sandbox::SandboxError;
use pathlode_tracer::table::TableError;

#[derive(Debug, thiserror::Error)]
pub enum MutationError {
    #[error(transparent)]
    Find(#[from] FindError),
    #[error(transparent)]
    Binary(#[from] BinaryError),
    #[error(transparent)]
    Rewrite(#[from] RewriteError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Output(#[from] OutputError),
    #[error(transparent)]
    Table(#[from] TableError),
    #[error("mutants need the sandbox; --no-sandbox runs them without it: {0}")]
    NoSandbox(SandboxError),
    #[error("{0} has been rebuilt since its tests were recorded; record them again")]
    Rebuilt(PathBuf),
    #[error(
        "there are no mutants, since {0} is optimised; build with -O0 -g, or with cargo's dev profile"
    )]
    Optimised(String),
    #[error(
        "there are no mutants, since {0} is missing, or has been written since it was compiled; rebuild, or give --path-map"
    )]
    Stale(String),
    #[error(
        "there is no code of the project's own to mutate; check --file and --exclude-file, or give --all-code"
    )]
    NothingToMutate,
    #[error("no test passes without a mutant, so none can kill one: {0}")]
    NoTests(String),
    #[error("{0} holds no results of `pathlode mutate`; run that first")]
    NoResults(PathBuf),
    #[error("{0} has version {1}, and this release reads up to version {2}; upgrade Pathlode")]
    Newer(PathBuf, u32, u32),
    #[error("cannot merge {0}: {1}")]
    Merge(PathBuf, String),
    #[error("cannot {action} {path}: {cause}")]
    File {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("cannot start a worker: {0}")]
    Worker(io::Error),
}

pub(crate) type Result<T> = std::result::Result<T, MutationError>;

/// For `map_err`: the failure to do `action`, such as "write", with `path`.
pub(crate) fn cannot(action: &'static str, path: &Path) -> impl Fn(io::Error) -> MutationError {
    move |cause| MutationError::File {
        action,
        path: path.into(),
        cause,
    }
}

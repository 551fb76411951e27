//! Why a suite cannot be read, run or written.

use std::io;
use std::path::{Path, PathBuf};

use crate::format::FormatError;
use crate::table::TableError;

/// A fault in a suite, in its files, or in a run that was to go into one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SuiteError {
    /// The suite file is malformed.
    #[error(transparent)]
    Table(#[from] TableError),
    /// The trace of a run cannot be read.
    #[error(transparent)]
    Trace(#[from] FormatError),
    /// A trace lacks what a replay needs. The run is to be left out of the suite.
    #[error("{} cannot be replayed: {reason}", trace.display())]
    NotReplayable { trace: PathBuf, reason: String },
    /// One of a test's files cannot be read.
    #[error("cannot read the test input {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    /// A file cannot be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
}

pub(super) fn reading(path: &Path) -> impl Fn(io::Error) -> SuiteError {
    move |cause| SuiteError::Read {
        path: path.to_owned(),
        cause,
    }
}

pub(super) fn writing(path: &Path) -> impl Fn(io::Error) -> SuiteError {
    move |cause| SuiteError::Write {
        path: path.to_owned(),
        cause,
    }
}

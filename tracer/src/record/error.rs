//! Why a run could not be recorded.

use std::fmt::Display;
use std::io;
use std::path::Path;

use pathlode_binary::BinaryError;
use serde::{Deserialize, Serialize};

use crate::limits::{behind, explain};
use crate::process::SpawnError;
use crate::rewrite::RewriteError;

/// A failure to record. It is plain data, since it may come from the recording process.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct RecordError {
    kind: RecordErrorKind,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum RecordErrorKind {
    NotFound,
    CannotExecute,
    /// A script, or a binary without debug information.
    NothingToRecord,
    /// A binary that cannot be given probes.
    Unsupported,
    /// The trace could not be written, or the system refused something.
    System,
}

impl RecordError {
    pub fn kind(&self) -> RecordErrorKind {
        self.kind
    }

    pub(super) fn new(kind: RecordErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
        }
    }

    pub(super) fn system(cause: impl Display) -> Self {
        Self::new(
            RecordErrorKind::System,
            format_args!("cannot record the run: {cause}"),
        )
    }

    pub(super) fn writing(path: &Path, cause: &io::Error) -> Self {
        let (path, cause) = (path.display(), explain(cause));
        let message = format_args!("cannot write {path}: {cause}; -o names another folder");
        Self::new(RecordErrorKind::System, message)
    }
}

impl From<BinaryError> for RecordError {
    fn from(error: BinaryError) -> Self {
        let kind = match error {
            BinaryError::Script(_) | BinaryError::NoDebugInfo(_) => {
                RecordErrorKind::NothingToRecord
            }
            _ => RecordErrorKind::Unsupported,
        };
        Self::new(kind, error)
    }
}

impl From<RewriteError> for RecordError {
    fn from(error: RewriteError) -> Self {
        Self::new(RecordErrorKind::Unsupported, error)
    }
}

impl From<SpawnError> for RecordError {
    fn from(error: SpawnError) -> Self {
        let kind = match &error {
            SpawnError::Exec { cause, .. } if cause.kind() == io::ErrorKind::NotFound => {
                RecordErrorKind::NotFound
            }
            SpawnError::Exec { cause, .. } if cause.raw_os_error().and_then(behind).is_some() => {
                RecordErrorKind::System
            }
            SpawnError::Exec { .. } => RecordErrorKind::CannotExecute,
            _ => RecordErrorKind::System,
        };
        Self::new(kind, error)
    }
}

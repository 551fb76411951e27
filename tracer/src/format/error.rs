//! Why a trace could not be read, or not to its end.

use std::io;
use std::path::PathBuf;

/// A trace file and what is wrong with it.
#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct FormatError {
    pub path: PathBuf,
    pub fault: Fault,
}

/// What is wrong with a trace file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    #[error("cannot be read: {0}")]
    Io(io::Error),
    #[error("not a trace file; record one with `trace PROGRAM`")]
    NotATrace,
    #[error(
        "written in version {found} of the trace format, and this release reads up to version \
         {supported}; upgrade Pathlode"
    )]
    NewerVersion { found: u32, supported: u32 },
    #[error(
        "the trace is incomplete: it was cut off, or its run is still going; record the run again"
    )]
    Incomplete,
    #[error("the trace is damaged at byte {offset}: {cause}; record the run again")]
    Damaged { offset: u64, cause: &'static str },
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Incomplete,
            _ => Self::Io(error),
        }
    }
}

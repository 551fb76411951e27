//! How much a confined command may use.

use std::fmt;
use std::time::Duration;

/// Limits on a confined command, with all its descendants.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes of memory in use. Address space that is only reserved does not count.
    pub memory: u64,
    /// Bytes in any one file. A write past it raises SIGXFSZ.
    pub file_size: u64,
    /// Bytes in the scratch folder, and in open files that have no name.
    pub disk: u64,
    /// Processes and threads.
    pub tasks: u64,
    /// Wall time. None suits a server, whose owner times each run.
    pub time: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 2 << 30,
            file_size: 256 << 20,
            disk: 1 << 30,
            tasks: 1024,
            time: None,
        }
    }
}

/// The limit that a command was killed for passing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Breach {
    /// [`Limits::memory`].
    Memory,
    /// [`Limits::disk`], or folders nested too deep to be measured.
    Disk,
    /// [`Limits::tasks`].
    Tasks,
    /// [`Limits::time`].
    Time,
}

impl fmt::Display for Breach {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Memory => "used too much memory",
            Self::Disk => "used too much disk space",
            Self::Tasks => "started too many processes or threads",
            Self::Time => "ran out of time",
        })
    }
}

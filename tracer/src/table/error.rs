//! What is wrong with a table, and where.

use std::fmt;
use std::path::{Path, PathBuf};

/// A table that cannot be read, or a cell that makes no sense.
#[derive(Debug)]
pub struct TableError {
    path: PathBuf,
    line: Option<u64>,
    problem: String,
}

impl TableError {
    /// `problem` gives the cause and the next step.
    pub fn new(path: &Path, line: Option<u64>, problem: impl fmt::Display) -> Self {
        Self {
            path: path.to_owned(),
            line,
            problem: problem.to_string(),
        }
    }

    /// The line at fault, from 1, unless it is the whole file.
    pub fn line(&self) -> Option<u64> {
        self.line
    }
}

impl fmt::Display for TableError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(formatter, ", line {line}")?;
        }
        write!(formatter, ": {}", self.problem)
    }
}

impl std::error::Error for TableError {}

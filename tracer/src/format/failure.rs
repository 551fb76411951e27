//! A crash that need not end in a signal: a sanitizer's report, or a panic that ends the program.
//!
//! The order of fields and variants is part of the stored format.

use std::fmt;

use pathlode_binary::address::FileAddress;
use serde::{Deserialize, Serialize};

/// So many frames tell one failure from another.
const TELLING_FRAMES: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub tool: Tool,
    /// In the tool's own words, such as `heap-buffer-overflow`.
    pub kind: String,
    /// The program's own frames, innermost first.
    pub stack: Vec<Frame>,
}

/// Who reported a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tool {
    AddressSanitizer,
    LeakSanitizer,
    MemorySanitizer,
    ThreadSanitizer,
    UndefinedBehaviorSanitizer,
    Rust,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub address: FileAddress,
}

impl Failure {
    /// What to say after a run's status: the first failure, and how many follow.
    pub fn in_brief(failures: &[Self]) -> String {
        match failures {
            [] => String::new(),
            [only] => format!("; crashed with {only}"),
            [first, rest @ ..] => format!("; crashed with {first} and {} more", rest.len()),
        }
    }

    /// Equal for failures that count as one.
    pub fn key(&self) -> (Tool, &str, &[Frame]) {
        let frames = self.stack.len().min(TELLING_FRAMES);
        (self.tool, &self.kind, &self.stack[..frames])
    }
}

/// On one line, or with `{:#}` with a line for each frame.
impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}: {}", self.tool, self.kind)?;
        match self.stack.first() {
            Some(frame) if !out.alternate() => write!(out, " in {frame}"),
            _ => self
                .stack
                .iter()
                .try_for_each(|frame| write!(out, "\n  at {frame}")),
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({}:{})", self.function, self.file, self.line)
    }
}

//! A fault as an edit of the source, and what the tests make of it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Putting `replacement` in the place of `original` makes the same fault in the source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mutant {
    pub file: String,
    pub line: u32,
    /// From 1, in bytes.
    pub column: u32,
    pub operator: Operator,
    pub original: String,
    pub replacement: String,
    pub function: String,
    /// Such as `parse.c:12:9:boundary`.
    pub id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operator {
    Relational,
    Boundary,
    Negate,
    ForceTrue,
    ForceFalse,
    Logical,
    Arithmetic,
    Bitwise,
    Constant,
    DeleteCall,
    DeleteAssignment,
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Killed,
    Timeout,
    Survived,
    Uncovered,
    Equivalent,
}

impl Verdict {
    pub const ALL: [Self; 5] = [
        Self::Killed,
        Self::Timeout,
        Self::Survived,
        Self::Uncovered,
        Self::Equivalent,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Killed => "killed",
            Self::Timeout => "timeout",
            Self::Survived => "survived",
            Self::Uncovered => "uncovered",
            Self::Equivalent => "equivalent",
        }
    }

    /// Whether a test notices it.
    pub fn is_caught(self) -> bool {
        matches!(self, Self::Killed | Self::Timeout)
    }

    /// Whether it shows a gap in the tests.
    pub fn is_missed(self) -> bool {
        matches!(self, Self::Survived | Self::Uncovered)
    }
}

impl FromStr for Verdict {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let is_named = |it: &Self| it.name().eq_ignore_ascii_case(text);
        Self::ALL.into_iter().find(is_named).ok_or(())
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

/// What has become of a mutant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub verdict: Verdict,
    /// Empty unless it is caught.
    pub killed_by: String,
    pub reason: String,
}

impl Mutant {
    /// What tells it from all others, whichever of them are listed beside it.
    pub fn key(&self) -> String {
        key(
            &self.file,
            self.line,
            self.column,
            &self.operator.to_string(),
            &self.replacement,
        )
    }

    /// Such as "`a < b` becomes `a <= b`", on one line.
    pub fn edit(&self) -> String {
        format!(
            "`{}` becomes `{}`",
            phrase(&self.original),
            phrase(&self.replacement)
        )
    }
}

/// A spreadsheet may change the blanks in a cell.
pub(crate) fn key(file: &str, line: u32, column: u32, operator: &str, replacement: &str) -> String {
    let replacement = String::from_iter(replacement.split_whitespace());
    format!(
        "{file}:{line}:{column}:{}:{replacement}",
        operator.to_lowercase()
    )
}

/// Source text on one line.
pub(crate) fn phrase(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

//! What a reduction is asked to do.

use std::fmt;

use pathlode_source::Scope;
use serde::{Deserialize, Serialize};

/// What a bit of a characteristic sequence value stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Over {
    #[default]
    Functions,
    Patterns,
    Branches,
}

/// What the kept runs must still cover. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Preserve {
    None,
    /// Every function, exit status, crash and time-out.
    Functions,
    /// Also every branch outcome and line.
    Branches,
    /// Also every outcome in the highest range of counts that any run has it in.
    Peaks,
    /// Also every outcome in every range of counts.
    #[default]
    Counts,
}

impl Over {
    /// What the bits of a vector stand for.
    pub(crate) fn unit(self) -> &'static str {
        match self {
            Self::Branches => "branch outcomes",
            over => over.name(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Functions => "functions",
            Self::Patterns => "patterns",
            Self::Branches => "branches",
        }
    }
}

impl Preserve {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Functions => "functions",
            Self::Branches => "branches",
            Self::Peaks => "peaks",
            Self::Counts => "counts",
        }
    }
}

/// The options of one reduction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// From 0 to 1: how similar a kept run must be to one that is dropped.
    pub threshold: f64,
    pub over: Over,
    pub preserve: Preserve,
    /// The names of runs that are kept in any case.
    pub pins: Vec<String>,
    /// Takes only the runs of the binary with this path, or with a build id that starts so.
    pub program: Option<String>,
    /// Whether all copies of a function or condition are one, such as the instances of a template.
    pub merge_copies: bool,
    /// The names of the runs that have killed mutants, which are kept too.
    #[doc(hidden)]
    pub killers: Vec<String>,
    /// Which code counts.
    #[doc(hidden)]
    pub scope: Scope,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            threshold: 0.8,
            over: Over::default(),
            preserve: Preserve::default(),
            pins: Vec::new(),
            killers: Vec::new(),
            program: None,
            merge_copies: false,
            scope: Scope::default(),
        }
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (over, preserve) = (self.over.name(), self.preserve.name());
        write!(
            f,
            "--threshold {} --over {over} --preserve {preserve}",
            self.threshold
        )?;
        let scope = &self.scope;
        for (flag, patterns) in [
            ("--file", &scope.file),
            ("--exclude-file", &scope.exclude_file),
        ] {
            (patterns.iter()).try_for_each(|pattern| write!(f, " {flag} {}", pattern.text))?;
        }
        let flags = [
            (!self.killers.is_empty(), " --mutants"),
            (scope.diff.is_some(), " --diff"),
            (scope.all_code, " --all-code"),
            (self.merge_copies, " --merge-copies"),
        ];
        (flags.iter().filter(|flag| flag.0)).try_for_each(|flag| f.write_str(flag.1))
    }
}

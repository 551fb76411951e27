//! Says which calls a view shows.

use std::num::NonZeroUsize;

use crate::pattern::Pattern;
use crate::remark::{Listener, Remark};

/// An empty list narrows nothing. What a call leads to is shown or hidden with it.
pub struct Filter {
    pub function: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    pub file: Vec<Pattern>,
    pub exclude_file: Vec<Pattern>,
    /// How many levels of calls are shown.
    pub depth: Option<NonZeroUsize>,
}

/// What the filter says of one function.
#[derive(Clone, Copy)]
pub(crate) struct Rule {
    /// Its calls, and those under them, are wanted.
    pub selected: bool,
    /// Its calls, and those under them, are hidden.
    pub excluded: bool,
    pub in_shown_file: bool,
}

impl Filter {
    pub(crate) fn rule(&self, name: &str, file: &str) -> Rule {
        let named = |pattern: &Pattern| pattern.matches_function(name);
        Rule {
            selected: self.function.is_empty() || any(&self.function, named),
            excluded: any(&self.exclude, named),
            in_shown_file: self.shows_file(file),
        }
    }

    pub(crate) fn shows_file(&self, path: &str) -> bool {
        let named = |pattern: &Pattern| pattern.matches_file(path);
        let excluded = any(&self.exclude_file, named);
        (self.file.is_empty() || any(&self.file, named)) && !excluded
    }

    /// Whether it hides calls by where they were made from.
    pub fn follows_calls(&self) -> bool {
        !self.function.is_empty() || !self.exclude.is_empty() || self.depth.is_some()
    }

    pub(crate) fn warn_of_unused(&self, tell: Listener) {
        let functions = "function; it may have been inlined, and `--format calls` lists the others";
        let files = "source file; `--format calls` lists them";
        for (flag, patterns, what) in [
            ("--function", &self.function, functions),
            ("--exclude", &self.exclude, functions),
            ("--file", &self.file, files),
            ("--exclude-file", &self.exclude_file, files),
        ] {
            for pattern in patterns.iter().filter(|pattern| !pattern.is_used()) {
                tell(Remark::Warning(format!(
                    "{flag} {} matches no {what}",
                    pattern.text
                )));
            }
        }
    }
}

/// Tries every pattern, so that each one learns whether it is of use.
fn any(patterns: &[Pattern], matches: impl Fn(&Pattern) -> bool) -> bool {
    patterns.iter().filter(|pattern| matches(pattern)).count() > 0
}

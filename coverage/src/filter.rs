//! Says which calls a view shows.

use std::num::NonZeroUsize;

use pathlode_source::{Pattern, Scope, any_matches};

use crate::remark::{Listener, Remark};

/// An empty list narrows nothing. What a call leads to is shown or hidden with it.
pub struct Filter {
    pub function: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    /// Views of calls heed only its patterns.
    pub scope: Scope,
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
            selected: self.function.is_empty() || any_matches(&self.function, named),
            excluded: any_matches(&self.exclude, named),
            in_shown_file: self.scope.admits(file),
        }
    }

    /// Whether it hides calls by where they were made from.
    pub fn follows_calls(&self) -> bool {
        !self.function.is_empty() || !self.exclude.is_empty() || self.depth.is_some()
    }

    pub(crate) fn warn_of_unused(&self, tell: Listener) {
        let functions = "function; it may have been inlined, and `--format calls` lists the others";
        for (flag, patterns) in [("--function", &self.function), ("--exclude", &self.exclude)] {
            for pattern in patterns.iter().filter(|pattern| !pattern.is_used()) {
                tell(Remark::Warning(format!(
                    "{flag} {} matches no {functions}",
                    pattern.text
                )));
            }
        }
        warn_of_unused(&self.scope, tell);
    }
}

pub(crate) fn warn_of_unused(scope: &Scope, tell: Listener) {
    for (flag, text) in scope.unused() {
        tell(Remark::Warning(format!(
            "{flag} {text} matches no source file; `--format calls` lists them"
        )));
    }
}

//! Says which calls a view shows.

use std::num::NonZeroUsize;

use super::pattern::Pattern;
use crate::console::Console;

#[derive(Debug, clap::Args)]
pub(super) struct Filter {
    /// Show only calls of this function, and what they call (repeatable; * and ? match)
    #[arg(long, value_name = "NAME", requires = "read")]
    function: Vec<Pattern>,

    /// Hide calls of this function, and what they call (repeatable)
    #[arg(long, value_name = "NAME", requires = "read")]
    exclude: Vec<Pattern>,

    /// Show only the functions of this source file or folder (repeatable)
    #[arg(long, value_name = "PATH", value_parser = Pattern::for_files, requires = "read")]
    file: Vec<Pattern>,

    /// Hide the functions of this source file or folder (repeatable)
    #[arg(long, value_name = "PATH", value_parser = Pattern::for_files, requires = "read")]
    exclude_file: Vec<Pattern>,

    /// Show only this many levels of calls
    #[arg(long, value_name = "N", requires = "read")]
    pub depth: Option<NonZeroUsize>,
}

/// What the filter says of one function.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    /// Its calls, and those under them, are wanted.
    pub selected: bool,
    /// Its calls, and those under them, are hidden.
    pub excluded: bool,
    pub in_shown_file: bool,
}

impl Filter {
    pub fn rule(&self, name: &str, file: &str) -> Rule {
        let named = |pattern: &Pattern| pattern.matches_function(name);
        Rule {
            selected: self.function.is_empty() || any(&self.function, named),
            excluded: any(&self.exclude, named),
            in_shown_file: self.shows_file(file),
        }
    }

    pub fn shows_file(&self, path: &str) -> bool {
        let named = |pattern: &Pattern| pattern.matches_file(path);
        let excluded = any(&self.exclude_file, named);
        (self.file.is_empty() || any(&self.file, named)) && !excluded
    }

    /// Whether it hides calls by where they were made from.
    pub fn follows_calls(&self) -> bool {
        !self.function.is_empty() || !self.exclude.is_empty() || self.depth.is_some()
    }

    pub fn warn_of_unused(&self, console: &Console) {
        let functions = "function; it may have been inlined, and `--format calls` lists the others";
        let files = "source file; `--format calls` lists them";
        for (flag, patterns, what) in [
            ("--function", &self.function, functions),
            ("--exclude", &self.exclude, functions),
            ("--file", &self.file, files),
            ("--exclude-file", &self.exclude_file, files),
        ] {
            for pattern in patterns.iter().filter(|pattern| !pattern.is_used()) {
                console.warn(format_args!("{flag} {} matches no {what}", pattern.text));
            }
        }
    }
}

/// Tries every pattern, so that each one learns whether it is of use.
fn any(patterns: &[Pattern], matches: impl Fn(&Pattern) -> bool) -> bool {
    patterns.iter().filter(|pattern| matches(pattern)).count() > 0
}

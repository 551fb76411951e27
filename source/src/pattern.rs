//! Matches the names of functions and files against what the user typed.

use std::convert::Infallible;
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use crate::name::bare_name;

/// A name, or a shell pattern.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub text: String,
    /// Absent for a name such as `operator[]`, which is no valid pattern.
    glob: Option<glob::Pattern>,
    /// Set by the first match of it or of a clone.
    used: Arc<OnceLock<()>>,
}

impl FromStr for Pattern {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self {
            text: text.to_owned(),
            glob: glob::Pattern::new(text).ok(),
            used: Arc::default(),
        })
    }
}

impl Pattern {
    /// A pattern for paths. `./src/` is `src`, and `../x.c` is the file that it names from here.
    pub fn for_files(text: &str) -> Result<Self, Infallible> {
        let path = Path::new(text);
        let outside = path.starts_with("..") || path == Path::new(".");
        match path.canonicalize() {
            Ok(absolute) if outside => absolute.to_string_lossy().parse(),
            _ => text.trim_start_matches("./").trim_end_matches('/').parse(),
        }
    }

    /// Whether it matches the whole name, or the bare name with any number of its scopes.
    pub fn matches_function(&self, name: &str) -> bool {
        self.matches(name) || tails(&bare_name(name), "::").any(|tail| self.matches(tail))
    }

    /// Whether it matches the end of the path, or of a folder above the file.
    pub fn matches_file(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        let mut candidates = folders.chain([path]).flat_map(|path| tails(path, "/"));
        candidates.any(|tail| self.matches(tail))
    }

    pub fn is_used(&self) -> bool {
        self.used.get().is_some()
    }

    fn matches(&self, text: &str) -> bool {
        let matches = text == self.text || self.glob.as_ref().is_some_and(|g| g.matches(text));
        if matches {
            self.used.get_or_init(|| ());
        }
        matches
    }
}

/// `text`, and what follows each separator in it.
fn tails<'a>(text: &'a str, separator: &'a str) -> impl Iterator<Item = &'a str> {
    let starts = text
        .match_indices(separator)
        .map(|(at, _)| at + separator.len());
    [0].into_iter().chain(starts).map(|start| &text[start..])
}

/// Tries every pattern, so that each one learns whether it is of use.
pub fn any_matches(patterns: &[Pattern], matches: impl Fn(&Pattern) -> bool) -> bool {
    patterns.iter().filter(|pattern| matches(pattern)).count() > 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_found_by_the_name_that_its_source_has() {
        for (typed, name) in [
            ("fill", "fill.constprop.0.isra.0"),
            ("push", "ns::Stack<std::pair<int, char> >::push(int const&)"),
            ("Stack::push", "ns::Stack<int>::push(int)"),
            ("max", "int const& max<int>(int const&, int const&)"),
            ("hidden", "(anonymous namespace)::hidden()"),
            ("operator[]", "Row::operator[](unsigned long) const"),
            ("operator<<", "operator<<(std::ostream&, Row const&)"),
            ("operator()", "Less::operator()(int, int)"),
            ("next", "<app::Lines as core::iter::Iterator>::next"),
            ("apply", "app::apply::<fn() -> u8>"),
            ("inflate_*", "inflate_codes"),
            ("f(char*)", "f(char*)"),
        ] {
            let pattern: Pattern = typed.parse().unwrap();
            assert!(pattern.matches_function(name), "{typed} in {name}");
        }
    }

    #[test]
    fn a_part_of_a_name_is_no_match() {
        let pattern: Pattern = "push".parse().unwrap();
        for name in ["push_back", "unpush", "push::run", "call<push>(push)"] {
            assert!(!pattern.matches_function(name), "{name}");
        }
        assert!(!pattern.is_used());
    }

    #[test]
    fn a_file_is_found_by_the_end_of_its_path_or_by_a_folder() {
        let matches = |typed| {
            Pattern::for_files(typed)
                .unwrap()
                .matches_file("/w/lib/zip.c")
        };
        for typed in ["zip.c", "./lib/zip.c", "lib/", "/w", "*.c", "/w/*/z??.c"] {
            assert!(matches(typed), "{typed}");
        }
        for typed in ["ip.c", "zip", "/lib", "*.h"] {
            assert!(!matches(typed), "{typed}");
        }
    }
}

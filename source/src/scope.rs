//! Which code counts, and where its sources are.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use pathlode_binary::normalize;
use pathlode_binary::outline::Outline;

use crate::diff::Diff;
use crate::pattern::{Pattern, any_matches};

/// By default, the user's own code.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Only these files. They may be a toolchain's.
    pub file: Vec<Pattern>,
    pub exclude_file: Vec<Pattern>,
    /// Also a toolchain's files, the marked lines, and the jumps that the compiler added.
    pub all_code: bool,
    /// Also those of a toolchain's files that are not on this machine.
    pub keep_missing: bool,
    pub diff: Option<Diff>,
    pub path_map: Vec<PathMap>,
}

impl Scope {
    /// Whether the patterns let the file through.
    pub fn admits(&self, path: &str) -> bool {
        let names = |pattern: &Pattern| pattern.matches_file(path);
        let is_excluded = any_matches(&self.exclude_file, names);
        (self.file.is_empty() || any_matches(&self.file, names)) && !is_excluded
    }

    /// The patterns that reach into a toolchain. `src` or `*.h` is meant for the files of `own`, if
    /// it names any, or something in the current folder.
    pub(crate) fn widening(&self, own: &[&str]) -> Vec<&Pattern> {
        let widens = |pattern: &&Pattern| {
            let is_here = || Path::new(&pattern.text).exists();
            pattern.text.starts_with('/')
                || !own.iter().any(|path| pattern.matches_file(path)) && !is_here()
        };
        self.file.iter().filter(widens).collect()
    }

    /// The patterns that have matched nothing so far, each with its option.
    pub fn unused(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let lists = [
            ("--file", &self.file),
            ("--exclude-file", &self.exclude_file),
        ];
        lists.into_iter().flat_map(|(option, patterns)| {
            let unused = patterns.iter().filter(|pattern| !pattern.is_used());
            unused.map(move |pattern| (option, &*pattern.text))
        })
    }

    /// Where the project's headers are now.
    pub(crate) fn header_folders(&self, outline: &Outline) -> Vec<PathBuf> {
        let now = |it: &String| self.moved(Path::new(it)).unwrap_or_else(|| it.into());
        outline.folders.iter().map(now).collect()
    }

    /// Where the map with the longest `OLD` puts `path`.
    pub(crate) fn moved(&self, path: &Path) -> Option<PathBuf> {
        let applies = |map: &&PathMap| {
            path.starts_with(&map.old) && path.is_absolute() == map.old.is_absolute()
        };
        let map =
            (self.path_map.iter().filter(applies)).max_by_key(|map| map.old.iter().count())?;
        Some(map.new.join(path.strip_prefix(&map.old).ok()?))
    }
}

/// `OLD=NEW`: the sources that were under one folder are now under another.
#[derive(Clone, Debug)]
pub struct PathMap {
    old: PathBuf,
    new: PathBuf,
}

impl FromStr for PathMap {
    type Err = String;

    /// Either path may hold a `=`. The first split at which `NEW` exists is meant.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut splits = text
            .match_indices('=')
            .map(|(at, _)| (&text[..at], &text[at + 1..]));
        let first = splits.clone().next().ok_or("write it as OLD=NEW")?;
        let (old, new) = splits
            .find(|(_, new)| Path::new(new).exists())
            .unwrap_or(first);
        // A shell leaves a `~` behind `=` alone.
        let home = new.strip_prefix("~/").zip(std::env::home_dir());
        let new = home.map_or(PathBuf::from(new), |(rest, home)| home.join(rest));
        let new =
            std::path::absolute(&new).map_err(|_| "NEW is empty; `.` is the current folder")?;
        Ok(Self {
            old: normalize(Path::new(old)),
            new: pathlode_binary::resolve(&new),
        })
    }
}

//! A source file as it is now, and as one binary knew it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use pathlode_binary::outline::Content;

use crate::exclusions::{Exclusions, Marked};
use crate::text::Text;

/// The largest source file that is read, in bytes. A larger one counts as missing.
const LIMIT: u64 = 256 << 20;

#[derive(Debug)]
pub(crate) struct OnDisk {
    pub text: Text,
    digest: [u8; 16],
    modified: Option<SystemTime>,
    exclusions: Exclusions,
}

impl OnDisk {
    pub(crate) fn read(path: &Path) -> Option<Self> {
        let facts = fs::metadata(path).ok();
        let facts = facts.filter(|facts| facts.is_file() && facts.len() <= LIMIT)?;
        let bytes = fs::read(path).ok()?;
        let digest = md5::compute(&bytes).0;
        let text = Text::new(bytes);
        Some(Self {
            exclusions: Exclusions::of(&text),
            modified: facts.modified().ok(),
            text,
            digest,
        })
    }

    /// Where there is no digest, it goes by `known`, a time at which the binary existed.
    pub(crate) fn state(&self, content: Content, known: SystemTime) -> State {
        match content {
            Content::Md5(digest) if digest == self.digest => State::Current,
            Content::Md5(_) => State::Changed,
            Content::Unknown if self.modified.is_some_and(|at| at <= known) => State::Current,
            Content::Unknown | Content::Later(_) => State::Newer,
        }
    }
}

/// How a file on disk relates to what was compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Current,
    /// It was written after the build, and nothing says whether it changed.
    Newer,
    Changed,
    /// It is not here, or was not looked for since it does not count.
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Counted,
    /// Left out as a system header, or as a file of Rust's library or of a registry.
    Toolchain,
    /// Left out by the user's options.
    Filtered,
    /// Left out as a file of the recorded tests, or of their framework.
    Test,
}

/// One of a binary's source files.
#[derive(Clone, Debug)]
pub struct MappedFile {
    /// Where it is now. One file has one path, however each binary spells it.
    pub path: Arc<str>,
    pub standing: Standing,
    pub state: State,
    /// Differs for builds that were made from different versions of the file.
    pub version: Option<[u8; 16]>,
    pub(crate) disk: Option<Arc<OnDisk>>,
    pub(crate) heeds_marks: bool,
    /// The lines of the cases in it, if those do not count.
    pub(crate) cases: Option<Arc<Marked>>,
    /// The only lines that count.
    pub(crate) changed_lines: Option<Arc<BTreeSet<u32>>>,
}

impl MappedFile {
    /// Its text, if that is known to be what was compiled.
    pub fn text(&self) -> Option<&Text> {
        let disk = self
            .disk
            .as_ref()
            .filter(|_| self.state == State::Current)?;
        Some(&disk.text)
    }

    pub fn counts_line(&self, line: u32) -> bool {
        line != 0
            && self.standing == Standing::Counted
            && (self.changed_lines.as_ref()).is_none_or(|lines| lines.contains(&line))
            && !self.is_marked(line)
            && !self.is_in_case(line)
    }

    /// Whether the line is left out as a test's.
    pub fn is_in_case(&self, line: u32) -> bool {
        self.cases
            .as_ref()
            .is_some_and(|cases| cases.contains(line))
    }

    pub fn counts_branches(&self, line: u32) -> bool {
        self.counts_line(line) && !self.marks().is_some_and(|it| it.branches.contains(line))
    }

    /// Whether a comment leaves the line out.
    pub fn is_marked(&self, line: u32) -> bool {
        self.marks().is_some_and(|it| it.lines.contains(line))
    }

    /// The line of a mark that starts a section which never ends.
    pub fn unclosed_mark(&self) -> Option<u32> {
        self.marks()
            .and_then(|it| it.lines.unclosed.or(it.branches.unclosed))
    }

    fn marks(&self) -> Option<&Exclusions> {
        let is_heeded = self.heeds_marks && self.state == State::Current;
        Some(&self.disk.as_ref().filter(|_| is_heeded)?.exclusions)
    }
}

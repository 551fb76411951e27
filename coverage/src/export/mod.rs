//! The formats in which runs can be printed, one file each.

mod calls;
mod chrome;
mod cobertura;
mod events;
mod folded;
mod html;
mod lcov;
mod markdown;
mod summary;
mod table;
mod tree;

use std::io::{self, Write};

use pathlode_tracer::format::ListedRun;
use pathlode_tracer::wording::counted;

use crate::filter::Filter;
use crate::model::Coverage;
use crate::playback::Playback;
use crate::remark::{Listener, Remark};
use crate::share::Share;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Tree,
    Events,
    Calls,
    Chrome,
    Folded,
    Summary,
    Lcov,
    Cobertura,
    Markdown,
    Html,
}

impl Format {
    /// Whether it tells of source lines, as opposed to calls.
    pub fn is_coverage(self) -> bool {
        !matches!(
            self,
            Self::Tree | Self::Events | Self::Calls | Self::Chrome | Self::Folded
        )
    }
}

/// What to print of some runs.
pub struct Export {
    pub format: Format,
    pub filter: Filter,
}

impl Export {
    /// Fails only if `out` does. A trace that cannot be read is a warning. A format of coverage also
    /// returns how many of the lines ran.
    pub fn write(
        &self,
        runs: &[ListedRun],
        mut out: impl Write,
        tell: Listener,
    ) -> io::Result<Option<Share>> {
        let (filter, to) = (&self.filter, &mut out);
        let playback = Playback::new(runs, filter, tell);
        let timed = || all_timed(runs, tell);
        let mut lines = None;
        let mut coverage = |by_run| {
            let coverage = Coverage::of(runs, filter.scope.clone(), by_run, tell);
            lines = Some(coverage.shares().lines);
            coverage
        };
        match self.format {
            Format::Tree => playback.play(tree::Tree::new(to)),
            Format::Events => playback.play(events::Events::new(to)?),
            Format::Calls => playback.play(calls::Calls::new(to, timed())),
            Format::Chrome => playback.play(chrome::Chrome::new(to, timed(), tell)?),
            Format::Folded => playback.play(folded::Folded::new(to, timed(), filter.depth, tell)),
            Format::Summary => summary::write(&coverage(false), to),
            Format::Lcov => lcov::write(&coverage(false), to, tell),
            Format::Cobertura => cobertura::write(&coverage(false), runs, to),
            Format::Markdown => markdown::write(&coverage(false), to),
            Format::Html => html::write(&coverage(true), runs, to),
        }?;
        out.flush()?;
        Ok(lines)
    }
}

/// Views that join runs use times only if every run has them.
fn all_timed(runs: &[ListedRun], tell: Listener) -> bool {
    let untimed: Vec<_> = runs.iter().filter(|listed| !listed.run.has_times).collect();
    if !untimed.is_empty() && untimed.len() < runs.len() {
        tell(Remark::Warning(format!(
            "times are left out, since {} of {}, such as {}, had no --time; name only the traces \
             that had it",
            untimed.len(),
            counted(runs.len(), "run"),
            untimed[0].name
        )));
    }
    untimed.is_empty()
}

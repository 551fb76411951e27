//! The formats in which runs can be printed, one file each.

mod calls;
mod chrome;
mod events;
mod folded;
mod lcov;
mod tree;

use std::io::{self, Write};

use pathlode_tracer::format::ListedRun;
use pathlode_tracer::wording::counted;

use crate::filter::Filter;
use crate::playback::Playback;
use crate::remark::{Listener, Remark};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Tree,
    Events,
    Calls,
    Lcov,
    Chrome,
    Folded,
}

/// What to print of some runs.
pub struct Export {
    pub format: Format,
    pub filter: Filter,
    /// Whether coverage also lists source files that are not on this machine.
    pub keep_missing: bool,
}

impl Export {
    /// Fails only if `out` does. A trace that cannot be read is a warning.
    pub fn write(&self, runs: &[ListedRun], mut out: impl Write, tell: Listener) -> io::Result<()> {
        let (filter, to) = (&self.filter, &mut out);
        let playback = Playback::new(runs, filter, tell);
        let timed = || all_timed(runs, tell);
        match self.format {
            Format::Tree => playback.play(tree::Tree::new(to)),
            Format::Events => playback.play(events::Events::new(to)?),
            Format::Calls => playback.play(calls::Calls::new(to, timed())),
            Format::Lcov => playback.play(lcov::Lcov::new(to, filter, self.keep_missing, tell)),
            Format::Chrome => playback.play(chrome::Chrome::new(to, timed(), tell)?),
            Format::Folded => playback.play(folded::Folded::new(to, timed(), filter.depth, tell)),
        }?;
        out.flush()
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

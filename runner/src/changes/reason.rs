//! Why a test is chosen, and how likely that makes it to fail.

use std::cmp::Reverse;
use std::fmt;
use std::path::PathBuf;

use pathlode_tracer::record::Changes;
use pathlode_tracer::wording::listed;

/// So many changes are named for one test.
const NAMED: usize = 3;

pub(super) enum Reason {
    Failed,
    New,
    Command,
    Changes(Changes),
    /// The other test writes this file.
    Reads(String, PathBuf),
    Follows(String),
    /// The other test leaves a server running.
    Served(String),
    Doubt(&'static str),
    /// It runs as it did, and so is no reason to choose others.
    NeededBy(String),
}

impl Reason {
    /// Lower ones run first. A test that calls the changed code more often has more chances to show a fault.
    pub(super) fn rank(&self) -> (u8, Reverse<(usize, u32)>) {
        let (tier, weight) = match self {
            Self::NeededBy(_) => (0, None),
            Self::Failed => (1, None),
            Self::New | Self::Command => (2, None),
            Self::Changes(it) => (
                3,
                Some((it.all.len(), it.calls.checked_ilog2().unwrap_or(0))),
            ),
            Self::Reads(..) | Self::Follows(_) | Self::Served(_) => (4, None),
            Self::Doubt(_) => (5, None),
        };
        (tier, Reverse(weight.unwrap_or_default()))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed => f.write_str("it failed last time"),
            Self::New => f.write_str("it is new"),
            Self::Command => {
                f.write_str("its command, its inputs or how it is judged have changed")
            }
            Self::Changes(changes) => f.write_str(&listed(&changes.all, NAMED)),
            Self::Reads(writer, path) => {
                write!(f, "it reads {}, which {writer} writes", path.display())
            }
            Self::Follows(test) => write!(f, "it depends on {test}"),
            Self::Served(test) => write!(f, "{test} runs, and records what it does for this test"),
            Self::Doubt(cause) => f.write_str(cause),
            Self::NeededBy(test) => write!(f, "{test} needs it"),
        }
    }
}

//! One run, reduced to the sets that it is compared by.

use std::fmt;
use std::path::PathBuf;

use pathlode_tracer::format::{self, End, Origin};

use crate::bits::Bits;
use crate::fold::MAX_DEPTH;

/// A file that holds one run.
pub(crate) struct Source {
    /// Unique.
    pub name: String,
    /// Absolute.
    pub path: PathBuf,
    /// Present for one of a project's own tests.
    pub origin: Option<Box<Origin>>,
    pub kind: SourceKind,
}

pub(crate) enum SourceKind {
    Trace {
        /// `None` if the file is too damaged to say.
        run: Option<Box<format::Run>>,
        /// Another run has the same command line, so their inputs are worth comparing.
        compare_inputs: bool,
    },
    EventFile,
}

impl Source {
    pub(crate) fn recorded(&self) -> Option<&format::Run> {
        match &self.kind {
            SourceKind::Trace { run, .. } => run.as_deref(),
            SourceKind::EventFile => None,
        }
    }
}

/// A run in the model's numbering.
pub(crate) struct Run {
    pub source: Source,
    /// The binaries that it ran, as indices into the catalogue.
    pub builds: Vec<usize>,
    /// The ranks of the functions that it entered.
    pub functions: Bits,
    /// One [`CountRange::bit`] for each outcome that it took.
    pub counts: Bits,
    /// The ranks of the points that it reached.
    pub points: Bits,
    /// The ids of the points that it reached only in some of its repeats.
    pub occasional: Vec<u32>,
    /// The ranks of all that it entered and took in the machine code, whether that counts or not.
    pub machine_functions: Bits,
    pub machine_outcomes: Bits,
    pub has_branches: bool,
    /// Empty unless runs are compared by their patterns.
    pub patterns: Bits,
    pub pattern_count: usize,
    pub events: u64,
    pub reduced_events: u64,
    pub end: Option<End>,
    /// Indices into the model's failures, in ascending order.
    pub failures: Vec<usize>,
    pub blindness: Option<Blindness>,
    /// Equal for runs with the same arguments and inputs.
    pub command: Option<u64>,
}

impl Run {
    pub(crate) fn name(&self) -> &str {
        &self.source.name
    }

    /// The binary that was started, unless that was a script under `--only`.
    pub(crate) fn program(&self) -> Option<usize> {
        self.source.recorded().filter(|run| !run.only)?;
        self.builds.first().copied()
    }

    /// The ranks of the outcomes that it took, in ascending order.
    pub(crate) fn outcomes(&self) -> impl Iterator<Item = u32> + '_ {
        self.counts.iter().map(|bit| CountRange::split(bit).0)
    }
}

/// Why a trace does not show all that its test covers. Such a run is never judged redundant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Blindness {
    Incomplete,
    /// With the reader's description of the damage.
    Damaged(String),
    NoEvents,
    Interrupted,
    TooDeep,
    /// A project's test that did not pass, or that passed without running any recorded code.
    Failed,
    Skipped,
    Unrecorded,
}

impl Blindness {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Incomplete => "incomplete",
            Self::Damaged(_) => "damaged",
            Self::NoEvents => "no-events",
            Self::Interrupted => "interrupted",
            Self::TooDeep => "too-deep",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Unrecorded => "unrecorded",
        }
    }
}

impl fmt::Display for Blindness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Incomplete => format::Fault::Incomplete.fmt(f),
            Self::Damaged(fault) => f.write_str(fault),
            Self::NoEvents => {
                f.write_str("the run has no events; check that the test runs the traced program")
            }
            Self::Interrupted => f.write_str("the run was interrupted; record it again"),
            Self::Failed => f.write_str("it failed, and may cover more once it passes"),
            Self::Skipped => f.write_str("it was skipped, and may cover more elsewhere"),
            Self::Unrecorded => {
                f.write_str("it ran no recorded code, as a doc test or a script may")
            }
            Self::TooDeep => write!(
                f,
                "calls nest more than {MAX_DEPTH} deep, so the rest was not read"
            ),
        }
    }
}

/// How often an outcome was taken, as coarsely as AFL counts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CountRange(u32);

impl CountRange {
    const STARTS: [u64; 9] = [0, 1, 2, 3, 4, 8, 16, 32, 128];
    /// Taken in every repeat of a test, but not always in the same range.
    pub(crate) const VARYING: Self = Self(0);

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..Self::STARTS.len() as u32).map(Self)
    }

    /// The range that holds a count from `least` to `most`, unless that may be 0.
    pub(crate) fn of(least: u64, most: u64) -> Option<Self> {
        let range = |count| Self(Self::STARTS.partition_point(|&start| start <= count) as u32 - 1);
        (least > 0).then(|| {
            if range(least) == range(most) {
                range(least)
            } else {
                Self::VARYING
            }
        })
    }

    /// The bit that stands for the outcome of this rank, taken this often.
    pub(crate) fn bit(self, outcome: u32) -> u32 {
        outcome * Self::STARTS.len() as u32 + self.0
    }

    /// The inverse of [`Self::bit`].
    pub(crate) fn split(bit: u32) -> (u32, Self) {
        let ranges = Self::STARTS.len() as u32;
        (bit / ranges, Self(bit % ranges))
    }
}

impl fmt::Display for CountRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (
            Self::STARTS[self.0 as usize],
            Self::STARTS.get(self.0 as usize + 1),
        ) {
            (0, _) => f.write_str("a varying number of times"),
            (1, _) => f.write_str("once"),
            (start, Some(&next)) if next == start + 1 => write!(f, "{start} times"),
            (start, Some(next)) => write!(f, "{start}-{} times", next - 1),
            (start, None) => write!(f, "{start}+ times"),
        }
    }
}

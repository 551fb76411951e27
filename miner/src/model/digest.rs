//! What is kept of one run once it has been read.

use pathlode_tracer::format::{End, Failure};

use super::Blindness;
use crate::fold::PatternList;

/// One run, read and folded.
pub(crate) struct Digest {
    /// For an event file, the names that its calls number. Those of a trace have the catalogue's ids.
    pub names: Option<Vec<String>>,
    pub calls: Calls,
    /// Of a test that was repeated, what every run reached, and what any did.
    pub reached: Reached,
    pub at_most: Option<Reached>,
    pub has_branches: bool,
    pub end: Option<End>,
    pub failures: Vec<Failure>,
    pub blindness: Option<Blindness>,
    pub warnings: Vec<String>,
    /// A hash of the arguments and inputs, where another run may have the same.
    pub command: Option<u64>,
}

impl Digest {
    /// A run of which only the calls are known.
    pub(crate) fn new(calls: Calls) -> Self {
        let blindness = match calls {
            Calls { too_deep: true, .. } => Some(Blindness::TooDeep),
            Calls { events: 0, .. } => Some(Blindness::NoEvents),
            _ => None,
        };
        Self {
            names: None,
            calls,
            reached: Reached::default(),
            at_most: None,
            has_branches: false,
            end: None,
            failures: Vec::new(),
            blindness,
            warnings: Vec::new(),
            command: None,
        }
    }
}

/// The calls of a run.
#[derive(Default)]
pub(crate) struct Calls {
    /// Those that count, in order of first appearance.
    pub functions: Vec<u32>,
    pub patterns: PatternList,
    /// Also those of functions that do not count.
    pub events: u64,
    pub reduced_events: u64,
    pub too_deep: bool,
}

/// What a trace shows besides its calls, by the catalogue's ids. An id may be repeated.
#[derive(Default)]
pub(crate) struct Reached {
    /// In the order that the run loaded them, each once.
    pub builds: Vec<usize>,
    /// Inlined calls have no events, and are only counted.
    pub functions: Vec<u32>,
    /// Pairs of an outcome and its count, ascending and without repeats.
    pub outcomes: Vec<(u32, u64)>,
    pub points: Vec<u32>,
    /// In order of first appearance.
    pub machine_functions: Vec<u32>,
    pub machine_outcomes: Vec<u32>,
}

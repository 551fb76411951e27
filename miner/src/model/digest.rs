//! What is kept of one run once it has been read, in the run's own numbering.

use pathlode_tracer::format::{End, Failure, Module};

use super::Blindness;
use crate::fold::PatternList;

/// The functions that a run's numbers refer to.
pub(crate) enum Symbols {
    Modules(Vec<Module>),
    /// An event file knows its functions by name alone.
    Names(Vec<String>),
}

/// One run, read and folded.
pub(crate) struct Digest {
    pub symbols: Symbols,
    pub calls: Calls,
    /// Pairs of an outcome and a count, which add up. `None` if branches were not recorded.
    pub outcomes: Option<Vec<(u32, u64)>>,
    pub end: Option<End>,
    pub failures: Vec<Failure>,
    pub blindness: Option<Blindness>,
    pub warnings: Vec<String>,
    /// A hash of the arguments and inputs, where another run may have the same.
    pub command: Option<u64>,
}

impl Digest {
    /// A run of which only the calls are known.
    pub(crate) fn new(symbols: Symbols, calls: Calls) -> Self {
        let blindness = match calls {
            Calls { too_deep: true, .. } => Some(Blindness::TooDeep),
            Calls { events: 0, .. } => Some(Blindness::NoEvents),
            _ => None,
        };
        Self {
            symbols,
            calls,
            outcomes: None,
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
    /// In order of first appearance.
    pub functions: Vec<u32>,
    pub patterns: PatternList,
    pub events: u64,
    pub reduced_events: u64,
    pub too_deep: bool,
}

//! What is kept of one run once it has been read, in the run's own numbering.

use pathlode_tracer::format::{End, Event, Module};
use rustc_hash::FxHashMap;

use crate::fold::{Folder, MAX_DEPTH, PatternList};
use crate::model::Blindness;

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
    pub blindness: Option<Blindness>,
    pub warnings: Vec<String>,
    /// A hash of the arguments and inputs, where another run may have the same.
    pub command: Option<u64>,
}

impl Digest {
    /// A run of which only the calls are known.
    pub fn new(symbols: Symbols, calls: Calls) -> Self {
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
            blindness,
            warnings: Vec::new(),
            command: None,
        }
    }
}

/// Sorts pairs of an outcome and a count, and leaves one total for each outcome.
pub(crate) fn sum_counts(counts: &mut Vec<(u32, u64)>) {
    counts.sort_unstable();
    counts.dedup_by(|part, total| {
        let is_same = part.0 == total.0;
        if is_same {
            total.1 = total.1.saturating_add(part.1);
        }
        is_same
    });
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

/// Folds the events of all tasks of a run.
#[derive(Default)]
pub(super) struct RunFolder {
    calls: Calls,
    /// By function: what identifies it across runs, or 0 until it is entered.
    keys: Vec<u64>,
    tasks: FxHashMap<u64, Folder>,
}

impl RunFolder {
    /// `key_of` is asked once for each function that is entered.
    #[inline]
    pub fn add(
        &mut self,
        task: u64,
        events: impl Iterator<Item = Event>,
        key_of: impl Fn(u32) -> u64,
    ) {
        let calls = &mut self.calls;
        if calls.too_deep {
            return;
        }
        let folder = self.tasks.entry(task).or_default();
        for event in events {
            calls.events += 1;
            let Event::Enter(function) = event else {
                folder.exit(&mut calls.patterns);
                continue;
            };
            let index = function as usize;
            if self.keys.get(index).is_none_or(|&key| key == 0) {
                self.keys.resize(self.keys.len().max(index + 1), 0);
                self.keys[index] = key_of(function) | 1;
                calls.functions.push(function);
            }
            folder.enter(function, self.keys[index]);
        }
        calls.too_deep = folder.depth() > MAX_DEPTH;
    }

    pub fn finish(mut self) -> Calls {
        self.calls.reduced_events = self.tasks.values().map(Folder::reduced_events).sum();
        self.calls
    }
}

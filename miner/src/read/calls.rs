//! Folds the calls of one run as its events are read.

use pathlode_tracer::format::Event;
use rustc_hash::FxHashMap;

use crate::fold::{Folder, MAX_DEPTH};
use crate::model::Calls;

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
    pub(super) fn add(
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

    pub(super) fn finish(mut self) -> Calls {
        self.calls.reduced_events = self.tasks.values().map(Folder::reduced_events).sum();
        self.calls
    }
}

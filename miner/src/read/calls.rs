//! Folds the calls of one run as its events are read.

use pathlode_tracer::format::Event;
use rustc_hash::FxHashMap;

use crate::fold::{Folder, MAX_DEPTH};
use crate::model::Calls;

/// A function that counts.
#[derive(Clone, Copy)]
pub(super) struct Node {
    /// Its number in [`Calls`].
    pub function: u32,
    /// What identifies it across runs.
    pub key: u64,
}

#[derive(Clone, Copy)]
enum Seen {
    Never,
    LeftOut,
    As(Node),
}

#[derive(Default)]
struct Task {
    folder: Folder,
    /// For each open call, whether it counts.
    open: Vec<bool>,
}

/// Folds the events of all tasks of a run. What a function that does not count calls is put down
/// to its caller.
#[derive(Default)]
pub(super) struct RunFolder {
    calls: Calls,
    /// By the number that events give a function.
    seen: Vec<Seen>,
    tasks: FxHashMap<u64, Task>,
}

impl RunFolder {
    /// `node_of` is asked once for each function that is entered.
    #[inline]
    pub(super) fn add(
        &mut self,
        task: u64,
        events: impl Iterator<Item = Event>,
        mut node_of: impl FnMut(u32) -> Option<Node>,
    ) {
        let calls = &mut self.calls;
        if calls.too_deep {
            return;
        }
        let Task { folder, open } = self.tasks.entry(task).or_default();
        for event in events {
            calls.events += 1;
            let Event::Enter(function) = event else {
                if open.pop() == Some(true) {
                    folder.exit(&mut calls.patterns);
                }
                continue;
            };
            let index = function as usize;
            if matches!(self.seen.get(index), None | Some(Seen::Never)) {
                let node = node_of(function);
                let length = self.seen.len().max(index + 1);
                self.seen.resize(length, Seen::Never);
                self.seen[index] = node.map_or(Seen::LeftOut, Seen::As);
                calls.functions.extend(node.map(|node| node.function));
            }
            open.push(matches!(self.seen[index], Seen::As(_)));
            if let Seen::As(node) = self.seen[index] {
                folder.enter(node.function, node.key);
            }
        }
        calls.too_deep = open.len() > MAX_DEPTH;
    }

    pub(super) fn finish(mut self) -> Calls {
        let tasks = self.tasks.values();
        self.calls.reduced_events = tasks.map(|task| task.folder.reduced_events()).sum();
        self.calls
    }
}

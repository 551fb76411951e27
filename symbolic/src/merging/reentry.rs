//! The branches that may run without state merging having seen them do so.

use std::rc::Rc;

use pathlode_binary::address::FileAddress;
use rustc_hash::FxHashSet;

use crate::engine::{Engine, State};
use crate::routine::Routine;
use crate::{Limit, Origin};

/// The code that state merging may not have seen every run of.
pub struct Unseen {
    root: Rc<Routine>,
    /// The root's instructions that an exception, or a jump from other code, can lead to.
    after_unwinding: Vec<bool>,
    /// Why any other function may have run unseen.
    pub elsewhere: Option<Limit>,
    /// Why the root may have been entered again, with inputs that the assumptions leave out.
    again: Option<Limit>,
}

impl Unseen {
    pub(super) fn new(engine: &Engine, start: &State, unseen: &FxHashSet<Limit>) -> Unseen {
        let root = start.position.routine.clone();
        let unwinds = root.side_entries.first().map(|_| Limit::Exception);
        let elsewhere = unseen.iter().copied().chain(unwinds).min();
        // Without assumptions, the first state stands for every other entry too.
        let is_narrowed = start
            .path
            .iter()
            .any(|condition| matches!(condition.origin, Origin::Assumption(_)));
        let again = elsewhere.filter(|_| is_narrowed && engine.is_reentrant(root.id));
        Unseen {
            after_unwinding: root.after_side_entries(&engine.binary),
            root,
            elsewhere,
            again,
        }
    }

    /// Why the root may run in ways that its flow graph does not show.
    pub fn side_entry(&self) -> Option<Limit> {
        self.root.side_entries.first().map(|_| Limit::Exception)
    }

    /// Why the instruction at `branch` may do more than was seen.
    pub fn hides(&self, branch: FileAddress) -> Option<Limit> {
        match self.root.code.index_of(branch) {
            Some(index) if self.after_unwinding[index] => Some(Limit::Exception),
            Some(_) => self.again,
            None => self.elsewhere,
        }
    }
}

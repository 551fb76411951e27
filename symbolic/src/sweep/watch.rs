//! A sweep that shows each step to its caller, who has questions other than which decisions are made.

use std::collections::BTreeMap;

use pathlode_binary::address::FileAddress;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Bounds, Sweep, reentry};
use crate::engine::{Engine, Executed, State};
use crate::{Decision, Limit};

/// Sees the states of a sweep, and keeps their [`State::definitions`].
pub trait Watcher {
    fn executed(&mut self, engine: &Engine, state: &mut State, executed: &Executed);
    /// The state's conditions may not have been checked.
    fn decided(&mut self, engine: &Engine, state: &State, decision: Decision);
    /// Whether nothing is left to find out.
    fn is_satisfied(&self) -> bool;
}

/// The code that a finished sweep may not have seen every run of.
pub struct Unseen(reentry::Gaps);

impl Unseen {
    /// Why any code of the binary may have run unseen.
    pub fn any(&self) -> Option<Limit> {
        self.0.elsewhere
    }

    /// Why the instruction at `address` may do more than the watcher saw.
    pub fn hides(&self, address: FileAddress) -> Option<Limit> {
        self.0.hide(address)
    }
}

impl Engine {
    /// Under [`crate::Stance::Prove`], shows `watcher` every run from `start`, unless it is satisfied first.
    pub fn watch(
        &self,
        start: &State,
        bounds: Bounds,
        watcher: &mut dyn Watcher,
    ) -> Result<Unseen, Limit> {
        let mut sweep = Sweep {
            engine: self,
            bounds,
            aims: &[],
            findings: Vec::new(),
            endings: FxHashMap::default(),
            root: None,
            waiting: BTreeMap::new(),
            loops: FxHashMap::default(),
            unseen: FxHashSet::default(),
            watcher: Some(&mut *watcher),
        };
        sweep.wait(start.clone(), false);
        sweep.run(self.work().saturating_add(bounds.work))?;
        Ok(Unseen(reentry::Gaps::new(self, start, &sweep.unseen)))
    }

    /// Whether another thread or a signal handler may run at any time.
    pub fn is_shared(&self) -> bool {
        self.setup.is_shared
    }
}

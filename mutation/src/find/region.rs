//! The instructions that carry one statement out, as a piece of the flow of control.

use rustc_hash::FxHashSet;

use super::routine::Origin;
use super::site::Site;

/// Control comes in only at `entry`.
pub(super) struct Region {
    pub entry: usize,
    pub members: FxHashSet<usize>,
}

impl Site<'_> {
    pub(super) fn is_own(&self, index: usize) -> bool {
        self.own.binary_search(&index).is_ok()
    }

    /// It takes in what has no line, and what is inlined, between and behind the statement's own.
    pub(super) fn region(&self) -> Option<Region> {
        let (routine, notes) = (self.routine, &self.routine.notes);
        let reached = self
            .own
            .iter()
            .filter_map(|&it| Some((notes[it].order?, it)));
        let entry = reached.min()?.1;
        let belongs = |index: usize| {
            let note = &notes[index];
            (self.is_own(index) || note.origin == Origin::NoLine || note.copy > self.copy)
                && !routine.is_epilogue(index)
        };
        let mut barred = FxHashSet::<usize>::default();
        loop {
            let members = self.reach(entry, |it| belongs(it) && !barred.contains(&it), |_| true);
            let is_entered = |it: &&usize| {
                **it != entry && notes[**it].previous.iter().any(|it| !members.contains(it))
            };
            let before = barred.len();
            barred.extend(members.iter().filter(is_entered));
            if barred.len() == before {
                return members
                    .contains(&entry)
                    .then_some(Region { entry, members });
            }
        }
    }

    /// All that `admits` on the ways from `start`. They go on from where `passes`.
    pub(super) fn reach(
        &self,
        start: usize,
        admits: impl Fn(usize) -> bool,
        passes: impl Fn(usize) -> bool,
    ) -> FxHashSet<usize> {
        let (mut found, mut pending) = (FxHashSet::default(), vec![start]);
        while let Some(index) = pending.pop() {
            if admits(index) && found.insert(index) && passes(index) {
                pending.extend(&self.routine.notes[index].next);
            }
        }
        found
    }
}

//! Walks the stretches of a function that a run entered, in an order that every build shares.
//!
//! A walk is stored as its steps: the ways that it took, and their counts. Taking the same steps in
//! another build gives the same digest just if that has the same code there.

use pathlode_binary::imprint::{Digest, Imprint, Label, Routine};
use serde::{Deserialize, Serialize};

const UNSEEN: u32 = u32::MAX;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Walks {
    pub all: Vec<Walk>,
    steps: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Walk {
    pub key: Digest,
    pub function: u32,
    pub frame: u32,
    digest: Digest,
    extent: Extent,
    /// Where its steps end.
    end: usize,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Extent {
    /// Each of its calls returned, so it does not matter what would have caught an exception.
    Returning,
    Unwinding,
    /// Some stretch was entered from elsewhere. The steps are numbers of stretches, and counts.
    Whole,
}

/// Keeps its memory from one function to the next.
#[derive(Default)]
pub(super) struct Walker {
    /// The place of each stretch in `order`, and the name of each slot.
    places: Vec<u32>,
    names: Vec<u32>,
    order: Vec<u32>,
    /// Pairs of a stretch of the binary and its count, for all walks that were retraced.
    pub counts: Vec<(u32, u64)>,
}

/// Each function that has some of `counts`, which are sorted, with those.
pub(super) fn by_function<'a>(
    imprint: &'a Imprint,
    mut counts: &'a [(u32, u64)],
) -> impl Iterator<Item = (usize, &'a Routine, &'a [(u32, u64)])> {
    std::iter::from_fn(move || {
        let stretch = counts.first()?.0;
        let function = imprint.routines.partition_point(|it| it.first <= stretch) - 1;
        let routine = &imprint.routines[function];
        let end = routine.first + routine.stretches.len() as u32;
        let own = counts.split_off(..counts.partition_point(|it| it.0 < end))?;
        Some((function, routine, own))
    })
}

impl Walks {
    pub(super) fn of(imprint: &Imprint, counts: &[(u32, u64)]) -> Self {
        let (mut walks, mut walker, mut dense) = (Self::default(), Walker::default(), Vec::new());
        for (function, routine, counts) in by_function(imprint, counts) {
            dense.clear();
            dense.resize(routine.stretches.len(), 0);
            counts
                .iter()
                .for_each(|it| dense[(it.0 - routine.first) as usize] = it.1);
            let start = walks.steps.len();
            let mut extent = walker.steps(routine, &dense, &mut walks.steps);
            if dense[0] == 0 || walker.order.len() < counts.len() {
                walks.steps.truncate(start);
                walks.steps.extend(
                    counts
                        .iter()
                        .flat_map(|it| [u64::from(it.0 - routine.first), it.1]),
                );
                extent = Extent::Whole;
            }
            walks.all.push(Walk {
                key: routine.key,
                function: function as u32,
                frame: routine.frame,
                digest: (walker.retrace(routine, extent, &walks.steps[start..]))
                    .unwrap_or_default(),
                extent,
                end: walks.steps.len(),
            });
        }
        walks
    }

    /// Whether `routine` has the code that walk `index` met. If so, its counts are added to the walker's.
    pub(super) fn holds(&self, index: usize, routine: &Routine, walker: &mut Walker) -> bool {
        let walk = &self.all[index];
        walker.retrace(routine, walk.extent, self.steps(index)) == Some(walk.digest)
    }

    /// How often the function of walk `index` was called, as far as that is known.
    pub(super) fn calls(&self, index: usize) -> u64 {
        self.steps(index).first().copied().unwrap_or(0)
    }

    fn steps(&self, index: usize) -> &[u64] {
        let start = index.checked_sub(1).map_or(0, |it| self.all[it].end);
        self.steps
            .get(start..self.all[index].end)
            .unwrap_or_default()
    }
}

impl Walker {
    fn begin(&mut self, routine: &Routine) {
        self.places.clear();
        self.places.resize(routine.stretches.len(), UNSEEN);
        self.order.clear();
        self.names.clear();
        self.visit(0);
    }

    /// Whether the stretch is new.
    fn visit(&mut self, stretch: u32) -> bool {
        let is_new = self.places[stretch as usize] == UNSEEN;
        if is_new {
            self.places[stretch as usize] = self.order.len() as u32;
            self.order.push(stretch);
        }
        is_new
    }

    fn steps(&mut self, routine: &Routine, counts: &[u64], steps: &mut Vec<u64>) -> Extent {
        self.begin(routine);
        steps.push(counts[0]);
        let (mut done, mut open_calls, mut has_landed) = (0, 0u64, false);
        while let Some(&stretch) = self.order.get(done) {
            let stretch = stretch as usize;
            let edges = routine.edges(stretch).iter();
            let entered = edges.filter(|it| counts[it.1 as usize] > 0);
            steps.push(entered.clone().count() as u64);
            if routine.stretches[stretch].unwinding.is_some() {
                open_calls = open_calls.wrapping_add(counts[stretch]);
            }
            for &(label, to) in entered {
                steps.push(label.0.into());
                has_landed |= label == Label::LANDING_PAD;
                if self.visit(to) {
                    let count = *steps.push_mut(counts[to as usize]);
                    open_calls =
                        open_calls.wrapping_sub(if label == Label::RETURN { count } else { 0 });
                }
            }
            done += 1;
        }
        match has_landed || open_calls != 0 {
            true => Extent::Unwinding,
            false => Extent::Returning,
        }
    }

    /// `None` if the function has no such ways.
    fn retrace(&mut self, routine: &Routine, extent: Extent, steps: &[u64]) -> Option<Digest> {
        if routine.stretches.is_empty() {
            return None;
        } else if extent == Extent::Whole {
            for &[stretch, count] in steps.as_chunks().0 {
                routine.stretches.get(stretch as usize)?;
                self.counts.push((routine.first + stretch as u32, count));
            }
            return Some(routine.digest());
        }
        self.begin(routine);
        let mut steps = steps.iter().copied();
        self.counts.push((routine.first, steps.next()?));
        let (mut digest, mut done, mut slots) = (Digest::default(), 0, 0);
        while let Some(&index) = self.order.get(done) {
            let stretch = &routine.stretches[index as usize];
            digest = digest.and(stretch.digest);
            if extent == Extent::Unwinding {
                digest = digest.and(stretch.unwinding.unwrap_or(0));
            }
            // Slots are named in the order of their first use.
            for &slot in routine.slots(index as usize) {
                self.names
                    .resize(self.names.len().max(slot as usize + 1), UNSEEN);
                let name = &mut self.names[slot as usize];
                if *name == UNSEEN {
                    (*name, slots) = (slots, slots + 1);
                }
                digest = digest.and(*name);
            }
            let edges = routine.edges(index as usize);
            for _ in 0..steps.next()? {
                let label = Label(steps.next()?.try_into().ok()?);
                let to = edges[edges.binary_search_by_key(&label, |it| it.0).ok()?].1;
                if self.visit(to) {
                    self.counts.push((routine.first + to, steps.next()?));
                }
                digest = digest.and(u64::from(label.0) << 32 | u64::from(self.places[to as usize]));
            }
            done += 1;
        }
        Some(digest)
    }
}

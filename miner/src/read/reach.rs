//! Turns the numbers of one trace into the catalogue's ids.

use pathlode_source::Counter;
use pathlode_tracer::format::{Counted, Counts, Numbering, Tallies, sum_counts};

use super::calls::Node;
use crate::fold::mix;
use crate::model::Reached;
use crate::scope::{Entry, Layout};

/// What a run has reached so far.
#[derive(Default)]
pub(super) struct Reach<'a> {
    /// Each with the numbers that it starts at.
    modules: Vec<(Numbering, &'a Layout)>,
    reached: Reached,
    /// How long the lists were when their repeats were last taken out.
    compacted: usize,
}

impl<'a> Reach<'a> {
    pub(super) fn add_module(&mut self, first: Numbering, layout: &'a Layout) {
        self.modules.push((first, layout));
        if !self.reached.builds.contains(&layout.build) {
            self.reached.builds.push(layout.build);
        }
    }

    /// The module of one of the trace's numbers, and the number within it.
    #[inline]
    fn find(&self, number: u32, first: impl Fn(&Numbering) -> u32) -> (&'a Layout, u32) {
        let after = self.modules.partition_point(|it| first(&it.0) <= number);
        let (start, layout) = &self.modules[after - 1];
        (layout, number - first(start))
    }

    /// Notes the first call of a function.
    pub(super) fn enter(&mut self, function: u32) -> Option<Node> {
        let (layout, number) = self.find(function, |first| first.functions);
        (self.reached.machine_functions).push(layout.machine_functions[number as usize]);
        layout.function(number).map(|function| Node {
            function,
            key: mix(0, function.into()),
        })
    }

    pub(super) fn add_counts(&mut self, counts: Counts) {
        for (outcome, count) in counts.outcomes.into_iter().filter(|it| it.1 > 0) {
            let (layout, number) = self.find(outcome, |first| first.outcomes);
            (self.reached.machine_outcomes).push(layout.machine_outcomes[number as usize]);
            self.add(layout, Counter::Outcome(number), count);
        }
        for (line, count) in counts.lines.into_iter().filter(|it| it.1 > 0) {
            let (layout, number) = self.find(line, |first| first.lines);
            self.add(layout, Counter::Line(number), count);
        }
        // Every process of a run may leave its own counts, and there may be very many.
        if self.length() > 2 * self.compacted + (1 << 16) {
            self.compact();
        }
    }

    pub(super) fn add_tallies(&mut self, tallies: Tallies) {
        let layout = self.modules[tallies.module as usize].1;
        for (number, count) in tallies.counts.into_iter().filter(|it| it.1 > 0) {
            self.add(layout, Counter::Tally(number), count);
        }
    }

    #[inline]
    fn add(&mut self, layout: &Layout, counter: Counter, count: u64) {
        for entry in layout.entries(counter) {
            match *entry {
                Entry::Function(id) => self.reached.functions.push(id),
                Entry::Outcome(id) => self.reached.outcomes.push((id, count)),
                Entry::Point(id) => self.reached.points.push(id),
            }
        }
    }

    fn length(&self) -> usize {
        let it = &self.reached;
        it.functions.len() + it.outcomes.len() + it.points.len() + it.machine_outcomes.len()
    }

    fn compact(&mut self) {
        let it = &mut self.reached;
        sum_counts(&mut it.outcomes);
        for ids in [&mut it.functions, &mut it.points, &mut it.machine_outcomes] {
            ids.sort_unstable();
            ids.dedup();
        }
        self.compacted = self.length();
    }

    /// What the run would have reached with these counts in the place of its own.
    pub(super) fn with(&self, counted: Counted) -> Reached {
        let mut other = Self {
            modules: self.modules.clone(),
            ..Self::default()
        };
        other.reached.builds.clone_from(&self.reached.builds);
        other
            .reached
            .machine_functions
            .clone_from(&self.reached.machine_functions);
        other.add_counts(counted.counts);
        counted
            .tallies
            .into_iter()
            .for_each(|it| other.add_tallies(it));
        other.finish()
    }

    pub(super) fn finish(mut self) -> Reached {
        sum_counts(&mut self.reached.outcomes);
        self.reached.machine_outcomes.sort_unstable();
        self.reached
    }
}

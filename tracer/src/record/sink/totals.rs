//! Adds up the counters of the tasks that have ended.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::format::{Counts, Numbering, Tallies, sum_counts};
use crate::record::changes::Ran;
use crate::record::prepare::Prepared;
use crate::record::slot::Slot;

#[derive(Default)]
pub(super) struct Totals {
    pub modules: Vec<Ran>,
    counters: usize,
    /// The counters that are not zero, numbered through all modules. A test reaches few.
    values: Vec<(u32, u64)>,
}

impl Totals {
    pub(super) fn add_module(&mut self, path: PathBuf, prepared: Arc<Prepared>) {
        self.counters += prepared.meanings.counters();
        let stretches = Vec::new();
        self.modules.push(Ran {
            path,
            prepared,
            stretches,
        });
    }

    /// Leaves the slot's counters at zero, for its next task.
    pub(super) fn collect(&mut self, slot: &Slot) {
        const LINE: usize = 8;
        let is_used =
            |line: &[AtomicU64]| line.iter().fold(0, |any, it| any | it.load(Relaxed)) != 0;
        let lines = slot.counters(self.counters).chunks(LINE).enumerate();
        for (index, line) in lines.filter(|(_, line)| is_used(line)) {
            for (number, counter) in ((index * LINE) as u32..).zip(line) {
                if let value @ 1.. = counter.load(Relaxed) {
                    counter.store(0, Relaxed);
                    self.values.push((number, value));
                }
            }
        }
        if self.values.len() > 2 * self.counters {
            sum_counts(&mut self.values);
        }
    }

    /// What has been counted since the last call.
    pub(super) fn take(&mut self) -> (Counts, Vec<Tallies>) {
        // Each task has left an ascending run, which this sort makes use of.
        self.values.sort_by_key(|it| it.0);
        let (mut counts, mut tallies) = (Counts::default(), Vec::new());
        let (mut first, mut first_counter) = (Numbering::default(), 0);
        let mut values = &self.values[..];
        for (number, ran) in (0..).zip(&mut self.modules) {
            let (module, stretches) = (&ran.prepared, &mut ran.stretches);
            let end = first_counter + module.meanings.counters() as u32;
            let (own, rest) = values.split_at(values.partition_point(|it| it.0 < end));
            let own = own
                .iter()
                .map(|&(counter, value)| (counter - first_counter, value));
            let counted = module.meanings.add_up(own, first, &mut counts, stretches);
            sum_counts(stretches);
            tallies.extend((!counted.is_empty()).then_some(Tallies {
                module: number,
                counts: counted,
            }));
            (values, first_counter) = (rest, end);
            first = first.checked_add(module.table.size()).unwrap_or(first);
        }
        self.values.clear();
        (counts, tallies)
    }
}

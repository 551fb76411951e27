//! Adds up the counters of the tasks that have ended.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::format::{Counts, Numbering, Tallies, sum_counts};
use crate::record::prepare::Prepared;
use crate::record::slot::Slot;

#[derive(Default)]
pub(super) struct Totals {
    modules: Vec<Arc<Prepared>>,
    /// One for each counter of each module, in order.
    values: Vec<u64>,
}

impl Totals {
    pub(super) fn add_module(&mut self, module: Arc<Prepared>) {
        self.values
            .resize(self.values.len() + module.meanings.counters(), 0);
        self.modules.push(module);
    }

    /// Leaves the slot's counters at zero, for its next task.
    pub(super) fn collect(&mut self, slot: &Slot) {
        let counters = slot.counters(self.values.len());
        for (total, counter) in self.values.iter_mut().zip(counters) {
            if counter.load(Relaxed) != 0 {
                *total = total.wrapping_add(counter.swap(0, Relaxed));
            }
        }
    }

    /// What has been counted since the last call.
    pub(super) fn take(&mut self) -> (Counts, Vec<Tallies>) {
        let mut tallies = Vec::new();
        let (mut counts, mut first) = (Counts::default(), Numbering::default());
        let mut values = &self.values[..];
        for (number, module) in (0..).zip(&self.modules) {
            let (own, rest) = values.split_at(module.meanings.counters());
            let mut counted = module.meanings.add_up(own, first, &mut counts);
            sum_counts(&mut counted);
            tallies.extend((!counted.is_empty()).then_some(Tallies {
                module: number,
                counts: counted,
            }));
            (values, first) = (
                rest,
                first.checked_add(module.table.size()).unwrap_or(first),
            );
        }
        self.values.fill(0);
        sum_counts(&mut counts.outcomes);
        sum_counts(&mut counts.lines);
        (counts, tallies)
    }
}

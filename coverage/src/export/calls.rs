//! `--format calls`: a CSV row for each function that was called, summed over all runs.

use std::cmp::Reverse;
use std::io::{self, Write};

use pathlode_tracer::format::{ListedRun, Task};
use pathlode_tracer::table::TableWriter;
use rustc_hash::FxHashMap;

use crate::functions::{Functions, slot};
use crate::playback::{Step, View};

const COLUMNS: [&str; 8] = [
    "function", "address", "file", "line", "calls", "total_ns", "self_ns", "binary",
];

pub(super) struct Calls<W> {
    out: W,
    timed: bool,
    sums: Vec<Sums>,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    calls: u64,
    total_ns: u64,
    self_ns: u64,
}

/// The open calls of one task, for their times.
#[derive(Default)]
pub(super) struct Clock {
    stack: Vec<u32>,
    latest: u64,
    /// For each function, how many of its calls are open and when the outermost one began.
    open: FxHashMap<u32, (usize, u64)>,
}

impl<W: Write> Calls<W> {
    pub(super) fn new(out: W, timed: bool) -> Self {
        let sums = Vec::new();
        Self { out, timed, sums }
    }

    fn add_times(&mut self, clock: &mut Clock, step: Step, now: u64) {
        if let Some(&running) = clock.stack.last() {
            let sums = slot(&mut self.sums, running);
            sums.self_ns = sums.self_ns.saturating_add(now - clock.latest);
        }
        clock.latest = now;
        let (open, since) = clock.open.entry(step.function).or_default();
        if step.is_entry {
            clock.stack.push(step.function);
            *since = if *open == 0 { now } else { *since };
            *open += 1;
        } else {
            clock.stack.pop();
            *open -= 1;
            if *open == 0 {
                let sums = slot(&mut self.sums, step.function);
                sums.total_ns = sums.total_ns.saturating_add(now - *since);
            }
        }
    }
}

impl<W: Write> View for Calls<W> {
    type TaskState = Clock;

    fn start_task(&mut self, _: &ListedRun, _: Task) -> io::Result<Clock> {
        Ok(Clock::default())
    }

    fn step(&mut self, clock: &mut Clock, step: Step, _: &Functions) -> io::Result<()> {
        slot(&mut self.sums, step.function).calls += u64::from(step.is_entry);
        if let Some(time) = step.time.filter(|_| self.timed) {
            self.add_times(clock, step, time);
        }
        Ok(())
    }

    fn finish(self, functions: &Functions) -> io::Result<()> {
        let mut rows: Vec<_> = (0..).zip(self.sums).collect();
        rows.retain(|(_, sums)| sums.calls > 0);
        rows.sort_by_key(|&(function, sums)| {
            let name = &functions.entry(function).name;
            (Reverse((sums.total_ns, sums.calls)), name)
        });
        let mut table = TableWriter::new(self.out, &COLUMNS)?;
        let cell = |number: u64, known| {
            if known {
                number.to_string()
            } else {
                String::new()
            }
        };
        for (function, sums) in rows {
            let entry = functions.entry(function);
            table.row([
                entry.name.clone(),
                entry.address.to_string(),
                functions.source_file(function).to_owned(),
                cell(entry.line.into(), entry.line != 0),
                sums.calls.to_string(),
                cell(sums.total_ns, self.timed),
                cell(sums.self_ns, self.timed),
                functions.binary(function).display().to_string(),
            ])?;
        }
        table.flush()
    }
}

//! `--format events`: a CSV row for every entry and exit.

use std::fmt::Write as _;
use std::io::{self, Write};

use pathlode_tracer::format::{ListedRun, Task};
use pathlode_tracer::table::TableWriter;

use crate::functions::Functions;
use crate::playback::{Step, View};

const COLUMNS: [&str; 8] = [
    "pid", "tid", "flag", "function", "address", "depth", "time_ns", "run",
];

pub(super) struct Events<W: Write> {
    table: TableWriter<W>,
    /// The address, depth and time of the row being written.
    numbers: [String; 3],
}

/// The cells that all rows of a task share.
pub(super) struct TaskCells {
    pid: String,
    tid: String,
    run: String,
}

impl<W: Write> Events<W> {
    pub(super) fn new(out: W) -> io::Result<Self> {
        Ok(Self {
            table: TableWriter::new(out, &COLUMNS)?,
            numbers: Default::default(),
        })
    }
}

impl<W: Write> View for Events<W> {
    type TaskState = TaskCells;

    fn start_task(&mut self, run: &ListedRun, task: Task) -> io::Result<TaskCells> {
        Ok(TaskCells {
            pid: task.pid.to_string(),
            tid: task.tid.to_string(),
            run: run.name.clone(),
        })
    }

    fn step(&mut self, task: &mut TaskCells, step: Step, functions: &Functions) -> io::Result<()> {
        let entry = functions.entry(step.function);
        self.numbers.iter_mut().for_each(String::clear);
        let [address, depth, time] = &mut self.numbers;
        // Writing to a string cannot fail.
        _ = write!(address, "{}", entry.address);
        _ = write!(depth, "{}", step.depth);
        _ = step.time.map(|ns| write!(time, "{ns}"));
        let flag = if step.is_entry { "E" } else { "X" };
        let TaskCells { pid, tid, run } = task;
        let row: [&str; _] = [pid, tid, flag, &entry.name, address, depth, time, run];
        self.table.row(row)
    }

    fn finish(mut self, _: &Functions) -> io::Result<()> {
        self.table.flush()
    }
}

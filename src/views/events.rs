//! `--format events`: a CSV row for every entry and exit.

use std::fmt::Write as _;
use std::io::{self, Write};

use pathlode_tracer::format::{ListedRun, Task};
use pathlode_tracer::table::TableWriter;

use super::functions::Functions;
use super::playback::{Step, View};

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
    pub fn new(out: W) -> io::Result<Self> {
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
        write!(address, "{}", entry.address)
            .and_then(|()| write!(depth, "{}", step.depth))
            .and_then(|()| step.time.map_or(Ok(()), |ns| write!(time, "{ns}")))
            .map_err(io::Error::other)?;
        let flag = if step.is_entry { "E" } else { "X" };
        let TaskCells { pid, tid, run } = task;
        let row: [&str; _] = [pid, tid, flag, &entry.name, address, depth, time, run];
        self.table.row(row)
    }

    fn finish(mut self, _: &Functions) -> io::Result<()> {
        self.table.flush()
    }
}

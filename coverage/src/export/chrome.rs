//! `--format chrome`: the Trace Event Format's JSON, with a `B` and an `E` event for each call.

use std::io::{self, Write};

use pathlode_tracer::format::{ListedRun, Task};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use crate::functions::{Functions, slot};
use crate::playback::{PlayedRun, Step, View};
use crate::remark::{Listener, Remark};

/// Linux gives out no process or thread id from here on (`PID_MAX_LIMIT`).
const FIRST_SPARE_ID: u32 = 1 << 22;

pub(super) struct Chrome<W> {
    out: W,
    timed: bool,
    /// What goes before the next event.
    separator: &'static str,
    /// Each function's name as a JSON string, once it has been needed.
    names: Vec<Option<String>>,
    /// The id that stands for each process and thread id of the current run.
    ids: FxHashMap<u32, u32>,
    taken_ids: FxHashSet<u32>,
    named_processes: FxHashSet<u32>,
}

/// The timeline of one task.
pub(super) struct Track {
    id_fields: String,
    steps: u64,
}

impl<W: Write> Chrome<W> {
    pub(super) fn new(mut out: W, timed: bool, tell: Listener) -> io::Result<Self> {
        if !timed {
            let text = "Each event is drawn as 1 µs; record with --time for real durations.";
            tell(Remark::Note(text.into()));
        }
        out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
        Ok(Self {
            out,
            timed,
            separator: "\n",
            names: Vec::new(),
            ids: FxHashMap::default(),
            taken_ids: FxHashSet::default(),
            named_processes: FxHashSet::default(),
        })
    }

    /// The id itself, unless an earlier run had it too: a viewer would mix their calls.
    fn unique(&mut self, id: u32) -> u32 {
        *self.ids.entry(id).or_insert_with(|| {
            let spare = FIRST_SPARE_ID + self.taken_ids.len() as u32;
            let unique = if self.taken_ids.contains(&id) {
                spare
            } else {
                id
            };
            self.taken_ids.insert(unique);
            unique
        })
    }

    fn separate(&mut self) -> io::Result<()> {
        let separator = std::mem::replace(&mut self.separator, ",\n");
        self.out.write_all(separator.as_bytes())
    }
}

impl<W: Write> View for Chrome<W> {
    type TaskState = Track;

    fn start_task(&mut self, run: &ListedRun, task: Task) -> io::Result<Track> {
        let (pid, tid) = (self.unique(task.pid), self.unique(task.tid));
        if self.named_processes.insert(pid) {
            self.separate()?;
            let args = json!({"name": run.name});
            let event = json!({"ph": "M", "name": "process_name", "pid": pid, "args": args});
            write!(self.out, "{event}")?;
        }
        Ok(Track {
            id_fields: format!(r#""pid":{pid},"tid":{tid}"#),
            steps: 0,
        })
    }

    fn step(&mut self, track: &mut Track, step: Step, functions: &Functions) -> io::Result<()> {
        self.separate()?;
        let name = slot(&mut self.names, step.function).get_or_insert_with(|| {
            Value::from(functions.entry(step.function).name.as_str()).to_string()
        });
        let phase = if step.is_entry { 'B' } else { 'E' };
        let time = step.time.filter(|_| self.timed);
        let (micros, nanos) = time.map_or((track.steps, 0), |ns| (ns / 1000, ns % 1000));
        track.steps += 1;
        let ids = &track.id_fields;
        write!(
            self.out,
            r#"{{"ph":"{phase}","name":{name},{ids},"ts":{micros}.{nanos:03}}}"#
        )
    }

    fn end_run(&mut self, _: PlayedRun<Track>, _: &Functions) -> io::Result<()> {
        self.ids.clear();
        Ok(())
    }

    fn finish(mut self, _: &Functions) -> io::Result<()> {
        self.out.write_all(b"\n]}\n")
    }
}

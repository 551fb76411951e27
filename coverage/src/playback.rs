//! Streams the calls of each run, as far as the filter shows them, into a view.

use std::collections::BTreeMap;
use std::io;

use pathlode_tracer::format::{
    End, Event, Events, Failure, ListedRun, Note, ReadOptions, Record, Task, TraceReader,
};
use rustc_hash::FxHashSet;

use crate::filter::Filter;
use crate::functions::Functions;
use crate::remark::{Listener, Remark};

/// An entry to a function that is shown, or the exit from it.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub is_entry: bool,
    /// Its number in [`Functions`].
    pub function: u32,
    /// How many shown calls are open around it.
    pub depth: usize,
    /// Never before the task's previous step.
    pub time: Option<u64>,
}

/// One way to print runs.
pub(crate) trait View {
    /// What it keeps for each task of the current run.
    type TaskState;

    fn start_task(&mut self, run: &ListedRun, task: Task) -> io::Result<Self::TaskState>;

    fn step(
        &mut self,
        task: &mut Self::TaskState,
        step: Step,
        functions: &Functions,
    ) -> io::Result<()>;

    fn end_run(&mut self, _run: PlayedRun<Self::TaskState>, _: &Functions) -> io::Result<()> {
        Ok(())
    }

    fn finish(self, functions: &Functions) -> io::Result<()>;
}

/// A run that has been read as far as it goes.
pub(crate) struct PlayedRun<'a, T> {
    pub listed: &'a ListedRun,
    pub tasks: Vec<(Task, T)>,
    /// Absent if the trace stops short.
    pub end: Option<End>,
    pub failures: Vec<Failure>,
}

pub(crate) struct Playback<'a> {
    runs: &'a [ListedRun],
    filter: &'a Filter,
    tell: Listener<'a>,
    options: ReadOptions,
    functions: Functions,
    warnings: FxHashSet<String>,
}

/// The open calls of one task, shown or not.
#[derive(Default)]
struct Stack {
    frames: Vec<Frame>,
    shown: usize,
    time: Option<u64>,
}

#[derive(Clone, Copy, Default)]
struct Frame {
    function: u32,
    selected: bool,
    excluded: bool,
    shown: bool,
}

impl<'a> Playback<'a> {
    pub(crate) fn new(runs: &'a [ListedRun], filter: &'a Filter, tell: Listener<'a>) -> Self {
        Self {
            runs,
            filter,
            tell,
            options: ReadOptions::default(),
            functions: Functions::default(),
            warnings: FxHashSet::default(),
        }
    }

    pub(crate) fn play(mut self, mut view: impl View) -> io::Result<()> {
        for listed in self.runs {
            match TraceReader::open(&listed.path, &self.options) {
                Ok(reader) => self.play_run(listed, reader, &mut view)?,
                Err(error) => (self.tell)(Remark::Warning(format!("left out {error}"))),
            }
        }
        view.finish(&self.functions)?;
        self.filter.warn_of_unused(self.tell);
        Ok(())
    }

    fn play_run<V: View>(
        &mut self,
        listed: &ListedRun,
        reader: TraceReader,
        view: &mut V,
    ) -> io::Result<()> {
        let (mut numbers, mut end) = (Vec::new(), None);
        let (mut tasks, mut failures) = (BTreeMap::new(), Vec::new());
        for record in reader {
            match record {
                Ok(Record::Module(module)) => {
                    let first = self.functions.add(&module, self.filter);
                    numbers.extend(first..first + module.size.functions);
                }
                Ok(Record::Events(events)) => {
                    let (mut stack, mut state) = match tasks.remove(&events.task) {
                        Some(known) => known,
                        None => (Stack::default(), view.start_task(listed, events.task)?),
                    };
                    self.shown_steps(&events, &numbers, &mut stack)
                        .try_for_each(|step| view.step(&mut state, step, &self.functions))?;
                    tasks.insert(events.task, (stack, state));
                }
                Ok(Record::Note(Note::Warning(text))) => self.warn_once(listed, text),
                Ok(Record::End(found)) => end = Some(found),
                Ok(Record::Failure(failure)) => failures.push(failure),
                Ok(_) => {}
                Err(error) => (self.tell)(Remark::Warning(error.to_string())),
            }
        }
        let tasks = tasks.into_iter().map(|(task, (_, state))| (task, state));
        let run = PlayedRun {
            listed,
            tasks: tasks.collect(),
            end,
            failures,
        };
        view.end_run(run, &self.functions)
    }

    /// `numbers` turns the trace's own numbers of functions into those of [`Functions`].
    fn shown_steps(
        &self,
        events: &Events,
        numbers: &[u32],
        stack: &mut Stack,
    ) -> impl Iterator<Item = Step> {
        let levels = self.filter.depth.map_or(usize::MAX, usize::from);
        events.timed().filter_map(move |(event, time)| {
            let frame = match event {
                Event::Enter(number) => {
                    stack.push(numbers[number as usize], &self.functions, levels)
                }
                Event::Exit => stack.pop()?,
            };
            stack.time = stack.time.max(time);
            let is_entry = event != Event::Exit;
            frame.shown.then(|| Step {
                is_entry,
                function: frame.function,
                depth: stack.shown - usize::from(is_entry),
                time: stack.time,
            })
        })
    }

    /// The runs of a suite mostly share the recorder's warnings.
    fn warn_once(&mut self, listed: &ListedRun, text: String) {
        let message = format!("when {} was recorded: {text}", listed.name);
        if self.warnings.insert(text) {
            (self.tell)(Remark::Warning(message));
        }
    }
}

impl Stack {
    fn push(&mut self, function: u32, functions: &Functions, levels: usize) -> Frame {
        let rule = functions.rule(function);
        let caller = self.frames.last().copied().unwrap_or_default();
        let selected = caller.selected || rule.selected;
        let excluded = caller.excluded || rule.excluded;
        let frame = Frame {
            function,
            selected,
            excluded,
            shown: selected && !excluded && rule.in_shown_file && self.shown < levels,
        };
        self.shown += usize::from(frame.shown);
        self.frames.push(frame);
        frame
    }

    fn pop(&mut self) -> Option<Frame> {
        let frame = self.frames.pop()?;
        self.shown -= usize::from(frame.shown);
        Some(frame)
    }
}

//! Empties the tasks' rings and counters into the trace, and keeps the run's time limits.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::clock::Clock;
use super::control::Control;
use super::prepare::Prepared;
use super::probes::Record;
use super::slot::{Reader, Slot, Slots};
use super::stack::CallStack;
use super::{Notice, Options, RecordError, Recording};
use crate::address::FileAddress;
use crate::format::{Counts, End, EventBuffer, Input, Note, Numbering, Status, Task, TraceWriter};

/// The pause after a round that found events: shorter than a busy program takes to fill its ring.
const NAP: Duration = Duration::from_micros(150);
/// How often an idle recorder writes out what it holds, and looks at the time limits.
const TICK: Duration = Duration::from_millis(100);

/// What the thread that follows the processes tells the sink, in order.
pub(super) enum Message {
    Module(PathBuf, Arc<Prepared>),
    TaskStarted(Task, Slot),
    TaskEnded(Task),
    /// The task runs on without ptrace, so nobody will report its end.
    TaskLetGo(Task),
    Input(Input),
    Note(Note),
    ProgramEnded {
        status: Status,
        crash_address: Option<FileAddress>,
        is_outlived: bool,
    },
}

pub(super) struct Outbox {
    sender: Option<Sender<Message>>,
    pub slots: Arc<Slots>,
}

impl Outbox {
    pub fn send(&self, message: Message) {
        if self
            .sender
            .as_ref()
            .is_some_and(|sender| sender.send(message).is_ok())
        {
            self.slots.bell().ring();
        }
    }

    pub fn warn(&self, text: impl ToString) {
        self.send(Message::Note(Note::Warning(text.to_string())));
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.sender = None;
        self.slots.bell().ring();
    }
}

struct Stream {
    reader: Reader,
    stack: CallStack,
    is_let_go: bool,
}

/// The trace file. After a failed write the rings are still emptied, so that the program goes on.
struct Output {
    writer: TraceWriter,
    error: Option<io::Error>,
}

impl Output {
    fn write<T>(&mut self, write: impl FnOnce(&mut TraceWriter) -> io::Result<T>) {
        if self.error.is_none() {
            self.error = write(&mut self.writer).err();
        }
    }

    fn flush(&mut self, events: &mut EventBuffer) {
        self.write(|writer| writer.events(events));
        events.clear();
    }
}

pub(super) struct Sink<'a> {
    options: &'a Options,
    control: &'a Control,
    trace: &'a Path,
    output: Output,
    inbox: Receiver<Message>,
    slots: Arc<Slots>,
    clock: Clock,
    streams: FxHashMap<Task, Stream>,
    modules: Vec<Arc<Prepared>>,
    functions: u32,
    /// The counters of the tasks that have ended, since counts were last written.
    totals: Vec<u64>,
    calls: u64,
    warnings: Vec<String>,
    end: Option<End>,
}

impl<'a> Sink<'a> {
    pub fn new(
        writer: TraceWriter,
        trace: &'a Path,
        options: &'a Options,
        control: &'a Control,
    ) -> Result<(Self, Outbox), RecordError> {
        let slots = Arc::new(Slots::new().map_err(RecordError::system)?);
        let (sender, inbox) = mpsc::channel();
        let outbox = Outbox {
            sender: Some(sender),
            slots: slots.clone(),
        };
        let (streams, modules, functions, totals, calls, warnings, end) = Default::default();
        let (output, clock) = (
            Output {
                writer,
                error: None,
            },
            Clock::start(),
        );
        let sink = Self {
            options,
            control,
            trace,
            output,
            inbox,
            slots,
            clock,
            streams,
            modules,
            functions,
            totals,
            calls,
            warnings,
            end,
        };
        Ok((sink, outbox))
    }

    /// Works until the [`Outbox`] is dropped.
    pub fn run(mut self, notify: &dyn Fn(Notice)) -> Result<Recording, RecordError> {
        let slots = self.slots.clone();
        let mut last_tick = Duration::ZERO;
        let mut was_busy = false;
        loop {
            if !was_busy {
                slots.bell().arm();
            }
            // Looking comes first: the module of any record seen now is then in the inbox.
            let is_busy = self
                .streams
                .values_mut()
                .fold(false, |busy, stream| stream.reader.look() | busy);
            if is_busy {
                slots.bell().disarm();
            }
            if !self.take_messages(notify) {
                break;
            }
            let before = self.clock.now();
            for stream in self.streams.values_mut() {
                stream.drain(
                    &self.clock,
                    self.options.times,
                    self.functions,
                    &mut self.output,
                );
            }
            self.clock.update();
            if self.clock.now() >= last_tick + TICK {
                last_tick = self.clock.now();
                self.tick();
            }
            let patience = self.keep_time_limits();
            match (is_busy, was_busy) {
                (true, _) => std::thread::sleep(NAP.saturating_sub(self.clock.now() - before)),
                (false, false) => slots.bell().wait(patience),
                (false, true) => {}
            }
            was_busy = is_busy;
        }
        self.end_tasks(|_, _| true);
        self.write_counts();
        self.result()
    }

    /// Returns whether more can come.
    fn take_messages(&mut self, notify: &dyn Fn(Notice)) -> bool {
        loop {
            self.clock.update();
            match self.inbox.try_recv() {
                Ok(message) => self.take(message, notify),
                Err(error) => return error == TryRecvError::Empty,
            }
        }
    }

    fn take(&mut self, message: Message, notify: &dyn Fn(Notice)) {
        match message {
            Message::Module(path, prepared) => {
                self.output
                    .write(|writer| writer.module(&path, &prepared.build_id, &prepared.table));
                self.functions += prepared.table.size().functions;
                self.totals
                    .resize(self.totals.len() + prepared.meanings.counters(), 0);
                self.modules.push(prepared);
            }
            Message::TaskStarted(task, slot) => {
                let stack = CallStack::new(EventBuffer::new(task, self.options.times));
                self.streams.insert(
                    task,
                    Stream {
                        reader: Reader::new(slot),
                        stack,
                        is_let_go: false,
                    },
                );
            }
            Message::TaskEnded(task) => {
                if let Some(stream) = self.streams.remove(&task) {
                    self.close(stream);
                }
            }
            Message::TaskLetGo(task) => {
                _ = self
                    .streams
                    .entry(task)
                    .and_modify(|stream| stream.is_let_go = true)
            }
            Message::Input(input) => self.output.write(|writer| writer.input(&input)),
            Message::Note(note) => self.note(note),
            Message::ProgramEnded {
                status,
                crash_address,
                is_outlived,
            } => {
                self.end = Some(End {
                    status,
                    duration: self.clock.now(),
                    crash_address,
                });
                self.end_program();
                if is_outlived {
                    notify(Notice::Outlived(self.result()));
                }
            }
        }
    }

    fn note(&mut self, note: Note) {
        match &note {
            Note::Warning(text) if self.warnings.contains(text) => return,
            Note::Warning(text) => self.warnings.push(text.clone()),
            _ => {}
        }
        self.output.write(|writer| writer.note(&note));
    }

    fn end_program(&mut self) {
        self.tick();
        self.write_counts();
        if self.modules.is_empty() && !self.options.only.is_empty() {
            self.note(Note::Warning(
                "no process ran or loaded a file of --only, so the trace is empty".into(),
            ));
        }
        if let Some(end) = self.end {
            self.output.write(|writer| writer.end(&end));
        }
    }

    fn tick(&mut self) {
        self.end_tasks(|task, stream| {
            stream.is_let_go && !Path::new(&format!("/proc/{}", task.tid)).exists()
        });
        self.streams
            .values_mut()
            .for_each(|stream| self.output.flush(&mut stream.stack.events));
    }

    /// Ends the run if it is time to, and returns how long until it may be.
    fn keep_time_limits(&mut self) -> Duration {
        let now = self.clock.now();
        let last_moment = self
            .end
            .zip(self.control.grace)
            .map(|(end, grace)| end.duration + grace);
        if self.control.ended_as().is_some() {
            return TICK;
        } else if self.options.interrupt.load(Relaxed) {
            self.control.end(Status::Interrupted);
        } else if self.options.timeout.is_some_and(|timeout| now >= timeout) {
            self.control.end(Status::TimedOut);
        } else if last_moment.is_some_and(|moment| now >= moment) {
            self.note(Note::Warning(
                "processes that the program left running were ended".into(),
            ));
            self.control.end(Status::TimedOut);
        }
        self.options
            .timeout
            .map_or(TICK, |timeout| TICK.min(timeout.saturating_sub(now)))
    }

    fn end_tasks(&mut self, has_ended: impl Fn(&Task, &Stream) -> bool) {
        let ended: Vec<_> = self
            .streams
            .extract_if(|task, stream| has_ended(task, stream))
            .collect();
        ended.into_iter().for_each(|(_, stream)| self.close(stream));
    }

    fn close(&mut self, mut stream: Stream) {
        stream.reader.look();
        stream.drain(
            &self.clock,
            self.options.times,
            self.functions,
            &mut self.output,
        );
        stream.stack.finish(self.clock.now().as_nanos() as u64);
        self.output.flush(&mut stream.stack.events);
        self.calls += stream.stack.calls;
        let counters = stream.reader.slot.counters(self.totals.len());
        for (total, counter) in self
            .totals
            .iter_mut()
            .zip(counters)
            .filter(|(_, c)| c.load(Relaxed) != 0)
        {
            *total = total.wrapping_add(counter.load(Relaxed));
            counter.store(0, Relaxed);
        }
        stream.reader.abandon();
        self.slots.give_back(stream.reader.slot);
    }

    fn write_counts(&mut self) {
        let (mut counts, mut first) = (Counts::default(), Numbering::default());
        let mut totals = &self.totals[..];
        for module in &self.modules {
            let (own, rest) = totals.split_at(module.meanings.counters());
            module.meanings.add_up(own, first, &mut counts);
            (totals, first) = (
                rest,
                first.checked_add(module.table.size()).unwrap_or(first),
            );
        }
        self.totals.fill(0);
        [&mut counts.outcomes, &mut counts.lines]
            .into_iter()
            .for_each(merge_equal_numbers);
        if counts != Counts::default() {
            self.output.write(|writer| writer.counts(&counts));
        }
    }

    fn result(&self) -> Result<Recording, RecordError> {
        if let Some(cause) = &self.output.error {
            return Err(RecordError::writing(self.trace, cause));
        }
        let running: u64 = self.streams.values().map(|stream| stream.stack.calls).sum();
        Ok(Recording {
            trace: self.trace.to_owned(),
            end: self
                .end
                .ok_or_else(|| RecordError::system("the program's end was not seen"))?,
            calls: self.calls + running,
            warnings: self.warnings.clone(),
        })
    }
}

impl Stream {
    fn drain(&mut self, clock: &Clock, has_times: bool, functions: u32, output: &mut Output) {
        let time_of = clock.converter();
        self.reader.read(|records| {
            let records = records.iter().map(Record::decode);
            if has_times {
                records.for_each(|record| self.stack.add(record, time_of(record.ticks), functions));
            } else {
                records.for_each(|record| self.stack.add(record, 0, functions));
            }
            if self.stack.events.is_full() {
                output.flush(&mut self.stack.events);
            }
        });
    }
}

fn merge_equal_numbers(counts: &mut Vec<(u32, u64)>) {
    counts.sort_unstable();
    counts.dedup_by(|later, kept| {
        let is_same = later.0 == kept.0;
        if is_same {
            kept.1 = kept.1.saturating_add(later.1);
        }
        is_same
    });
}

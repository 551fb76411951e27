//! Empties the tasks' rings and counters into the trace, and keeps the run's time limits.

mod message;
mod output;
mod stream;
mod totals;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::changes::{Basis, Files, Touched, fingerprint};
use super::clock::Clock;
use super::control::Control;
use super::slot::{Reader, Slots};
use super::stack::CallStack;
use super::{Notice, Options, RecordError, Recording};
use crate::failure::from_summary;
use crate::format::{Counts, End, EventBuffer, Failure, Note, Status, Task};
pub(super) use message::{Message, Outbox};
pub(super) use output::Output;
use stream::Stream;
use totals::Totals;

/// The pause after a round that found events: shorter than a busy program takes to fill its ring.
const NAP: Duration = Duration::from_micros(150);
/// How often an idle recorder writes out what it holds, and looks at the time limits.
const TICK: Duration = Duration::from_millis(100);

pub(super) struct Sink {
    options: Options,
    control: Arc<Control>,
    output: Output,
    inbox: Receiver<Message>,
    slots: Arc<Slots>,
    clock: Clock,
    streams: FxHashMap<Task, Stream>,
    functions: u32,
    totals: Totals,
    calls: u64,
    warnings: Vec<String>,
    failures: Vec<Failure>,
    end: Option<End>,
    is_outlived: bool,
    touched: Option<Box<(Basis, Arc<Files>, Touched)>>,
    error: Option<RecordError>,
}

impl Sink {
    pub(super) fn new(
        output: &Output,
        options: &Options,
        control: &Arc<Control>,
        slots: Arc<Slots>,
    ) -> (Self, Outbox) {
        let (outbox, inbox) = Outbox::new(slots.clone());
        let (streams, functions, totals, calls, warnings, failures, end, error) =
            Default::default();
        let sink = Self {
            options: options.clone(),
            control: control.clone(),
            output: output.clone(),
            inbox,
            slots,
            clock: Clock::start(),
            streams,
            functions,
            totals,
            calls,
            warnings,
            failures,
            end,
            is_outlived: false,
            touched: None,
            error,
        };
        (sink, outbox)
    }

    /// Works until the [`Outbox`] is dropped.
    pub(super) fn run(mut self, notify: &dyn Fn(Notice)) -> Result<Recording, RecordError> {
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
                    &self.output,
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
        if let Some((basis, files, touched)) = self.touched.as_deref() {
            let taken = fingerprint(
                basis,
                files,
                touched,
                &self.totals.modules,
                self.is_outlived,
            );
            self.output.write(|writer| writer.fingerprint(&taken?));
        }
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
                if let Some(outline) = &prepared.outline {
                    self.output.write(|writer| writer.outline(outline));
                }
                self.output
                    .write(|writer| writer.module(&path, &prepared.build_id, &prepared.table));
                self.functions += prepared.table.size().functions;
                self.totals.add_module(path, prepared);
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
                self.slots.spoil();
                _ = self
                    .streams
                    .entry(task)
                    .and_modify(|stream| stream.is_let_go = true)
            }
            // The program would wait at a full ring while this is compressed, and its times show it.
            Message::Input(input) if self.options.times => self
                .output
                .write(|writer| writer.input_uncompressed(&input)),
            Message::Input(input) => self.output.write(|writer| writer.input(&input)),
            Message::Note(note) => self.note(note),
            Message::Touched(touched) => self.touched = Some(touched),
            Message::Failed(error) => self.error = Some(error),
            Message::Failures(failures) => failures.into_iter().for_each(|f| self.failure(f)),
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
                self.is_outlived = is_outlived;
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

    fn failure(&mut self, failure: Failure) {
        if self
            .failures
            .iter()
            .all(|known| known.key() != failure.key())
        {
            self.output.write(|writer| writer.failure(&failure));
            self.failures.push(failure);
        }
    }

    fn end_program(&mut self) {
        self.tick();
        self.write_counts();
        if self.functions == 0 && !self.options.only.is_empty() {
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
            &self.output,
        );
        stream.stack.finish(self.clock.now().as_nanos() as u64);
        self.output.flush(&mut stream.stack.events);
        self.calls += stream.stack.calls;
        self.totals.collect(&stream.reader.slot);
        if let Some(failure) = from_summary(&stream.reader.slot.take_summary()) {
            self.failure(failure);
        }
        stream.reader.abandon();
        self.slots.give_back(stream.reader.slot);
    }

    fn write_counts(&mut self) {
        let (counts, tallies) = self.totals.take();
        for tallies in &tallies {
            self.output.write(|writer| writer.tallies(tallies));
        }
        if counts != Counts::default() {
            self.output.write(|writer| writer.counts(&counts));
        }
    }

    fn result(&self) -> Result<Recording, RecordError> {
        self.error
            .clone()
            .map_or_else(|| self.output.check(), Err)?;
        let running: u64 = self.streams.values().map(|stream| stream.stack.calls).sum();
        Ok(Recording {
            trace: self.output.path().to_owned(),
            end: self
                .end
                .ok_or_else(|| RecordError::system("the program's end was not seen"))?,
            calls: self.calls + running,
            warnings: self.warnings.clone(),
            failures: self.failures.clone(),
        })
    }
}

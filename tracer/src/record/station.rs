//! Records tests one after another, and keeps from each what the next can use: two threads, the
//! probes' memory, and for the cases of one executable a process that is already set up.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::changes::{Basis, Files};
use super::control::Control;
use super::follow::{self, Case, Order, Start, Template};
use super::selection::Selection;
use super::sink::{Outbox, Output, Sink};
use super::slot::Slots;
use super::{Notice, Options, RecordError, Recorder, Recording};
use crate::format::{Conclusion, End, Origin, Run, Status};
use crate::process::Invocation;

/// How long the processes that tests left running have, once the last test is over.
const GRACE: Duration = Duration::from_secs(1);
/// How many bytes longer than those of the first case the arguments of others may be.
const SPARE_ROOM: usize = 256;
/// Enough for a test's thread and a child, without a second bank.
const FIRST_SLOTS: usize = 4;

/// Dropping it ends the processes that its tests left running.
pub struct Station {
    options: Options,
    selection: Arc<Selection>,
    files: Option<Arc<Files>>,
    crew: Option<Crew>,
    /// Those that still follow what a test left running, as a fixture leaves a server.
    retired: Vec<(Arc<Control>, [JoinHandle<()>; 2])>,
}

struct Crew {
    to_follower: Sender<(Order, Outbox)>,
    to_sink: Sender<Sink>,
    threads: [JoinHandle<()>; 2],
    slots: Arc<Slots>,
    /// Each says whether processes are left, and comes with a byte in `signal`.
    reports: Receiver<(Result<Recording, RecordError>, bool)>,
    signal: PipeReader,
    /// Those of the last test, for which the follower may hold a template.
    streams: Option<Streams>,
}

struct Streams {
    first: Invocation,
    files: Identity,
    readers: Arc<[PipeReader]>,
    writers: Arc<[PipeWriter]>,
}

/// Tells a program and its folder from those that a fixture may put in their places.
type Identity = [Option<(u64, u64, i64, i64)>; 2];

fn files_of(invocation: &Invocation) -> Identity {
    let program = invocation.folder.join(&invocation.program).metadata().ok();
    let folder = invocation.folder.metadata().ok();
    [
        program.map(|it| (it.dev(), it.ino(), it.mtime(), it.mtime_nsec())),
        folder.map(|it| (it.dev(), it.ino(), 0, 0)),
    ]
}

/// A test that has been started.
pub struct Running<'a> {
    station: &'a mut Station,
    expects_leak_check: bool,
    control: Arc<Control>,
    output: Output,
    /// Its output. These pipes may never close.
    pub streams: Arc<[PipeReader]>,
}

/// The trace of a test that has ended. It is incomplete until it is concluded.
pub struct OpenTrace {
    pub recording: Recording,
    /// Whether the test left processes running.
    pub is_outlived: bool,
    /// It has a leak check, which cannot work under the filter that showed its files. The station
    /// uses none from now on, and the test must run again.
    pub is_void: bool,
    output: Output,
}

impl Recorder {
    /// What it records is all that is built with `-g` and is not installed. Nothing in `project`
    /// counts as installed.
    #[doc(hidden)]
    pub fn station(&self, project: &Path) -> Result<Station, RecordError> {
        let selection = Selection::for_tests(self.cache.clone(), &self.options.only, project)?;
        Ok(Station {
            // Time limits are the caller's, since they do not hold for what a test leaves running.
            options: Options {
                timeout: None,
                ..self.options.clone()
            },
            selection: Arc::new(selection),
            files: self.files.clone(),
            crew: None,
            retired: Vec::new(),
        })
    }
}

impl Station {
    pub fn start(
        &mut self,
        name: &str,
        origin: &Origin,
        invocation: &Invocation,
        basis: Option<Basis>,
    ) -> Result<Running<'_>, RecordError> {
        let run = self.describe(name, invocation);
        let crew = match &mut self.crew {
            Some(crew) => crew,
            none => none.insert(Crew::new(&self.selection).map_err(RecordError::system)?),
        };
        let (start, case, streams) = crew.connect(invocation).map_err(RecordError::system)?;
        let output = Output::create(&self.options.folder, &run, Some(origin))?;
        let control = Arc::new(Control::new(None));
        let (sink, outbox) = Sink::new(&output, &self.options, &control, crew.slots.clone());
        let order = Order {
            start,
            case,
            run,
            traces: self.options.folder.clone(),
            basis: basis.zip(self.files.clone()),
            control: control.clone(),
        };
        let expects_leak_check = self.selection.checks_leaks.load(Relaxed);
        let is_sent =
            crew.to_follower.send((order, outbox)).is_ok() && crew.to_sink.send(sink).is_ok();
        is_sent.then_some(()).ok_or_else(lost_thread)?;
        Ok(Running {
            station: self,
            expects_leak_check,
            control,
            output,
            streams,
        })
    }

    /// A trace with no code in it, for a test that did not run here.
    pub fn empty_trace(
        &self,
        name: &str,
        origin: &Origin,
        invocation: &Invocation,
        end: End,
    ) -> Result<OpenTrace, RecordError> {
        let run = self.describe(name, invocation);
        let output = Output::create(&self.options.folder, &run, Some(origin))?;
        output.write(|writer| writer.end(&end));
        let recording = Recording {
            trace: output.path().to_owned(),
            end,
            calls: 0,
            warnings: Vec::new(),
            failures: Vec::new(),
        };
        Ok(OpenTrace {
            recording,
            is_outlived: false,
            is_void: false,
            output,
        })
    }

    fn describe(&self, name: &str, invocation: &Invocation) -> Run {
        let mut run = Run::new(name, invocation.folder.join(&invocation.program));
        run.arguments.extend_from_slice(&invocation.arguments);
        Run {
            working_folder: invocation.folder.clone(),
            has_times: self.options.times,
            has_branches: self.options.branches,
            only: true,
            ..run
        }
    }

    fn retire(&mut self, control: Arc<Control>) {
        self.retired
            .retain(|(_, threads)| !threads.iter().all(JoinHandle::is_finished));
        self.retired
            .extend(self.crew.take().map(|crew| (control, crew.threads)));
    }
}

impl Drop for Station {
    fn drop(&mut self) {
        let deadline = Instant::now() + GRACE;
        let idle = self.crew.take().map(|crew| crew.threads);
        for (control, [_, sink]) in &self.retired {
            while !sink.is_finished() && Instant::now() < deadline {
                thread::sleep(Duration::from_millis(1));
            }
            control.end(Status::TimedOut);
        }
        let threads = self.retired.drain(..).map(|it| it.1).chain(idle);
        threads.flatten().for_each(|thread| _ = thread.join());
    }
}

impl Crew {
    fn new(selection: &Arc<Selection>) -> io::Result<Self> {
        let slots = Arc::new(Slots::new(selection.counters, FIRST_SLOTS)?);
        let (to_follower, orders) = mpsc::channel();
        let (to_sink, sinks) = mpsc::channel::<Sink>();
        let (reporter, reports) = mpsc::channel();
        let (signal, signaller) = io::pipe()?;
        let selection = selection.clone();
        let follower = thread::Builder::new().spawn(move || {
            let mut template: Option<Template> = None;
            for (order, outbox) in orders {
                follow::follow(order, &selection, outbox, &mut template, &|_| {});
            }
        })?;
        let sink = thread::Builder::new().spawn(move || {
            let report = |outcome, is_outlived| {
                if reporter.send((outcome, is_outlived)).is_ok() {
                    _ = (&signaller).write_all(&[0]);
                }
            };
            for sink in sinks {
                let outcome = sink.run(&|notice| {
                    if let Notice::Outlived(outcome) = notice {
                        report(outcome, true);
                    }
                });
                report(outcome, false);
            }
        })?;
        Ok(Self {
            to_follower,
            to_sink,
            threads: [follower, sink],
            slots,
            reports,
            signal,
            streams: None,
        })
    }

    /// The cases of one template share its pipes.
    fn connect(
        &mut self,
        invocation: &Invocation,
    ) -> io::Result<(Start, Option<Case>, Arc<[PipeReader]>)> {
        let is_case = invocation.is_case && !invocation.arguments.is_empty();
        let room = |first: &Invocation| first.arguments_size() + SPARE_ROOM;
        let (size, files) = (invocation.arguments_size(), files_of(invocation));
        let known = self.streams.take().filter(|it| {
            is_case && invocation.is_like(&it.first) && it.files == files && size <= room(&it.first)
        });
        let is_first = known.is_none();
        let streams = match known {
            Some(known) => known,
            None => {
                let (readers, writers) = invocation.pipes()?;
                let (first, readers) = (invocation.clone(), readers.into());
                Streams {
                    first,
                    files,
                    readers,
                    writers: writers.into(),
                }
            }
        };
        let mut padded = invocation.clone();
        if let Some(last) = padded.arguments.last_mut().filter(|_| is_case) {
            last.push(" ".repeat(room(&streams.first) - size));
        }
        let case = is_case.then(|| Case {
            arguments: invocation.arguments.clone(),
            is_first,
        });
        let connected = (
            Start::Test(padded, streams.writers.clone()),
            case,
            streams.readers.clone(),
        );
        self.streams = is_case.then_some(streams);
        Ok(connected)
    }
}

impl Running<'_> {
    /// Becomes readable when the test's own process has ended.
    pub fn ended(&self) -> Option<BorrowedFd<'_>> {
        self.station.crew.as_ref().map(|crew| crew.signal.as_fd())
    }

    /// Kills all its processes.
    pub fn end(&self, status: Status) {
        self.control.end(status);
    }

    pub fn wait(self) -> Result<OpenTrace, RecordError> {
        let crew = self.station.crew.as_mut().ok_or_else(lost_thread)?;
        crew.signal
            .read_exact(&mut [0])
            .map_err(|_| lost_thread())?;
        let (outcome, is_outlived) = crew.reports.recv().map_err(|_| lost_thread())?;
        let is_void = self.station.selection.checks_leaks.load(Relaxed) && !self.expects_leak_check;
        if is_outlived || is_void || outcome.is_err() || crew.slots.is_spoilt() {
            self.station.retire(self.control.clone());
        }
        if outcome.is_err() && !self.control.has_started() {
            _ = std::fs::remove_file(self.output.path());
        }
        Ok(OpenTrace {
            recording: outcome?,
            is_outlived,
            is_void,
            output: self.output,
        })
    }
}

impl OpenTrace {
    pub fn conclude(self, conclusion: &Conclusion) -> Result<Recording, RecordError> {
        self.output.write(|writer| writer.conclusion(conclusion));
        self.output.check().map(|()| self.recording)
    }
}

fn lost_thread() -> RecordError {
    RecordError::system("a thread of the recorder has failed")
}

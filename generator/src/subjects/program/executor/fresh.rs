//! Runs one input in a process of its own: with probes, without, or under the recorder. A run that is
//! cancelled gives nothing.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pathlode_mutation::switches::Setting;
use pathlode_tracer::faults;
use pathlode_tracer::process::{Resume, Stop, Tracee};
use pathlode_tracer::sandbox::Breach;
use pathlode_tracer::suite::{Contents, contents};
use xxhash_rust::xxh3::Xxh3Default;

use super::judge::{Judge, Report};
use super::launch::{Cell, Cut, Launcher, Process};
use super::runtimes::Watch;
use super::survey::Survey;
use crate::feedback::{Detail, End, Feedback};
use crate::instrument::Channel;
use crate::subjects::program::ProgramInput;
use crate::subjects::stack::{Frame, unwind};
use crate::{Error, Result};

/// How much of a run's output is compared between replays.
const OUTPUT_COMPARED: u64 = 1 << 20;
/// How long a hung program gets to stop, so that its stack can be read.
const STOP_TIME: Duration = Duration::from_secs(2);

/// What the program, as it is on disk, did with an input.
#[derive(Clone, Debug)]
pub(crate) struct Behaviour {
    pub end: End,
    /// A hash of its stdout, unless it was recorded.
    pub output: u64,
    /// Where it crashed or hung, innermost first.
    pub stack: Vec<Frame>,
    /// The limit of the sandbox that ended it, if one did.
    pub breach: Option<Breach>,
    pub report: Option<Report>,
}

/// All that a run of the program as it is on disk has let its user see.
pub(crate) struct Shown {
    pub end: End,
    pub streams: [Vec<u8>; 2],
    /// None if its folder cannot be read.
    pub files: Option<Contents>,
    pub scratch: PathBuf,
    pub time: Duration,
}

pub(crate) struct Fresh {
    cell: Cell,
    channel: Channel,
    judge: Option<Judge>,
    nowhere: File,
}

impl Fresh {
    pub(crate) fn new(launcher: Arc<Launcher>) -> Result<Self> {
        let (channel, cell) = (Channel::new(&launcher.model)?, Cell::new(launcher)?);
        if cell.launcher.runtimes.get().is_none() {
            cell.find_runtimes()?;
        }
        Ok(Self {
            cell,
            channel,
            judge: None,
            nowhere: File::options()
                .write(true)
                .open("/dev/null")
                .map_err(Error::system("open /dev/null"))?,
        })
    }

    /// Does `work` on the original program, which is ended if that takes longer than `limit`.
    pub(crate) fn inspect<T>(
        &mut self,
        input: &ProgramInput,
        limit: Duration,
        work: impl FnOnce(&mut Tracee) -> T,
    ) -> Result<T> {
        let command = self.cell.command_for(input, Watch::Ptraced)?;
        let mut process = self.cell.spawn(command, (&[], &[]), false)?;
        Ok(process
            .within(limit, |process| work(&mut process.tracee))?
            .0)
    }

    /// Says what the original program asks for within `limit`.
    pub(crate) fn survey(&mut self, input: &ProgramInput, limit: Duration) -> Result<Survey> {
        let mut command = self.cell.command_for(input, Watch::Ptraced)?;
        // Without the library, its system calls still show.
        if faults::preload(&mut command.0).is_ok() {
            command.0.env(faults::SURVEY, "");
        }
        let (mut survey, folder) = (Survey::default(), self.cell.folders.folder(0));
        let mut process = self.cell.spawn(command, (&[], &[]), false)?;
        // One that is ended on the way has shown something all the same.
        _ = process.within(limit, |process| survey.watch(process, &folder))?;
        Ok(survey)
    }

    /// Runs the program with probes. The number is a hash of its stdout, and in a mutant's trial also
    /// of its stderr and its files.
    pub(crate) fn probed(
        &mut self,
        input: &ProgramInput,
        detail: Detail,
        loops: u32,
        limit: Duration,
    ) -> Result<Option<(Feedback, u64)>> {
        let command = self.cell.command_for(input, Watch::Ptraced)?;
        let (printed, is_trial) = (
            self.cell.output_file()?,
            detail.mutation != Setting::Original,
        );
        let outputs = [&printed, if is_trial { &printed } else { &self.nowhere }];
        let launcher = &self.cell.launcher;
        let mut process =
            (self.cell).spawn(command, (&outputs, &[self.channel.descriptor()]), false)?;
        self.channel.limit_loops(loops);
        self.channel.reset(detail);
        if !process.instrument(&mut self.channel)? {
            return Ok(None);
        }
        let (end, cut) = process.within(limit, |process| {
            let has_traps = launcher.runtimes().has_sanitizer();
            let early = has_traps.then(|| process.run_to_entry()).transpose()?;
            let early = early.flatten().and_then(end_of);
            early.map_or_else(|| follow(process, |_, _| false), Ok)
        })?;
        drop(process);
        let mut feedback = self.channel.read(&launcher.model).pop().unwrap_or_default();
        let breach = self.cell.take_breach();
        feedback.end = match cut {
            Some(Cut::Cancelled) => return Ok(None),
            _ if feedback.end.is_failure() => feedback.end,
            None if breach.is_none() => end.map_err(Error::system("follow the program"))?,
            _ => End::Hung,
        };
        let mut hasher = Xxh3Default::new();
        for (path, (_, bytes)) in is_trial
            .then(|| contents(&self.cell.folders.folder(0)).ok())
            .flatten()
            .unwrap_or_default()
        {
            (path, bytes).hash(&mut hasher);
        }
        Ok(Some((
            feedback,
            digest(printed)? ^ if is_trial { hasher.finish() } else { 0 },
        )))
    }

    /// Runs the original program, at random addresses as a user would.
    pub(crate) fn plain(
        &mut self,
        input: &ProgramInput,
        limit: Duration,
    ) -> Result<Option<Behaviour>> {
        let command = self.cell.command_for(input, Watch::Ptraced)?;
        let (printed, launcher) = (self.cell.output_file()?, &self.cell.launcher);
        let mut process = self
            .cell
            .spawn(command, (&[&printed, &self.nowhere], &[]), true)?;
        let mut stack = Vec::new();
        let mut is_hung = false;
        let (end, cut) = process.stopped_after(limit, STOP_TIME, |process, has_expired| {
            follow(process, |tracee, signal| {
                is_hung = signal == libc::SIGSTOP && has_expired();
                // A program that catches a fault often raises it again; the first place counts.
                if is_hung || stack.is_empty() && is_fault(signal) {
                    stack = unwind(tracee, &launcher.binaries);
                }
                is_hung
            })
        })?;
        drop(process);
        let breach = self.cell.take_breach();
        let end = match cut {
            Some(Cut::Cancelled) => return Ok(None),
            None if breach.is_none() => end.map_err(Error::system("follow the program"))?,
            _ => End::Hung,
        };
        Ok(Some(Behaviour {
            end,
            output: digest(printed)?,
            stack,
            breach,
            report: None,
        }))
    }

    /// The same, for all that it prints and leaves.
    pub(crate) fn shown(&mut self, input: &ProgramInput, limit: Duration) -> Result<Option<Shown>> {
        let command = self.cell.command_for(input, Watch::Ptraced)?;
        let outputs = [self.cell.output_file()?, self.cell.output_file()?];
        let mut process = (self.cell).spawn(command, (&outputs.each_ref(), &[]), true)?;
        let began = Instant::now();
        let (end, cut) = process.within(limit, |process| follow(process, |_, _| false))?;
        let time = began.elapsed();
        drop(process);
        let end = match (cut, self.cell.take_breach()) {
            (Some(Cut::Cancelled), _) => return Ok(None),
            (None, None) => end.map_err(Error::system("follow the program"))?,
            _ => End::Hung,
        };
        let [stdout, stderr] = outputs.map(start_of);
        Ok(Some(Shown {
            streams: [stdout?, stderr?],
            files: contents(&self.cell.folders.folder(0)).ok(),
            scratch: self.cell.folders.root().to_owned(),
            end,
            time,
        }))
    }

    /// Runs the original program under the recorder. `limit` must be the same in every call.
    pub(crate) fn recorded(
        &mut self,
        input: &ProgramInput,
        limit: Duration,
    ) -> Result<Option<Behaviour>> {
        let command = self.cell.command_for(input, Watch::Recorded)?;
        let command = self.cell.confined(command);
        let stderr = self.cell.output_file()?;
        let judge = match &mut self.judge {
            Some(judge) => judge,
            empty => empty.insert(Judge::new(limit)?),
        };
        let Some((end, report)) = judge.run(&self.cell.launcher, command, stderr)? else {
            return Ok(None);
        };
        let frames = report.iter().flat_map(|report| &report.failure.stack);
        let frames = frames.map(|frame| Frame {
            function: frame.function.clone(),
            place: format!("{}:{}", frame.file, frame.line),
            is_own: true,
        });
        Ok(Some(Behaviour {
            end,
            output: 0,
            stack: frames.collect(),
            breach: self.cell.take_breach(),
            report,
        }))
    }
}

fn digest(printed: File) -> Result<u64> {
    Ok(xxhash_rust::xxh3::xxh3_64(&start_of(printed)?))
}

fn start_of(mut printed: File) -> Result<Vec<u8>> {
    let mut output = Vec::new();
    let read = printed
        .rewind()
        .and_then(|()| printed.take(OUTPUT_COMPARED).read_to_end(&mut output));
    read.map_err(Error::system("read the program's output"))?;
    Ok(output)
}

fn is_fault(signal: i32) -> bool {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, SIGXFSZ};
    [
        SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS, SIGXFSZ,
    ]
    .contains(&signal)
}

fn end_of(stop: Stop) -> Option<End> {
    match stop {
        Stop::Exited(status) => Some(End::Exited(status)),
        Stop::Killed(signal) => Some(End::Crashed(signal)),
        _ => None,
    }
}

/// Lets the process run to its end, or until `gives_up` says so of a signal that it is about to get.
fn follow(
    process: &mut Process,
    mut gives_up: impl FnMut(&Tracee, i32) -> bool,
) -> io::Result<End> {
    let mut signal = 0;
    loop {
        let stop = match process.resume(Resume::Freely, signal) {
            // It was killed while it stood still.
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => process.tracee.wait()?,
            stop => stop?,
        };
        if let Some(end) = end_of(stop) {
            return Ok(end);
        }
        signal = match stop {
            Stop::Signal(signal) if gives_up(&process.tracee, signal) => return Ok(End::Hung),
            Stop::Signal(signal) => signal,
            Stop::Exec => {
                (process.placement, process.loader_trap) = (None, None);
                0
            }
            _ => 0,
        };
    }
}

//! Runs one input in a process of its own, with probes or without, under ptrace.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use pathlode_tracer::process::{Resume, Stop, Tracee};
use pathlode_tracer::sandbox::Breach;

use super::launch::{Cell, Launcher, Process};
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
#[derive(Debug)]
pub(crate) struct Behaviour {
    pub end: End,
    /// A hash of its stdout.
    pub output: u64,
    /// Where it crashed or hung, innermost first.
    pub stack: Vec<Frame>,
    /// The limit of the sandbox that ended it, if one did.
    pub breach: Option<Breach>,
}

pub(crate) struct Fresh {
    cell: Cell,
    channel: Channel,
}

impl Fresh {
    pub(crate) fn new(launcher: Arc<Launcher>) -> Result<Self> {
        Ok(Self {
            channel: Channel::new(&launcher.model)?,
            cell: Cell::new(launcher)?,
        })
    }

    /// The original program, stopped before its first instruction.
    pub(crate) fn start(&mut self, input: &ProgramInput) -> Result<Tracee> {
        let command = self.cell.command_for(input)?;
        self.cell.spawn(command, &[], false)
    }

    /// Does `work` on the original program, which is ended if that takes longer than `limit`.
    pub(crate) fn inspect<T>(
        &mut self,
        input: &ProgramInput,
        limit: Duration,
        work: impl FnOnce(&mut Tracee) -> T,
    ) -> Result<T> {
        let mut process = Process::plain(self.start(input)?);
        Ok(process.within(limit, |process| work(&mut process.tracee)).0)
    }

    /// Runs the program with probes. The number is a hash of its stdout.
    pub(crate) fn probed(
        &mut self,
        input: &ProgramInput,
        detail: Detail,
        loops: u32,
        limit: Duration,
    ) -> Result<(Feedback, u64)> {
        let (command, printed) = self.command_for(input)?;
        let launcher = &self.cell.launcher;
        let mut process = Process::plain(self.cell.spawn(
            command,
            &[self.channel.descriptor()],
            false,
        )?);
        self.channel.limit_loops(loops);
        self.channel.reset(detail);
        process.instrument(launcher, &mut self.channel)?;
        let (end, timed_out) =
            process.within(limit, |process| follow(process, launcher, |_, _| false));
        drop(process);
        let end = end.map_err(Error::system("follow the program"))?;
        let mut feedback = self.channel.read(&launcher.model).pop().unwrap_or_default();
        let was_stopped = self.cell.take_breach().is_some() || timed_out;
        if feedback.end != End::Hung {
            feedback.end = if was_stopped { End::Hung } else { end };
        }
        Ok((feedback, digest(printed)?))
    }

    /// Runs the original program, at random addresses as a user would.
    pub(crate) fn plain(&mut self, input: &ProgramInput, limit: Duration) -> Result<Behaviour> {
        let (command, printed) = self.command_for(input)?;
        let launcher = &self.cell.launcher;
        let mut process = Process::plain(self.cell.spawn(command, &[], true)?);
        let mut stack = Vec::new();
        let mut is_hung = false;
        let (end, timed_out) = process.stopped_after(limit, STOP_TIME, |process, has_expired| {
            follow(process, launcher, |tracee, signal| {
                is_hung = signal == libc::SIGSTOP && has_expired();
                // A program that catches a fault often raises it again; the first place counts.
                if is_hung || stack.is_empty() && is_fault(signal) {
                    stack = unwind(tracee, launcher.model.binary());
                }
                is_hung
            })
        });
        drop(process);
        let breach = self.cell.take_breach();
        let end = end.map_err(Error::system("follow the program"))?;
        let end = if is_hung || timed_out || breach.is_some() {
            End::Hung
        } else {
            end
        };
        Ok(Behaviour {
            end,
            output: digest(printed)?,
            stack,
            breach,
        })
    }

    /// The command, and the file that its stdout goes to.
    fn command_for(&mut self, input: &ProgramInput) -> Result<(Command, File)> {
        let mut command = self.cell.command_for(input)?;
        let printed = self.cell.output_file()?;
        command.stdout(
            printed
                .try_clone()
                .map_err(Error::system("keep the program's output"))?,
        );
        Ok((command, printed))
    }
}

fn digest(mut printed: File) -> Result<u64> {
    let mut output = Vec::new();
    let read = printed
        .rewind()
        .and_then(|()| printed.take(OUTPUT_COMPARED).read_to_end(&mut output));
    read.map_err(Error::system("read the program's output"))?;
    Ok(xxhash_rust::xxh3::xxh3_64(&output))
}

fn is_fault(signal: i32) -> bool {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, SIGXFSZ};
    [
        SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS, SIGXFSZ,
    ]
    .contains(&signal)
}

/// Lets the process run to its end, or until `gives_up` says so of a signal that it is about to get.
fn follow(
    process: &mut Process,
    launcher: &Launcher,
    mut gives_up: impl FnMut(&Tracee, i32) -> bool,
) -> io::Result<End> {
    let mut signal = 0;
    loop {
        let stop = match process.resume(launcher, Resume::Freely, signal) {
            // It was killed while it stood still.
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => process.tracee.wait()?,
            stop => stop?,
        };
        signal = match stop {
            Stop::Exited(status) => return Ok(End::Exited(status)),
            Stop::Killed(signal) => return Ok(End::Crashed(signal)),
            Stop::Signal(signal) if gives_up(&process.tracee, signal) => return Ok(End::Hung),
            Stop::Signal(signal) => signal,
            Stop::Exec => {
                process.placement = None;
                0
            }
            _ => 0,
        };
    }
}

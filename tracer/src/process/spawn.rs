//! Starts a program under ptrace.

use std::ffi::{CString, OsStr};
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use nix::sys::ptrace::{Options, seize};

use super::{Invocation, Resume, Stop, Stops, Thread};
use crate::format::Status;
use crate::sys::launch::{Launch, Setup};
use crate::sys::ptrace;

/// For a tracer that follows every thread and process, and stops at the calls that a filter names.
pub(crate) const FOLLOW_ALL: Options = Options::PTRACE_O_TRACECLONE
    .union(Options::PTRACE_O_TRACEFORK)
    .union(Options::PTRACE_O_TRACEVFORK)
    .union(Options::PTRACE_O_TRACESECCOMP);

/// A program could not be started under ptrace.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SpawnError {
    #[error("cannot execute {}: {cause}", program.display())]
    Exec { program: PathBuf, cause: io::Error },
    #[error(
        "ptrace is not allowed here ({0}). Under Yama, run `sysctl kernel.yama.ptrace_scope=1`; \
         in a container, start it with `--cap-add=SYS_PTRACE`; and a program that a debugger or \
         another `trace` is following cannot be traced a second time"
    )]
    Forbidden(io::Error),
    #[error("cannot start the program: {0}")]
    System(#[from] io::Error),
}

/// Starts `command` and returns it stopped inside `execve`, or ended if a signal came first.
///
/// `Command::spawn` would wait for the `exec`, and `PTRACE_SEIZE` has to come before that.
pub(crate) fn spawn(command: &mut Command, options: Options) -> Result<(Thread, Stop), SpawnError> {
    let (mut wait_for_tracer, mut release) = io::pipe()?;
    let (mut failure, mut report_failure) = io::pipe()?;
    let parent = std::process::id();
    let thread = Thread(ptrace::fork_and_run(|| {
        if ptrace::wait_for_release(parent, &mut wait_for_tracer) {
            let number = command.exec().raw_os_error().unwrap_or(libc::EINVAL);
            _ = report_failure.write_all(&number.to_ne_bytes());
        }
        0
    })?);
    drop(report_failure);
    match attach(thread, options, || release.write_all(&[0]))? {
        Stop::Exited(_) => {
            let mut number = [0; 4];
            failure.read_exact(&mut number)?;
            Err(SpawnError::Exec {
                program: command.get_program().into(),
                cause: io::Error::from_raw_os_error(i32::from_ne_bytes(number)),
            })
        }
        stop => Ok((thread, stop)),
    }
}

/// As [`spawn`] for [`Invocation::command`], in a fraction of the time.
pub(crate) fn spawn_test(
    invocation: &Invocation,
    outputs: &[impl AsRawFd],
    options: Options,
    setup: Setup,
) -> Result<(Thread, Stop), SpawnError> {
    let launch = launch(invocation, outputs, setup)?;
    let thread = Thread(launch.id);
    let stop = attach(thread, options, || {
        launch.release();
        Ok(())
    })?;
    match (stop, launch.finish()) {
        (Stop::Exited(_), cause) => Err(invocation.cannot_execute(cause)),
        _ => Ok((thread, stop)),
    }
}

impl Invocation {
    /// Runs it untraced, as [`spawn_test`] would. `started` is given the id of its process group.
    pub fn run(
        &self,
        outputs: Vec<PipeWriter>,
        setup: Setup,
        started: impl FnOnce(i32),
    ) -> Result<Status, SpawnError> {
        let launch = launch(self, &outputs, setup)?;
        drop(outputs);
        started(launch.id);
        launch.release();
        let status = ptrace::wait(launch.id, 0)?.1;
        match launch.finish() {
            cause if cause.raw_os_error() != Some(0) => Err(self.cannot_execute(cause)),
            _ if libc::WIFEXITED(status) => Ok(Status::Exited(libc::WEXITSTATUS(status) as u8)),
            _ => Ok(Status::Signalled(libc::WTERMSIG(status) as u8)),
        }
    }

    fn cannot_execute(&self, cause: io::Error) -> SpawnError {
        let program = self.program.clone();
        SpawnError::Exec { program, cause }
    }
}

/// Its stdout and stderr are the first and the last of `outputs`.
fn launch(
    invocation: &Invocation,
    outputs: &[impl AsRawFd],
    setup: Setup,
) -> Result<Launch, SpawnError> {
    let text = |parts: &[&OsStr]| {
        CString::new(Vec::from_iter(
            parts.iter().flat_map(|it| it.as_bytes()).copied(),
        ))
    };
    let prepare = || -> io::Result<_> {
        let program = invocation.executable();
        let name = invocation.name.as_deref().unwrap_or(program.as_os_str());
        let words = [name]
            .into_iter()
            .chain(invocation.arguments.iter().map(|it| &**it));
        let variables = invocation
            .environment
            .iter()
            .map(|(name, value)| text(&[name, "=".as_ref(), value]));
        Ok((
            words.map(|word| text(&[word])).collect::<Result<_, _>>()?,
            variables.collect::<Result<_, _>>()?,
            [
                text(&[program.as_os_str()])?,
                text(&[invocation.folder.as_os_str()])?,
            ],
        ))
    };
    let (arguments, environment, paths) = prepare().map_err(|it| invocation.cannot_execute(it))?;
    let outputs = [outputs.first(), outputs.last()].map(|pipe| pipe.map_or(-1, AsRawFd::as_raw_fd));
    let streams = [
        invocation.stdin.as_ref().map_or(-1, AsRawFd::as_raw_fd),
        outputs[0],
        outputs[1],
    ];
    Ok(Launch::new(arguments, environment, paths, streams, setup)?)
}

/// Traces a child that waits for `release`, until it has called `exec` or has ended.
fn attach(
    thread: Thread,
    options: Options,
    release: impl FnOnce() -> io::Result<()>,
) -> Result<Stop, SpawnError> {
    let mut stops = Stops::of(thread);
    let always =
        Options::PTRACE_O_EXITKILL | Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_TRACESYSGOOD;
    if let Err(cause) = seize(thread.pid(), options | always) {
        thread.kill();
        while !stops.next_of(thread)?.is_end() {}
        return Err(SpawnError::Forbidden(cause.into()));
    }
    release()?;
    loop {
        match stops.next_of(thread)? {
            stop @ (Stop::Exec | Stop::Killed(_) | Stop::Exited(_)) => return Ok(stop),
            Stop::Signal(signal) => thread.resume(Resume::Freely, signal)?,
            _ => thread.resume(Resume::Freely, 0)?,
        }
    }
}

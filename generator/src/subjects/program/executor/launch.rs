//! Starts the program under ptrace in a sandbox, and makes sure that nothing of it stays behind.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use pathlode_binary::address::ProcessAddress;
use pathlode_tracer::format::InputKind;
use pathlode_tracer::process::{Registers, Resume, Stop, Tracee};
use pathlode_tracer::rewrite::Placement;
use pathlode_tracer::sandbox::{Breach, Limits, Sandbox};
use pathlode_tracer::suite::open_stdin;

use super::clock::{RunClock, TICK};
use super::folders::Folders;
use crate::instrument::{Channel, Instrumented};
use crate::model::Model;
use crate::subjects::program::ProgramInput;
use crate::{Error, Result};

/// What every process of the program has in common.
pub(crate) struct Launcher {
    pub model: Arc<Model>,
    pub instrumented: Instrumented,
    pub argv0: OsString,
    pub sandboxed: bool,
}

/// A scratch folder, and the sandbox that keeps programs inside it.
pub(super) struct Cell {
    pub launcher: Arc<Launcher>,
    // Dropped first, so that nothing is at work in the folders when they go.
    sandbox: Option<Sandbox>,
    pub folders: Folders,
}

impl Cell {
    pub(super) fn new(launcher: Arc<Launcher>) -> Result<Self> {
        let folders = Folders::new()?;
        let mut limits = Limits::default();
        (limits.file_size, limits.disk) = (128 << 20, 512 << 20);
        let sandbox = launcher
            .sandboxed
            .then(|| Sandbox::new(folders.root(), limits));
        Ok(Self {
            launcher,
            sandbox: sandbox.transpose()?,
            folders,
        })
    }

    /// The program with no arguments, and nothing on its standard streams.
    pub(super) fn command(&self) -> Result<Command> {
        let path = self.launcher.model.binary().path();
        let mut command = Command::new(std::path::absolute(path).map_err(Error::file(path))?);
        command
            .arg0(&self.launcher.argv0)
            .current_dir(self.folders.root());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
            .env("PWD", self.folders.folder(0))
            .env("TMPDIR", self.folders.root());
        // Otherwise each run would look up the library functions that it calls.
        command.env("LD_BIND_NOW", "1");
        Ok(command)
    }

    /// The program with all of `input`, which is put into a scratch folder that holds nothing else.
    pub(super) fn command_for(&mut self, input: &ProgramInput) -> Result<Command> {
        self.end_all();
        self.folders.clear()?;
        self.folders.fill(std::slice::from_ref(input))?;
        let mut command = self.command()?;
        command
            .args(input.arguments.iter())
            .current_dir(self.folders.folder(0));
        if let Some(stdin) = input.stdin() {
            let (path, as_pipe) = (
                self.folders.stdin(0),
                stdin.about.kind == InputKind::StdinPipe,
            );
            command.stdin(open_stdin(&path, as_pipe).map_err(Error::file(&path))?);
        }
        Ok(command)
    }

    /// A file in the scratch folder, for what a run prints.
    pub(super) fn output_file(&self) -> Result<File> {
        tempfile::tempfile_in(self.folders.root()).map_err(Error::file(self.folders.root()))
    }

    /// Starts `command` in a process group of its own, with the descriptors `shared`. It stops
    /// before its first instruction. Addresses are the same each time, unless `randomised`.
    pub(super) fn spawn(
        &self,
        mut command: Command,
        shared: &[RawFd],
        randomised: bool,
    ) -> Result<Tracee> {
        match &self.sandbox {
            Some(sandbox) => sandbox.confine_sharing(&mut command, shared),
            None => crate::sys::share_unconfined(command.process_group(0), shared),
        }
        if !randomised {
            crate::sys::fix_addresses(&mut command);
        }
        Ok(Tracee::spawn(&mut command)?)
    }

    /// Ends whatever still runs in the sandbox.
    pub(super) fn end_all(&self) {
        if let Some(sandbox) = &self.sandbox {
            sandbox.stop();
        }
    }

    pub(super) fn take_breach(&self) -> Option<Breach> {
        self.sandbox.as_ref()?.take_breach()
    }
}

/// A started program. Dropping it ends its whole process group.
pub(super) struct Process {
    pub tracee: Tracee,
    /// Where its probes are, if it has any.
    pub placement: Option<Placement>,
}

impl Process {
    pub(super) fn plain(tracee: Tracee) -> Self {
        Self {
            tracee,
            placement: None,
        }
    }

    /// Puts the probes in, and begins a run in `channel`, which the process must have inherited.
    pub(super) fn instrument(
        &mut self,
        launcher: &Launcher,
        channel: &mut Channel,
    ) -> Result<Placement> {
        let bias = self
            .tracee
            .memory()
            .bias_of_executable(launcher.model.binary().entry());
        let placement = launcher
            .instrumented
            .install(&mut self.tracee, bias, channel)?;
        channel.begin_run();
        Ok(*self.placement.insert(placement))
    }

    /// Like [`Tracee::resume`], but a stray jump into the old code is sent on to its copy.
    pub(super) fn resume(
        &mut self,
        launcher: &Launcher,
        how: Resume,
        mut signal: i32,
    ) -> std::io::Result<Stop> {
        loop {
            let stop = self.tracee.resume(how, std::mem::take(&mut signal))?;
            let (Stop::Signal(libc::SIGTRAP), Some(placement)) = (stop, self.placement) else {
                return Ok(stop);
            };
            let registers = self.tracee.registers()?;
            let trap = ProcessAddress(registers.rip.wrapping_sub(1));
            let Some(copy) = launcher.instrumented.image().redirect(placement, trap) else {
                return Ok(stop);
            };
            self.tracee.set_registers(&Registers {
                rip: copy.0,
                ..registers
            })?;
        }
    }

    /// Does `work`, and ends the process if that takes longer than `limit`. Says whether it did.
    pub(super) fn within<T>(
        &mut self,
        limit: Duration,
        work: impl FnOnce(&mut Self) -> T,
    ) -> (T, bool) {
        self.stopped_after(limit, Duration::ZERO, |process, _| work(process))
    }

    /// The same, but the process first gets SIGSTOP, and `grace` before it is ended. `work` can ask
    /// whether the time is up.
    pub(super) fn stopped_after<T>(
        &mut self,
        limit: Duration,
        grace: Duration,
        work: impl FnOnce(&mut Self, &dyn Fn() -> bool) -> T,
    ) -> (T, bool) {
        let (done, finished) = mpsc::channel::<()>();
        let (id, expired) = (self.tracee.thread().0, &AtomicBool::new(false));
        let result = thread::scope(|scope| {
            scope.spawn(move || {
                let goes_on = |time| finished.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
                let mut clock = RunClock::start(id);
                while goes_on(TICK) {
                    if clock.elapsed() >= limit {
                        expired.store(true, Ordering::SeqCst);
                        signal_group(id, Signal::SIGSTOP);
                        if goes_on(grace) {
                            signal_group(id, Signal::SIGKILL);
                        }
                        return;
                    }
                }
            });
            let result = work(self, &|| expired.load(Ordering::SeqCst));
            drop(done);
            result
        });
        (result, expired.load(Ordering::SeqCst))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        signal_group(self.tracee.thread().0, Signal::SIGKILL);
    }
}

fn signal_group(leader: i32, signal: Signal) {
    // It fails only if the group is empty already.
    _ = killpg(Pid::from_raw(leader), signal);
}

//! Starts the program under ptrace in a sandbox, and makes sure that nothing of it stays behind.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use pathlode_binary::Binary;
use pathlode_binary::address::{Bias, ProcessAddress};
use pathlode_tracer::format::InputKind;
use pathlode_tracer::process::{Invocation, Registers, Resume, Stop, Tracee};
use pathlode_tracer::rewrite::Placement;
use pathlode_tracer::sandbox::{Breach, Limits, Sandbox};
use pathlode_tracer::suite::stdin_descriptor;

use super::cancellation::Cancellation;
use super::clock::{RunClock, TICK, while_ticking};
use super::folders::Folders;
use super::runtimes::{Runtimes, Watch};
use crate::instrument::shadow::Shadow;
use crate::instrument::{Instrumented, instrument};
use crate::model::Model;
use crate::subjects::program::{Options, ProgramInput};
use crate::{Error, Result};

/// How long the loader and the program may take to get to the snapshot.
pub(super) const START_TIME: Duration = Duration::from_secs(20);
/// Without a limit on its stack, TSan sets this one and executes the program again, without probes.
const TSAN_STACK: u64 = 32 << 20;

/// How the binary with the probes comes into a process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Loading {
    Executable,
    Linked,
    /// By `dlopen`, if at all.
    Opened,
}

/// What every process of the program has in common.
pub(crate) struct Launcher {
    /// The executable, and then those of its libraries that are the user's.
    pub binaries: Vec<Arc<Binary>>,
    /// Of the one that has the probes.
    pub model: Arc<Model>,
    pub loading: Loading,
    pub instrumented: Instrumented,
    /// Whether any input may have a fault.
    pub has_faults: bool,
    pub argv0: OsString,
    pub sandboxed: bool,
    pub has_tsan: bool,
    pub cancellation: Arc<Cancellation>,
    library_path: Option<OsString>,
    /// Known once the program has been started for the first time.
    pub runtimes: OnceLock<Runtimes>,
}

impl Launcher {
    /// `model` is one of those in `options`.
    pub(crate) fn new(
        model: Arc<Model>,
        shadow: Option<Shadow>,
        options: &Options,
        has_faults: bool,
    ) -> Result<Self> {
        let position = options.models.iter().position(|it| Arc::ptr_eq(it, &model));
        Ok(Self {
            binaries: Vec::from_iter(options.models.iter().map(|it| it.binary().clone())),
            loading: match position.unwrap_or(0) {
                0 => Loading::Executable,
                at if at + options.opened < options.models.len() => Loading::Linked,
                _ => Loading::Opened,
            },
            instrumented: instrument(&model, shadow)?,
            has_faults,
            argv0: options.argv0.clone(),
            sandboxed: options.execution.sandboxed,
            has_tsan: options.models[0].binary().elf().mentions(&["__tsan_init"]),
            cancellation: Arc::new(Cancellation::new(options.interrupt.clone())),
            library_path: options.library_path.clone(),
            runtimes: OnceLock::new(),
            model,
        })
    }

    pub(crate) fn program(&self) -> &Arc<Binary> {
        &self.binaries[0]
    }

    pub(crate) fn runtimes(&self) -> &Runtimes {
        static NONE: OnceLock<Runtimes> = OnceLock::new();
        (self.runtimes.get()).unwrap_or_else(|| NONE.get_or_init(Runtimes::default))
    }
}

/// A scratch folder, and the sandbox that keeps programs inside it.
pub(super) struct Cell {
    pub launcher: Arc<Launcher>,
    // Dropped first, so that nothing is at work in the folders when they go.
    sandbox: Option<Sandbox>,
    pub folders: Folders,
}

fn sandbox_for(launcher: &Launcher, folders: &Folders) -> Result<Option<Sandbox>> {
    let mut limits = Limits::default();
    (limits.file_size, limits.disk) = (128 << 20, 512 << 20);
    let program = std::path::absolute(launcher.program().path()).unwrap_or_default();
    let sandbox = || Sandbox::for_program(folders.root(), limits, &program);
    Ok(launcher.sandboxed.then(sandbox).transpose()?)
}

impl Cell {
    pub(super) fn new(launcher: Arc<Launcher>) -> Result<Self> {
        let folders = Folders::new(launcher.program().path())?;
        Ok(Self {
            sandbox: sandbox_for(&launcher, &folders)?,
            launcher,
            folders,
        })
    }

    /// The program with no arguments.
    pub(super) fn command(&self, watch: Watch) -> Result<Command> {
        let path = self.launcher.program().path();
        let mut command = Command::new(std::path::absolute(path).map_err(Error::file(path))?);
        command.current_dir(self.folders.root());
        command
            .env("PWD", self.folders.folder(0))
            .env("TMPDIR", self.folders.root());
        // Otherwise each run would look up the library functions that it calls.
        command.env("LD_BIND_NOW", "1");
        command.envs(
            self.launcher
                .library_path
                .iter()
                .map(|it| ("LD_LIBRARY_PATH", it)),
        );
        self.launcher.runtimes().configure(&mut command, watch);
        Ok(command)
    }

    /// The program with all of `input`, which is put into a scratch folder that holds nothing else.
    /// Its stdin comes beside it.
    pub(super) fn command_for(
        &mut self,
        input: &ProgramInput,
        watch: Watch,
    ) -> Result<(Command, Option<OwnedFd>)> {
        self.end_all();
        self.folders.clear()?;
        if self.sandbox.take_if(|it| it.has_leftovers()).is_some() {
            self.sandbox = sandbox_for(&self.launcher, &self.folders)?;
        }
        self.folders.fill(std::slice::from_ref(input))?;
        let mut command = self.command(watch)?;
        command
            .args(input.arguments.iter())
            .current_dir(self.folders.folder(0));
        (input.surroundings.apply(&mut command)).map_err(Error::system("make calls fail"))?;
        let path = self.folders.stdin(0);
        let stdin = (input.stdin())
            .map(|it| stdin_descriptor(&path, it.about.kind == InputKind::StdinPipe));
        Ok((command, stdin.transpose().map_err(Error::file(&path))?))
    }

    /// A file in the scratch folder, for what a run prints.
    pub(super) fn output_file(&self) -> Result<File> {
        tempfile::tempfile_in(self.folders.root()).map_err(Error::file(self.folders.root()))
    }

    /// Starts `command` in a process group of its own, with the descriptors `shared`. It stops before
    /// its first instruction. Addresses are the same each time, unless `randomised`.
    pub(super) fn spawn(
        &self,
        (command, stdin): (Command, Option<OwnedFd>),
        (outputs, shared): (&[&File], &[RawFd]),
        randomised: bool,
    ) -> Result<Process> {
        let invocation = Invocation {
            name: Some(self.launcher.argv0.clone()),
            stdin: stdin.map(Arc::new),
            ..Invocation::like(&command)
        };
        let mut setup = self
            .sandbox
            .as_ref()
            .map(Sandbox::setup)
            .unwrap_or_default();
        (setup.shared, setup.fixes_addresses) = (shared.to_vec(), !randomised);
        setup.stack = self.launcher.has_tsan.then_some(TSAN_STACK);
        Ok(Process {
            tracee: Tracee::start(&invocation, outputs, setup)?,
            launcher: self.launcher.clone(),
            placement: None,
            loader_trap: None,
            is_loaded: false,
        })
    }

    /// For the recorder, which starts it itself.
    pub(super) fn confined(&self, (mut command, stdin): (Command, Option<OwnedFd>)) -> Command {
        command.arg0(&self.launcher.argv0).stdout(Stdio::null());
        command.stdin(stdin.map_or_else(Stdio::null, Stdio::from));
        match &self.sandbox {
            Some(sandbox) => sandbox.confine(&mut command),
            None => _ = command.process_group(0),
        }
        command
    }

    /// Starts the program once, to see which runtimes it loads.
    pub(super) fn find_runtimes(&self) -> Result<()> {
        let mut command = self.command(Watch::Ptraced)?;
        Runtimes::configure_unknown(&mut command);
        let mut process = self.spawn((command, None), (&[], &[]), false)?;
        let (end, cut) = process.within(START_TIME, Process::run_to_entry)?;
        let (program, failed) = (self.launcher.program(), || {
            Error::system("start the program")
        });
        let mappings = match (end, cut) {
            (_, Some(Cut::Cancelled)) => return Err(Error::Interrupted),
            (Ok(None), None) => process.tracee.thread().mappings().map_err(failed())?,
            (Err(error), None) => return Err(failed()(error)),
            _ => return Err(Error::DoesNotStart(program.path().to_owned())),
        };
        let runtimes = Runtimes::new(program, &self.launcher.model, &mappings)?;
        self.launcher.runtimes.get_or_init(|| runtimes);
        Ok(())
    }

    /// Ends whatever still runs in the sandbox.
    pub(super) fn end_all(&self) {
        if let Some(sandbox) = &self.sandbox {
            sandbox.stop();
        }
    }

    /// Removes what runs have left in their private temporary folders, and says whether they had.
    pub(super) fn remove_leftovers(&self) -> bool {
        self.sandbox.as_ref().is_some_and(Sandbox::remove_leftovers)
    }

    pub(super) fn take_breach(&self) -> Option<Breach> {
        self.sandbox.as_ref()?.take_breach()
    }
}

/// Why we ended a process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cut {
    TimedOut,
    Cancelled,
}

/// A started program. Dropping it ends its whole process group.
pub(super) struct Process {
    pub tracee: Tracee,
    pub launcher: Arc<Launcher>,
    /// Where its probes are, if it has any.
    pub placement: Option<Placement>,
    /// While they wait for their library, the breakpoint in the loader and the byte beneath it.
    pub loader_trap: Option<(ProcessAddress, [u8; 1])>,
    is_loaded: bool,
}

impl Process {
    pub(super) fn bias(&self) -> Bias {
        let entry = self.launcher.program().entry();
        self.tracee.memory().bias_of_executable(entry)
    }

    /// Lets the loader run, and then traps the sanitizers' reports. Says how it ended, if it did.
    pub(super) fn run_to_entry(&mut self) -> std::io::Result<Option<Stop>> {
        if std::mem::replace(&mut self.is_loaded, true) {
            return Ok(None);
        }
        let entry = self.bias().to_process(self.launcher.program().entry());
        let end = self.tracee.run_to(entry)?;
        if end.is_none() {
            self.launcher.runtimes().set_traps(&self.tracee)?;
        }
        Ok(end)
    }

    /// Like [`Tracee::resume`], but a library gets its probes when it is opened, and a stray jump
    /// into the old code is sent on to its copy.
    pub(super) fn resume(&mut self, how: Resume, mut signal: i32) -> std::io::Result<Stop> {
        loop {
            let stop = self.tracee.resume(how, std::mem::take(&mut signal))?;
            if stop != Stop::Signal(libc::SIGTRAP) {
                return Ok(stop);
            }
            let registers = self.tracee.registers()?;
            let trap = ProcessAddress(registers.rip.wrapping_sub(1));
            if self.loader_trap.is_some_and(|it| it.0 == trap) {
                self.pass_loader_trap()?;
                continue;
            }
            let image = self.launcher.instrumented.image();
            let Some(copy) = self.placement.and_then(|it| image.redirect(it, trap)) else {
                return Ok(stop);
            };
            self.tracee.set_registers(&Registers {
                rip: copy.0,
                ..registers
            })?;
        }
    }

    /// Does `work`, and ends the process if that takes longer than `limit` or is cancelled.
    pub(super) fn within<T>(
        &mut self,
        limit: Duration,
        work: impl FnOnce(&mut Self) -> T,
    ) -> Result<(T, Option<Cut>)> {
        self.stopped_after(limit, Duration::ZERO, |process, _| work(process))
    }

    /// The same, but the process first gets SIGSTOP, and `grace` before it is ended. `work` can ask
    /// whether the time is up.
    pub(super) fn stopped_after<T>(
        &mut self,
        limit: Duration,
        grace: Duration,
        work: impl FnOnce(&mut Self, &dyn Fn() -> bool) -> T,
    ) -> Result<(T, Option<Cut>)> {
        let (id, launcher) = (self.tracee.thread().0, self.launcher.clone());
        let (cut, mut clock, mut stopped) = (OnceLock::new(), None, None);
        let look = || {
            let clock = clock.get_or_insert_with(|| RunClock::start(id));
            if launcher.cancellation.is_due() {
                cut.get_or_init(|| Cut::Cancelled);
                signal_group(id, Signal::SIGKILL);
            } else if stopped.is_none() && clock.elapsed() + TICK >= limit {
                cut.get_or_init(|| Cut::TimedOut);
                stopped = Some(Instant::now());
                signal_group(id, Signal::SIGSTOP);
            } else if stopped.is_some_and(|since| since.elapsed() >= grace) {
                signal_group(id, Signal::SIGKILL);
            }
        };
        let result = while_ticking(look, || work(self, &|| cut.get().is_some()))?;
        Ok((result, cut.get().copied()))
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

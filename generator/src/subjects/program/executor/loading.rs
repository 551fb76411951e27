//! Puts the probes into a process once their binary is there, and before its constructors run.

use std::io;
use std::os::unix::ffi::OsStrExt;

use pathlode_binary::Elf;
use pathlode_binary::address::ProcessAddress;
use pathlode_tracer::process::{Registers, Resume};

use super::launch::{Cut, Loading, Process, START_TIME};
use crate::instrument::Channel;
use crate::{Error, Result};

const INT3: u8 = 0xcc;

impl Process {
    /// Begins a run in `channel`, which the process must have inherited. A library that it may open
    /// gets its probes then. Says whether this was not cancelled.
    pub(super) fn instrument(&mut self, channel: &mut Channel) -> Result<bool> {
        let launcher = self.launcher.clone();
        let failed = || Error::system("put the probes into the subject");
        if launcher.loading == Loading::Executable {
            let bias = self.bias();
            self.placement = Some(launcher.instrumented.install(
                &mut self.tracee,
                bias,
                channel,
            )?);
            channel.begin_run();
            return Ok(true);
        }
        channel.map_into(&mut self.tracee).map_err(failed())?;
        channel.begin_run();
        match self.within(START_TIME, Self::await_library)? {
            (_, Some(Cut::Cancelled)) => Ok(false),
            (Ok(true), None) => Ok(true),
            (Err(error), None) => Err(failed()(error)),
            _ => Err(Error::DoesNotStart(launcher.program().path().to_owned())),
        }
    }

    /// Says whether the process is still there.
    fn await_library(&mut self) -> io::Result<bool> {
        let hook = self.tracee.loader_hook();
        if let (Loading::Linked, Some(hook)) = (self.launcher.loading, hook) {
            // The loader calls it before it maps the libraries, and again before it starts them.
            for _ in 0..2 {
                if self.tracee.run_to(hook)?.is_some() {
                    return Ok(false);
                }
                if self.probe_if_loaded()? {
                    return Ok(true);
                }
                self.tracee.resume(Resume::OneInstruction, 0)?;
            }
        }
        if self.run_to_entry()?.is_some() {
            return Ok(false);
        }
        if let (false, Some(hook)) = (self.probe_if_loaded()?, hook) {
            let mut original = [0];
            self.tracee.memory().read(hook, &mut original)?;
            self.tracee.memory().write(hook, &[INT3])?;
            self.loader_trap = Some((hook, original));
        }
        Ok(true)
    }

    fn probe_if_loaded(&mut self) -> io::Result<bool> {
        let Ok(bias) = self.tracee.bias_of(self.launcher.model.binary().elf()) else {
            return Ok(false);
        };
        self.placement = Some(
            self.tracee
                .install(self.launcher.instrumented.image(), bias)?,
        );
        self.remove_loader_trap().map(|()| true)
    }

    fn remove_loader_trap(&mut self) -> io::Result<()> {
        let trap = self.loader_trap.take();
        trap.map_or(Ok(()), |(hook, original)| {
            self.tracee.memory().write(hook, &original)
        })
    }

    /// For a process that has stopped at the trap in its loader.
    pub(super) fn pass_loader_trap(&mut self) -> io::Result<()> {
        self.tracee.leave_loader_hook()?;
        self.probe_if_loaded().map(drop)
    }

    /// Makes a process at its entry point open the library now, so that each run from a snapshot
    /// finds it there with its probes. Says whether that worked.
    pub(super) fn open_library_early(&mut self) -> io::Result<bool> {
        self.remove_loader_trap()?;
        let mappings = self.tracee.thread().mappings()?;
        let dlopen = mappings
            .iter()
            .filter(|it| it.executable)
            .find_map(|mapping| {
                let name = mapping.path.file_name()?.to_string_lossy();
                (name.starts_with("libc.") || name.starts_with("libdl.")).then_some(())?;
                let library = Elf::open(&mapping.path).ok()?;
                Some(
                    mapping
                        .bias_of(&library)?
                        .to_process(library.exported("dlopen")?),
                )
            });
        let Some(dlopen) = dlopen else {
            return Ok(false);
        };
        let (start, path) = (
            self.tracee.registers()?,
            self.launcher.model.binary().path(),
        );
        let path = [path.canonicalize()?.as_os_str().as_bytes(), &[0]].concat();
        let text = (start.rsp - path.len() as u64) & !15;
        let frame = [&start.rip.to_le_bytes()[..], &path].concat();
        self.tracee
            .memory()
            .write(ProcessAddress(text - 8), &frame)?;
        self.tracee.set_registers(&Registers {
            rip: dlopen.0,
            rsp: text - 8,
            rdi: text,
            rsi: libc::RTLD_LAZY as u64,
            ..start
        })?;
        if self.tracee.run_to(ProcessAddress(start.rip))?.is_some() {
            return Ok(false);
        }
        self.tracee.set_registers(&start)?;
        self.probe_if_loaded()
    }
}

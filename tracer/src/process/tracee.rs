//! Drives a program that is set up once and then let go.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::process::Command;

use nix::sys::ptrace::Options;
use pathlode_binary::Elf;
use pathlode_binary::address::{Bias, ProcessAddress};

use super::{
    Invocation, Memory, Registers, Resume, Setup, SpawnError, Stop, Stopped, Stops, Thread, spawn,
    spawn_test,
};
use crate::rewrite::{INT3, Image, Placement};

/// A stopped process whose children and other threads are not traced. Only the thread that
/// started it can drive it. Dropping it kills it.
pub struct Tracee {
    thread: Thread,
    memory: Memory,
    stops: Stops,
    has_ended: bool,
}

impl Tracee {
    /// Starts `command` and stops it before the first instruction of the program or its loader.
    /// Give it files or pipe ends for its standard streams; `Stdio::piped` has no effect.
    pub fn spawn(command: &mut Command) -> Result<Self, SpawnError> {
        Self::of(spawn(command, Options::empty())?.0)
    }

    /// The same in a fraction of the time, however large this process is. Its stdout and stderr are
    /// the first and the last of `outputs`, or else /dev/null.
    pub fn start(
        invocation: &Invocation,
        outputs: &[&File],
        setup: Setup,
    ) -> Result<Self, SpawnError> {
        let outputs = Vec::from_iter(outputs.iter().map(|it| it.as_raw_fd()));
        Self::of(spawn_test(invocation, &outputs, Options::empty(), setup)?.0)
    }

    fn of(thread: Thread) -> Result<Self, SpawnError> {
        let memory = Memory::open(thread)?;
        let mut tracee = Self {
            thread,
            memory,
            stops: Stops::of(thread),
            has_ended: false,
        };
        tracee.stops.run_to_syscall(thread)?;
        Ok(tracee)
    }

    pub fn thread(&self) -> Thread {
        self.thread
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn registers(&self) -> io::Result<Registers> {
        self.thread.registers()
    }

    pub fn set_registers(&self, registers: &Registers) -> io::Result<()> {
        self.thread.set_registers(registers)
    }

    /// Where `file` is loaded: the executable from the start, a library once the loader has run.
    pub fn bias_of(&self, file: &Elf) -> io::Result<Bias> {
        let path = file.path().canonicalize()?;
        let mappings = self.thread.mappings()?;
        let mut code = mappings
            .iter()
            .filter(|mapping| mapping.executable && mapping.path == path);
        code.find_map(|mapping| mapping.bias_of(file))
            .ok_or_else(|| {
                io::Error::new(
                    ErrorKind::NotFound,
                    format!("{} is not loaded", path.display()),
                )
            })
    }

    /// The function that its loader calls before and after it maps libraries, if it has one.
    pub fn loader_hook(&self) -> Option<ProcessAddress> {
        self.memory.loader_hook(&self.thread.mappings().ok()?)
    }

    /// Makes it return that has stopped at the start of that function, or at a breakpoint there.
    pub fn leave_loader_hook(&self) -> io::Result<()> {
        self.memory
            .leave_loader_hook(self.thread, self.registers()?)
    }

    /// Runs a system call in the process and leaves its registers as they were.
    pub fn syscall(&mut self, number: i64, arguments: &[u64]) -> io::Result<u64> {
        self.stopped().syscall(number, arguments)
    }

    /// Maps the image's cache and patches the code of the binary that is loaded at `bias`.
    pub fn install(&mut self, image: &Image, bias: Bias) -> io::Result<Placement> {
        self.stopped().install(image, bias, &[])
    }

    /// Maps `size` bytes for code where a near jump from anywhere in `binary` reaches them.
    pub fn map_near(
        &mut self,
        binary: std::ops::Range<u64>,
        size: u64,
    ) -> io::Result<ProcessAddress> {
        self.stopped().map_near(binary, size)
    }

    /// Lets it run, with `signal` delivered unless that is 0, and says why it stopped again.
    pub fn resume(&mut self, how: Resume, signal: i32) -> io::Result<Stop> {
        self.thread.resume(how, signal)?;
        self.wait()
    }

    /// Runs until the instruction at `address` is next. Returns how it ended, if it did so first.
    pub fn run_to(&mut self, address: ProcessAddress) -> io::Result<Option<Stop>> {
        let mut original = [0];
        self.memory.read(address, &mut original)?;
        self.memory.write(address, &[INT3])?;
        let mut signal = 0;
        loop {
            signal = match self.resume(Resume::Freely, signal)? {
                stop if stop.is_end() => return Ok(Some(stop)),
                Stop::Signal(libc::SIGTRAP) if self.registers()?.rip == address.0 + 1 => break,
                Stop::Signal(signal) => signal,
                _ => 0,
            };
        }
        self.memory.write(address, &original)?;
        self.set_registers(&Registers {
            rip: address.0,
            ..self.registers()?
        })?;
        Ok(None)
    }

    /// Lets it run untraced. It is still killed on drop, and [`Self::wait`] gives its end.
    pub fn detach(&mut self) -> io::Result<()> {
        self.thread.detach(0)
    }

    /// Waits for its next stop, or after [`Self::detach`] for its end.
    pub fn wait(&mut self) -> io::Result<Stop> {
        let stop = self.stops.next_of(self.thread)?;
        self.has_ended |= stop.is_end();
        Ok(stop)
    }

    fn stopped(&mut self) -> Stopped<'_> {
        Stopped {
            thread: self.thread,
            memory: &self.memory,
            stops: &mut self.stops,
        }
    }
}

impl Drop for Tracee {
    fn drop(&mut self) {
        if !self.has_ended && !self.stops.holds_end_of(self.thread) {
            self.thread.kill();
            while self.wait().is_ok_and(|stop| !stop.is_end()) {}
        }
    }
}

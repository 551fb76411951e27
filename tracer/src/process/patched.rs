//! Runs a test with rewritten images in place of some binaries, in whichever of its processes load
//! them. Nothing is recorded: the images report through memory that all processes share.

use std::io::{self, PipeWriter};
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use nix::sys::ptrace::Options;
use pathlode_binary::Elf;
use pathlode_binary::address::{FileAddress, ProcessAddress};
use rustc_hash::FxHashSet;

use super::{
    FOLLOW_ALL, Invocation, Mapping, Memory, Registers, Resume, SpawnError, Stop, Stopped, Stops,
    Thread, code_segments, is_gone, spawn_test,
};
use crate::format::Status;
use crate::rewrite::{INT3, Image, Placement};
use crate::sys::confinement::Confinement;
use crate::sys::shared::SharedMemory;

/// An image, and the binary that it was made from.
pub struct Replacement {
    /// Without symbolic links.
    path: PathBuf,
    image: Image,
    segments: Vec<(u64, FileAddress)>,
    is_library: bool,
    /// A byte of code that the image changes, and what the file has there.
    witness: Option<(FileAddress, u8)>,
}

impl Replacement {
    pub fn new(elf: &Elf, image: Image) -> io::Result<Self> {
        Ok(Self {
            path: elf.path().canonicalize()?,
            segments: code_segments(elf),
            is_library: elf.is_position_independent() && !elf.is_pie(),
            witness: image.first_change(elf),
            image,
        })
    }
}

/// Memory that each process with an image has at one address.
pub struct Shared {
    memory: SharedMemory,
    address: ProcessAddress,
}

impl Shared {
    pub fn new(address: ProcessAddress, bytes: usize) -> io::Result<Self> {
        let memory = SharedMemory::new(bytes.next_multiple_of(size_of::<u64>()))?;
        Ok(Self { memory, address })
    }

    pub fn words(&self) -> &[AtomicU64] {
        self.memory.words()
    }
}

#[derive(Clone, Copy)]
pub struct Patches<'a> {
    pub replacements: &'a [Replacement],
    pub shared: &'a Shared,
}

impl Patches<'_> {
    /// Calls `started` with the id of the process, which leads a group. When that ends, so do all
    /// that it has started. The calling thread must have no other children.
    pub(crate) fn run(
        self,
        invocation: &Invocation,
        pipes: Vec<PipeWriter>,
        confinement: Option<std::sync::Arc<Confinement>>,
        started: impl FnOnce(i32),
    ) -> Result<Status, SpawnError> {
        let options = FOLLOW_ALL.difference(Options::PTRACE_O_TRACESECCOMP);
        let (program, first) = spawn_test(
            invocation,
            &pipes,
            options,
            super::Setup {
                confinement,
                ..Default::default()
            },
        )?;
        drop(pipes);
        started(program.0);
        let mut follower = Follower {
            patches: self,
            stops: Stops::of_all(),
            placements: Vec::new(),
            hooks: FxHashSet::default(),
        };
        follower.stops.put_back(program, first);
        let (mut living, mut outcome) = (FxHashSet::default(), None);
        while let Some((thread, stop)) = follower.stops.next()? {
            match stop.is_end() {
                true => living.remove(&thread),
                false => living.insert(thread),
            };
            let ending = match stop {
                _ if outcome.is_some() => None,
                Stop::Exited(code) if thread == program => Some(Ok(Status::Exited(code as u8))),
                Stop::Killed(signal) if thread == program => {
                    Some(Ok(Status::Signalled(signal as u8)))
                }
                Stop::Exec => {
                    // A thread that calls `exec` takes the id of its leader, and reports no end.
                    let former = thread.related().ok().filter(|&it| it != thread);
                    former.map(|it| living.remove(&it));
                    follower.answer(thread, stop).err().map(Err)
                }
                _ => follower.answer(thread, stop).err().map(Err),
            };
            outcome = outcome.or(ending.filter(|it| !it.as_ref().is_err_and(is_gone)));
            if outcome.is_some() {
                // Those that have been reaped may have given their ids to others.
                living.retain(|&it| !follower.stops.holds_end_of(it));
                living.drain().for_each(Thread::kill);
            }
        }
        Ok(outcome.unwrap_or(Ok(Status::Interrupted))?)
    }
}

/// It keeps nothing by process, and asks a process's own memory what that has been given.
struct Follower<'a> {
    patches: Patches<'a>,
    stops: Stops,
    /// Those of all processes.
    placements: Vec<(&'a Image, Placement)>,
    hooks: FxHashSet<ProcessAddress>,
}

impl Follower<'_> {
    fn answer(&mut self, thread: Thread, stop: Stop) -> io::Result<()> {
        let signal = match stop {
            Stop::Exited(_) | Stop::Killed(_) => return Ok(()),
            Stop::Group(_) => return thread.listen(),
            Stop::Exec => self.begin(thread).map(|()| 0)?,
            Stop::Signal(libc::SIGTRAP) if self.takes_trap(thread)? => 0,
            Stop::Signal(signal) => signal,
            _ => 0,
        };
        thread.resume(Resume::Freely, signal)
    }

    fn begin(&mut self, thread: Thread) -> io::Result<()> {
        let replacements = self.patches.replacements;
        let has_libraries = replacements.iter().any(|it| it.is_library);
        // A program that may be run and not read keeps these to itself.
        let Ok(program) = thread.proc_path("exe").read_link() else {
            return Ok(());
        };
        let is_replaced = replacements.iter().any(|it| it.path == program);
        if !is_replaced && !has_libraries {
            return Ok(());
        }
        let (memory, mappings) = (Memory::open(thread)?, thread.mappings()?);
        if let Some(hook) = memory.loader_hook(&mappings).filter(|_| has_libraries) {
            memory.write(hook, &[INT3])?;
            self.hooks.insert(hook);
        }
        if is_replaced {
            self.stops.run_to_syscall(thread)?;
            self.install(thread, &memory, &mappings)?;
        }
        Ok(())
    }

    /// Whether the breakpoint is one of ours.
    fn takes_trap(&mut self, thread: Thread) -> io::Result<bool> {
        let registers = thread.registers()?;
        let trap = ProcessAddress(registers.rip.wrapping_sub(1));
        if self.hooks.contains(&trap) {
            let memory = Memory::open(thread)?;
            memory.leave_loader_hook(thread, registers)?;
            return self
                .install(thread, &memory, &thread.mappings()?)
                .map(|()| true);
        }
        let mut placements = self.placements.iter().rev();
        match placements.find_map(|(image, place)| image.redirect(*place, trap)) {
            Some(copy) => thread
                .set_registers(&Registers {
                    rip: copy.0,
                    ..registers
                })
                .map(|()| true),
            None => Ok(false),
        }
    }

    fn install(&mut self, thread: Thread, memory: &Memory, mappings: &[Mapping]) -> io::Result<()> {
        let Patches {
            replacements,
            shared,
        } = self.patches;
        let mut has_shared = mappings.iter().any(|it| it.range.start == shared.address.0);
        for mapping in mappings.iter().filter(|it| it.executable) {
            let found = replacements.iter().find(|it| it.path == mapping.path);
            let placed =
                found.and_then(|it| Some((it, it.witness?, mapping.bias_among(&it.segments)?)));
            let Some((replacement, (address, byte), bias)) = placed else {
                continue;
            };
            if memory.read_some(bias.to_process(address), 1) != [byte] {
                continue;
            }
            let stops = &mut self.stops;
            let mut stopped = Stopped {
                thread,
                memory,
                stops,
            };
            if !std::mem::replace(&mut has_shared, true) {
                stopped.syscall(
                    libc::SYS_shmat,
                    &[shared.memory.id() as u64, shared.address.0, 0],
                )?;
            }
            let image = &replacement.image;
            self.placements
                .push((image, stopped.install(image, bias, &[])?));
        }
        Ok(())
    }
}

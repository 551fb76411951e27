//! One address space: the binaries that have probes in it, and the banks of slots that it has mapped.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathlode_binary::address::{Bias, FileAddress, ProcessAddress};
use rustc_hash::FxHashMap;

use super::Follower;
use crate::failure::Hook;
use crate::process::{Memory, Registers, Stopped, Stops, Thread, is_gone};
use crate::record::RecordError;
use crate::record::prepare::Prepared;
use crate::record::selection::Libraries;
use crate::record::sink::{Message, Outbox};
use crate::record::slot::{Slot, Slots};
use crate::record::summary;
use crate::rewrite::{INT3, Placement};
use crate::sys::shared::SharedMemory;

pub(super) struct Space {
    pub memory: Memory,
    pub loaded: Vec<Loaded>,
    pub libraries: Libraries,
    pub loader_hook: Option<LoaderHook>,
    pub breakpoints: Vec<Breakpoint>,
    /// The stack pointer with which Rust's runtime went to call `main`.
    pub rust_main: Option<u64>,
    pub checks_leaks: bool,
    /// Whether its tasks stop at every system call.
    pub watches_syscalls: bool,
    /// Where each bank is attached, by its segment's id.
    banks: FxHashMap<i32, ProcessAddress>,
}

#[derive(Clone)]
pub(super) struct Loaded {
    pub prepared: Arc<Prepared>,
    pub place: Placement,
}

#[derive(Clone)]
pub(super) struct LoaderHook {
    pub address: ProcessAddress,
    pub original: [u8; 1],
    /// The mappings of code that have been looked at, by their start.
    pub seen: Vec<u64>,
}

/// The entry of a runtime's hook.
#[derive(Clone)]
pub(super) struct Breakpoint {
    pub hook: Hook,
    pub function: ProcessAddress,
    /// In the cache, if the function has moved there.
    pub address: ProcessAddress,
    pub original: u8,
    /// What takes its place when the process is let go.
    pub untraced: Vec<u8>,
}

impl Space {
    pub(super) fn new(thread: Thread, libraries: Libraries) -> io::Result<Self> {
        let (breakpoints, rust_main) = Default::default();
        let (loaded, loader_hook, checks_leaks, watches_syscalls, banks) = Default::default();
        Ok(Self {
            memory: Memory::open(thread)?,
            loaded,
            libraries,
            loader_hook,
            breakpoints,
            rust_main,
            checks_leaks,
            watches_syscalls,
            banks,
        })
    }

    pub(super) fn forked(&self, child: Thread) -> Self {
        Self {
            memory: self.memory.of_child(child),
            loaded: self.loaded.clone(),
            loader_hook: self.loader_hook.clone(),
            breakpoints: self.breakpoints.clone(),
            banks: self.banks.clone(),
            ..*self
        }
    }

    /// Whether it has probes, or may get some while several threads run.
    pub(super) fn is_recorded(&self) -> bool {
        !self.loaded.is_empty() || self.loader_hook.is_some()
    }

    /// Where to go on when control has come to `address` in old code.
    pub(super) fn redirect(&self, address: ProcessAddress) -> Option<ProcessAddress> {
        self.loaded
            .iter()
            .find_map(|binary| binary.prepared.image.redirect(binary.place, address))
    }

    pub(super) fn hook(&self, hook: Hook) -> Option<ProcessAddress> {
        let found = self.breakpoints.iter().find(|known| known.hook == hook);
        found.map(|breakpoint| breakpoint.function)
    }

    /// Sets breakpoints on the hooks of a file that has just been loaded at `bias`.
    pub(super) fn watch(
        &mut self,
        thread: Thread,
        stops: &mut Stops,
        hooks: &[(FileAddress, Hook)],
        bias: Bias,
    ) -> io::Result<()> {
        for &(function, hook) in hooks {
            let function = bias.to_process(function);
            let address = self.redirect(function).unwrap_or(function);
            let (memory, mut original) = (&self.memory, [0]);
            memory.read(address, &mut original)?;
            let untraced = match hook {
                Hook::Summary if self.checks_leaks => summary::prepare(
                    &mut Stopped {
                        thread,
                        memory,
                        stops,
                    },
                    address,
                )?,
                _ => None,
            };
            if hook != Hook::UbsanKind {
                memory.write(address, &[INT3])?;
            }
            let (untraced, [original]) = (untraced.unwrap_or(original.into()), original);
            self.breakpoints.push(Breakpoint {
                hook,
                function,
                address,
                original,
                untraced,
            });
        }
        Ok(())
    }

    /// Points the GS segment of a stopped thread at a fresh slot.
    pub(super) fn give_slot(
        &mut self,
        thread: Thread,
        stops: &mut Stops,
        slots: &Slots,
    ) -> io::Result<Slot> {
        let slot = slots.take()?;
        let first_bank = self.attach(thread, stops, &slots.first_bank)?;
        let gs_base = self.attach(thread, stops, &slot.bank)?.0 + slot.offset;
        slot.open(ProcessAddress(gs_base), first_bank);
        thread.set_registers(&Registers {
            gs_base,
            ..thread.registers()?
        })?;
        Ok(slot)
    }

    fn attach(
        &mut self,
        thread: Thread,
        stops: &mut Stops,
        bank: &SharedMemory,
    ) -> io::Result<ProcessAddress> {
        if let Some(known) = self.banks.get(&bank.id()) {
            return Ok(*known);
        }
        let mut stopped = Stopped {
            thread,
            memory: &self.memory,
            stops,
        };
        let mut attach = || stopped.syscall(libc::SYS_shmat, &[bank.id() as u64, 0, 0]);
        let address = attach().or_else(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => bank
                .give_to(thread.proc_path("").metadata()?.uid())
                .and_then(|()| attach()),
            _ => Err(error),
        });
        let explain = |cause| match is_gone(&cause) {
            true => cause,
            false => io::Error::new(
                cause.kind(),
                format!(
                    "a process cannot map the probes' memory ({cause}); raise `ulimit -v`, and keep it in our IPC namespace"
                ),
            ),
        };
        Ok(*self
            .banks
            .entry(bank.id())
            .or_insert(ProcessAddress(address.map_err(explain)?)))
    }
}

/// The binaries of a run. Each has the same numbers in all of the run's processes.
#[derive(Clone, Default)]
pub(super) struct Modules {
    known: Vec<(PathBuf, Arc<Prepared>, Numbers)>,
    next: Numbers,
    /// Why others are not recorded.
    refusals: Vec<String>,
}

impl Modules {
    /// Tells a new run of those that its process has from the start.
    pub(super) fn announce(&self, outbox: &Outbox) {
        (self.known.iter()).for_each(|(path, prepared, _)| announce(path, prepared, outbox));
        self.refusals.iter().for_each(|text| outbox.warn(text));
    }
}

fn announce(path: &Path, prepared: &Arc<Prepared>, outbox: &Outbox) {
    outbox.send(Message::Module(path.to_owned(), prepared.clone()));
    prepared.warnings.iter().for_each(|text| outbox.warn(text));
}

#[derive(Clone, Copy, Default)]
struct Numbers {
    function: u32,
    counter: u32,
}

impl Follower<'_> {
    /// Puts probes into a binary that a process has just mapped, or says why it gets none.
    pub(super) fn load(
        &mut self,
        thread: Thread,
        space: &mut Space,
        path: &Path,
        prepared: Result<Arc<Prepared>, RecordError>,
        bias: Bias,
    ) -> io::Result<()> {
        let (prepared, first) = match prepared.and_then(|prepared| self.number(path, prepared)) {
            Ok(numbered) => numbered,
            Err(error) => {
                let refusal = format!("not recorded: {error}");
                self.outbox.warn(&refusal);
                if !self.modules.refusals.contains(&refusal) {
                    self.modules.refusals.push(refusal);
                }
                return Ok(());
            }
        };
        let mut stopped = Stopped {
            thread,
            memory: &space.memory,
            stops: &mut self.stops,
        };
        let shifts = prepared.shifts(first.function, first.counter);
        let place =
            stopped
                .install(&prepared.image, bias, &shifts)
                .map_err(|cause| match is_gone(&cause) {
                    true => cause,
                    false => io::Error::new(
                        cause.kind(),
                        format!("{} cannot be given probes: {cause}", path.display()),
                    ),
                })?;
        let hooks = prepared.hooks.clone();
        space.loaded.push(Loaded { prepared, place });
        space.watch(thread, &mut self.stops, &hooks, bias)
    }

    fn number(
        &mut self,
        path: &Path,
        prepared: Arc<Prepared>,
    ) -> Result<(Arc<Prepared>, Numbers), RecordError> {
        let Modules { known, next, .. } = &mut self.modules;
        if let Some((.., first)) = known.iter().find(|it| Arc::ptr_eq(&it.1, &prepared)) {
            return Ok((prepared, *first));
        }
        let first = *next;
        let counter = first.counter + prepared.meanings.counters() as u32;
        let room = self.outbox.slots.counters;
        if counter > room {
            let limit = format!(
                "with {} it has over {room} branches and calls; use --no-branches{}",
                path.display(),
                crate::limits::address_space().map_or("", |_| ", or lift `ulimit -v`")
            );
            return Err(RecordError::system(limit));
        }
        *next = Numbers {
            function: first.function + prepared.table.size().functions,
            counter,
        };
        known.push((path.to_owned(), prepared.clone(), first));
        announce(path, &prepared, self.outbox);
        Ok((prepared, first))
    }
}

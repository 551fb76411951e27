//! Puts probes into shared libraries as the dynamic loader maps them.
//!
//! A breakpoint in the loader is the cue to compare the process's mappings.

use std::io;

use pathlode_binary::Elf;
use pathlode_binary::address::Bias;

use super::Follower;
use super::space::{LoaderHook, Space};
use crate::failure::{hooks, is_runtime};
use crate::process::{Registers, Stopped, Thread};
use crate::record::selection::Libraries;
use crate::rewrite::INT3;

impl Space {
    /// Sets the breakpoint, in a process that has just called `exec`.
    pub(super) fn watch_loader(&mut self, thread: Thread) -> io::Result<()> {
        let base = self.memory.auxiliary(libc::AT_BASE);
        if self.libraries == Libraries::None || base == 0 {
            return Ok(());
        }
        let mappings = thread.mappings()?;
        let Some(address) = self.memory.loader_hook(&mappings) else {
            return Ok(());
        };
        let mut original = [0];
        self.memory.read(address, &mut original)?;
        self.memory.write(address, &[INT3])?;
        let code = mappings.into_iter().filter(|mapping| mapping.executable);
        let seen = code.map(|mapping| mapping.range.start).collect();
        self.loader_hook = Some(LoaderHook {
            address,
            original,
            seen,
        });
        Ok(())
    }

    pub(super) fn remove_loader_hook(&self) -> io::Result<()> {
        self.loader_hook.as_ref().map_or(Ok(()), |hook| {
            self.memory.write(hook.address, &hook.original)
        })
    }
}

impl Follower<'_> {
    /// Answers the breakpoint.
    pub(super) fn libraries_changed(
        &mut self,
        thread: Thread,
        space: &mut Space,
        registers: Registers,
    ) -> io::Result<()> {
        self.note_loader_stop();
        space.memory.leave_loader_hook(thread, registers)?;

        let mut mappings = thread.mappings()?;
        mappings.retain(|mapping| mapping.executable && mapping.path.is_absolute());
        // By address alone, since a file that is deleted or replaced gets another name.
        let closed = space.loaded.extract_if(.., |binary| {
            let extent = binary.prepared.image.extent(binary.place.bias);
            !mappings
                .iter()
                .any(|code| code.range.start < extent.end && extent.start < code.range.end)
        });
        for binary in closed.collect::<Vec<_>>() {
            let cache = [binary.place.cache.0, binary.prepared.image.cache_size()];
            let extent = binary.prepared.image.extent(binary.place.bias);
            space
                .breakpoints
                .retain(|hook| !extent.contains(&hook.function.0));
            Stopped {
                thread,
                memory: &space.memory,
                stops: &mut self.stops,
            }
            .syscall(libc::SYS_munmap, &cache)?;
        }

        let now = mappings.iter().map(|mapping| mapping.range.start).collect();
        let seen = space
            .loader_hook
            .as_mut()
            .map(|hook| std::mem::replace(&mut hook.seen, now))
            .unwrap_or_default();
        for mapping in mappings {
            if seen.contains(&mapping.range.start) {
                continue;
            }
            let Some(prepared) = self.selection.library(&mapping.path, space.libraries) else {
                if let Some(Ok(elf)) = is_runtime(&mapping.path).then(|| Elf::open(&mapping.path))
                    && let Some(bias) = mapping.bias_of(&elf)
                {
                    space.watch(thread, &mut self.stops, &hooks(&elf), bias)?;
                }
                continue;
            };
            // One that cannot be given probes needs no place, only its warning.
            let bias = prepared
                .as_ref()
                .map_or(Some(Bias(mapping.range.start)), |it| {
                    mapping.bias_among(&it.segments)
                });
            if let Some(bias) =
                bias.filter(|bias| space.loaded.iter().all(|binary| binary.place.bias != *bias))
            {
                self.load(thread, space, &mapping.path, prepared, bias)?;
            }
        }
        Ok(())
    }
}

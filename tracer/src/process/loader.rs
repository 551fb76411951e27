//! Where the dynamic loader tells a debugger that it has mapped libraries.
//!
//! It calls the empty function `_dl_debug_state` around each change, and before any constructor runs.

use std::cell::RefCell;
use std::io;

use pathlode_binary::Elf;
use pathlode_binary::address::{Bias, FileAddress, ProcessAddress};

use super::{Mapping, Memory, Registers, Thread};

impl Memory {
    /// The address of that function, if the process has a loader with one.
    pub(crate) fn loader_hook(&self, mappings: &[Mapping]) -> Option<ProcessAddress> {
        let base = self.auxiliary(libc::AT_BASE);
        let loader = mappings
            .iter()
            .find(|mapping| mapping.range.start == base)?;
        Some(Bias(base).to_process(debug_state(loader)?))
    }

    /// Makes a thread return that has stopped at a breakpoint in place of that function.
    pub(crate) fn leave_loader_hook(&self, thread: Thread, registers: Registers) -> io::Result<()> {
        thread.set_registers(&Registers {
            rip: self.read_word(ProcessAddress(registers.rsp))?,
            rsp: registers.rsp + 8,
            ..registers
        })
    }
}

/// Where the function is in the loader. Each thread remembers the last that it met.
fn debug_state(loader: &Mapping) -> Option<FileAddress> {
    thread_local!(static LAST: RefCell<Option<(Mapping, FileAddress)>> = const { RefCell::new(None) });
    LAST.with_borrow_mut(|last| {
        last.take_if(|(known, _)| (known.inode, &known.path) != (loader.inode, &loader.path));
        if last.is_none() {
            *last = Some((
                loader.clone(),
                Elf::open(&loader.path).ok()?.exported("_dl_debug_state")?,
            ));
        }
        last.as_ref().map(|it| it.1)
    })
}

//! Control of other processes through ptrace: starting, stopping, and changing their memory.

mod copy;
mod install;
mod memory;
mod stack;
mod stop;
mod stopped;
mod thread;
mod tracee;

pub(crate) use copy::ThreadRecord;
pub use libc::user_regs_struct as Registers;
pub use memory::{Mapping, Memory};
pub use stack::Unwinder;
pub use stop::Stop;
pub(crate) use stop::Stops;
pub(crate) use stopped::Stopped;
pub(crate) use thread::is_gone;
pub use thread::{Resume, Thread};
pub(crate) use tracee::spawn;
pub use tracee::{SpawnError, Tracee};

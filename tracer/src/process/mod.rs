//! Control of other processes through ptrace: starting, stopping, and changing their memory.

mod copy;
mod elsewhere;
mod install;
mod invocation;
mod loader;
mod memory;
mod patched;
mod spawn;
mod stack;
mod stop;
mod stopped;
mod thread;
mod tracee;

pub use crate::sys::launch::Setup;
pub(crate) use copy::ThreadRecord;
pub use elsewhere::run_elsewhere;
pub use invocation::{Environment, Invocation};
pub use libc::user_regs_struct as Registers;
pub(crate) use memory::code_segments;
pub use memory::{Mapping, Memory};
pub use patched::{Patches, Replacement, Shared};
pub use spawn::SpawnError;
pub(crate) use spawn::{FOLLOW_ALL, spawn, spawn_test};
pub use stack::Unwinder;
pub use stop::Stop;
pub(crate) use stop::Stops;
pub(crate) use stopped::Stopped;
pub(crate) use thread::is_gone;
pub use thread::{Resume, Thread};
pub use tracee::Tracee;

//! Follows definitions at run time, inside the subject: a write ends a definition by its address.
//!
//! The probes call `harness/shadow.c`, which logs each pair once a run, as a key.

mod memory;
mod probes;

pub(crate) use memory::Shadow;
pub(crate) use probes::FlowProbes;

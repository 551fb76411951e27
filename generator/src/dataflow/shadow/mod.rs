//! Follows definitions at run time, inside the subject: a write ends a definition by its address.
//!
//! The probes call `harness/shadow.c`, which logs each pair once a run, as a key.

mod keys;
mod memory;
mod probes;

pub(super) use keys::{MAX_SITES, link_of, pair_key, path_key};
pub use memory::Shadow;
pub(crate) use probes::FlowProbes;

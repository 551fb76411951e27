//! Raw system calls and shared memory: the only unsafe code of this crate.
#![allow(unsafe_code)]

pub(crate) mod allocator;
pub(crate) mod confinement;
pub(crate) mod launch;
pub(crate) mod ptrace;
pub(crate) mod shared;
pub(crate) mod startup;

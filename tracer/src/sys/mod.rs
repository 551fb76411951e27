//! Raw system calls and shared memory: the only unsafe code of this crate.
#![allow(unsafe_code)]

pub(crate) mod confinement;

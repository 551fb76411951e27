//! The `trace`, `mine` and `generate` commands: arguments, progress and printing.
//!
//! This library only serves the binaries, and has no interface to rely on.
#![doc(hidden)]

pub mod console;
pub mod generate;
pub mod mine;
pub mod mutate;
mod own_code;
pub mod toolkit;
pub mod trace;

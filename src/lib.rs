//! The `trace`, `mine` and `generate` commands: arguments, progress and printing.

pub mod console;
pub mod generate;
pub mod mine;
pub mod toolkit;
pub mod trace;
pub mod views;

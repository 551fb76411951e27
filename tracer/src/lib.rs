//! Reads an x86-64 binary, runs it with probes inside, and writes and reads its traces.

pub mod address;
#[doc(hidden)]
pub mod binary;
pub mod format;
pub mod output;
mod path;
#[doc(hidden)]
pub mod process;
#[doc(hidden)]
pub mod rewrite;
pub mod sandbox;
pub mod suite;
mod sys;
pub mod table;

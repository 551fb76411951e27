//! Reads an x86-64 binary, runs it with probes inside, and writes and reads its traces.

pub mod address;
pub mod format;
pub mod output;
pub mod sandbox;
mod sys;
pub mod table;

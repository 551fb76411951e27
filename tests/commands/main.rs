//! The commands, run as users run them.

mod batches;
mod functions;
mod generate;
mod install;
mod manual;
mod mine;
mod suites;
pub mod support;
mod symbolic;
mod trace;

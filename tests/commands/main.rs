//! The commands, run as users run them.

mod install;
mod mine;
mod suites;
pub mod support;

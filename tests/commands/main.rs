//! The commands, run as users run them.

mod mine;
pub mod support;

//! The commands, run as users run them.

pub mod support;

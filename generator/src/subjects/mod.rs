//! The kinds of thing that can be under test, each with its inputs and the processes that run it.

pub(crate) mod api;
pub(crate) mod bytes;
pub(crate) mod compiler;
pub(crate) mod function;
mod launch;
mod layout;
pub(crate) mod program;
mod stack;
pub(crate) mod words;

//! The kinds of thing that can be under test, each with its inputs and the processes that run it.

pub(crate) mod function;
pub(crate) mod program;
mod stack;

//! Reads Rust: the conditions of unoptimised code, the lines that call macros, and the functions
//! that were never compiled in.

mod absent;
mod arms;
pub(crate) mod cases;
mod complete;
mod decisions;
mod expansions;
mod file;
mod items;
mod lines;
mod model;
mod modules;
mod sites;
mod statements;
mod syntax;
mod tokens;
mod view;

pub(crate) use complete::complete;
pub(crate) use file::Reader;
pub(crate) use statements::statements;

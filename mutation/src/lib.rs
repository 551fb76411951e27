//! Plants faults in the running code of a binary, and finds those that its tests miss.
//!
//! [`Mutants`] are edits of the source, each with the change that it makes to the machine code.
//! [`switches`] put all of them into one image, and a [`Request`] runs recorded tests on that.
//!
//! It serves Pathlode's own crates, and has no interface to rely on.
#![doc(hidden)]

mod error;
mod find;
mod journal;
mod judge;
mod mutant;
mod proof;
mod recorded;
mod report;
mod request;
pub mod switches;

pub use error::MutationError;
pub use find::{Mutants, Planting};
pub use mutant::{Finding, Mutant, Operator, Verdict};
pub use proof::prove;
pub use report::{Results, StoredRow, read_table, write_table};
pub use request::{Event, Request, merge};

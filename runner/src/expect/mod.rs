//! Expected results: finds what of a test's output repeats, stores it, and compares later runs with it.

pub(crate) mod compare;
mod replay;
mod store;

pub use store::{Stored, Update};

//! Tests one function: its typed inputs, the process that calls it, its search and its `tests.c`.

mod error;
pub mod input;
pub mod signature;
pub mod types;

pub use error::FunctionError;

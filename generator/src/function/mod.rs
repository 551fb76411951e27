//! Tests one function: its typed inputs, the process that calls it, its search and its `tests.c`.

mod calibration;
pub mod criteria;
mod error;
pub mod executor;
pub mod input;
mod interface;
mod library;
mod reach;
pub mod signature;
mod source;
mod subject;
pub mod types;
pub mod writer;

pub use error::FunctionError;
pub use interface::{Interface, Stub, Wishes};
pub use source::Source;
pub use subject::{Execution, Function};

//! Tests one function: its typed inputs, the process that calls it, its search and its `tests.c`.

mod calibration;
pub mod criteria;
mod error;
pub mod executor;
mod failure;
pub mod input;
mod interface;
mod library;
pub mod plan;
mod reach;
mod sanitizer;
pub mod signature;
mod source;
pub mod strategy;
mod subject;
pub mod types;
pub mod writer;

pub use error::FunctionError;
pub use failure::Failure;
pub use interface::{Interface, Stub, Wishes, stub_name};
pub use source::Source;
pub use subject::{Execution, Function};

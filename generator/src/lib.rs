//! Finds inputs that reach a program's or a function's targets, or proves that none can.

#[doc(hidden)]
pub mod concolic;
#[doc(hidden)]
pub mod dataflow;
mod error;
#[doc(hidden)]
pub mod feedback;
#[doc(hidden)]
pub mod function;
mod injected;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod probes;
#[doc(hidden)]
pub mod program;
mod random;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod search;
mod stack;
#[doc(hidden)]
pub mod strategy;
mod subject;
mod sys;
#[doc(hidden)]
pub mod table;
#[doc(hidden)]
pub mod target;

pub use error::{Error, Result};
#[doc(hidden)]
pub use random::{Random, stream};
#[doc(hidden)]
pub use subject::Subject;

//! Runs tests under the recorder, several at once, and says how each one ended.
//!
//! A [`source`] makes a [`Plan`], [`Request::run`] carries it out, and [`Results`] holds what came of it.
//! It serves Pathlode's own crates, and has no interface to rely on.
#![doc(hidden)]

mod changes;
mod error;
mod execute;
mod expect;
mod job;
mod junit;
mod plan;
pub mod rerun;
mod results;
mod schedule;
mod selection;
mod shard;
pub mod source;
mod summary;
mod test;
mod wording;

pub use changes::{Choice, Chosen};
pub use error::RunError;
pub use execute::{Progress, Request, record_in_foreground};
pub use expect::{Stored, Update};
pub use junit::write_junit;
pub use plan::Plan;
pub use results::{Results, RunResult, TestResult};
pub use selection::Selection;
pub use shard::{Merged, merge_shards};

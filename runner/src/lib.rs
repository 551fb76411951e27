//! Runs tests under the recorder, several at once, and says how each one ended.
//!
//! A [`source`] lists the jobs, [`Request::run`] records them, and [`Results`] holds what came of it.
//! It serves Pathlode's own crates, and has no interface to rely on.
#![doc(hidden)]

mod error;
mod execute;
mod job;
mod junit;
mod results;
mod shard;
pub mod source;

pub use error::RunError;
pub use execute::{Progress, Request, record_in_foreground};
pub use job::Job;
pub use junit::write_junit;
pub use results::{Results, RunResult};
pub use shard::{Merged, merge_shards};

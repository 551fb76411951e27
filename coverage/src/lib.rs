//! Plays recorded runs back, and exports them as call trees, tables and coverage.
//!
//! It serves Pathlode's own crates, and has no interface to rely on.
#![doc(hidden)]

mod export;
mod filter;
pub mod fold;
mod functions;
mod model;
mod pattern;
mod playback;
mod remark;
mod runs;
pub mod view;

pub use export::{Export, Format};
pub use filter::Filter;
pub use pattern::Pattern;
pub use remark::Remark;
pub use runs::{FindError, find_runs};

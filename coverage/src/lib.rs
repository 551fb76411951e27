//! Plays recorded runs back, and exports them as call trees, tables and coverage.
//!
//! It serves Pathlode's own crates, and has no interface to rely on.
#![doc(hidden)]

mod builds;
mod export;
mod filter;
pub mod fold;
mod functions;
mod model;
mod playback;
mod reaching;
mod remark;
mod runs;
mod share;
mod versions;
pub mod view;

pub use export::{Export, Format};
pub use filter::Filter;
pub use reaching::{ReachError, reaching};
pub use remark::Remark;
pub use runs::{FindError, find_runs};
pub use share::Share;

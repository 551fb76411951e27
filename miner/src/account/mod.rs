//! Accounts for a reduction to the person deciding: what was saved, what is at risk, and why.

mod explain;
mod phrases;
mod summary;
mod warnings;

pub(crate) use explain::Dropped;
pub(crate) use phrases::SoleCoverage;
pub use summary::{Summary, Tally};

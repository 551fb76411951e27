//! Where tests come from, one file a kind. Each gives a list of jobs.

mod corpus;
mod suite;

pub use corpus::corpus;
pub use suite::suite;

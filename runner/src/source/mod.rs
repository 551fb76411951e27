//! Where tests come from, one file a kind. Each gives a plan.

mod corpus;
mod frameworks;
mod listed;
mod options;
mod project;
mod runners;
mod suite;

pub use corpus::corpus;
pub use project::tests;
pub use runners::is_runner;
pub use suite::suite;

//! The files that a search leaves.

pub(crate) mod c;
pub(crate) mod data_flow;
pub(crate) mod differences;
pub(crate) mod report;
pub(crate) mod suite;
pub(crate) mod summary;
pub(crate) mod targets;

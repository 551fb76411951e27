//! The data-flow criteria of Rapps and Weyuker.

mod coverage;
mod plan;

pub(crate) use coverage::{Coverage, targets_by_key};
pub use plan::FlowCriterion;
pub(crate) use plan::{Aim, Plan, Scope};

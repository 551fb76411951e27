//! The strategies that need typed inputs or ordered decisions.

mod descent;
mod ga;
mod grouping;
mod linear;
mod operands;
mod patches;
mod witnesses;

pub use ga::{Genetics, PathGa, PrefixConstraints};
pub use linear::Linear;
pub use operands::Operands;

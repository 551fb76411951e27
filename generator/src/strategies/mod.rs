//! The ways of finding inputs and proofs, one file or folder each.

pub(crate) mod cut_points;
mod dead_code;
mod descent;
pub(crate) mod differing;
pub(crate) mod equivalence;
pub(crate) mod evolve;
pub(crate) mod killing;
pub(crate) mod linear;
pub(crate) mod operands;
pub(crate) mod parsing;
pub(crate) mod path_ga;
pub(crate) mod random;
pub(crate) mod steering;
pub(crate) mod surveys;
pub(crate) mod symbolic;
pub(crate) mod test_paths;
pub(crate) mod trimming;
mod witnesses;

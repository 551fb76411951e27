//! Data-flow testing: def-use pairs from DWARF and machine code, their tracking at run time, the
//! test paths of Khan and Nadeem, and the cut-point search of Zhang et al.

mod access;
mod coverage;
mod findings;
mod guided;
mod pairs;
mod plan;
mod shadow;
mod walks;

pub use access::Unfollowed;
pub use findings::Findings;
pub use guided::{GuidedSearch, Heuristics, LocalProofs, Order};
pub use plan::{FlowCriterion, Plan, Scope};
pub(crate) use shadow::{FlowProbes, Shadow};
pub use walks::WalkSearch;

/// Why the pairs of a subject cannot be listed.
#[derive(Debug, thiserror::Error)]
enum FlowError {
    #[error(
        "{path}: cannot read the variables in its debug information: {source}. Build it again with -g"
    )]
    Dwarf { path: String, source: gimli::Error },
    #[error("{path} has more than {most} {what}. Test one part at a time, with --function")]
    TooLarge {
        path: String,
        what: &'static str,
        most: usize,
    },
}

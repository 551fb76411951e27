//! Folds, compares and reduces recorded runs, by the method of He et al., "A novel approach to
//! mine software similar execution paths based on node rank".
//!
//! [`Reduction`] is the way in. [`Mined`] reads back what it wrote.

mod account;
mod bits;
#[doc(hidden)]
pub mod cover;
mod error;
#[doc(hidden)]
pub mod fold;
mod mined;
mod model;
#[cfg(test)]
mod naive;
mod output;
#[cfg(test)]
mod properties;
mod read;
mod reduce;
mod reduction;
#[doc(hidden)]
pub mod report;
mod settings;
#[doc(hidden)]
pub mod wording;

pub use account::{Summary, Tally};
pub use error::MineError;
pub use mined::{KeptRun, Mined, Outcome};
pub use output::{Extras, Form, Replays};
pub use reduction::Reduction;
pub use settings::{Over, Preserve, Settings};

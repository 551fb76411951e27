//! Folds, compares and reduces recorded runs, by the method of He et al., "A novel approach to
//! mine software similar execution paths based on node rank".
//!
//! [`Reduction`] is the way in. [`Mined`] reads back what it wrote.
//!
//! ```
//! use pathlode_miner::{Reduction, Settings};
//!
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! std::fs::write("idle.csv", "function,flag\nmain,E\nmain,X\n")?;
//! std::fs::write("busy.csv", "function,flag\nmain,E\nwork,E\nwork,X\nmain,X\n")?;
//!
//! let mut settings = Settings::default();
//! settings.threshold = 0.5;
//! let runs = ["idle.csv".into(), "busy.csv".into()];
//! let reduction = Reduction::new(&runs, &settings, &|_read, _total| {})?;
//! assert!(reduction.kept_names().eq(["busy"]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod account;
mod bits;
#[doc(hidden)]
pub mod cover;
mod error;
mod fold;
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
mod report;
mod scope;
mod settings;
#[doc(hidden)]
pub mod wording;

pub use account::{Summary, Tally};
pub use error::MineError;
#[doc(hidden)]
pub use mined::TracedBuild;
pub use mined::{KeptRun, Mined, Outcome};
pub use output::{Extras, Form, Replays};
pub use reduction::Reduction;
pub use settings::{Over, Preserve, Settings};

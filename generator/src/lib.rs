//! Finds inputs that reach a program's or a function's targets, or proves that none can.
//!
//! The `generate` command drives the search, through the hidden module `driver`.
//! This reads what it has found:
//!
//! ```
//! use pathlode_generator::{Verdict, read_targets};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("targets.csv");
//! # let text = "target,kind,verdict,test\nmid:3:jump,branch,covered,t1\nmid:3:fall,branch,unknown,";
//! # std::fs::write(&path, text)?;
//! let rows = read_targets(&path)?;
//! let open: Vec<_> = rows.iter().filter(|row| row.verdict == Some(Verdict::Unknown)).collect();
//! assert_eq!(open[0].target, "mid:3:fall");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod dataflow;
#[doc(hidden)]
pub mod driver;
mod emit;
mod error;
mod feedback;
mod goals;
mod instrument;
mod model;
mod random;
mod search;
mod strategies;
mod subjects;
mod sys;

pub use emit::targets::read_targets;
pub use error::{Error, Result};
pub use goals::{Row, Verdict};
use random::Random;

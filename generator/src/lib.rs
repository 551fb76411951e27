//! Finds inputs that reach a program's or a function's targets, or proves that none can.
//!
//! The search is driven by the `generate` command. This reads what it has found:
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

#[doc(hidden)]
pub mod concolic;
#[doc(hidden)]
pub mod dataflow;
mod error;
#[doc(hidden)]
pub mod feedback;
#[doc(hidden)]
pub mod function;
mod injected;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod probes;
#[doc(hidden)]
pub mod program;
mod random;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod search;
mod stack;
#[doc(hidden)]
pub mod strategy;
mod subject;
mod sys;
#[doc(hidden)]
pub mod table;
#[doc(hidden)]
pub mod target;

pub use error::{Error, Result};
#[doc(hidden)]
pub use random::{Random, stream};
#[doc(hidden)]
pub use subject::Subject;
pub use table::{Row, read_targets};
pub use target::Verdict;

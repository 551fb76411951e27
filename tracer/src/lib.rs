//! Reads an x86-64 binary, runs it with probes inside, and writes and reads its traces.
//!
//! [`record`] makes traces, [`format`](mod@format) reads them, [`suite`] reads and writes suites of
//! tests, and [`sandbox`] runs them safely. This runs each test of a suite in a throwaway folder:
//!
//! ```
//! use pathlode_tracer::sandbox::{Limits, Sandbox, Scratch};
//! use pathlode_tracer::suite::Suite;
//!
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! std::fs::create_dir("files")?;
//! std::fs::write("files/old.txt", "")?;
//! std::fs::write("suite.csv", "name,args,dir\ndeletes,old.txt,files\n")?;
//!
//! for test in Suite::read("suite.csv".as_ref())?.tests {
//!     let scratch = Scratch::new()?;
//!     let sandbox = Sandbox::new(scratch.path(), Limits::default())?;
//!     let mut command = std::process::Command::new("rm");
//!     test.set_up(&mut command, scratch.path())?;
//!     sandbox.confine(&mut command);
//!     assert!(command.status()?.success());
//! }
//! assert!(std::fs::exists("files/old.txt")?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[doc(hidden)]
pub mod failure;
#[doc(hidden)]
pub mod faults;
pub mod format;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod output;
mod path;
#[doc(hidden)]
pub mod process;
pub mod record;
#[doc(hidden)]
pub mod rewrite;
pub mod sandbox;
#[doc(hidden)]
pub mod seccomp;
#[doc(hidden)]
pub mod shard;
pub mod suite;
mod sys;
#[doc(hidden)]
pub mod table;
#[doc(hidden)]
pub mod wording;

#[doc(inline)]
pub use pathlode_binary::address;

//! Reads and writes `suite.csv`, by which tests enter and leave all commands.
//!
//! A [`Test`] is a row that names files on disk. A [`Case`] holds its files in memory, and so can
//! be written into a suite that needs nothing outside its own folder.

mod argument;
mod case;
mod digest;
mod edit;
mod error;
mod expected;
mod files;
mod reader;
mod recorded;
mod relocation;
mod run_as;
mod test;
#[cfg(test)]
mod tests;
mod words;
mod writer;

pub use argument::named_paths;
pub use case::Case;
#[doc(hidden)]
pub use edit::SuiteEdit;
pub use error::SuiteError;
#[doc(hidden)]
pub use expected::{Contents, Expected, ExpectedFiles, Rest, Stored, contents};
pub use reader::Suite;
#[doc(hidden)]
pub use run_as::RunAs;
#[doc(hidden)]
pub use test::stdin_descriptor;
pub use test::{Test, open_stdin};
pub use words::{join_words, split_words};
pub use writer::SuiteWriter;

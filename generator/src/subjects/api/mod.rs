//! A library as a subject: its inputs are sequences of the calls that its header offers.
//!
//! ```text
//! library ─► header ─► interface ─► host ─► executor ─► subject
//!                          └──► sequence ───────┘
//! ```

mod comparison;
mod executor;
mod failures;
mod getters;
mod header;
mod host;
pub(crate) mod interface;
mod learning;
mod library;
mod misuse;
pub(crate) mod observation;
mod older;
pub(crate) mod sequence;
mod subject;
mod truncation;

pub(crate) use executor::path_name;
pub(crate) use failures::Failure;
pub(crate) use header::Header;
pub(crate) use host::{Host, support};
pub(crate) use learning::Knowledge;
pub(crate) use library::{Library, is_cpp_file};
pub(crate) use older::OlderLibrary;
pub(crate) use subject::{Calls, Replayed};

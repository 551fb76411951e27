//! Says which files, lines, functions and conditions of the user's source a binary's code stands for.
//!
//! [`Sources`] holds the [`Scope`] and the files. It makes a [`SourceMap`] of each binary, whose
//! entries have the same keys wherever they are copies of one piece of source.
//!
//! It serves Pathlode's own crates, and has no interface to rely on.
#![doc(hidden)]

mod c;
mod conditions;
pub mod decision;
mod diff;
mod exclusions;
mod file;
mod flow;
pub mod header;
mod map;
mod memo;
mod name;
mod pattern;
mod program;
mod reading;
mod rust;
mod scope;
mod sources;
mod stack;
pub mod statement;
mod test_code;
mod text;

pub use diff::{Diff, DiffError};
pub use file::{MappedFile, Standing, State};
pub use map::{
    Condition, ConditionKey, Counter, Edge, Outcome, Sense, SourceFunction, SourceLine, SourceMap,
};
pub use name::bare_name;
pub use pattern::{Pattern, any_matches};
pub use scope::{PathMap, Scope};
pub use sources::{Detail, Sources};
pub use test_code::{is_framework_file, is_test_folder};
pub use text::Text;

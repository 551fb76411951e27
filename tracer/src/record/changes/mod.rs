//! Takes the fingerprint of a run, and tells whether a later build would run the same.
//!
//! `docs/design/changes.md` gives the method and its reasons.

mod compare;
mod files;
mod take;
mod variables;
mod walk;

pub use compare::{Change, Changes, Comparison};
pub(super) use files::Files;
pub use take::Basis;
pub(super) use take::{Ran, Touched, fingerprint};
pub use variables::is_incidental;

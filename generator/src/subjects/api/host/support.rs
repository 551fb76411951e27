//! The C that both the host and the tests need, so that a call does the same in either.

/// What callbacks tell of their arguments.
pub(crate) const NOTES: &str = include_str!("notes.c");
/// The data that a callback reads.
pub(crate) const FEED: &str = include_str!("feed.c");
/// The file in a test's own folder.
pub(crate) const FILES: &str = include_str!("files.c");

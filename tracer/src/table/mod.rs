//! Reads CSV as people and spreadsheets save it, and writes CSV that is safe to open in one.

mod error;
mod formula;
mod header;
mod quotes;
mod reader;
mod sheet;
#[cfg(test)]
mod tests;
mod writer;

pub use error::TableError;
pub(crate) use formula::is_error_value;
pub use formula::needs_escape;
pub use reader::{Column, Row, Table};
pub(crate) use sheet::Sheet;
pub use writer::TableWriter;

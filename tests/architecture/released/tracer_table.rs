//! The hidden items of `pathlode_tracer::table` that public signatures expose.

use std::path::Path;

use pathlode_tracer::table::TableError;

call!(|path: &Path| -> TableError { TableError::new(path, Some(1), "problem") });
const _: fn(&TableError) -> Option<u64> = TableError::line;
implements!(TableError: Send, Sync, std::error::Error);

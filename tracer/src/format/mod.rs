//! Trace files: what a run stores, and how it is written, read and listed.
//!
//! `docs/formats.md` gives the layout byte by byte.

mod carry;
mod chunk;
mod error;
mod events;
mod failure;
mod fingerprint;
mod folder;
mod module;
mod outline;
mod reader;
mod run;
mod surroundings;
mod test;
#[cfg(test)]
mod tests;
mod writer;

#[doc(hidden)]
pub use carry::Abstract;
pub(crate) use carry::Successor;
pub(crate) use chunk::encode;
pub use error::{Fault, FormatError};
pub use events::{Event, EventBuffer, Events, Task};
#[doc(hidden)]
pub use failure::{Failure, Frame, Tool};
#[doc(hidden)]
pub use fingerprint::{Fingerprint, StoredPath, Use, UsedFile, UsedModule, Variables};
#[doc(hidden)]
pub use folder::Ending;
pub use folder::{
    EarlierRuns, ListedRun, Listing, list_runs, name_in_file_name, number_repeats, trace_files,
};
pub use module::{
    BranchEntry, BranchKind, EncodedTable, FunctionEntry, LineEntry, Module, Numbering, Table,
    TableCache,
};
#[doc(hidden)]
pub use outline::{EncodedOutline, Tallies};
pub use reader::{ReadOptions, Record, TraceReader};
pub(crate) use run::path_bytes;
pub use run::{Counts, End, Input, InputKind, Note, Run, Status, sum_counts};
#[doc(hidden)]
pub use surroundings::{CallKind, FailingCall, Surroundings};
#[doc(hidden)]
pub use test::{Conclusion, Counted, Judgement, Origin, Verdict};
pub use writer::TraceWriter;
#[doc(hidden)]
pub use writer::conclude;

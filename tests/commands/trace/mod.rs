//! `trace`: recording any program exactly, and reading it back.

mod builds;
mod code_shapes;
mod conditions;
mod coverage;
mod endings;
mod failures;
mod inputs;
mod limits;
mod many_runs;
mod own_code;
mod page;
mod real_programs;
mod refusals;
mod rust_source;
mod signals;
mod subject;
mod summaries;
mod tasks;
mod terminal;
mod unwinding;
mod views;

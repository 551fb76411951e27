//! The commands, run as users run them.

mod api;
mod batches;
mod dataflow;
mod expected;
mod functions;
mod generate;
mod install;
mod manual;
mod mine;
mod mutate;
mod proofs;
mod runners;
mod soundness;
mod stored;
mod suites;
pub mod support;
mod symbolic;
mod trace;

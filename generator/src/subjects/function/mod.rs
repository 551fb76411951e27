//! One function as a subject: its typed inputs, and the process that calls it.

mod calibration;
pub(crate) mod callbacks;
mod comparison;
mod convention;
mod executor;
mod failure;
mod harness;
pub(crate) mod input;
mod interface;
mod library;
pub(crate) mod observation;
mod older;
mod overrun;
mod reach;
pub(crate) mod signature;
pub(crate) mod source;
pub(crate) mod stubs;
mod subject;
mod tables;

pub(crate) use failure::Failure;
pub(crate) use interface::Interface;
pub(crate) use older::OlderSource;
pub(crate) use source::Source;
pub use stubs::InputSpecification;
pub(crate) use stubs::stub_name;
pub(crate) use subject::Function;

#[cfg(test)]
mod tests;

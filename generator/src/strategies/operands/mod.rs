//! The strategies that get past a comparison by looking at its operands.

mod boundaries;
mod bytes;
mod function;
mod gradients;
mod input_to_state;

pub(crate) use boundaries::{Boundaries, around};
pub(crate) use bytes::OperandSearch;
pub(crate) use function::Operands;

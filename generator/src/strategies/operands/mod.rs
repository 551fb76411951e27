//! The strategies that get past a comparison by looking at its operands.

mod boundaries;
mod function;
mod gradients;
mod input_to_state;
mod program;

pub(crate) use boundaries::Boundaries;
pub(crate) use function::Operands;
pub(crate) use program::OperandSearch;

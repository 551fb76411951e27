//! The strategies that get past a comparison by looking at its operands.

mod copy;
mod function;
mod gradients;
mod patches;
mod program;

pub(crate) use function::Operands;
pub(crate) use program::OperandSearch;

//! The numbers of a function's input, which are the unknowns of a linear system.

use crate::subjects::function::input::{Input, Leaf};
use crate::subjects::function::signature::Signature;

const MAX_LEAVES: usize = 48;

/// The numbers of an input; of a large one, some from each end of each object.
pub(crate) fn numbers<'s>(signature: &'s Signature, input: &Input) -> Vec<Leaf<'s>> {
    let mut leaves = signature.leaves(input);
    leaves.retain(|leaf| leaf.field.scalar().is_some());
    if leaves.len() > MAX_LEAVES {
        let from_an_end = |leaf: &Leaf| {
            leaf.element
                .min(input.object(leaf.object).count - leaf.element)
        };
        leaves.sort_by_key(|leaf| (leaf.field.path.ends_with(']'), from_an_end(leaf)));
        leaves.truncate(MAX_LEAVES);
    }
    leaves
}

/// `input` with `change` added to its leaves, in wrapping arithmetic.
pub(super) fn moved(input: &Input, leaves: &[Leaf], change: &[u64]) -> Input {
    let mut moved = input.clone();
    for (leaf, &change) in leaves.iter().zip(change).filter(|(_, by)| **by != 0) {
        if let Some(scalar) = leaf.field.scalar() {
            let bits = input.get(leaf).wrapping_add(change as i64 as u128);
            moved.set(leaf, scalar.conform(bits));
        }
    }
    moved
}

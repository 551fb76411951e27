//! Input-to-state replacement, as in RedQueen (Aschermann et al.): where one operand of a comparison
//! stands in the input, the other is written in its place.

mod bytes;
mod function;

use crate::feedback::Operands;
use crate::model::{Comparison, ComparisonKind, Condition, Model};
pub(super) use bytes::{InBuffers, wanted_values};
pub(super) use function::InFunction;

/// In how many places one value is tried, if it stands in more.
const MAX_PLACES: usize = 6;
pub(super) const LARGEST_TABLE: u64 = 255;

/// How far from the other operand a value is worth trying: on either side too, if their order counts.
pub(super) fn offsets(model: &Model, comparison: &Comparison) -> &'static [i64] {
    let of_branches = (comparison.branches.iter()).filter_map(|&id| model.branch(id).condition);
    let mut asked = of_branches.chain(comparison.flags.iter().copied());
    match asked.all(|condition| matches!(condition, Condition::Equal | Condition::NotEqual)) {
        true => &[0],
        false => &[0, 1, -1],
    }
}

/// An input in which operands are looked for. Each pair is a value seen, and the one wanted.
pub(super) trait InputToState {
    fn integers(&mut self, of: &Comparison, pairs: &[(u64, u64)], offsets: &[i64], bytes: u8);
    fn floats(&mut self, of: &Comparison, pairs: [(f64, f64); 2], offsets: &[i64]);
    fn text(&mut self, seen: &[u8], wanted: &[u8]);

    /// Adds the candidates for one execution of a comparison. A constant is not looked for.
    fn replace_operands(&mut self, of: &Comparison, operands: &Operands, offsets: &[i64]) {
        match (operands, of.kind) {
            (&Operands::Integers(left, right), ComparisonKind::Integer { bytes, .. }) => {
                let pairs = &[(left, right), (right, left)][..2 - usize::from(of.constant)];
                self.integers(of, pairs, offsets, bytes);
            }
            (&Operands::Floats(a, b), _) => self.floats(of, [(a, b), (b, a)], offsets),
            (Operands::Bytes(bytes), _) => {
                self.text(&bytes.left, &bytes.right);
                self.text(&bytes.right, &bytes.left);
            }
            _ => {}
        }
    }
}

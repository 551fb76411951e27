//! Problems with so few unknown bits that every value can be tried.

use super::trial::Trial;
use super::{Effort, Finding};
use crate::term::mask;

pub(super) fn solve(trial: &mut Trial, effort: Effort) -> Finding {
    let variables = trial.tape.variables.iter();
    let variables: Vec<_> = variables
        .map(|&slot| (slot, trial.term(slot).width(), trial.values[slot]))
        .collect();
    let bits: u32 = variables
        .iter()
        .map(|&(_, width, _)| u32::from(width))
        .sum();
    if bits > 24 || (trial.tape.slots.len() as u64) << bits > effort.operations() {
        return Finding::Open;
    }
    for mut change in 0..1u64 << bits {
        for &(slot, width, start) in &variables {
            trial.values[slot] = (start ^ change) & mask(width);
            change >>= width;
        }
        if trial.verdict() == Finding::Solved {
            return Finding::Solved;
        }
    }
    Finding::Refuted
}

//! Methods that look for a model and prove nothing when they find none.

mod bisect;
mod congruence;
mod invert;
mod parity;
mod word;

use super::trial::Trial;
use super::{Effort, Finding};
use crate::term::mask;

/// Steers the variables so that these slots take these values. Keeps that unless it makes things worse.
pub(super) fn try_values(trial: &mut Trial, wanted: impl Iterator<Item = (usize, u64)>) -> Finding {
    let (before, violated) = (trial.values.clone(), trial.violated().count());
    for (slot, value) in wanted {
        if trial.is_late() {
            break;
        }
        invert::steer(trial, slot, value & mask(trial.term(slot).width()));
    }
    let finding = trial.verdict();
    if trial.violated().count() > violated {
        trial.values = before;
    }
    finding
}

/// The guesses that take few evaluations.
pub(super) fn at_once(trial: &mut Trial, effort: Effort) -> Finding {
    if congruence::solve(trial) == Finding::Solved || walk(trial, 24, false) == Finding::Solved {
        return Finding::Solved;
    }
    parity::solve(trial, effort)
}

/// A longer local search. It gets more steps where bit-blasting does badly.
pub(super) fn by_search(trial: &mut Trial, effort: Effort) -> Finding {
    let is_arithmetic = trial
        .tape
        .slots
        .iter()
        .any(|slot| super::sat::is_costly(&trial.tape, slot));
    let operations = effort.operations() / if is_arithmetic { 1 } else { 20 };
    let end = trial.work + operations;
    while trial.work < end && !trial.is_late() {
        if walk(trial, 16, is_arithmetic) == Finding::Solved {
            return Finding::Solved;
        }
    }
    Finding::Open
}

/// Repairs one violated condition after another, as in Niemetz and Preiner's propagation-based
/// local search. Ends on the best values that it met.
fn walk(trial: &mut Trial, steps: usize, may_bisect: bool) -> Finding {
    let mut best = (trial.violated().count(), trial.values.clone());
    for _ in 0..steps {
        let violated: Vec<usize> = trial.violated().collect();
        if violated.is_empty() {
            return Finding::Solved;
        }
        if trial.is_late() {
            break;
        }
        let (before, root) = (trial.values.clone(), violated[trial.below(violated.len())]);
        trial.work += 20;
        if may_bisect && trial.one_in(6) {
            bisect::repair(trial, root);
        } else {
            invert::steer(trial, root, 1);
        }
        trial.run();
        let count = trial.violated().count();
        if count <= best.0 {
            best = (count, trial.values.clone());
        } else if count > violated.len() && !trial.one_in(3) {
            trial.values = before;
        }
    }
    trial.values = best.1;
    if best.0 == 0 {
        Finding::Solved
    } else {
        Finding::Open
    }
}

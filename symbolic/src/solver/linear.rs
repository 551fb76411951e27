//! Linear equations modulo 2^n, by Gaussian elimination.
//!
//! Each summand that is not linear is taken for an unknown of its own, which only widens the problem.

use super::trial::Trial;
use super::{Finding, guess};
use crate::term::{Linear, Op, Term, inverse};

const ATOMS: usize = 64;
const EQUATIONS: usize = 64;

/// An equation `sum == 0`, solved for `atom`.
struct Pivot {
    sum: Linear,
    atom: Term,
    /// The atom's coefficient is `2^twos` times an odd number, and no other has fewer twos.
    twos: u32,
}

impl Pivot {
    /// `value` divided by the coefficient, given that it has as many twos.
    fn divide(&self, value: u64) -> u64 {
        (value >> self.twos).wrapping_mul(inverse(self.sum.coefficient(self.atom) >> self.twos))
    }

    fn eliminate_from(&self, other: &mut Linear) {
        let coefficient = other.coefficient(self.atom);
        if coefficient != 0 && coefficient.trailing_zeros() >= self.twos {
            other.add_scaled(&self.sum, self.divide(coefficient).wrapping_neg());
        }
    }
}

pub(super) fn solve(trial: &mut Trial) -> Finding {
    let differences = |wanted| -> Vec<Linear> {
        let comparisons = trial.comparisons().into_iter().rev();
        let equations =
            comparisons.filter(|comparison| comparison.op == Op::Eq && comparison.wanted == wanted);
        let parts = equations
            .take(EQUATIONS)
            .map(|eq| [(trial.term(eq.left), 1), (trial.term(eq.right), u64::MAX)]);
        parts
            .map(|parts| Linear::of(trial.terms, &parts, ATOMS))
            .collect()
    };
    let (equations, mut unequal) = (differences(true), differences(false));
    trial.work += 50 * (equations.len() + unequal.len()) as u64;
    let Some(pivots) = eliminate(trial, equations) else {
        return Finding::Refuted;
    };
    for sum in &mut unequal {
        pivots.iter().for_each(|pivot| pivot.eliminate_from(sum));
        if sum.atoms.is_empty() && sum.constant == 0 {
            return Finding::Refuted;
        }
    }
    let values = substitute_back(trial, &pivots);
    guess::try_values(trial, values.into_iter())
}

fn slot(trial: &Trial, atom: Term) -> usize {
    trial
        .tape
        .position(atom)
        .expect("a summand is part of its sum")
}

/// Brings the equations into triangular form, or fails if they contradict each other.
fn eliminate(trial: &Trial, mut equations: Vec<Linear>) -> Option<Vec<Pivot>> {
    let mut pivots = Vec::new();
    loop {
        let entries = equations
            .iter()
            .enumerate()
            .flat_map(|(row, sum)| sum.atoms.iter().map(move |entry| (row, *entry)));
        let best = entries.min_by_key(|&(_, (atom, coefficient))| {
            let slot = slot(trial, atom);
            let freedom = trial.tape.slots[slot].facts.possible.count_zeros();
            (coefficient.trailing_zeros(), !trial.is_free(slot), freedom)
        });
        let Some((row, (atom, coefficient))) = best else {
            return equations
                .iter()
                .all(|sum| sum.constant == 0)
                .then_some(pivots);
        };
        let pivot = Pivot {
            sum: equations.swap_remove(row),
            atom,
            twos: coefficient.trailing_zeros(),
        };
        if pivot.sum.constant.trailing_zeros() < pivot.twos {
            return None;
        }
        equations
            .iter_mut()
            .for_each(|sum| pivot.eliminate_from(sum));
        pivots.push(pivot);
    }
}

/// Values for the pivots, with the other atoms as they are.
fn substitute_back(trial: &Trial, pivots: &[Pivot]) -> Vec<(usize, u64)> {
    let mut values = trial.values.clone();
    let solve = |pivot: &Pivot| {
        let others = pivot.sum.atoms.iter().filter(|entry| entry.0 != pivot.atom);
        let rest = others.fold(pivot.sum.constant, |total, &(atom, coefficient)| {
            total.wrapping_add(values[slot(trial, atom)].wrapping_mul(coefficient))
        });
        let (slot, spare) = (slot(trial, pivot.atom), pivot.twos as u8);
        values[slot] =
            pivot.divide(rest.wrapping_neg()) & crate::term::mask(pivot.sum.width - spare);
        (slot, values[slot])
    };
    pivots.iter().rev().map(solve).collect()
}

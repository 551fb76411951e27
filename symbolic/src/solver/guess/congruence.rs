//! Several remainders of one number, by the Chinese remainder theorem.

use std::collections::BTreeMap;

use crate::solver::Finding;
use crate::solver::trial::{Comparison, Trial};
use crate::term::{Op, inverse, mask, signed};

/// The numbers that leave `remainder` when divided by `modulus`.
#[derive(Clone, Copy)]
struct Class {
    remainder: i128,
    modulus: i128,
}

impl Class {
    fn meet(self, other: Class) -> Option<Class> {
        let (divisor, factor) = bezout(self.modulus, other.modulus);
        let (gap, period) = (other.remainder - self.remainder, other.modulus / divisor);
        let modulus = self.modulus.checked_mul(period)?;
        let steps = (gap / divisor % period)
            .checked_mul(factor % period)?
            .rem_euclid(period);
        let remainder = (self.remainder + steps * self.modulus).rem_euclid(modulus);
        (gap % divisor == 0).then_some(Class { remainder, modulus })
    }
}

/// The greatest common divisor, and the factor of `a` in a sum that gives it.
fn bezout(a: i128, b: i128) -> (i128, i128) {
    let (mut old, mut new) = ((a, 1), (b, 0));
    while new.0 != 0 {
        let quotient = old.0 / new.0;
        (old, new) = (new, (old.0 - quotient * new.0, old.1 - quotient * new.1));
    }
    old
}

pub(super) fn solve(trial: &mut Trial) -> Finding {
    let mut classes: BTreeMap<usize, Vec<Class>> = BTreeMap::new();
    for comparison in trial.comparisons() {
        if let Some((slot, class)) =
            remainder(trial, comparison).or_else(|| divisibility(trial, comparison))
        {
            classes.entry(slot).or_default().push(class);
        }
    }
    classes.retain(|_, classes| classes.len() > 1);
    let met = |(slot, classes): (usize, Vec<Class>)| {
        Some((
            slot,
            classes[1..]
                .iter()
                .try_fold(classes[0], |all, &class| all.meet(class))?,
        ))
    };
    let classes: Vec<(usize, Class)> = classes.into_iter().filter_map(met).collect();
    let multiples = [0, -1, 1, 2, 3].into_iter().filter(|_| !classes.is_empty());
    let mut findings = multiples.map(|multiple| {
        let member = |class: Class| {
            class
                .remainder
                .wrapping_add(class.modulus.wrapping_mul(multiple)) as u64
        };
        super::try_values(
            trial,
            classes.iter().map(|&(slot, class)| (slot, member(class))),
        )
    });
    findings
        .find(|&finding| finding == Finding::Solved)
        .unwrap_or(Finding::Open)
}

/// `x % modulus == remainder`.
fn remainder(trial: &Trial, comparison: Comparison) -> Option<(usize, Class)> {
    let slot = &trial.tape.slots[comparison.left];
    let [x, divisor, _] = slot.args;
    let (value, divisor) = (trial.values[comparison.right], trial.values[divisor]);
    let (remainder, modulus) = match slot.op {
        _ if comparison.op != Op::Eq
            || !comparison.wanted
            || !trial.is_constant(comparison.right) =>
        {
            return None;
        }
        Op::URem => (value.into(), divisor.into()),
        Op::SRem => (
            signed(value, slot.from).into(),
            signed(divisor, slot.from).unsigned_abs().into(),
        ),
        Op::Extract(0) => (value.into(), 1 << slot.term.width()),
        _ => return None,
    };
    (modulus > 0).then_some((x, Class { remainder, modulus }))
}

/// `x × inverse(d) + c <= limit`, perhaps rotated, which is how an optimiser tests a remainder by `d`.
fn divisibility(trial: &Trial, comparison: Comparison) -> Option<(usize, Class)> {
    let Comparison {
        op,
        left,
        right,
        wanted,
    } = comparison;
    let (small, limit) = if wanted { (left, right) } else { (right, left) };
    (op == Op::Ult && trial.is_constant(limit)).then_some(())?;
    let (product, twos) = match (trial.tape.slots[small].op, trial.tape.slots[small].args) {
        (Op::Concat, [high, low, _]) if matches!(trial.tape.slots[low].op, Op::Extract(_)) => {
            (trial.tape.slots[low].args[0], trial.term(high).width())
        }
        _ => (small, 0),
    };
    let sum = trial.terms.linear(trial.term(product));
    let [(x, factor)] = sum.atoms[..] else {
        return None;
    };
    let odd = (factor % 2 == 1).then(|| inverse(factor) & mask(sum.width))?;
    let remainder = signed(sum.constant.wrapping_mul(odd).wrapping_neg(), sum.width);
    let class = Class {
        remainder: remainder.into(),
        modulus: i128::from(odd) << twos,
    };
    (class.modulus > 1).then_some((trial.tape.position(x)?, class))
}

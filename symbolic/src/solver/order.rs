//! Conditions of the forms `a < b`, `a <= b` and `a == b`, decided by longest paths.
//!
//! Each operand is taken for an unknown of its own, which only widens the problem.

use super::trial::{Comparison, Trial};
use super::{Finding, guess};
use crate::term::{Op, signed};

/// Bounds the cost of one search for longest paths.
const MAX_RELAXATIONS: usize = 20_000_000;

/// `from + gap <= to`, between positions in a list of operands.
type Edge = (usize, usize, i128);

pub(super) fn solve(trial: &mut Trial) -> Finding {
    let comparisons = trial.comparisons();
    let mut orders = vec![Op::Slt, Op::Ult];
    orders.retain(|&order| comparisons.iter().any(|comparison| comparison.op == order));
    let findings = orders
        .into_iter()
        .map(|order| solve_order(trial, &comparisons, order));
    findings
        .into_iter()
        .find(|&finding| finding != Finding::Open)
        .unwrap_or(Finding::Open)
}

fn solve_order(trial: &mut Trial, comparisons: &[Comparison], order: Op) -> Finding {
    let relevant = || {
        comparisons
            .iter()
            .filter(|comparison| comparison.op == order || comparison.op == Op::Eq)
    };
    let mut operands: Vec<usize> = relevant()
        .flat_map(|comparison| [comparison.left, comparison.right])
        .collect();
    operands.sort_unstable();
    operands.dedup();
    let position = |slot| operands.partition_point(|&other| other < slot);
    let (mut edges, mut unequal) = (Vec::new(), Vec::new());
    for comparison in relevant() {
        let (a, b) = (position(comparison.left), position(comparison.right));
        match (comparison.op == order, comparison.wanted) {
            (true, true) => edges.push((a, b, 1)),
            (true, false) => edges.push((b, a, 0)),
            (false, true) => edges.extend([(a, b, 0), (b, a, 0)]),
            (false, false) => unequal.push((a, b)),
        }
    }
    if operands.len() * edges.len() > MAX_RELAXATIONS {
        return Finding::Open;
    }
    let (mut lows, highs): (Vec<i128>, Vec<i128>) = operands
        .iter()
        .map(|&slot| bounds(trial, slot, order))
        .unzip();
    if !raise(&mut lows, &edges, &mut trial.work)
        || lows.iter().zip(&highs).any(|(low, high)| low > high)
    {
        return Finding::Refuted;
    }
    let mut negated_highs: Vec<i128> = highs.iter().map(|high| -high).collect();
    let reversed: Vec<Edge> = edges
        .iter()
        .map(|&(from, to, gap)| (to, from, gap))
        .collect();
    raise(&mut negated_highs, &reversed, &mut trial.work);

    let start = |(index, &slot): (usize, &usize)| {
        number(trial, slot, order)
            .max(lows[index])
            .min(-negated_highs[index])
    };
    let mut values: Vec<i128> = operands.iter().enumerate().map(start).collect();
    raise(&mut values, &edges, &mut trial.work);
    if let Some(&(a, b)) = unequal.iter().find(|&&(a, b)| values[a] == values[b]) {
        edges.push((a, b, 1));
        raise(&mut values, &edges, &mut trial.work);
    }
    guess::try_values(
        trial,
        operands
            .iter()
            .zip(values)
            .map(|(&slot, value)| (slot, value as u64)),
    )
}

fn number(trial: &Trial, slot: usize, order: Op) -> i128 {
    let value = trial.values[slot];
    if order == Op::Slt {
        signed(value, trial.term(slot).width()).into()
    } else {
        value.into()
    }
}

fn bounds(trial: &Trial, slot: usize, order: Op) -> (i128, i128) {
    let facts = trial.tape.slots[slot].facts;
    let (low, high) = facts.signed_range(trial.term(slot).width());
    if order == Op::Slt {
        (low.into(), high.into())
    } else {
        (facts.low.into(), facts.high.into())
    }
}

/// Raises `values` as little as the edges demand. Fails only if they go round in a rising circle.
fn raise(values: &mut [i128], edges: &[Edge], work: &mut u64) -> bool {
    (0..=values.len()).any(|_| {
        *work += edges.len() as u64 / 4;
        let mut settled = true;
        for &(from, to, gap) in edges {
            if values[to] < values[from] + gap {
                values[to] = values[from] + gap;
                settled = false;
            }
        }
        settled
    })
}

//! Finds where a comparison's operands cross as one input changes, whatever lies between them.

use std::cmp::Ordering;

use super::invert::steer;
use super::word::Word;
use crate::solver::trial::Trial;
use crate::term::{FloatOp, Format, Op, signed};

/// Running a shorter one takes too little time to be worth a look at the clock.
const LONG_TAPE: usize = 1000;

/// Moves one input of the violated `root` to where its comparison changes sides.
pub(super) fn repair(trial: &mut Trial, root: usize) {
    let Some(comparison) = violated_comparison(trial, root) else {
        return;
    };
    let Some(word) = input_of(trial, comparison) else {
        return;
    };
    let goal = trial.values[comparison] ^ 1;
    let start = word.reorder(trial.values[word.slot] as i64);
    let probe = |trial: &mut Trial, position: i64| {
        (trial.tape.slots.len() < LONG_TAPE || !trial.is_late()).then_some(())?;
        steer(trial, word.slot, word.reorder(position) as u64);
        trial.run();
        side(trial, comparison)
    };
    let home = side(trial, comparison);
    let crossing = (0..24).find_map(|_| {
        let position = word.any_position(trial, start);
        let side = probe(trial, position);
        (side.is_some() && side != home).then_some(position)
    });
    let Some(mut far) = crossing else { return };
    if trial.holds() || home.is_none() {
        return;
    }
    let mut near = start;
    while near.abs_diff(far) > 1 {
        let middle = near.midpoint(far);
        *(if probe(trial, middle) == home {
            &mut near
        } else {
            &mut far
        }) = middle;
        if trial.holds() {
            return;
        }
    }
    probe(trial, far);
    if trial.values[comparison] != goal {
        probe(trial, near);
    }
}

/// How the comparison's operands are ordered. Unordered floats have no side.
fn side(trial: &Trial, comparison: usize) -> Option<Ordering> {
    let slot = &trial.tape.slots[comparison];
    let (a, b) = (trial.values[slot.args[0]], trial.values[slot.args[1]]);
    match slot.op {
        Op::Float(_) => Format::of(slot.from)
            .decode(a)
            .partial_cmp(&Format::of(slot.from).decode(b)),
        Op::Ult => Some(a.cmp(&b)),
        _ => Some(signed(a, slot.from).cmp(&signed(b, slot.from))),
    }
}

/// A comparison under `root` whose change could change it.
fn violated_comparison(trial: &mut Trial, mut slot: usize) -> Option<usize> {
    loop {
        let (op, [a, b, _]) = (trial.tape.slots[slot].op, trial.tape.slots[slot].args);
        slot = match op {
            _ if op.is_comparison() => return Some(slot),
            Op::Not => a,
            Op::And if trial.values[a] != trial.values[b] => [a, b][trial.values[a] as usize],
            Op::And | Op::Xor | Op::Ite => [a, b][trial.below(2)],
            _ => return None,
        };
    }
}

/// One of the inputs of `slot`, at random.
fn input_of(trial: &mut Trial, mut slot: usize) -> Option<Word> {
    let mut is_float = false;
    loop {
        let (op, args) = (trial.tape.slots[slot].op, trial.tape.slots[slot].args);
        let is_extension = op == Op::SignExtend || (op == Op::Concat && trial.is_constant(args[0]));
        if trial.is_free(slot) && !is_extension {
            let width = trial.term(slot).width();
            return Some(Word {
                slot,
                width,
                is_float: is_float && matches!(width, 32 | 64),
            });
        }
        if let Op::Float(op) = op {
            is_float = op != FloatOp::FromSigned;
        }
        let operands: Vec<usize> = args
            .into_iter()
            .filter(|&arg| !trial.is_constant(arg))
            .collect();
        slot = *operands.get(trial.below(operands.len().max(1)))?;
    }
}

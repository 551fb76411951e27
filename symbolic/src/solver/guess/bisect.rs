//! Finds where a comparison's operands cross as one input changes, whatever lies between them.

use std::cmp::Ordering;

use super::invert::steer;
use crate::solver::trial::Trial;
use crate::term::{FloatOp, Format, Op, mask, signed};

/// A number in the problem's input: a variable, or several side by side.
#[derive(Clone, Copy)]
struct Word {
    slot: usize,
    width: u8,
    is_float: bool,
}

impl Word {
    /// The bits at this position in the order of values. Applied to bits, it gives their position.
    fn reorder(self, position: i64) -> i64 {
        let position = signed(position as u64, self.width);
        if self.is_float && position < 0 {
            position ^ mask(self.width - 1) as i64
        } else {
            position
        }
    }

    fn any_position(self, trial: &mut Trial, near: i64) -> i64 {
        let magnitude =
            (trial.random() & mask(1 + trial.below(usize::from(self.width)) as u8)) as i64;
        let offset = if trial.one_in(2) {
            magnitude
        } else {
            magnitude.wrapping_neg()
        };
        match (trial.one_in(2), self.is_float) {
            (true, _) => signed(near.wrapping_add(offset) as u64, self.width),
            (false, true) => self.reorder(Format::of(self.width).encode(any_float(trial)) as i64),
            (false, false) => signed(offset as u64, self.width),
        }
    }
}

/// A float of either sign, mostly of everyday size.
fn any_float(trial: &mut Trial) -> f64 {
    let spread = [4, 12, 40, 300][trial.below(4)];
    let exponent = trial.below(2 * spread) as f64 - spread as f64;
    (trial.random() as i64 as f64 / i64::MAX as f64) * exponent.exp2()
}

/// An argument on `side` for which the library function at `slot` comes near to `wanted`.
pub(super) fn argument(trial: &mut Trial, slot: usize, side: usize, wanted: u64) -> u64 {
    let (op, width) = (trial.tape.slots[slot].op, trial.term(slot).width());
    let (format, operands) = (
        Format::of(width),
        trial.tape.slots[slot].args.map(|arg| trial.values[arg]),
    );
    let word = Word {
        slot,
        width,
        is_float: true,
    };
    let compare = |position: i64| {
        let mut operands = operands;
        operands[side] = word.reorder(position) as u64 & mask(width);
        format
            .decode(op.apply(operands, width, width))
            .partial_cmp(&format.decode(wanted))
    };
    let mut samples = [0; 12].map(|_| word.reorder(format.encode(any_float(trial)) as i64));
    samples[0] = word.reorder(operands[side] as i64);
    let find = |order| {
        samples
            .into_iter()
            .find(|&position| compare(position) == Some(order))
    };
    let (Some(mut below), Some(mut above)) = (find(Ordering::Less), find(Ordering::Greater)) else {
        return word.reorder(samples[1]) as u64;
    };
    trial.work += 200;
    while below.abs_diff(above) > 1 {
        let middle = below.midpoint(above);
        *(if compare(middle) == Some(Ordering::Less) {
            &mut below
        } else {
            &mut above
        }) = middle;
    }
    word.reorder(above) as u64
}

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

//! The values of a number in their order, so that a range of them can be halved.

use std::cmp::Ordering;

use crate::solver::trial::Trial;
use crate::term::{Format, mask, signed};

/// A number in the problem's input: a variable, or several side by side.
#[derive(Clone, Copy)]
pub(super) struct Word {
    pub slot: usize,
    pub width: u8,
    pub is_float: bool,
}

impl Word {
    /// The bits at this position in the order of values. Applied to bits, it gives their position.
    pub(super) fn reorder(self, position: i64) -> i64 {
        let position = signed(position as u64, self.width);
        if self.is_float && position < 0 {
            position ^ mask(self.width - 1) as i64
        } else {
            position
        }
    }

    pub(super) fn any_position(self, trial: &mut Trial, near: i64) -> i64 {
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

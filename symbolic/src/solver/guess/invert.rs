//! Pushes a wanted value down a term to its variables, undoing one operation at a time.

use crate::solver::trial::Trial;
use crate::term::{FloatOp, Format, Op, inverse, mask, signed};

/// Changes variables so that `slot` may come to have the value `wanted`.
pub(super) fn steer(trial: &mut Trial, slot: usize, wanted: u64) {
    let mut pending = vec![(slot, wanted)];
    let mut fuel = 4 * trial.tape.slots.len();
    while let Some((slot, wanted)) = pending.pop().filter(|_| fuel > 0) {
        fuel -= 1;
        trial.work += 2;
        let wanted = wanted & mask(trial.term(slot).width());
        if trial.values[slot] != wanted && !trial.is_constant(slot) {
            undo(trial, slot, wanted, &mut pending);
            trial.values[slot] = wanted;
        }
    }
}

/// Queues values for the operands of `slot` that would give it the value `wanted`.
fn undo(trial: &mut Trial, slot: usize, wanted: u64, pending: &mut Vec<(usize, u64)>) {
    let (op, [a, b, c]) = (trial.tape.slots[slot].op, trial.tape.slots[slot].args);
    let facts = |arg: usize| trial.tape.slots[arg].facts;
    let (possible_a, possible_b) = (facts(a).possible, facts(b).possible);
    let (x, y) = (trial.values[a], trial.values[b]);
    match op {
        Op::Variable => {}
        Op::Not => pending.push((a, !wanted)),
        Op::SignExtend => pending.push((a, wanted)),
        Op::Concat => pending.extend([(a, wanted >> trial.term(b).width()), (b, wanted)]),
        Op::Extract(low) => {
            let field = mask(trial.term(slot).width()) << low;
            pending.push((a, x & !field | wanted << low));
        }
        Op::Or | Op::Xor | Op::Add
            if possible_a & possible_b == 0 && wanted & !(possible_a | possible_b) == 0 =>
        {
            pending.extend([(a, wanted & possible_a), (b, wanted & possible_b)]);
        }
        Op::And if wanted & !(x & y) != 0 && (x & y) & !wanted == 0 => {
            pending.extend([(a, x | wanted), (b, y | wanted)])
        }
        Op::Ite => {
            let (taken, other) = if x == 1 { (b, c) } else { (c, b) };
            let (taken_can, other_can) = (facts(taken).admits(wanted), facts(other).admits(wanted));
            if taken_can && !(other_can && trial.one_in(3)) {
                pending.push((taken, wanted));
            } else {
                pending.extend([(a, x ^ 1), (other, wanted)]);
            }
        }
        Op::Lookup(_) => pending.extend(index_of(trial, slot, wanted).map(|index| (a, index))),
        _ => {
            let first =
                usize::from(trial.is_constant(a) || (!trial.is_constant(b) && trial.one_in(2)));
            let mut choices = Vec::new();
            for side in [first, 1 - first] {
                let arg = [a, b][side];
                if !trial.is_constant(arg) {
                    let value = operand(trial, slot, side, wanted) & mask(trial.term(arg).width());
                    choices.push((arg, value));
                }
            }
            let admitted = choices
                .iter()
                .find(|&&(arg, value)| trial.tape.slots[arg].facts.admits(value));
            let chosen = admitted
                .copied()
                .unwrap_or_else(|| (choices[0].0, within_facts(trial, choices[0].0)));
            pending.push(chosen);
        }
    }
}

fn within_facts(trial: &mut Trial, slot: usize) -> u64 {
    let facts = trial.tape.slots[slot].facts;
    let value = facts.low + trial.random() % (facts.high - facts.low).saturating_add(1);
    value & facts.possible | facts.certain
}

/// The index of the entry nearest to `wanted`, one of several at random.
fn index_of(trial: &mut Trial, slot: usize, wanted: u64) -> Option<u64> {
    let table = trial.tape.slots[slot].table.clone()?;
    let start = trial.below(table.len());
    trial.work += table.len() as u64 / 8;
    let indices = (start..table.len()).chain(0..start);
    indices
        .min_by_key(|&index| (table[index] ^ wanted).count_ones())
        .map(|index| index as u64)
}

/// Mostly 0 or small, at times huge.
fn step(trial: &mut Trial, width: u8) -> u64 {
    match trial.below(4) {
        0 | 1 => 0,
        2 => trial.random() & 15,
        _ => trial.random() & mask(trial.below(width.into()) as u8),
    }
}

/// A value for the operand on `side` that gives `slot` the value `wanted`, or comes near.
fn operand(trial: &mut Trial, slot: usize, side: usize, wanted: u64) -> u64 {
    let (op, args, width) = (
        trial.tape.slots[slot].op,
        trial.tape.slots[slot].args,
        trial.tape.slots[slot].from,
    );
    let (own, other) = (trial.values[args[side]], trial.values[args[1 - side]]);
    let (all, noise) = (mask(width), trial.random());
    let int = |value| signed(value, width);
    match (op, side) {
        // Under a mask that takes a float's absolute value, either sign will do.
        (Op::And, _) if other == all / 2 && noise % 2 == 0 => !own & !other | wanted,
        (Op::And, _) => own & !other | wanted,
        (Op::Or, _) => own & other & wanted | wanted & !other,
        (Op::Xor, _) => wanted ^ other,
        (Op::Add, _) => wanted.wrapping_sub(other),
        (Op::Mul, _) if other == 0 => noise & 15,
        (Op::Mul, _)
            if other % 2 == 0 && int(wanted).wrapping_rem(int(other)) == 0 && noise % 4 != 0 =>
        {
            int(wanted).wrapping_div(int(other)) as u64
        }
        (Op::Mul, _) => {
            let twos = other.trailing_zeros();
            let low = (wanted >> twos).wrapping_mul(inverse(other >> twos));
            low & all >> twos | own & !(all >> twos)
        }
        (Op::MulHighUnsigned, _) if other != 0 => {
            (u128::from(wanted) << width).div_ceil(other.into()) as u64
        }
        (Op::UDiv, 0) if other != 0 => wanted.wrapping_mul(other).wrapping_add(own % other),
        (Op::SDiv, 0) if other != 0 => {
            let remainder = int(own).wrapping_rem(int(other)).wrapping_abs();
            let product = int(wanted).wrapping_mul(int(other));
            product.wrapping_add(remainder.wrapping_mul(product.signum() | 1)) as u64
        }
        (Op::UDiv, 1) if wanted != 0 => other / wanted,
        (Op::SDiv, 1) if wanted != 0 => int(other).wrapping_div(int(wanted)) as u64,
        (Op::URem, 0) if other != 0 => (own / other)
            .wrapping_add(step(trial, width))
            .wrapping_mul(other)
            .wrapping_add(wanted),
        (Op::SRem, 0) if other != 0 => {
            let quotient = (int(own).unsigned_abs() / int(other).unsigned_abs())
                .wrapping_add(step(trial, width));
            let multiple = quotient.wrapping_mul(int(other).unsigned_abs());
            wanted.wrapping_add(if int(wanted) < 0 {
                multiple.wrapping_neg()
            } else {
                multiple
            })
        }
        (Op::URem | Op::SRem, 1) => other.wrapping_sub(wanted),
        (Op::Shl, 0) if other < width.into() => wanted >> other | own & !(all >> other),
        (Op::LShr | Op::AShr, 0) if other < width.into() => {
            wanted << other | own & mask(other as u8)
        }
        (Op::Shl | Op::LShr | Op::AShr, 1) => {
            let fitting = (0..width.into())
                .find(|&count| op.apply([other, count, 0], width, width) == wanted);
            fitting.unwrap_or(noise % u64::from(width))
        }
        (Op::Eq, _) if wanted == 1 => other,
        (Op::Eq, _) if noise % 2 == 0 => own ^ 1 << trial.below(width.into()),
        (Op::Eq, _) => other.wrapping_add(1 + step(trial, width)),
        (Op::Ult | Op::Slt, _) => {
            let bias = if op == Op::Slt { all / 2 + 1 } else { 0 };
            let (bound, distance) = (other ^ bias, step(trial, width) + wanted);
            let goes_below = (side == 0) == (wanted == 1);
            bias ^ if goes_below {
                bound.saturating_sub(distance)
            } else {
                bound.saturating_add(distance).min(all)
            }
        }
        (Op::Float(op), _) => float_operand(trial, slot, op, side, wanted),
        _ => noise,
    }
}

fn float_operand(trial: &mut Trial, slot: usize, op: FloatOp, side: usize, wanted: u64) -> u64 {
    let (args, width) = (trial.tape.slots[slot].args, trial.term(slot).width());
    let format = Format::of(trial.tape.slots[slot].from);
    let (other, goal) = (
        format.decode(trial.values[args[1 - side]]),
        Format::of(width).decode(wanted),
    );
    let ulps = |bits: u64, count: i64| {
        bits.wrapping_add_signed(if bits & format.sign() == 0 {
            count
        } else {
            -count
        })
    };
    let exact = match (op, side) {
        (FloatOp::Eq, _) if wanted == 1 => {
            return format.encode(if other.is_nan() { 1.0 } else { other });
        }
        (FloatOp::Eq | FloatOp::Lt | FloatOp::Le, _)
            if wanted == 0 && (args[0] == args[1] || trial.one_in(16)) =>
        {
            return format.default_nan();
        }
        (FloatOp::Eq | FloatOp::Lt | FloatOp::Le, _) => {
            let direction = if (side == 0) == (wanted == 1) {
                -1.0
            } else {
                1.0
            };
            let bound = if other.is_nan() { 0.0 } else { other };
            return match trial.below(4) {
                0 if (op == FloatOp::Le) == (wanted == 1) => format.encode(bound),
                0 | 1 => format.encode(bound + direction),
                2 if bound != 0.0 => ulps(
                    format.encode(bound),
                    direction as i64 * (1 + step(trial, 16) as i64),
                ),
                _ => format.encode(bound + direction * (trial.below(80) as f64 - 60.0).exp2()),
            };
        }
        (FloatOp::Add, _) => goal - other,
        (FloatOp::Sub, 0) => goal + other,
        (FloatOp::Sub, _) => other - goal,
        (FloatOp::Mul, _) if args[0] == args[1] => {
            goal.sqrt() * if trial.one_in(2) { 1.0 } else { -1.0 }
        }
        (FloatOp::Mul, _) if other != 0.0 => goal / other,
        (FloatOp::Div, 0) => goal * other,
        (FloatOp::Div, _) => other / goal,
        (FloatOp::Sqrt, _) => goal * goal,
        (FloatOp::Convert, _) => goal,
        (FloatOp::FromSigned, _) => {
            return (goal as i64).wrapping_add(trial.below(3) as i64 - 1) as u64;
        }
        (FloatOp::ToSigned, _) => {
            signed(wanted, width) as f64 + 0.5f64.copysign(signed(wanted, width) as f64)
        }
        _ => return super::word::argument(trial, slot, side, wanted),
    };
    ulps(
        format.encode(exact),
        [0, 0, 0, 0, 1, -1, 2, -2][trial.below(8)],
    )
}

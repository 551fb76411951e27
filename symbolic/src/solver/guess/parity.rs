//! An equation whose sides change by exclusive or with each input bit, as a CRC does.
//!
//! The effect of each bit is measured by flipping it, and Gaussian elimination over GF(2) picks the
//! bits whose effects add up to the difference.

use crate::solver::trial::Trial;
use crate::solver::{Effort, Finding};
use crate::term::Op;

/// The most input bits that are kept as candidates: one for each bit of a difference.
const BASIS: usize = 64;

pub(super) fn solve(trial: &mut Trial, effort: Effort) -> Finding {
    let mixes = trial.tape.slots.iter().any(|slot| slot.op == Op::Xor);
    let mut violated = trial.violated().filter_map(|root| trial.comparison(root));
    let Some(equation) =
        violated.find(|comparison| mixes && comparison.op == Op::Eq && comparison.wanted)
    else {
        return Finding::Open;
    };
    drop(violated);
    let difference = |trial: &Trial| trial.values[equation.left] ^ trial.values[equation.right];
    let (start, goal, violations) = (
        trial.values.clone(),
        difference(trial),
        trial.violated().count(),
    );
    let variables = trial.tape.variables.iter().rev();
    let bits: Vec<(usize, u8)> = variables
        .flat_map(|&slot| (0..trial.term(slot).width()).map(move |bit| (slot, bit)))
        .collect();
    let end = trial.work + effort.operations();

    // Each row is an effect, and the set of `chosen` bits that has it.
    let mut rows: Vec<(u64, u64)> = Vec::new();
    let mut chosen: Vec<(usize, u8)> = Vec::new();
    let reduce = |rows: &[(u64, u64)], effect| {
        rows.iter().fold((effect, 0), |(effect, set), row| {
            if effect ^ row.0 < effect {
                (effect ^ row.0, set ^ row.1)
            } else {
                (effect, set)
            }
        })
    };
    for (slot, bit) in bits {
        if trial.work > end || chosen.len() == BASIS || reduce(&rows, goal).0 == 0 {
            break;
        }
        trial.values[slot] ^= 1 << bit;
        trial.run();
        trial.values[slot] ^= 1 << bit;
        let (effect, set) = reduce(&rows, difference(trial) ^ goal);
        if effect != 0 && trial.violated().count() <= violations {
            rows.push((effect, set | 1 << chosen.len()));
            chosen.push((slot, bit));
        }
    }
    let set = reduce(&rows, goal).1;
    for (index, (slot, bit)) in chosen.into_iter().enumerate() {
        trial.values[slot] ^= (set >> index & 1) << bit;
    }
    let finding = trial.verdict();
    if finding == Finding::Open {
        trial.values = start;
    }
    finding
}

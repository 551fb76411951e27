//! Bit-blasting: the problem becomes a circuit, which a SAT solver decides.

mod circuit;
mod float;
mod search;
mod word;

use crate::Deadline;

use circuit::{Bit, Circuit};
use search::Outcome;
use word::Word;

use super::trial::Trial;
use super::{Effort, Finding};
use crate::term::{FloatOp, Op, Slot, Tape};

/// Whether an operation takes a large circuit that is hard to reason about.
pub(super) fn is_costly(tape: &Tape, slot: &Slot) -> bool {
    match slot.op {
        Op::Mul => tape.slots[slot.args[1]].op != Op::Constant,
        Op::MulHighUnsigned | Op::MulHighSigned | Op::UDiv | Op::URem | Op::SDiv | Op::SRem => true,
        Op::Float(_) => !slot.op.is_comparison(),
        _ => false,
    }
}

/// Tries first with the results of costly operations left free, which often suffices for a refutation.
pub(super) fn solve(trial: &mut Trial, effort: Effort, deadline: &Deadline) -> Finding {
    if trial
        .tape
        .slots
        .iter()
        .any(|slot| is_costly(&trial.tape, slot))
    {
        let finding = decide(trial, effort.min(Effort::Normal), deadline, false);
        if finding != Finding::Open {
            return finding;
        }
    }
    decide(trial, effort, deadline, true)
}

pub(super) fn decide(
    trial: &mut Trial,
    effort: Effort,
    deadline: &Deadline,
    is_exact: bool,
) -> Finding {
    let mut circuit = Circuit::new();
    let mut words: Vec<Word> = Vec::with_capacity(trial.tape.slots.len());
    let mut required = Vec::new();
    for (slot, &value) in trial.tape.slots.iter().zip(&trial.values) {
        let exact = (is_exact || !is_costly(&trial.tape, slot))
            .then(|| blast(&mut circuit, slot, &words))
            .flatten();
        let word = exact.unwrap_or_else(|| free_word(&mut circuit, slot, value, &mut required));
        words.push(with_known_bits(word, slot));
        if circuit.size() > effort.gates()
            || (words.len().is_multiple_of(64) && deadline.has_passed())
        {
            trial.work += 4 * circuit.size() as u64;
            return Finding::Open;
        }
    }
    required.extend(trial.tape.roots.iter().map(|&root| words[root][0]));
    trial.work += 4 * circuit.size() as u64;
    match search::run(&circuit, &required, effort, deadline, &mut trial.work) {
        Outcome::Unsatisfiable => Finding::Refuted,
        Outcome::Unknown => Finding::Open,
        Outcome::Satisfiable(value) => {
            let before = trial.values.clone();
            for &variable in &trial.tape.variables {
                trial.values[variable] = words[variable]
                    .iter()
                    .rev()
                    .fold(0, |all, &bit| all << 1 | u64::from(value.of(bit)));
            }
            let finding = trial.verdict();
            if finding == Finding::Open {
                trial.values = before;
            }
            finding
        }
    }
}

/// Any value in the slot's range.
fn free_word(circuit: &mut Circuit, slot: &Slot, value: u64, required: &mut Vec<Bit>) -> Word {
    let width = usize::from(slot.term.width());
    let word: Word = (0..width)
        .map(|bit| circuit.input(value >> bit & 1 == 1))
        .collect();
    required.push(!circuit.less(&word::constant(slot.facts.high, width), &word));
    word
}

fn with_known_bits(mut word: Word, slot: &Slot) -> Word {
    for (index, bit) in word.iter_mut().enumerate() {
        if (slot.facts.possible ^ slot.facts.certain) >> index & 1 == 0 {
            *bit = Bit::constant(slot.facts.certain >> index & 1 == 1);
        }
    }
    word
}

/// The circuit for one operation, unless its result is to be left free.
fn blast(circuit: &mut Circuit, slot: &Slot, words: &[Word]) -> Option<Word> {
    let width = usize::from(slot.term.width());
    if let Some(value) = slot.term.value() {
        return Some(word::constant(value, width));
    }
    let [a, b, c] = slot.args.map(|arg| &words[arg][..]);
    Some(match slot.op {
        Op::Constant | Op::Variable | Op::Float(FloatOp::Sqrt | FloatOp::Math(_)) => return None,
        Op::Not => word::inverted(a),
        Op::And => circuit.zip(a, b, Circuit::and),
        Op::Or => circuit.zip(a, b, Circuit::or),
        Op::Xor => circuit.zip(a, b, Circuit::xor),
        Op::Add => circuit.add(a, b),
        Op::Mul => circuit.multiply(a, b),
        Op::MulHighUnsigned | Op::MulHighSigned => {
            let [a, b] = [a, b]
                .map(|factor| word::extended(factor, 2 * width, slot.op == Op::MulHighSigned));
            circuit.multiply(&a, &b)[width..].to_vec()
        }
        Op::UDiv => circuit.divide(a, b).0,
        Op::URem => circuit.divide(a, b).1,
        Op::SDiv => circuit.divide_signed(a, b).0,
        Op::SRem => circuit.divide_signed(a, b).1,
        Op::Shl => circuit.shift_left(a, b),
        Op::LShr => circuit.shift_right(a, b, Bit::FALSE).0,
        Op::AShr => circuit.shift_right(a, b, a[width - 1]).0,
        Op::Extract(low) => a[usize::from(low)..][..width].to_vec(),
        Op::Concat => [b, a].concat(),
        Op::SignExtend => word::extended(a, width, true),
        Op::Eq => vec![circuit.equal(a, b)],
        Op::Ult => vec![circuit.less(a, b)],
        Op::Slt => vec![circuit.less_signed(a, b)],
        Op::Ite => circuit.choose(a[0], b, c),
        Op::Lookup(_) => circuit.lookup(slot.table.as_ref()?, a, width),
        Op::Float(op) => circuit.float(op, a, b, slot.term.width())?,
    })
}

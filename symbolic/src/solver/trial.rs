//! One independent problem, with the values that are being tried for it.

use super::Finding;
use crate::Deadline;
use crate::term::{Model, Op, Tape, Term, Terms};

pub(super) struct Trial<'a> {
    pub terms: &'a Terms,
    pub tape: Tape,
    /// The value of each slot of the tape.
    pub values: Vec<u64>,
    pub work: u64,
    pub deadline: Option<&'a Deadline>,
    random: u64,
}

/// A condition of the problem that is a comparison or its negation. Operands are slots.
#[derive(Clone, Copy)]
pub(super) struct Comparison {
    pub op: Op,
    pub left: usize,
    pub right: usize,
    pub wanted: bool,
}

impl<'a> Trial<'a> {
    pub(super) fn new(terms: &'a Terms, literals: &[Term], hint: &Model) -> Trial<'a> {
        let tape = Tape::new(terms, literals);
        let work = 20 * tape.slots.len() as u64;
        Trial {
            terms,
            values: tape.values(terms, hint),
            tape,
            work,
            deadline: None,
            random: 0,
        }
    }

    pub(super) fn term(&self, slot: usize) -> Term {
        self.tape.slots[slot].term
    }

    pub(super) fn is_constant(&self, slot: usize) -> bool {
        self.tape.slots[slot].op == Op::Constant
    }

    pub(super) fn is_free(&self, slot: usize) -> bool {
        self.tape.slots[slot].is_free
    }

    /// Whether to stop at once. No method may conclude anything from having stopped.
    pub(super) fn is_late(&self) -> bool {
        self.deadline.is_some_and(Deadline::has_passed)
    }

    pub(super) fn comparison(&self, root: usize) -> Option<Comparison> {
        let wanted = self.tape.slots[root].op != Op::Not;
        let slot = &self.tape.slots[if wanted {
            root
        } else {
            self.tape.slots[root].args[0]
        }];
        let [left, right, _] = slot.args;
        slot.op.is_comparison().then_some(Comparison {
            op: slot.op,
            left,
            right,
            wanted,
        })
    }

    pub(super) fn comparisons(&self) -> Vec<Comparison> {
        self.tape
            .roots
            .iter()
            .filter_map(|&root| self.comparison(root))
            .collect()
    }

    /// Recomputes every slot from the variables.
    pub(super) fn run(&mut self) {
        self.work += self.tape.slots.len() as u64 / 2 + 1;
        self.tape.run(&mut self.values);
    }

    pub(super) fn holds(&self) -> bool {
        self.tape.holds(&self.values)
    }

    pub(super) fn violated(&self) -> impl Iterator<Item = usize> {
        self.tape
            .roots
            .iter()
            .copied()
            .filter(|&root| self.values[root] == 0)
    }

    /// Evaluates the variables as they now are.
    pub(super) fn verdict(&mut self) -> Finding {
        self.run();
        if self.holds() {
            Finding::Solved
        } else {
            Finding::Open
        }
    }

    pub(super) fn assignments(&self) -> Vec<(Term, u64)> {
        self.tape
            .variables
            .iter()
            .map(|&slot| (self.term(slot), self.values[slot]))
            .collect()
    }

    /// The next number of SplitMix64. Every trial has the same stream, so that answers repeat.
    pub(super) fn random(&mut self) -> u64 {
        self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.random ^ self.random >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub(super) fn below(&mut self, count: usize) -> usize {
        (self.random() % count as u64) as usize
    }

    pub(super) fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }
}

//! A Boolean circuit in which constants are folded and equal gates are shared.

use rustc_hash::FxHashMap;

/// The output of a gate, perhaps negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Bit(u32);

impl Bit {
    pub(super) const FALSE: Bit = Bit(0);
    pub(super) const TRUE: Bit = Bit(1);

    pub(super) fn constant(value: bool) -> Bit {
        Bit(value.into())
    }

    pub(super) fn is_constant(self) -> bool {
        self.gate() == 0
    }

    pub(super) fn gate(self) -> usize {
        self.0 as usize / 2
    }

    pub(super) fn is_negated(self) -> bool {
        self.0 % 2 == 1
    }

    pub(super) fn negated_if(self, negate: bool) -> Bit {
        Bit(self.0 ^ u32::from(negate))
    }

    fn plain(self) -> Bit {
        Bit(self.0 & !1)
    }
}

impl std::ops::Not for Bit {
    type Output = Bit;

    fn not(self) -> Bit {
        self.negated_if(true)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Gate {
    False,
    Input,
    And(Bit, Bit),
    Xor(Bit, Bit),
    Choice(Bit, Bit, Bit),
    Majority(Bit, Bit, Bit),
}

pub(super) struct Circuit {
    pub gates: Vec<Gate>,
    /// Each gate's output under the values that the search is to start from.
    pub start: Vec<bool>,
    known: FxHashMap<Gate, Bit>,
}

impl Circuit {
    pub(super) fn new() -> Circuit {
        Circuit {
            gates: vec![Gate::False],
            start: vec![false],
            known: FxHashMap::default(),
        }
    }

    pub(super) fn size(&self) -> usize {
        self.gates.len()
    }

    pub(super) fn input(&mut self, start: bool) -> Bit {
        self.push(Gate::Input, start)
    }

    fn push(&mut self, gate: Gate, start: bool) -> Bit {
        self.gates.push(gate);
        self.start.push(start);
        Bit(2 * (self.gates.len() as u32 - 1))
    }

    fn shared(&mut self, gate: Gate) -> Bit {
        if let Some(&bit) = self.known.get(&gate) {
            return bit;
        }
        let value = |bit: Bit| self.start[bit.gate()] != bit.is_negated();
        let start = match gate {
            Gate::False | Gate::Input => false,
            Gate::And(a, b) => value(a) && value(b),
            Gate::Xor(a, b) => value(a) != value(b),
            Gate::Choice(condition, a, b) => value(if value(condition) { a } else { b }),
            Gate::Majority(a, b, c) => value(if value(a) == value(b) { a } else { c }),
        };
        let bit = self.push(gate, start);
        self.known.insert(gate, bit);
        bit
    }

    pub(super) fn and(&mut self, a: Bit, b: Bit) -> Bit {
        match (a.min(b), a.max(b)) {
            (Bit::FALSE, _) => Bit::FALSE,
            (Bit::TRUE, b) => b,
            (a, b) if a == b => a,
            (a, b) if a == !b => Bit::FALSE,
            (a, b) => self.shared(Gate::And(a, b)),
        }
    }

    pub(super) fn or(&mut self, a: Bit, b: Bit) -> Bit {
        !self.and(!a, !b)
    }

    pub(super) fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        let plain = match (a.min(b).plain(), a.max(b).plain()) {
            (Bit::FALSE, b) => b,
            (a, b) if a == b => Bit::FALSE,
            (a, b) => self.shared(Gate::Xor(a, b)),
        };
        plain.negated_if(a.is_negated() != b.is_negated())
    }

    pub(super) fn choice(&mut self, condition: Bit, then: Bit, otherwise: Bit) -> Bit {
        match (condition, then, otherwise) {
            _ if condition.is_negated() => self.choice(!condition, otherwise, then),
            (Bit::FALSE, ..) => otherwise,
            _ if then == otherwise => then,
            _ if then == !otherwise => self.xor(condition, otherwise),
            (_, Bit::TRUE, _) => self.or(condition, otherwise),
            (_, Bit::FALSE, _) => self.and(!condition, otherwise),
            (_, _, Bit::TRUE) => self.or(!condition, then),
            (_, _, Bit::FALSE) => self.and(condition, then),
            _ => self.shared(Gate::Choice(condition, then, otherwise)),
        }
    }

    pub(super) fn majority(&mut self, a: Bit, b: Bit, c: Bit) -> Bit {
        let mut bits = [a, b, c];
        bits.sort_unstable();
        match bits {
            [Bit::FALSE, b, c] => self.and(b, c),
            [Bit::TRUE, b, c] => self.or(b, c),
            [a, b, c] | [c, a, b] if a.gate() == b.gate() => [c, a][usize::from(a == b)],
            [a, b, c] if a.is_negated() => !self.shared(Gate::Majority(!a, !b, !c)),
            [a, b, c] => self.shared(Gate::Majority(a, b, c)),
        }
    }
}

//! Values for variables, and terms compiled to a flat list that evaluates quickly under them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Facts, Op, Term, Terms, op};

/// Values for variables. One that is left out has its sample value.
#[derive(Clone, Debug, Default)]
pub struct Model(FxHashMap<Term, u64>);

impl Model {
    pub fn set(&mut self, variable: Term, value: u64) {
        if !variable.is_constant {
            self.0.insert(variable, value & super::mask(variable.width));
        }
    }

    /// The variables that have been given values.
    pub fn assignments(&self) -> impl Iterator<Item = (Term, u64)> {
        self.0.iter().map(|(&variable, &value)| (variable, value))
    }

    pub fn evaluate(&self, terms: &Terms, term: Term) -> u64 {
        if self.0.is_empty() || term.is_constant || terms.shape(term).0 == Op::Variable {
            return self.variable(terms, term);
        }
        let tape = Tape::new(terms, &[term]);
        terms.charge(2 * tape.slots.len() as u64);
        tape.values(terms, self)[tape.roots[0]]
    }

    fn variable(&self, terms: &Terms, variable: Term) -> u64 {
        self.0
            .get(&variable)
            .copied()
            .unwrap_or_else(|| terms.sample(variable))
    }
}

/// One term of a tape. Its operands are earlier slots.
pub(crate) struct Slot {
    pub term: Term,
    pub op: Op,
    pub args: [usize; 3],
    /// The width of the first operand.
    pub from: u8,
    pub facts: Facts,
    /// Whether it is made of variables alone, so that it can be given any value of theirs.
    pub is_free: bool,
    pub table: Option<Arc<[u64]>>,
}

pub(crate) struct Tape {
    pub slots: Vec<Slot>,
    pub roots: Vec<usize>,
    pub variables: Vec<usize>,
    /// The slots that are neither constants nor variables.
    computed: Vec<usize>,
    positions: FxHashMap<Term, usize>,
}

impl Tape {
    pub(crate) fn new(terms: &Terms, roots: &[Term]) -> Tape {
        let cone = terms.cone(roots);
        let mut tape = Tape {
            slots: Vec::with_capacity(cone.len() + 8),
            roots: Vec::new(),
            variables: Vec::new(),
            computed: Vec::with_capacity(cone.len()),
            positions: FxHashMap::with_capacity_and_hasher(cone.len() + 8, Default::default()),
        };
        tape.place(terms, Term::FALSE);
        for term in cone {
            tape.place(terms, term);
        }
        tape.roots = roots.iter().map(|&root| tape.place(terms, root)).collect();
        tape
    }

    fn place(&mut self, terms: &Terms, term: Term) -> usize {
        if let Some(&position) = self.positions.get(&term) {
            return position;
        }
        let (op, operands) = terms.shape(term);
        let args = operands.map(|arg| {
            if arg == Term::FALSE {
                0
            } else {
                self.place(terms, arg)
            }
        });
        let position = self.slots.len();
        match op {
            Op::Constant => {}
            Op::Variable => self.variables.push(position),
            _ => self.computed.push(position),
        }
        let table = if let Op::Lookup(number) = op {
            Some(terms.table(number))
        } else {
            None
        };
        let is_settable =
            |arg: usize| self.slots[arg].is_free || self.slots[arg].op == Op::Constant;
        let is_free = match op {
            Op::Variable => true,
            Op::Concat => is_settable(args[0]) && is_settable(args[1]),
            Op::Extract(_) | Op::SignExtend => self.slots[args[0]].is_free,
            _ => false,
        };
        self.slots.push(Slot {
            is_free,
            term,
            op,
            args,
            from: operands[0].width,
            facts: terms.facts(term),
            table,
        });
        self.positions.insert(term, position);
        position
    }

    pub(crate) fn position(&self, term: Term) -> Option<usize> {
        self.positions.get(&term).copied()
    }

    /// The value of every slot under `model`.
    pub(crate) fn values(&self, terms: &Terms, model: &Model) -> Vec<u64> {
        let mut values: Vec<u64> = self.slots.iter().map(|slot| slot.term.payload).collect();
        for &variable in &self.variables {
            values[variable] = model.variable(terms, self.slots[variable].term);
        }
        self.run(&mut values);
        values
    }

    /// Recomputes `values` from those of the variables.
    pub(crate) fn run(&self, values: &mut [u64]) {
        for &index in &self.computed {
            let slot = &self.slots[index];
            let [a, b, c] = slot.args;
            values[index] = match &slot.table {
                Some(table) => op::entry(table, values[a]),
                None => slot.op.apply(
                    [values[a], values[b], values[c]],
                    slot.from,
                    slot.term.width,
                ),
            };
        }
    }

    /// Whether every root is true.
    pub(crate) fn holds(&self, values: &[u64]) -> bool {
        self.roots.iter().all(|&root| values[root] == 1)
    }
}

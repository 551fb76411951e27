//! Hash-consed bit-vector and floating-point expressions, simplified as they are built.
//!
//! A condition is a term of width 1, and a float is the term of its bits. No term is wider than
//! 64 bits.

mod bits;
mod compare;
mod division;
mod facts;
mod float;
mod linear;
mod op;
mod substitute;
mod tape;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use facts::Facts;
pub(crate) use float::{FloatOp, Format, MathFunction};
pub(crate) use linear::Linear;
pub(crate) use op::Op;
pub use tape::Model;
pub(crate) use tape::{Slot, Tape};

/// Rewrites that call further rewrites stop at this depth, which bounds the use of the stack.
const REWRITE_DEPTH: u8 = 8;
/// One rewrite may lead to this many, which bounds the cost of building a term.
const MAX_REWRITES: u32 = 256;
/// The cost of a step covers this many. Each further one counts for `REWRITE_WORK`.
const FREE_REWRITES: u32 = 16;
const REWRITE_WORK: u64 = 20;

/// A constant, or a node of one [`Terms`]. Constants need no node, so concrete code allocates nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term {
    is_constant: bool,
    /// The constant's value, or the node's index. A node's operands have lower indices.
    payload: u64,
    width: u8,
}

impl Term {
    pub const FALSE: Term = Term::constant(0, 1);
    pub const TRUE: Term = Term::constant(1, 1);

    /// The low `width` bits of `value`.
    pub const fn constant(value: u64, width: u8) -> Term {
        Term {
            is_constant: true,
            payload: value & mask(width),
            width,
        }
    }

    pub(crate) const fn word(value: u64) -> Term {
        Term::constant(value, 64)
    }

    pub fn width(self) -> u8 {
        self.width
    }

    /// The value, if the term is a constant.
    pub fn value(self) -> Option<u64> {
        self.is_constant.then_some(self.payload)
    }

    /// A constant as wide as this term.
    pub fn like(self, value: u64) -> Term {
        Term::constant(value, self.width)
    }
}

pub(crate) const fn mask(width: u8) -> u64 {
    if width >= 64 {
        u64::MAX
    } else {
        (1 << width) - 1
    }
}

pub(crate) const fn signed(value: u64, width: u8) -> i64 {
    (value << (64 - width)) as i64 >> (64 - width)
}

/// The inverse of an odd number modulo 2^64, by Newton's iteration.
pub fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |guess, _| {
        guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess)))
    })
}

/// An operation and its operands. Operands that it does not take are [`Term::FALSE`].
pub(crate) type Shape = (Op, [Term; 3]);

struct Node {
    shape: Shape,
    facts: Facts,
    /// The value when every variable has the value that it was created with.
    sample: u64,
    /// Whether the value derives from the stack's address.
    from_stack: bool,
}

/// The store of all terms of one analysis. Equal expressions are one term.
#[derive(Default)]
pub struct Terms {
    nodes: RefCell<Vec<Node>>,
    known: RefCell<FxHashMap<(Shape, u8), Term>>,
    tables: RefCell<Vec<Arc<[u64]>>>,
    table_numbers: RefCell<FxHashMap<Arc<[u64]>, u32>>,
    depth: Cell<u8>,
    /// How many rewrites the outermost one has led to.
    rewrites: Cell<u32>,
    work: Cell<u64>,
}

impl Terms {
    /// How many nodes there are, for limits on memory.
    pub fn size(&self) -> usize {
        self.nodes.borrow().len()
    }

    /// The cost of long rewrites and of evaluations, as [`crate::Engine::work`] counts it.
    pub(crate) fn work(&self) -> u64 {
        self.work.get()
    }

    fn charge(&self, work: u64) {
        self.work.set(self.work.get() + work);
    }

    /// A new variable.
    pub fn variable(&self, width: u8) -> Term {
        self.sampled_variable(width, 0)
    }

    /// A new variable that has the value `sample` wherever a model does not say otherwise.
    pub fn sampled_variable(&self, width: u8, sample: u64) -> Term {
        let shape = (Op::Variable, [Term::FALSE; 3]);
        let (facts, sample) = (Facts::any(width), sample & mask(width));
        self.push(
            Node {
                shape,
                facts,
                sample,
                from_stack: false,
            },
            width,
        )
    }

    /// A new variable whose every derivative answers to [`Terms::derives_from_stack`].
    pub(crate) fn stack_variable(&self, sample: u64) -> Term {
        let variable = self.sampled_variable(64, sample);
        self.nodes.borrow_mut()[variable.payload as usize].from_stack = true;
        variable
    }

    pub(crate) fn derives_from_stack(&self, term: Term) -> bool {
        !term.is_constant && self.nodes.borrow()[term.payload as usize].from_stack
    }

    /// The term's value when every variable has its sample value.
    pub fn sample(&self, term: Term) -> u64 {
        term.value()
            .unwrap_or_else(|| self.nodes.borrow()[term.payload as usize].sample)
    }

    pub(crate) fn shape(&self, term: Term) -> Shape {
        match term.value() {
            Some(_) => (Op::Constant, [Term::FALSE; 3]),
            None => self.nodes.borrow()[term.payload as usize].shape,
        }
    }

    pub(crate) fn facts(&self, term: Term) -> Facts {
        match term.value() {
            Some(value) => Facts::exactly(value),
            None => self.nodes.borrow()[term.payload as usize].facts,
        }
    }

    /// `entries[index]`, or 0 past the end.
    pub(crate) fn lookup(&self, entries: &[u64], index: Term, width: u8) -> Term {
        let known = self.table_numbers.borrow().get(entries).copied();
        let number = known.unwrap_or_else(|| {
            let entries: Arc<[u64]> = entries.into();
            let number = self.tables.borrow().len() as u32;
            self.tables.borrow_mut().push(entries.clone());
            self.table_numbers.borrow_mut().insert(entries, number);
            number
        });
        self.unary(Op::Lookup(number), index, width)
    }

    pub(crate) fn table(&self, number: u32) -> Arc<[u64]> {
        self.tables.borrow()[number as usize].clone()
    }

    /// Every node that `roots` depend on, operands first.
    pub(crate) fn cone(&self, roots: &[Term]) -> Vec<Term> {
        let nodes = self.nodes.borrow();
        let mut seen = FxHashSet::default();
        let mut cone = Vec::new();
        let mut pending = roots.to_vec();
        while let Some(term) = pending.pop() {
            if !term.is_constant && seen.insert(term.payload) {
                cone.push(term);
                pending.extend(nodes[term.payload as usize].shape.1);
            }
        }
        cone.sort_unstable_by_key(|term| term.payload);
        cone
    }

    /// The variables that `roots` depend on, oldest first.
    pub fn variables(&self, roots: &[Term]) -> Vec<Term> {
        let mut cone = self.cone(roots);
        cone.retain(|&term| self.shape(term).0 == Op::Variable);
        cone
    }

    pub(crate) fn float(&self, op: FloatOp, a: Term, b: Term, width: u8) -> Term {
        self.node(Op::Float(op), [a, b, Term::FALSE], width)
    }

    fn unary(&self, op: Op, a: Term, width: u8) -> Term {
        self.node(op, [a, Term::FALSE, Term::FALSE], width)
    }

    fn binary(&self, op: Op, a: Term, b: Term) -> Term {
        debug_assert_eq!(a.width, b.width, "{op:?}");
        self.node(op, [a, b, Term::FALSE], a.width)
    }

    /// The term for an operation as it stands, or a constant where it can have only one value.
    fn node(&self, op: Op, args: [Term; 3], width: u8) -> Term {
        let compute = |values: [u64; 3]| match op {
            Op::Lookup(table) => op::entry(&self.table(table), values[0]),
            _ => op.apply(values, args[0].width, width),
        };
        if args.iter().all(|arg| arg.is_constant) {
            return Term::constant(compute(args.map(|arg| arg.payload)), width);
        }
        let shape = (op, args);
        if let Some(&term) = self.known.borrow().get(&(shape, width)) {
            return term;
        }
        let facts = Facts::of(self, shape, width);
        let term = if facts.low == facts.high {
            Term::constant(facts.low, width)
        } else {
            let sample = compute(args.map(|arg| self.sample(arg)));
            let from_stack =
                !op.is_comparison() && args.iter().any(|&arg| self.derives_from_stack(arg));
            self.push(
                Node {
                    shape,
                    facts,
                    sample,
                    from_stack,
                },
                width,
            )
        };
        self.known.borrow_mut().insert((shape, width), term);
        term
    }

    fn push(&self, node: Node, width: u8) -> Term {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(node);
        Term {
            is_constant: false,
            payload: nodes.len() as u64 - 1,
            width,
        }
    }

    /// Tries a rewrite, unless too many are under way or have been made for this term.
    fn rewrite(&self, rule: impl FnOnce() -> Option<Term>) -> Option<Term> {
        let depth = self.depth.get();
        let rewrites = if depth == 0 { 0 } else { self.rewrites.get() };
        if depth >= REWRITE_DEPTH || rewrites >= MAX_REWRITES {
            return None;
        }
        self.rewrites.set(rewrites + 1);
        self.charge(REWRITE_WORK * u64::from(rewrites >= FREE_REWRITES));
        self.depth.set(depth + 1);
        let result = rule();
        self.depth.set(depth);
        result
    }
}

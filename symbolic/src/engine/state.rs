//! Where one path has got to, what the machine holds there, and under which conditions.

use std::collections::BTreeMap;
use std::rc::Rc;

use iced_x86::Instruction;
use pathlode_binary::FunctionId;
use pathlode_binary::address::FileAddress;

use super::memory::{Bytes, Memory};
use crate::routine::{Decision, Note, Routine};
use crate::x86::Cpu;
use crate::{Model, Term};

/// Why a condition holds on a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Origin {
    /// The caller's assumption with this number.
    Assumption(usize),
    Decision(Decision),
    /// The instruction here did not crash.
    Survival(FileAddress),
    /// It holds on every round of the loop that starts here.
    Loop(FileAddress),
    /// One of several paths that have been merged was taken.
    Join,
    /// It follows from how the machine works, or it splits a path into cases.
    Machine,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Condition {
    pub term: Term,
    pub origin: Origin,
}

#[derive(Clone)]
pub(crate) struct Position {
    pub routine: Rc<Routine>,
    pub index: usize,
}

impl Position {
    pub(crate) fn note(&self) -> &Note {
        &self.routine.notes[self.index]
    }

    pub(crate) fn instruction(&self) -> &Instruction {
        &self.routine.code.instructions[self.index]
    }

    pub(crate) fn address(&self) -> FileAddress {
        self.routine.address(self.index)
    }
}

/// Which instructions the values in memory may come from.
#[derive(Clone, Debug, Default)]
pub struct Definitions {
    /// When some bytes may still hold what an instruction wrote.
    pub(super) lasting: BTreeMap<(Bytes, FileAddress), Term>,
    /// When an instruction may have written at a place that is not known.
    pub(super) anywhere: BTreeMap<FileAddress, Term>,
    /// When some bytes have surely been written: since the start, and since code last ran unseen.
    pub(super) written: BTreeMap<(Bytes, bool), Term>,
    pub(super) has_run_unseen: bool,
    pub(super) remembered: BTreeMap<u64, Term>,
}

#[derive(Clone)]
pub struct State {
    pub(crate) position: Position,
    /// The calls and tail calls under way, the outermost first.
    pub(crate) calls: Vec<Position>,
    pub(crate) cpu: Cpu,
    pub(crate) memory: Memory,
    pub(crate) path: Vec<Condition>,
    /// Terms that the path has fixed to one value.
    pub(crate) pinned: Vec<(Term, u64)>,
    /// The stubs that have been called, in order.
    pub(crate) stub_calls: Vec<usize>,
    /// The decision that the last step made, until it has been reported.
    pub(crate) decision: Option<Decision>,
    /// Empty unless a [`crate::Watcher`] keeps them.
    pub definitions: Definitions,
    /// Under state merging, the numbers of the root's latest decisions, the last first.
    pub(crate) history: [Term; HISTORY],
    model: Rc<Model>,
    /// How many conditions, from the first, the model is known to satisfy.
    pub(crate) witnessed: usize,
}

/// Of a longer aim, only the end is looked at.
pub(crate) const HISTORY: usize = 9;

impl State {
    pub(super) fn new(position: Position, cpu: Cpu, memory: Memory) -> State {
        State {
            position,
            calls: Vec::new(),
            cpu,
            memory,
            path: Vec::new(),
            pinned: Vec::new(),
            stub_calls: Vec::new(),
            decision: None,
            definitions: Definitions::default(),
            history: [Term::constant(0, 32); HISTORY],
            model: Rc::default(),
            witnessed: 0,
        }
    }

    /// The next instruction.
    pub fn address(&self) -> FileAddress {
        self.position.address()
    }

    pub fn function(&self) -> FunctionId {
        self.position.routine.id
    }

    /// The call instructions that are under way, the outermost first.
    pub fn call_sites(&self) -> impl ExactSizeIterator<Item = FileAddress> {
        self.calls.iter().map(Position::address)
    }

    /// The decision by which a waiting state has just come here. It may yet prove infeasible.
    pub fn decision(&self) -> Option<Decision> {
        self.decision
    }

    /// Values that satisfied the conditions when they were last checked.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Starts the search for models from these values.
    pub fn set_hint(&mut self, model: Model) {
        (self.model, self.witnessed) = (Rc::new(model), 0);
    }

    pub fn assume(&mut self, term: Term, origin: Origin) {
        if term != Term::TRUE && !self.path.iter().any(|condition| condition.term == term) {
            self.path.push(Condition { term, origin });
        }
    }

    pub fn conditions(&self) -> impl ExactSizeIterator<Item = Term> {
        self.path.iter().map(|condition| condition.term)
    }

    /// Whether the model is known to satisfy every condition, so that the state needs no solver.
    pub fn is_witnessed(&self) -> bool {
        self.witnessed == self.path.len()
    }

    /// Drops the conditions that the model is not known to satisfy, which widens the path.
    pub fn relax(&mut self) {
        self.path.truncate(self.witnessed);
    }

    pub(crate) fn unchecked(&self) -> impl Iterator<Item = Term> {
        self.conditions().skip(self.witnessed)
    }

    pub(super) fn witness(&mut self, model: Model) {
        (self.model, self.witnessed) = (Rc::new(model), self.path.len());
    }

    pub(super) fn pinned_value(&self, term: Term) -> Option<u64> {
        self.pinned
            .iter()
            .find(|pin| pin.0 == term)
            .map(|pin| pin.1)
    }
}

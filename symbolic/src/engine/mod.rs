//! Executes one function of a binary on unknown inputs, an instruction at a time.
//!
//! Nothing about the inputs is fixed beforehand. Registers start as variables, and a byte of memory
//! becomes one when it is first read, so buffers of any length and structures of any shape are covered.

mod access;
mod assumptions;
mod call;
mod contents;
mod definitions;
mod equivalence;
mod invariants;
mod library;
mod locate;
mod memory;
mod state;
mod step;
mod unmodelled;

use std::cell::{Cell, RefCell, RefMut};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, FunctionId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::routine::{Decision, Routine};
use crate::x86::{ARGUMENTS, Cpu, RSP};
use crate::{Answer, Effort, Limit, Solver, Term, Terms};
pub(crate) use access::Access;
pub use assumptions::Assumption;
use assumptions::Trust;
use contents::Contents;
pub use definitions::{Executed, Writer};
pub use equivalence::{Carrier, Doubt, Equivalence, OldBuild, Returned, Sameness};
pub use invariants::{Obstacle, Prover, Question, Ruling, Runs};
pub(crate) use memory::{Cell as MemoryCell, Memory, Region};
pub(crate) use state::{Condition, HISTORY, Position};
pub use state::{Definitions, Origin, State};
pub(crate) use step::{Policy, Step, Way};

/// An engine that has made this many terms stops. They take about 250 bytes each.
const TERMS: usize = 2_000_000;
/// The bits that the address of a page in user space can have.
const PAGE_ADDRESS: u64 = 0x00ff_ffff_ffff_f000;

/// Which way to err where the program cannot be modelled exactly: over for a proof, under for a search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Approximation {
    /// Cover every real run, and perhaps impossible ones: what is unsatisfiable is infeasible.
    #[default]
    Over,
    /// Assume the plain case, such as pointers that do not alias: a model is likely to be a test.
    Under,
}

/// An outside function whose result is an input, and which does nothing else.
#[derive(Clone, Debug)]
pub struct Stub {
    pub name: String,
    /// The width of an integer result, with its first and last allowed value.
    pub range: Option<(u8, u64, u64)>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Setup {
    pub approximation: Approximation,
    /// The globals that a search may choose. The others start as the file has them. For a proof,
    /// all that can be written are unknown.
    pub globals: Vec<Range<FileAddress>>,
    pub stubs: Vec<Stub>,
}

pub struct Engine {
    pub(crate) terms: Terms,
    solver: RefCell<Solver>,
    pub(crate) binary: Arc<Binary>,
    pub(crate) setup: Setup,
    routines: RefCell<FxHashMap<FunctionId, Option<Rc<Routine>>>>,
    /// The stack pointer on entry is 8 below this.
    pub(crate) stack: Term,
    /// What is added to an address in the file to give one in the process.
    pub(crate) image: Term,
    contents: RefCell<Contents>,
    pointers: RefCell<FxHashSet<Term>>,
    lengths: RefCell<FxHashMap<Term, Term>>,
    reentrant: RefCell<FxHashMap<FunctionId, bool>>,
    /// The first decision that each condition was met at.
    pub(crate) decisions: RefCell<FxHashMap<Term, Decision>>,
    /// The reads and writes of the latest step.
    pub(crate) accesses: RefCell<Vec<Access>>,
    pub(crate) steps: Cell<u64>,
    trust: Trust,
}

/// Whether this names a part that was split off a function, and runs in that function's frame.
fn is_split_off(name: &str) -> bool {
    [".cold", ".__part", ".eh"]
        .iter()
        .any(|part| name.contains(part))
}

impl Engine {
    pub fn new(binary: Arc<Binary>, setup: Setup, solver: Solver) -> Engine {
        let terms = Terms::default();
        // Compilers align the stack to 16 bytes only where the callee needs that.
        let offset = match setup.approximation {
            Approximation::Over => 0xff8,
            Approximation::Under => 0xff0,
        };
        let stack = terms.and(
            terms.stack_variable(0x7ffd_0000_0000),
            Term::word(PAGE_ADDRESS | offset),
        );
        let image = match binary.is_position_independent() {
            true => terms.and(
                terms.sampled_variable(64, 0x5555_0000_0000),
                Term::word(PAGE_ADDRESS),
            ),
            false => Term::word(0),
        };
        Engine {
            contents: RefCell::new(Contents::new(&binary)),
            trust: Trust::new(&binary, &setup, &|| solver.is_out_of_time()),
            solver: RefCell::new(solver),
            terms,
            binary,
            setup,
            stack,
            image,
            routines: RefCell::default(),
            pointers: RefCell::default(),
            lengths: RefCell::default(),
            reentrant: RefCell::default(),
            decisions: RefCell::default(),
            accesses: RefCell::default(),
            steps: Cell::new(0),
        }
    }

    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    pub fn solver(&self) -> RefMut<'_, Solver> {
        self.solver.borrow_mut()
    }

    pub fn approximation(&self) -> Approximation {
        self.setup.approximation
    }

    pub(crate) fn proves(&self) -> bool {
        self.setup.approximation == Approximation::Over
    }

    /// All work so far, in units of roughly ten nanoseconds that do not depend on the clock.
    pub fn work(&self) -> u64 {
        30 * self.steps.get() + self.terms.work() + self.solver().statistics().work
    }

    pub(crate) fn is_late(&self) -> bool {
        self.solver().is_out_of_time()
    }

    /// Fails once the deadline, the limit on memory, or this much work has been reached.
    pub(crate) fn within_limits(&self, work: u64) -> Result<(), Limit> {
        match () {
            _ if self.terms.size() > TERMS => Err(Limit::Memory),
            _ if self.work() >= work => Err(Limit::Steps),
            _ if self.is_late() => Err(Limit::Time),
            _ => Ok(()),
        }
    }

    /// The state on entry to `function`, whoever calls it.
    pub fn start(&self, function: FunctionId) -> Result<State, Limit> {
        self.trust.refusal().map_or(Ok(()), Err)?;
        let routine = self.routine(function).ok_or(Limit::Instruction)?;
        let mut cpu = Cpu::unknown(&self.terms);
        cpu.registers[RSP] = self.terms.offset(self.stack, 8u64.wrapping_neg());
        let mut state = State::new(
            Position {
                index: routine.entry,
                routine,
            },
            cpu,
            Memory::new(self.stack),
        );
        state.memory.has_escaped = is_split_off(&self.binary.function(function).name);
        for base in [self.stack, self.image]
            .into_iter()
            .filter(|base| base.value().is_none())
        {
            state.assume(self.terms.ule(Term::word(0x1000), base), Origin::Machine);
        }
        Ok(state)
    }

    /// Sets the register of the integer argument with this number, from 0.
    pub fn set_integer_argument(&self, state: &mut State, number: usize, value: Term) {
        state.cpu.registers[ARGUMENTS[number]] = value;
    }

    /// Sets the lower half of the XMM register with this number.
    pub fn set_float_argument(&self, state: &mut State, number: usize, value: Term) {
        state.cpu.vectors[number][0] = value;
    }

    /// The address of the first argument on the stack.
    pub fn stack_arguments(&self) -> Term {
        self.stack
    }

    /// Where an address of the file lies in the process.
    pub fn relocated(&self, address: FileAddress) -> Term {
        self.terms.offset(self.image, address.0)
    }

    /// Says that in a sum with other numbers, this one is the pointer.
    pub fn declare_pointer(&self, pointer: Term) {
        self.pointers.borrow_mut().insert(pointer);
    }

    /// Has a search keep within this many bytes, a signed number of 64 bits, from `pointer`.
    pub fn declare_length(&self, pointer: Term, bytes: Term) {
        self.lengths.borrow_mut().insert(pointer, bytes);
    }

    /// Can the state's conditions hold? If so, the state keeps the model.
    pub fn check(&self, state: &mut State, effort: Effort) -> Answer {
        let answer = self.check_with(state, &[], effort);
        if let Answer::Satisfiable(model) = &answer {
            state.witness(model.clone());
        }
        answer
    }

    /// Can the state's conditions hold together with these?
    pub fn check_with(&self, state: &State, more: &[Term], effort: Effort) -> Answer {
        if self.is_late() {
            return Answer::Unknown(Limit::Time);
        }
        let unchecked: Vec<Term> = state.unchecked().chain(more.iter().copied()).collect();
        if unchecked
            .iter()
            .all(|&condition| state.model().evaluate(&self.terms, condition) == 1)
        {
            return Answer::Satisfiable(state.model().clone());
        }
        let conditions: Vec<Term> = state.conditions().chain(more.iter().copied()).collect();
        self.solver()
            .check(&self.terms, &conditions, state.model(), effort)
    }

    pub(crate) fn routine(&self, function: FunctionId) -> Option<Rc<Routine>> {
        let mut routines = self.routines.borrow_mut();
        routines
            .entry(function)
            .or_insert_with(|| {
                let sides = self
                    .survey()
                    .and_then(|survey| survey.entries.sides(function));
                Routine::new(&self.binary, function, sides).map(Rc::new)
            })
            .clone()
    }
}

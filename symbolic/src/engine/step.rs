//! Executes one instruction, and says where the path can go from there.

use iced_x86::{Mnemonic, OpKind};
use pathlode_binary::Code;
use pathlode_binary::address::FileAddress;

use super::access::Port;
use super::locate::Location;
use super::{Engine, Origin, State};
use crate::routine::Decision;
use crate::term::Op;
use crate::x86::{self, Flow};
use crate::{Limit, Term};

/// The most cases into which an index splits a path.
const INDEX_CASES: i64 = 16;
/// The most destinations of a jump or call through a pointer.
const DESTINATIONS: usize = 256;

/// What differs between the ways of exploring.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    /// Calls nested deeper than this are not entered.
    pub depth: usize,
    /// Whether an unknown index splits the path, instead of making a choice between cells.
    pub splits_indices: bool,
}

/// One way on from a fork.
pub(crate) struct Way {
    pub condition: Term,
    pub decision: Option<Decision>,
    action: Action,
}

impl Way {
    fn origin(&self) -> Origin {
        self.decision.map_or(Origin::Machine, Origin::Decision)
    }
}

impl State {
    /// Adds the condition of a way that the state's model is known to take.
    pub(crate) fn assume_witnessed(&mut self, way: &Way) {
        self.assume(way.condition, way.origin());
        self.witnessed = self.path.len();
    }
}

enum Action {
    Jump(FileAddress),
    /// Executes the instruction again, with a term fixed to a value.
    Pin(Term, u64),
    Lose,
}

pub(crate) enum Step {
    Next,
    /// A call may have run any code of the binary. The other step says how the path goes on.
    Unseen(Limit, Box<Step>),
    /// The conditions of the ways exclude each other, and one of them holds.
    Fork(Vec<Way>),
    Returned,
    /// The program exits, aborts or crashes.
    Ended,
    Lost(Limit),
}

impl Step {
    /// Whether the instruction has yet to run, once for each case of an index.
    pub(crate) fn is_split(&self) -> bool {
        matches!(self, Step::Fork(ways) if ways.iter().any(|way| matches!(way.action, Action::Pin(..))))
    }
}

impl Engine {
    pub(crate) fn step(&self, state: &mut State, policy: Policy) -> Step {
        self.steps.set(self.steps.get() + 1);
        self.accesses.borrow_mut().clear();
        let routine = state.position.routine.clone();
        let instruction = &routine.code.instructions[state.position.index];
        if let Some(ways) = policy
            .splits_indices
            .then(|| self.index_cases(state))
            .flatten()
        {
            return Step::Fork(ways);
        }
        let mut cpu = state.cpu.clone();
        let flow = x86::execute(
            &self.terms,
            &mut cpu,
            &mut Port {
                engine: self,
                state,
                is_speculative: false,
            },
            instruction,
        );
        state.cpu = cpu;
        match flow {
            Flow::Next => self.advance(state),
            Flow::Branch(condition) => {
                let [stays, jumps] = state.position.note().decisions;
                let way = |condition, decision, target| Way {
                    condition,
                    decision,
                    action: Action::Jump(FileAddress(target)),
                };
                Step::Fork(vec![
                    way(condition, jumps, instruction.near_branch64()),
                    way(self.terms.not(condition), stays, instruction.next_ip()),
                ])
            }
            Flow::Jump(target) if !state.position.note().table.is_empty() => {
                Step::Fork(self.table_ways(state, target))
            }
            Flow::Jump(target) | Flow::Call(target) => self.transfer(state, target, policy),
            Flow::Return => self.leave(state),
            Flow::Trap if self.trust.are_crashes_final() => Step::Ended,
            Flow::Trap => Step::Lost(Limit::Jump),
            Flow::Unmodelled => self.unmodelled(state),
        }
    }

    /// The run goes on past the state's instruction only if `condition` holds.
    pub(super) fn assume_survival(&self, state: &mut State, condition: Term) {
        if condition != Term::TRUE && self.trust.are_crashes_final() {
            state.assume(condition, Origin::Survival(state.address()));
        }
    }

    /// Sends a state along one way of its fork.
    pub(crate) fn follow(&self, state: &mut State, way: &Way, policy: Policy) -> Step {
        // Copying a state costs about as much as twenty instructions.
        self.steps.set(
            self.steps.get()
                + if way.condition.value().is_none() {
                    20 + state.path.len() as u64 / 16
                } else {
                    0
                },
        );
        state.assume(way.condition, way.origin());
        state.decision = way.decision;
        if let Some(decision) = way.decision.filter(|_| way.condition.value().is_none()) {
            self.decisions
                .borrow_mut()
                .entry(way.condition)
                .or_insert(decision);
        }
        match way.action {
            Action::Jump(target) => self.go_to(state, target, policy),
            Action::Pin(term, value) => {
                state.pinned.push((term, value));
                Step::Next
            }
            Action::Lose => Step::Lost(Limit::Jump),
        }
    }

    pub(super) fn advance(&self, state: &mut State) -> Step {
        let Some(next) = state.position.routine.code.following(state.position.index) else {
            // A call with nothing after it does not return.
            let is_call = state.position.instruction().mnemonic() == Mnemonic::Call;
            let next = FileAddress(state.position.instruction().next_ip());
            return if is_call && !self.binary.function(state.function()).contains(next) {
                Step::Ended
            } else {
                Step::Lost(Limit::Instruction)
            };
        };
        state.position.index = next;
        Step::Next
    }

    fn go_to(&self, state: &mut State, target: FileAddress, policy: Policy) -> Step {
        let is_call = state.position.instruction().mnemonic() == Mnemonic::Call;
        match state
            .position
            .routine
            .code
            .index_of(target)
            .filter(|_| !is_call)
        {
            Some(index) => {
                state.position.index = index;
                Step::Next
            }
            None => self.call(state, target, policy),
        }
    }

    fn table_ways(&self, state: &State, target: Term) -> Vec<Way> {
        let branch = state.address();
        let mut ways: Vec<Way> = (state.position.note().table.iter().enumerate())
            .map(|(outcome, &address)| Way {
                condition: self.terms.eq(target, self.relocated(address)),
                decision: Some(Decision { branch, outcome }),
                action: Action::Jump(address),
            })
            .collect();
        self.add_way_for_the_rest(&mut ways);
        ways
    }

    fn add_way_for_the_rest(&self, ways: &mut Vec<Way>) {
        let condition = self
            .terms
            .all(ways.iter().map(|way| self.terms.not(way.condition)));
        ways.push(Way {
            condition,
            decision: None,
            action: Action::Lose,
        });
    }

    fn transfer(&self, state: &mut State, target: Term, policy: Policy) -> Step {
        let in_file = self.terms.sub(target, self.image);
        if let Some(address) = in_file.value() {
            return self.go_to(state, FileAddress(address), policy);
        }
        if let Some(name) = self.name_of(target) {
            return self.call_outside(state, &name, true);
        }
        if let Some(addresses) = self.destinations(in_file) {
            let way = |address| Way {
                condition: self.terms.eq(in_file, Term::word(address)),
                decision: None,
                action: Action::Jump(FileAddress(address)),
            };
            let mut ways = addresses.into_iter().map(way).collect();
            self.add_way_for_the_rest(&mut ways);
            return Step::Fork(ways);
        }
        match Code::is_dispatch(state.position.instruction()) {
            true => Step::Lost(Limit::Jump),
            false if !self.trust.do_unknown_calls_return_once() => Step::Lost(Limit::OutsideCall),
            false => {
                self.assume_survival(state, self.terms.not(self.terms.is_zero(target)));
                self.skip_call(state, Limit::Callback)
            }
        }
    }

    /// The values of a term that is a choice between constants.
    fn destinations(&self, term: Term) -> Option<Vec<u64>> {
        let (mut pending, mut values) = (vec![(term, 0u64)], Vec::new());
        for _ in 0..DESTINATIONS {
            let Some((term, added)) = pending.pop() else {
                values.sort_unstable();
                values.dedup();
                return Some(values).filter(|values| values.len() <= DESTINATIONS);
            };
            let (rest, constant) = self.terms.split_constant(term);
            let added = added.wrapping_add(constant);
            match self
                .terms
                .shape(self.terms.zero_extended(rest).unwrap_or(rest))
            {
                (Op::Constant, _) => values.push(added),
                (Op::Ite, [_, then, otherwise]) => {
                    pending.extend([(then, added), (otherwise, added)])
                }
                (Op::Lookup(table), _) => values.extend(
                    self.terms
                        .table(table)
                        .iter()
                        .map(|entry| entry.wrapping_add(added)),
                ),
                _ => return None,
            }
        }
        None
    }

    /// One way for each cell that the instruction's memory operand can mean, if those are few.
    fn index_cases(&self, state: &mut State) -> Option<Vec<Way>> {
        let instruction = *state.position.instruction();
        let is_access = !matches!(instruction.mnemonic(), Mnemonic::Lea | Mnemonic::Nop)
            && !instruction.is_vsib();
        (is_access && instruction.op_kinds().any(|kind| kind == OpKind::Memory)).then_some(())?;
        (instruction.memory_base() != iced_x86::Register::RBP
            || instruction.memory_index() != iced_x86::Register::None)
            .then_some(())?;
        let (mut cpu, bytes) = (
            state.cpu.clone(),
            instruction.memory_size().size().min(8) as u8,
        );
        let address = x86::address(
            &self.terms,
            &mut cpu,
            &mut Port {
                engine: self,
                state,
                is_speculative: false,
            },
            &instruction,
        );
        let Location::Among(span) = self.locate(state, address, bytes, true) else {
            return None;
        };
        let way = |(index, _)| Way {
            condition: self.terms.eq(span.index, Term::word(index)),
            decision: None,
            action: Action::Pin(span.index, index),
        };
        (span.count <= INDEX_CASES && !self.is_constant(span.base, span.bytes(bytes)))
            .then(|| span.cases().map(way).collect())
    }
}

//! Proves that a change to a function changes nothing.
//!
//! The function runs alone until it comes to a change. From there, it and its mutant run side by
//! side on one path condition, until they are at one instruction and agree in all that either may
//! still read. That must happen before any call or return, on every path.

mod builds;
mod liveness;
mod memory;
mod pair;

use std::rc::Rc;

use iced_x86::{InstructionInfoFactory, Mnemonic};
use pathlode_binary::address::FileAddress;
use pathlode_binary::survey::returns_twice;
use pathlode_binary::{Change, Code, FunctionId};

use super::Engine;
use crate::routine::Routine;
pub use builds::{Carrier, Doubt, OldBuild, Sameness};
use liveness::{Frame, Places};

/// Longer functions are not tried.
const MAX_INSTRUCTIONS: usize = 50_000;

/// What a caller may take from a function's registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Returned {
    Nothing,
    /// Or a pointer.
    Integer,
    Unknown,
}

/// A proof that holds for any caller, in the runs in which the function does not crash.
#[derive(Clone, Copy, Debug, Default)]
pub struct Equivalence {
    /// Whether the mutant writes what is there already, where the function only reads.
    pub assumes_writable: bool,
}

/// How much is known of the state in which a change is met. Each costs more than the one before.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    /// What the one way there shows.
    Near,
    /// What all ways from the entry show, with nothing known of what a loop changes.
    Inductive,
    /// The same, with each loop run until it ends.
    Exact,
}

struct Prover<'a> {
    engine: &'a Engine,
    routine: Rc<Routine>,
    changes: &'a [Change],
    /// The instruction of each change.
    sites: Vec<usize>,
    frame: Frame,
    live: Vec<Places>,
    previous: Vec<Vec<usize>>,
}

impl Engine {
    /// It gives up after about so much `work`. The engine must be one for proofs.
    pub fn prove_equivalent(
        &self,
        function: FunctionId,
        changes: &[Change],
        returned: Returned,
        work: u64,
    ) -> Option<Equivalence> {
        let routine = self
            .routine(function)
            .filter(|_| self.proves() && self.trust.refusal().is_none())?;
        let code = &routine.code;
        let escapes = |(instruction, note): (&iced_x86::Instruction, &crate::routine::Note)| {
            let slot = instruction
                .is_ip_rel_memory_operand()
                .then(|| FileAddress(instruction.ip_rel_memory_address()));
            let callee = Code::direct_target(instruction)
                .or(slot)
                .filter(|_| instruction.mnemonic() == Mnemonic::Call);
            Code::is_dispatch(instruction) && note.table.is_empty()
                || callee.is_some_and(|it| returns_twice(&self.binary, it))
        };
        let is_known = code.undecodable.is_empty()
            && !code.instructions.iter().zip(&routine.notes).any(escapes);
        (is_known && code.instructions.len() <= MAX_INSTRUCTIONS).then_some(())?;
        let mut previous = vec![Vec::new(); routine.notes.len()];
        for (index, note) in routine.notes.iter().enumerate() {
            note.successors
                .iter()
                .for_each(|&next| previous[next].push(index));
        }
        let frame = Frame::of(&self.binary, &routine, changes);
        let prover = Prover {
            engine: self,
            sites: changes
                .iter()
                .map(|it| code.index_of(it.at))
                .collect::<Option<_>>()?,
            live: liveness::live(&routine, &frame, changes, returned),
            routine: routine.clone(),
            changes,
            frame,
            previous,
        };
        let has_loops = routine.notes.iter().any(|it| it.loop_end.is_some());
        let attempts = [
            (Context::Near, work / 16),
            (Context::Inductive, work / 4),
            (Context::Exact, work),
        ];
        let mut attempts = attempts
            .into_iter()
            .filter(|it| has_loops || it.0 != Context::Exact);
        attempts
            .find_map(|(context, work)| prover.attempt(context, self.work().saturating_add(work)))
    }
}

impl Prover<'_> {
    fn attempt(&self, context: Context, end: u64) -> Option<Equivalence> {
        let routine = &self.routine;
        let entries = Vec::from_iter(routine.side_entries.iter().copied().chain([routine.entry]));
        let mut leads_there = vec![false; self.previous.len()];
        let mut starts = Vec::new();
        let mut pending = self.sites.clone();
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut leads_there[index], true) {
                let previous = &self.previous[index];
                let is_cut = context == Context::Near
                    && (previous.len() != 1 || self.is_barrier(previous[0]));
                let is_entry = entries.contains(&index);
                starts.extend((is_cut || is_entry).then_some(index));
                pending.extend(
                    previous
                        .iter()
                        .filter(|_| !(is_cut || is_entry && context == Context::Near)),
                );
            }
        }
        pair::explore(self, context, &starts, &leads_there, end).filter(|_| !starts.is_empty())
    }

    /// Whether both sides must agree before it, since it has effects that are not modelled.
    fn is_barrier(&self, index: usize) -> bool {
        use iced_x86::FlowControl::{ConditionalBranch, Next, UnconditionalBranch};
        let instruction = &self.routine.code.instructions[index];
        let is_inside = |it| self.routine.code.index_of(it).is_some();
        !matches!(
            instruction.flow_control(),
            Next | ConditionalBranch | UnconditionalBranch
        ) || !Code::direct_target(instruction).is_none_or(is_inside)
            || instruction.is_stack_instruction()
            || instruction.is_string_instruction()
            || instruction.has_lock_prefix()
            || instruction.mnemonic() == Mnemonic::Xchg
            || instruction.op0_register() == iced_x86::Register::RSP
    }

    /// The slots that may be written on a way from `head` back to it.
    fn changed_in_loop(&self, head: usize) -> Vec<usize> {
        let reach = |next: &dyn Fn(usize) -> Vec<usize>| {
            let (mut is_reached, mut pending) = (vec![false; self.previous.len()], vec![head]);
            while let Some(index) = pending.pop() {
                if !std::mem::replace(&mut is_reached[index], true) {
                    pending.extend(next(index));
                }
            }
            is_reached
        };
        let (ahead, behind) = (
            reach(&|it| self.routine.notes[it].successors.clone()),
            reach(&|it| self.previous[it].clone()),
        );
        let mut factory = InstructionInfoFactory::new();
        let body = self
            .routine
            .code
            .instructions
            .iter()
            .enumerate()
            .filter(|it| ahead[it.0] && behind[it.0]);
        let written = |(_, it)| {
            self.frame
                .slot(it)
                .filter(|&slot| self.frame.uses(&mut factory, it)[2].has_slot(slot))
        };
        body.filter_map(written).collect()
    }
}

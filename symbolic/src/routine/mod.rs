//! One function, decoded and annotated for symbolic execution.

mod order;
pub(crate) mod slots;

use iced_x86::{Instruction, Mnemonic, Register};
use pathlode_binary::address::FileAddress;
use pathlode_binary::survey::SideEntries;
use pathlode_binary::{Binary, BranchKind, Code, FunctionId};
use rustc_hash::FxHashSet;

/// One way out of a branch. Outcomes are numbered as the tracer numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Decision {
    pub branch: FileAddress,
    pub outcome: usize,
}

/// What is known of one instruction, beyond the instruction itself.
#[derive(Clone, Default)]
pub(crate) struct Note {
    pub successors: Vec<usize>,
    /// What falling through, and what jumping, decides.
    pub decisions: [Option<Decision>; 2],
    /// The destinations of a jump table.
    pub table: Vec<FileAddress>,
    /// Its place in an order in which each loop comes whole before what follows it.
    pub rank: u32,
    /// For the head of a loop, the place just after the loop.
    pub loop_end: Option<u32>,
    pub is_join: bool,
    /// Whether it stores to a slot of the stack that no pointer can lead to.
    pub stores_privately: bool,
}

pub(crate) struct Routine {
    pub id: FunctionId,
    pub code: Code,
    pub entry: usize,
    pub notes: Vec<Note>,
    /// The instructions at which control can arrive by unwinding, or by a jump from other code.
    pub side_entries: Vec<usize>,
}

impl Routine {
    pub(crate) fn new(
        binary: &Binary,
        id: FunctionId,
        sides: Option<&SideEntries>,
    ) -> Option<Routine> {
        let mut routine = Routine::decoded(binary, id)?;
        routine.note_successors();
        order::rank(&mut routine.notes, routine.entry);
        routine.note_private_stores(binary);
        routine.note_side_entries(sides.unwrap_or(&SideEntries::default()));
        Some(routine)
    }

    /// With notes on its branches alone.
    pub(crate) fn decoded(binary: &Binary, id: FunctionId) -> Option<Routine> {
        let code = binary.code(id);
        let entry = code.index_of(binary.function(id).address)?;
        let mut routine = Routine {
            id,
            notes: vec![Note::default(); code.instructions.len()],
            code,
            entry,
            side_entries: Vec::new(),
        };
        routine.note_branches();
        Some(routine)
    }

    pub(crate) fn address(&self, index: usize) -> FileAddress {
        FileAddress(self.code.instructions[index].ip())
    }

    /// The instructions that control can reach from a side entry.
    pub(crate) fn after_side_entries(&self, binary: &Binary) -> Vec<bool> {
        let mut reached = vec![false; self.notes.len()];
        let mut pending = self.side_entries.clone();
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut reached[index], true) {
                continue;
            }
            let (instruction, note) = (&self.code.instructions[index], &self.notes[index]);
            let leaves = |target| {
                self.code.index_of(target).is_none() && binary.callee_name(instruction).is_none()
            };
            let is_jump = !instruction.is_call_near();
            let is_cut_off =
                is_jump && Code::falls_through(instruction) && self.code.following(index).is_none();
            // What is not decoded may lead back to anywhere.
            if is_cut_off
                || (Code::is_dispatch(instruction) && note.table.is_empty())
                || (is_jump && Code::direct_target(instruction).is_some_and(leaves))
            {
                return vec![true; self.notes.len()];
            }
            pending.extend(&note.successors);
        }
        reached
    }

    fn note_side_entries(&mut self, sides: &SideEntries) {
        let code = &self.code;
        let cases: FxHashSet<&FileAddress> =
            self.notes.iter().flat_map(|note| &note.table).collect();
        let possible = sides
            .possible
            .iter()
            .filter(|address| !cases.contains(address));
        let known = [&code.labels, &code.landing_pads, &sides.certain]
            .into_iter()
            .flatten();
        let indices = known
            .chain(possible)
            .filter_map(|&address| code.index_of(address));
        // Code that only such an address leads to has not been decoded.
        let is_anywhere = sides.has_outside_pads
            || sides.possible.iter().any(|&address| !code.covers(address))
            || sides
                .certain
                .iter()
                .any(|&address| code.index_of(address).is_none());
        self.side_entries = match is_anywhere {
            true => (0..self.notes.len()).collect(),
            false => indices.filter(|&index| index != self.entry).collect(),
        };
    }

    fn note_branches(&mut self) {
        for branch in &self.code.branches {
            for route in branch.routes() {
                if let Some(index) = self.code.index_of(route.jump) {
                    let decision = Decision {
                        branch: branch.address,
                        outcome: route.outcome,
                    };
                    self.notes[index].decisions[usize::from(route.taken)] = Some(decision);
                }
            }
            if let (BranchKind::Table, Some(index)) =
                (branch.kind, self.code.index_of(branch.address))
            {
                self.notes[index].table.clone_from(&branch.targets);
            }
        }
    }

    fn note_successors(&mut self) {
        let mut entered = vec![false; self.notes.len()];
        entered[self.entry] = true;
        for (index, instruction) in self.code.instructions.iter().enumerate() {
            let jump = Code::direct_target(instruction).filter(|_| !instruction.is_call_near());
            let targets = self.notes[index].table.iter().copied().chain(jump);
            let next = self
                .code
                .following(index)
                .filter(|_| Code::falls_through(instruction));
            let successors: Vec<usize> = targets
                .filter_map(|target| self.code.index_of(target))
                .chain(next)
                .collect();
            for &successor in &successors {
                self.notes[successor].is_join |= std::mem::replace(&mut entered[successor], true);
            }
            self.notes[index].successors = successors;
        }
    }

    fn note_private_stores(&mut self, binary: &Binary) {
        let instructions = &self.code.instructions;
        let slots = slots::private(
            binary,
            binary.function(self.id),
            &instructions[self.entry..],
            instructions,
        );
        for (note, instruction) in self.notes.iter_mut().zip(instructions) {
            let offset = instruction.memory_displacement64() as i64;
            note.stores_privately = instruction.memory_base() == Register::RBP
                && instruction.memory_index() == Register::None
                && instruction.mnemonic() != Mnemonic::Push
                && slots.iter().any(|slot| {
                    slot.start <= offset
                        && offset + instruction.memory_size().size() as i64 <= slot.end
                });
        }
        for register in [
            Register::RBX,
            Register::RBP,
            Register::R12,
            Register::R13,
            Register::R14,
            Register::R15,
        ] {
            let is = |mnemonic, instruction: &Instruction| {
                instruction.mnemonic() == mnemonic && instruction.op0_register() == register
            };
            let pushes =
                (0..instructions.len()).filter(|&index| is(Mnemonic::Push, &instructions[index]));
            if let Some(save) = pushes.min_by_key(|&index| self.notes[index].rank) {
                self.notes[save].stores_privately = true;
            }
        }
    }
}

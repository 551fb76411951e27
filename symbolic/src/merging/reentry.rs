//! The branches that may run without state merging having seen them do so.

use std::rc::Rc;

use iced_x86::OpKind;
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, Code, FunctionId, RelocationTarget};
use rustc_hash::FxHashSet;

use crate::engine::{Engine, State};
use crate::routine::Routine;
use crate::{Limit, Origin};

/// The code that state merging may not have seen every run of.
pub struct Unseen {
    root: Rc<Routine>,
    /// The root's instructions that an exception can lead to.
    after_unwinding: Vec<bool>,
    /// Why any other function may have run unseen.
    pub elsewhere: Option<Limit>,
    /// Why the root may have been entered again, with inputs that the assumptions leave out.
    again: Option<Limit>,
}

impl Unseen {
    pub(super) fn new(engine: &Engine, start: &State, unseen: &FxHashSet<Limit>) -> Unseen {
        let root = start.position.routine.clone();
        let unwinds = root.side_entries().next().map(|_| Limit::Exception);
        let elsewhere = unseen.iter().copied().chain(unwinds).min();
        // Without assumptions, the first state stands for every other entry too.
        let is_narrowed = start
            .path
            .iter()
            .any(|condition| matches!(condition.origin, Origin::Assumption(_)));
        let again = elsewhere.filter(|_| is_narrowed && engine.is_reentrant(root.id));
        Unseen {
            after_unwinding: root.reachable(root.side_entries()),
            root,
            elsewhere,
            again,
        }
    }

    /// Why the instruction at `branch` may do more than was seen.
    pub fn hides(&self, branch: FileAddress) -> Option<Limit> {
        match self.root.code.index_of(branch) {
            Some(index) if self.after_unwinding[index] => Some(Limit::Exception),
            Some(_) => self.again,
            None => self.elsewhere,
        }
    }
}

impl Engine {
    /// Whether a function can be reached from itself, or from any function whose address is taken.
    pub fn is_reentrant(&self, function: FunctionId) -> bool {
        *self
            .reentrant
            .borrow_mut()
            .entry(function)
            .or_insert_with(|| is_reentrant(&self.binary, function))
    }
}

fn is_reentrant(binary: &Binary, root: FunctionId) -> bool {
    let functions = (0..binary.functions().len() as u32).map(FunctionId);
    let references: Vec<Vec<(FunctionId, bool)>> = functions
        .map(|function| references(binary, function))
        .collect();
    let taken = references
        .iter()
        .flatten()
        .filter(|(_, is_taken)| *is_taken);
    let mut pending: Vec<FunctionId> = taken
        .chain(&references[root.index()])
        .map(|reference| reference.0)
        .collect();
    pending.extend(
        stored_addresses(binary)
            .filter_map(|address| binary.function_starting_at(FileAddress(address))),
    );
    let mut seen = FxHashSet::default();
    while let Some(function) = pending.pop() {
        if seen.insert(function) {
            pending.extend(
                references[function.index()]
                    .iter()
                    .map(|reference| reference.0),
            );
        }
    }
    seen.contains(&root)
}

/// The functions that one mentions, each with whether it takes their address.
fn references(binary: &Binary, function: FunctionId) -> Vec<(FunctionId, bool)> {
    let mut found = Vec::new();
    for instruction in binary.code(function).instructions {
        let immediates = (0..instruction.op_count())
            .filter_map(|operand| instruction.try_immediate(operand).ok());
        let has_memory = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
        let taken = immediates
            .filter(|_| !binary.is_position_independent())
            .chain(has_memory.then(|| instruction.memory_displacement64()));
        found.extend(taken.filter_map(|address| {
            Some((binary.function_starting_at(FileAddress(address))?, true))
        }));
        found.extend(
            Code::direct_target(&instruction)
                .and_then(|target| Some((binary.function_starting_at(target)?, false))),
        );
    }
    found
}

/// Every word of the file's data that may be an address.
fn stored_addresses(binary: &Binary) -> impl Iterator<Item = u64> {
    let relocated = binary
        .relocations()
        .iter()
        .filter_map(|relocation| match relocation.target {
            RelocationTarget::Local(target) | RelocationTarget::Resolver(target) => Some(target.0),
            RelocationTarget::Symbol { defined, .. } => Some(defined?.0),
            _ => None,
        });
    let fixed = binary
        .segments()
        .iter()
        .filter(|_| !binary.is_position_independent());
    let words = fixed.flat_map(|segment| binary.bytes_at(segment.address).array_windows());
    relocated.chain(words.map(|&word| u64::from_le_bytes(word)))
}

//! Cuts a function into blocks, each of which ends at a fork at the latest.

use std::ops::Range;

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};
use rustc_hash::FxHashMap;

use super::model::ForkKind;
use crate::address::FileAddress;
use crate::{Binary, BranchKind, Code, libc};

pub(super) struct Flow<'a> {
    pub binary: &'a Binary,
    pub code: &'a Code,
    pub blocks: Vec<Block>,
    /// What may write each slot: a block, and an index in it.
    stores: FxHashMap<Slot, Vec<(usize, usize)>>,
}

/// A place on the stack. LLVM reaches a frame that it has aligned through `rbx`.
pub(super) type Slot = (Register, u64);

pub(super) struct Block {
    /// In the function's instructions.
    pub range: Range<usize>,
    pub fork: Option<(FileAddress, ForkKind)>,
    pub next: Vec<usize>,
    pub previous: Vec<usize>,
}

impl<'a> Flow<'a> {
    /// `values` are the instructions, by index, that fork without a jump.
    pub(super) fn of(binary: &'a Binary, code: &'a Code, values: &[(usize, ForkKind)]) -> Self {
        let mut forks = FxHashMap::default();
        for branch in &code.branches {
            let kind = match branch.kind {
                BranchKind::Conditional => ForkKind::Jump,
                BranchKind::Table => ForkKind::Table,
            };
            forks.insert(branch.address, (kind, branch.targets.clone()));
        }
        for &(index, kind) in values {
            let instruction = &code.instructions[index];
            let targets = vec![FileAddress(instruction.next_ip()); 2];
            forks.insert(FileAddress(instruction.ip()), (kind, targets));
        }
        let stops = |instruction: &Instruction| never_returns(binary, code, instruction);
        let mut starts = Vec::from_iter(forks.values().flat_map(|(_, to)| to).copied());
        starts.extend(code.landing_pads.iter().chain(&code.labels));
        for instruction in &code.instructions {
            let is_jump = instruction.flow_control() == FlowControl::UnconditionalBranch;
            starts.extend(Code::direct_target(instruction).filter(|_| is_jump));
            let ends = !Code::falls_through(instruction)
                || forks.contains_key(&FileAddress(instruction.ip()))
                || stops(instruction);
            starts.extend(ends.then_some(FileAddress(instruction.next_ip())));
        }
        let mut starts = Vec::from_iter(starts.into_iter().filter_map(|at| code.index_of(at)));
        let count = code.instructions.len();
        let is_after_gap = |&index: &usize| code.following(index - 1) != Some(index);
        starts.extend((1..count).filter(is_after_gap).chain([0, count]));
        starts.sort_unstable();
        starts.dedup();

        let block_at = |at| starts.binary_search(&code.index_of(at)?).ok();
        let mut blocks = Vec::new();
        for bounds in starts.windows(2) {
            let last = &code.instructions[bounds[1] - 1];
            let address = FileAddress(last.ip());
            let fork = forks.get(&address);
            let next = match fork {
                // A way that leaves the function has no block, and stays in its own.
                Some((_, targets)) => {
                    let own = blocks.len();
                    Vec::from_iter(targets.iter().map(|&to| block_at(to).unwrap_or(own)))
                }
                None if stops(last) => Vec::new(),
                None if Code::falls_through(last) => {
                    Vec::from_iter(block_at(FileAddress(last.next_ip())))
                }
                None => Vec::from_iter(Code::direct_target(last).and_then(block_at)),
            };
            blocks.push(Block {
                range: bounds[0]..bounds[1],
                fork: fork.map(|(kind, _)| (address, *kind)),
                next,
                previous: Vec::new(),
            });
        }
        let mut stores = FxHashMap::<_, Vec<_>>::default();
        for index in 0..blocks.len() {
            let instructions = &code.instructions[blocks[index].range.clone()];
            for (at, instruction) in instructions.iter().enumerate() {
                if let Some(slot) = slot(instruction).filter(|_| may_store(instruction)) {
                    stores.entry(slot).or_default().push((index, at));
                }
            }
            for next in blocks[index].next.clone() {
                if blocks[next].previous.last() != Some(&index) {
                    blocks[next].previous.push(index);
                }
            }
        }
        Self {
            binary,
            code,
            blocks,
            stores,
        }
    }

    pub(super) fn stores(&self, slot: Slot) -> &[(usize, usize)] {
        self.stores.get(&slot).map_or(&[], Vec::as_slice)
    }

    pub(super) fn instructions(&self, block: usize) -> &'a [Instruction] {
        &self.code.instructions[self.blocks[block].range.clone()]
    }

    pub(super) fn is_bare(&self, block: usize) -> bool {
        let is_idle = |i: &Instruction| i.mnemonic() == Mnemonic::Nop || i.is_jmp_short_or_near();
        self.blocks[block].next.len() == 1 && self.instructions(block).iter().all(is_idle)
    }

    pub(super) fn block_at(&self, address: FileAddress) -> Option<usize> {
        let index = self.code.index_of(address)?;
        Some(
            self.blocks
                .partition_point(|block| block.range.end <= index),
        )
    }

    pub(super) fn callee(&self, call: &Instruction) -> &'a str {
        callee_name(self.binary, self.code, call)
    }

    /// The names of what a block calls, in order; empty for a call through a pointer.
    pub(super) fn calls(&self, block: usize) -> impl DoubleEndedIterator<Item = &'a str> {
        let calls = self.instructions(block).iter().filter(|i| is_call(i));
        calls.map(|call| callee_name(self.binary, self.code, call))
    }
}

/// The slot that an instruction reads, writes or takes the address of.
pub(super) fn slot(instruction: &Instruction) -> Option<Slot> {
    let base = instruction.memory_base();
    (matches!(base, Register::RBP | Register::RSP | Register::RBX)
        && instruction.memory_index() == Register::None)
        .then(|| (base, instruction.memory_displacement64()))
}

fn may_store(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Cmp | Mnemonic::Test => false,
        Mnemonic::Lea => true,
        _ => instruction.op0_kind() == OpKind::Memory,
    }
}

pub(super) fn is_call(instruction: &Instruction) -> bool {
    instruction.is_call_near() || instruction.is_call_near_indirect()
}

/// Rust calls its own runtime through slots that hold plain addresses, and may load one first.
pub fn callee_name<'a>(binary: &'a Binary, code: &Code, call: &Instruction) -> &'a str {
    let load = || {
        let before = code.instructions[..code.index_of(FileAddress(call.ip()))?]
            .iter()
            .rev();
        let mut moves =
            before.take_while(|it| matches!(it.mnemonic(), Mnemonic::Mov | Mnemonic::Lea));
        let load = moves.find(|it| it.op0_register().full_register() == call.op0_register());
        load.filter(|it| it.mnemonic() == Mnemonic::Mov)
    };
    let behind_slot = || {
        let reader = match call.op0_kind() {
            OpKind::Register => load()?,
            _ => call,
        };
        let slot = (reader.is_ip_rel_memory_operand()).then(|| reader.ip_rel_memory_address())?;
        match binary.slot_behind(FileAddress(slot))? {
            crate::RelocationTarget::Local(target) => binary.function_starting_at(*target),
            _ => None,
        }
    };
    (binary.callee_name(call))
        .or_else(|| Some(&binary.function(behind_slot()?).name))
        .unwrap_or_default()
}

pub fn never_returns(binary: &Binary, code: &Code, instruction: &Instruction) -> bool {
    is_call(instruction) && {
        let name = callee_name(binary, code, instruction);
        libc::facts(name).control.never_returns()
            || matches!(name, "__cxa_throw" | "__cxa_rethrow" | "_Unwind_Resume")
            || name.starts_with("core::panicking::")
    }
}

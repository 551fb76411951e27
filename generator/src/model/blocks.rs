//! Cuts a function's instructions into basic blocks and joins them by edges.

use std::collections::BTreeSet;

use iced_x86::{FlowControl, Instruction};
use pathlode_binary::address::FileAddress;
use pathlode_binary::{BranchKind, Code, FunctionId};

use super::{Block, BlockId, Body, Branch, BranchId, Edge, Model, Outcome, OutcomeId};

impl Model {
    pub(super) fn add_blocks(
        &mut self,
        function: FunctionId,
        code: Code,
        stops: &impl Fn(&Instruction) -> bool,
    ) {
        let entry = self.binary.function(function).address;
        let first = self.blocks.len();
        self.cut(function, &code, &leaders(&code, entry, stops));

        let starts: Vec<FileAddress> = self.blocks[first..].iter().map(|b| b.start).collect();
        let block_at = |address| Some(BlockId::at(first + starts.binary_search(&address).ok()?));
        for id in (first..self.blocks.len()).map(BlockId::at) {
            let last = &code.instructions[self.block(id).instructions.end - 1];
            let successors = match branch_at(&code, last) {
                Some(branch) => self.add_branch(id, branch, &block_at),
                None => sole_successor(last, stops)
                    .and_then(block_at)
                    .map(|to| Edge { to, outcome: None })
                    .into_iter()
                    .collect(),
            };
            for edge in &successors {
                self.blocks[edge.to.index()].predecessors.push(id);
            }
            self.blocks[id.index()].successors = successors;
        }
        let body = Body {
            code,
            entry: block_at(entry).unwrap_or(BlockId::at(first)),
            blocks: first..self.blocks.len(),
            callers: Vec::new(),
        };
        self.bodies.insert(function, body);
    }

    fn cut(&mut self, function: FunctionId, code: &Code, leaders: &BTreeSet<u64>) {
        let mut start = 0;
        for run in code
            .instructions
            .chunk_by(|a, b| a.next_ip() == b.ip() && !leaders.contains(&b.ip()))
        {
            self.blocks.push(Block {
                function,
                start: FileAddress(run[0].ip()),
                end: FileAddress(run[run.len() - 1].next_ip()),
                instructions: start..start + run.len(),
                successors: Vec::new(),
                predecessors: Vec::new(),
                calls: Vec::new(),
                dominator: None,
                controls: Vec::new(),
            });
            start += run.len();
        }
    }

    /// Numbers the branch that ends `block` and its outcomes, and returns their edges.
    fn add_branch(
        &mut self,
        block: BlockId,
        branch: &pathlode_binary::Branch,
        block_at: &impl Fn(FileAddress) -> Option<BlockId>,
    ) -> Vec<Edge> {
        let id = BranchId::at(self.branches.len());
        let first = self.outcomes.len() as u32;
        let mut edges = Vec::new();
        for (index, &target) in branch.targets.iter().enumerate() {
            let outcome = Some(OutcomeId::at(self.outcomes.len()));
            let destination = block_at(target);
            edges.extend(destination.map(|to| Edge { to, outcome }));
            self.outcomes.push(Outcome {
                branch: id,
                index,
                destination,
                jumps: (branch.kind == BranchKind::Conditional).then_some(index == 0),
            });
        }
        self.branch_addresses.insert(branch.address, id);
        self.branches.push(Branch {
            address: branch.address,
            function: self.block(block).function,
            block,
            location: self.binary.location(branch.address),
            kind: branch.kind,
            comparison: None,
            condition: None,
            outcomes: first..self.outcomes.len() as u32,
        });
        edges
    }
}

fn branch_at<'a>(code: &'a Code, instruction: &Instruction) -> Option<&'a pathlode_binary::Branch> {
    let position = code
        .branches
        .binary_search_by_key(&instruction.ip(), |branch| branch.address.0);
    position.ok().map(|position| &code.branches[position])
}

/// The addresses at which a block must begin.
fn leaders(
    code: &Code,
    entry: FileAddress,
    stops: &impl Fn(&Instruction) -> bool,
) -> BTreeSet<u64> {
    let mut leaders = BTreeSet::from([entry.0]);
    leaders.extend(code.landing_pads.iter().map(|pad| pad.0));
    for instruction in &code.instructions {
        let next = FileAddress(instruction.next_ip());
        if let Some(branch) = branch_at(code, instruction) {
            leaders.extend(branch.targets.iter().map(|target| target.0));
            leaders.insert(next.0);
        } else if sole_successor(instruction, stops) != Some(next) {
            leaders.extend([next.0, instruction.near_branch_target()]);
        }
    }
    leaders
}

/// Where control goes after an instruction that is no branch. The `jp` of a floating-point test
/// falls through here, since both places that it can reach are outcomes of that test.
fn sole_successor(
    instruction: &Instruction,
    stops: &impl Fn(&Instruction) -> bool,
) -> Option<FileAddress> {
    match instruction.flow_control() {
        FlowControl::UnconditionalBranch => Some(FileAddress(instruction.near_branch_target())),
        FlowControl::Return | FlowControl::IndirectBranch | FlowControl::Exception => None,
        FlowControl::Call | FlowControl::IndirectCall if stops(instruction) => None,
        _ => Some(FileAddress(instruction.next_ip())),
    }
}

//! What is known of a subject before it runs: blocks, branches, comparisons and how they depend on
//! each other.

mod blocks;
mod calls;
mod change;
mod comparison;
mod condition;
mod dependence;
mod flags;
mod ids;
mod names;
mod own_code;

use std::sync::{Arc, OnceLock};

use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, BranchKind, Code, FunctionId, Location};
use pathlode_mutation::Mutants;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub(crate) use change::{Builds, Change};
pub(crate) use comparison::{Comparison, ComparisonKind};
pub(crate) use condition::Condition;
pub(crate) use ids::dense_id;
pub(crate) use ids::{BlockId, BranchId, ComparisonId, OutcomeId};
pub(crate) use own_code::{OwnCode, SourceOutcome, SourceOutcomeId};

/// Instructions that run one after another. A call that returns does not end a block.
#[derive(Debug)]
pub(crate) struct Block {
    pub function: FunctionId,
    pub start: FileAddress,
    /// Just past the last instruction.
    pub end: FileAddress,
    /// Where its instructions lie in [`Model::code`].
    pub instructions: std::ops::Range<usize>,
    pub successors: Vec<Edge>,
    pub predecessors: Vec<BlockId>,
    /// The modelled functions that it calls or jumps to directly.
    pub calls: Vec<FunctionId>,
    /// The immediate dominator; none for the entry, and for what only the unwinder reaches.
    pub dominator: Option<BlockId>,
    /// The outcomes of its own function that it is control dependent on.
    pub controls: Vec<OutcomeId>,
}

/// A way from one block to another of the same function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub to: BlockId,
    /// The outcome that takes this edge, if the block ends in a branch.
    pub outcome: Option<OutcomeId>,
}

/// A conditional jump or a jump table.
#[derive(Debug)]
pub(crate) struct Branch {
    pub address: FileAddress,
    pub function: FunctionId,
    pub block: BlockId,
    pub location: Option<Location>,
    pub kind: BranchKind,
    /// What decides it. For a table, that is the range check on its index.
    pub comparison: Option<ComparisonId>,
    /// What must hold of the comparison's operands for a conditional jump to be taken.
    pub condition: Option<Condition>,
    outcomes: std::ops::Range<u32>,
}

impl Branch {
    /// Its outcomes, in the tracer's order.
    pub(crate) fn outcomes(&self) -> impl ExactSizeIterator<Item = OutcomeId> + Clone + use<> {
        self.outcomes.clone().map(OutcomeId)
    }
}

/// One way out of a branch.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub branch: BranchId,
    /// Its position among the branch's outcomes, as in a trace.
    pub index: usize,
    /// None where it leaves the function, as a conditional tail call does.
    pub destination: Option<BlockId>,
    /// For a conditional jump, whether this is the jump or the fall-through.
    pub jumps: Option<bool>,
}

struct Body {
    code: Code,
    entry: BlockId,
    blocks: std::ops::Range<usize>,
    /// The blocks that call this function directly.
    callers: Vec<BlockId>,
}

/// The control flow of some or all functions of one binary.
pub(crate) struct Model {
    binary: Arc<Binary>,
    own_code: Arc<OwnCode>,
    mutants: Option<Arc<Mutants>>,
    change: Option<Change>,
    functions: Vec<FunctionId>,
    bodies: FxHashMap<FunctionId, Body>,
    blocks: Vec<Block>,
    branches: Vec<Branch>,
    outcomes: Vec<Outcome>,
    comparisons: Vec<Comparison>,
    branch_addresses: FxHashMap<FileAddress, BranchId>,
    comparison_addresses: FxHashMap<FileAddress, ComparisonId>,
    approaches: Vec<OnceLock<Vec<(OutcomeId, u32)>>>,
    names: OnceLock<Vec<String>>,
    qualifiers: FxHashMap<FunctionId, String>,
}

impl Model {
    /// They must be of its binary alone. Its probes can then switch each of them on.
    pub(crate) fn with_mutants(self, mutants: Option<Arc<Mutants>>) -> Self {
        Self { mutants, ..self }
    }

    pub(crate) fn mutants(&self) -> Option<&Arc<Mutants>> {
        self.mutants.as_ref()
    }

    /// Analyses `functions`. Calls of any other function count as calls to the outside.
    pub(crate) fn new(
        binary: Arc<Binary>,
        own_code: Arc<OwnCode>,
        functions: &[FunctionId],
    ) -> Self {
        let codes: Vec<(FunctionId, Code)> = functions
            .par_iter()
            .map(|&function| (function, binary.code(function)))
            .filter(|(_, code)| !code.instructions.is_empty())
            .collect();
        let stops = calls::never_returning(&binary, &codes);
        let mut model = Self {
            binary: binary.clone(),
            own_code,
            mutants: None,
            change: None,
            functions: codes.iter().map(|(function, _)| *function).collect(),
            bodies: FxHashMap::default(),
            blocks: Vec::new(),
            branches: Vec::new(),
            outcomes: Vec::new(),
            comparisons: Vec::new(),
            branch_addresses: FxHashMap::default(),
            comparison_addresses: FxHashMap::default(),
            approaches: Vec::new(),
            names: OnceLock::new(),
            qualifiers: FxHashMap::default(),
        };
        for (function, code) in codes {
            model.add_blocks(function, code, &stops);
            model.add_dependences(function);
            model.add_comparisons(function);
        }
        model.link_calls();
        model.approaches = model.outcomes.iter().map(|_| OnceLock::new()).collect();
        model
    }

    /// Analyses every function that has debug information, but for a sanitizer's that is linked in.
    pub(crate) fn whole(binary: Arc<Binary>, own_code: Arc<OwnCode>) -> Self {
        use pathlode_tracer::failure::{is_sanitizer_source, report_hooks};
        let has_sanitizer = !report_hooks(binary.elf()).is_empty();
        let is_own = |&id: &FunctionId| {
            let file = &binary.files()[binary.function(id).location.file as usize];
            !has_sanitizer || !is_sanitizer_source(&file.to_string_lossy())
        };
        let all = (0..binary.functions().len() as u32).map(FunctionId);
        let own: Vec<FunctionId> = all.filter(is_own).collect();
        Self::new(binary, own_code, &own)
    }

    pub(crate) fn binary(&self) -> &Arc<Binary> {
        &self.binary
    }

    pub(crate) fn functions(&self) -> &[FunctionId] {
        &self.functions
    }

    pub(crate) fn has_function(&self, function: FunctionId) -> bool {
        self.bodies.contains_key(&function)
    }

    pub(crate) fn function_name(&self, function: FunctionId) -> &str {
        &self.binary.function(function).name
    }

    /// The instructions of a modelled function.
    pub(crate) fn code(&self, function: FunctionId) -> &Code {
        &self.bodies[&function].code
    }

    pub(crate) fn entry_block(&self, function: FunctionId) -> BlockId {
        self.bodies[&function].entry
    }

    /// The blocks of a modelled function, by address.
    pub(crate) fn blocks_of(&self, function: FunctionId) -> impl Iterator<Item = BlockId> + use<> {
        self.bodies[&function].blocks.clone().map(BlockId::at)
    }

    /// The blocks that call a modelled function directly.
    pub(crate) fn callers(&self, function: FunctionId) -> &[BlockId] {
        &self.bodies[&function].callers
    }

    pub(crate) fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub(crate) fn block(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }

    pub(crate) fn instructions(&self, block: BlockId) -> &[iced_x86::Instruction] {
        let block = self.block(block);
        &self.code(block.function).instructions[block.instructions.clone()]
    }

    /// The block that holds the instruction at `address`.
    pub(crate) fn block_at(&self, address: FileAddress) -> Option<BlockId> {
        let body = self.bodies.get(&self.binary.function_at(address)?)?;
        let blocks = &self.blocks[body.blocks.clone()];
        let position = blocks.partition_point(|block| block.end <= address);
        (blocks.get(position)?.start <= address).then(|| BlockId::at(body.blocks.start + position))
    }

    pub(crate) fn branch(&self, branch: BranchId) -> &Branch {
        &self.branches[branch.index()]
    }

    pub(crate) fn branch_at(&self, address: FileAddress) -> Option<BranchId> {
        self.branch_addresses.get(&address).copied()
    }

    /// The outcome that a trace means by a branch's address and a way out of it.
    pub(crate) fn outcome_at(&self, (address, way): (FileAddress, u32)) -> Option<OutcomeId> {
        self.branch(self.branch_at(address)?)
            .outcomes()
            .nth(way as usize)
    }

    /// The branch that `outcome` leaves.
    pub(crate) fn branch_of(&self, outcome: OutcomeId) -> &Branch {
        self.branch(self.outcome(outcome).branch)
    }

    pub(crate) fn outcomes(&self) -> impl ExactSizeIterator<Item = OutcomeId> + use<> {
        (0..self.outcomes.len() as u32).map(OutcomeId)
    }

    pub(crate) fn outcome(&self, outcome: OutcomeId) -> &Outcome {
        &self.outcomes[outcome.index()]
    }

    pub(crate) fn comparisons(&self) -> &[Comparison] {
        &self.comparisons
    }

    pub(crate) fn comparison(&self, comparison: ComparisonId) -> &Comparison {
        &self.comparisons[comparison.index()]
    }

    pub(crate) fn comparison_at(&self, address: FileAddress) -> Option<ComparisonId> {
        self.comparison_addresses.get(&address).copied()
    }

    /// What must hold of its branch's comparison for `outcome` to be taken.
    pub(crate) fn condition(&self, outcome: OutcomeId) -> Option<Condition> {
        let condition = self.branch_of(outcome).condition?;
        let jumps = self.outcome(outcome).jumps?;
        Some(if jumps {
            condition
        } else {
            condition.negated()
        })
    }
}

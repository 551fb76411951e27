//! Who calls whom, and which calls never come back.

use iced_x86::{FlowControl, Instruction, Mnemonic};
use pathlode_binary::address::FileAddress;
use pathlode_binary::outline::callee_name;
use pathlode_binary::{Binary, Code, FunctionId, libc};
use rustc_hash::FxHashSet;

use super::{BlockId, Model, OutcomeId};

/// How far a run of blocks without a branch is followed.
const STRAIGHT_BLOCKS: usize = 8;
/// Parts of the names by which the libraries of C++ and Rust report a failed check.
const FAILING: [&str; 3] = ["__throw_", "panic", "_fail"];

/// Tells whether a call never returns: one of libc's, or of a function that has no `ret` and no
/// jump out of itself.
pub(super) fn never_returning<'a>(
    binary: &'a Binary,
    codes: &[(FunctionId, Code)],
) -> impl Fn(&Instruction) -> bool + use<'a> {
    let may_leave = |function, instruction: &Instruction| match instruction.flow_control() {
        FlowControl::Return | FlowControl::IndirectBranch => true,
        FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
            binary.function_at(FileAddress(instruction.near_branch_target())) != Some(function)
        }
        _ => false,
    };
    let endless: FxHashSet<FunctionId> = codes
        .iter()
        .filter(|(function, code)| !code.instructions.iter().any(|i| may_leave(*function, i)))
        .map(|(function, _)| *function)
        .collect();
    move |call| match binary.callee(call) {
        Some(function) => endless.contains(&function),
        None => binary.callee_name(call).is_some_and(|name| {
            // A program may have an `err` of its own, but not a function with a reserved name.
            let is_reserved = name.starts_with('_') || ["exit", "abort"].contains(&name);
            libc::facts(name).control.never_returns() && (is_reserved || binary.is_standard(name))
        }),
    }
}

impl Model {
    /// Each call in the model of a function with one of `names`, and that name.
    pub(crate) fn calls_of<'a>(
        &'a self,
        names: &'a [&str],
    ) -> impl Iterator<Item = (FileAddress, &'a str)> {
        let instructions = self
            .functions
            .iter()
            .flat_map(|&function| &self.code(function).instructions);
        instructions
            .filter(|instruction| instruction.mnemonic() == Mnemonic::Call)
            .filter_map(|call| {
                let name = self
                    .binary
                    .callee_name(call)
                    .filter(|name| names.contains(name))?;
                Some((FileAddress(call.ip()), name))
            })
    }

    /// Whether `outcome` seems to lead straight to a throw, a panic or an abort.
    pub(crate) fn leads_to_failure(&self, outcome: OutcomeId) -> bool {
        let next = |&block: &BlockId| match self.block(block).successors[..] {
            [only] => Some(only.to),
            _ => None,
        };
        let fails = |call: &Instruction| {
            let name = callee_name(
                &self.binary,
                self.code(self.branch_of(outcome).function),
                call,
            );
            libc::facts(name).control.never_returns()
                || FAILING.iter().any(|part| name.contains(part))
        };
        let run = std::iter::successors(self.outcome(outcome).destination, next);
        let run = run
            .take(STRAIGHT_BLOCKS)
            .flat_map(|it| self.instructions(it));
        run.filter(|it| it.mnemonic() == Mnemonic::Call).any(fails)
    }

    pub(super) fn link_calls(&mut self) {
        for block in (0..self.blocks.len()).map(BlockId::at) {
            let own = self.block(block).function;
            let calls: Vec<FunctionId> = self
                .instructions(block)
                .iter()
                .filter_map(|instruction| {
                    let function = self.binary.callee(instruction)?;
                    let loops_to_entry =
                        function == own && instruction.mnemonic() != Mnemonic::Call;
                    (self.has_function(function) && !loops_to_entry).then_some(function)
                })
                .collect();
            for function in &calls {
                if let Some(body) = self.bodies.get_mut(function) {
                    body.callers.push(block);
                }
            }
            self.blocks[block.index()].calls = calls;
        }
    }
}

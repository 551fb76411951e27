//! Who calls whom, and which calls never come back.

use iced_x86::{FlowControl, Instruction, Mnemonic};
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, Code, FunctionId, libc};
use rustc_hash::FxHashSet;

use super::{BlockId, Model};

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

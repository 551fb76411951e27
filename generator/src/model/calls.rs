//! Who calls whom, and which calls never come back.

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind};
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, Code, FunctionId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{BlockId, Model};

const NEVER_RETURNING_IMPORTS: &[&str] = &[
    "_Exit",
    "_Unwind_Resume",
    "__assert_fail",
    "__cxa_rethrow",
    "__cxa_throw",
    "__longjmp_chk",
    "__stack_chk_fail",
    "_exit",
    "_longjmp",
    "abort",
    "err",
    "errx",
    "exit",
    "longjmp",
    "pthread_exit",
    "siglongjmp",
];

/// The place that a call or jump names: its target, or the slot that holds the target.
fn destination(instruction: &Instruction) -> Option<FileAddress> {
    match instruction.flow_control() {
        FlowControl::Call | FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
            Some(FileAddress(instruction.near_branch_target()))
        }
        FlowControl::IndirectCall | FlowControl::IndirectBranch => instruction
            .is_ip_rel_memory_operand()
            .then(|| FileAddress(instruction.ip_rel_memory_address())),
        _ => None,
    }
}

fn function_starting_at(binary: &Binary, address: FileAddress) -> Option<FunctionId> {
    let function = binary.function_at(address)?;
    (binary.function(function).address == address).then_some(function)
}

/// Resolves calls to the binary's own functions.
pub(crate) struct Callees<'a> {
    binary: &'a Binary,
    exported: FxHashMap<&'a str, FileAddress>,
    never_return: FxHashSet<FunctionId>,
}

impl<'a> Callees<'a> {
    pub(crate) fn new(binary: &'a Binary) -> Self {
        let symbols = binary
            .symbols()
            .into_iter()
            .filter(|s| s.is_code && s.is_global);
        let exported = symbols
            .map(|symbol| (symbol.name, symbol.address))
            .collect();
        Self {
            binary,
            exported,
            never_return: FxHashSet::default(),
        }
    }

    /// The function that `instruction` calls or jumps to, also by way of the PLT, as the exported
    /// functions of a shared library call each other.
    pub(crate) fn of(&self, instruction: &Instruction) -> Option<FunctionId> {
        let destination = destination(instruction)?;
        function_starting_at(self.binary, destination).or_else(|| {
            function_starting_at(
                self.binary,
                *self.exported.get(self.binary.import_at(destination)?)?,
            )
        })
    }

    /// Notes the functions that have no `ret` and no jump out of themselves.
    pub(crate) fn find_never_returning(&mut self, codes: &[(FunctionId, Code)]) {
        let binary = self.binary;
        let may_leave = |function, instruction: &Instruction| match instruction.flow_control() {
            FlowControl::Return | FlowControl::IndirectBranch => true,
            FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
                binary.function_at(FileAddress(instruction.near_branch_target())) != Some(function)
            }
            _ => false,
        };
        self.never_return = codes
            .iter()
            .filter(|(function, code)| !code.instructions.iter().any(|i| may_leave(*function, i)))
            .map(|(function, _)| *function)
            .collect();
    }

    /// Whether `call` never returns.
    pub(crate) fn stops(&self, call: &Instruction) -> bool {
        match self.of(call) {
            Some(function) => self.never_return.contains(&function),
            None => callee_name(self.binary, call)
                .is_some_and(|name| NEVER_RETURNING_IMPORTS.contains(&name)),
        }
    }
}

/// The name of what `instruction` calls or jumps to, whether imported or linked in.
pub(crate) fn callee_name<'a>(binary: &'a Binary, instruction: &Instruction) -> Option<&'a str> {
    let destination = destination(instruction)?;
    binary.import_at(destination).or_else(|| {
        let function = function_starting_at(binary, destination)?;
        Some(binary.function(function).name.as_str())
    })
}

pub(crate) fn address_taken(binary: &Binary, instruction: &Instruction) -> Option<FunctionId> {
    let address = match instruction.mnemonic() {
        Mnemonic::Lea if instruction.is_ip_rel_memory_operand() => {
            instruction.ip_rel_memory_address()
        }
        Mnemonic::Mov
            if !binary.is_position_independent()
                && matches!(
                    instruction.op1_kind(),
                    OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64
                ) =>
        {
            instruction.immediate(1)
        }
        _ => return None,
    };
    function_starting_at(binary, FileAddress(address))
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
                let name = callee_name(&self.binary, call).filter(|name| names.contains(name))?;
                Some((FileAddress(call.ip()), name))
            })
    }

    pub(super) fn link_calls(&mut self, callees: &Callees<'_>) {
        for block in (0..self.blocks.len()).map(BlockId::at) {
            let own = self.block(block).function;
            let calls: Vec<FunctionId> = self
                .instructions(block)
                .iter()
                .filter_map(|instruction| {
                    let function = callees.of(instruction)?;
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

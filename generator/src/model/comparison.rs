//! Finds the comparison behind each branch, `setcc` and `cmov`, and the calls that compare bytes.

use iced_x86::{ConditionCode, Instruction, Mnemonic, OpKind, Register};
use pathlode_binary::address::FileAddress;
use pathlode_binary::libc::{self, BytesCall};
use pathlode_binary::{BranchKind, FunctionId};

use super::{BlockId, BranchId, ComparisonId, Condition, Model};

/// Where the x86-64 ABI of glibc and musl keeps the stack protector's canary, from `fs`.
const CANARY_OFFSET: u64 = 0x28;
/// How many instructions before an `or` the `xor`s that feed it are looked for.
const FARTHEST_DIFFERENCE: usize = 12;

/// An instruction whose two operands decide something.
#[derive(Debug)]
pub(crate) struct Comparison {
    pub kind: ComparisonKind,
    /// The branches that it decides.
    pub branches: Vec<BranchId>,
    /// What `setcc` and `cmov` instructions ask of it. They are no targets, but a later branch may
    /// see nothing of the comparison except their result.
    pub flags: Vec<Condition>,
    /// Whether the right operand is written in the instruction.
    pub constant: bool,
    /// Whether it checks the index of a jump table, so that every value up to the right operand
    /// may lead somewhere else.
    pub guards_table: bool,
}

/// What the operands of a comparison are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ComparisonKind {
    /// Operands are extended to 64 bits, with their sign if `signed`. `test`, `and` and `or` compare
    /// their result with zero, and `add` its left operand with the negated right one.
    Integer {
        bytes: u8,
        signed: bool,
    },
    Float,
    /// Also `long double`, whose operands are rounded.
    Double,
    Bytes(BytesCall),
}

impl Model {
    pub(super) fn add_comparisons(&mut self, function: FunctionId) {
        for block in self.blocks_of(function) {
            for position in 0..self.block(block).instructions.len() {
                let instruction = self.instructions(block)[position];
                if let Some(call) = self.bytes_call(&instruction) {
                    self.intern(&instruction, ComparisonKind::Bytes(call));
                } else if instruction.condition_code() != ConditionCode::None {
                    self.link_reader(block, position);
                }
            }
        }
        for block in self.blocks_of(function) {
            self.link_table(block);
        }
    }

    fn bytes_call(&self, instruction: &Instruction) -> Option<BytesCall> {
        if !matches!(instruction.mnemonic(), Mnemonic::Call | Mnemonic::Jmp) {
            return None;
        }
        libc::facts(self.binary.callee_name(instruction)?).compares
    }

    /// Ties an instruction that reads flags to the comparison that set them.
    fn link_reader(&mut self, block: BlockId, position: usize) -> Option<()> {
        let reader = self.instructions(block)[position];
        let condition = Condition::of(reader.condition_code())?;
        let branch = self.branch_at(FileAddress(reader.ip()));
        let about_nan = matches!(condition, Condition::Unordered | Condition::Ordered);
        if branch.is_none() && about_nan {
            return None;
        }
        let (setter_block, setter) = self.flag_setter(block, position)?;
        let (instruction, kind) = self.deciding(setter_block, setter, condition)?;
        if about_nan && matches!(kind, ComparisonKind::Integer { .. }) {
            return None;
        }
        if instruction.mnemonic() == Mnemonic::Or {
            self.add_differences(setter_block, setter);
        }
        let id = self.intern(&instruction, kind);
        let comparison = &mut self.comparisons[id.index()];
        if let ComparisonKind::Integer { signed, .. } = &mut comparison.kind {
            *signed = condition.is_signed().unwrap_or(*signed);
        }
        match branch {
            Some(branch) => {
                comparison.branches.push(branch);
                let branch = &mut self.branches[branch.index()];
                (branch.comparison, branch.condition) = (Some(id), Some(condition));
            }
            None if comparison.flags.contains(&condition) => {}
            None => comparison.flags.push(condition),
        }
        Some(())
    }

    /// An inlined `memcmp`, or `a == b && c == d` without a jump, is an `xor` for each pair of words
    /// and an `or` of the results. Each `xor` before the `or` at `position` is a comparison too.
    fn add_differences(&mut self, block: BlockId, position: usize) {
        let is_difference = |instruction: &&Instruction| {
            let clears = instruction.op0_kind() == OpKind::Register
                && instruction.op0_register() == instruction.op1_register();
            instruction.mnemonic() == Mnemonic::Xor && !clears
        };
        let before =
            &self.instructions(block)[position.saturating_sub(FARTHEST_DIFFERENCE)..position];
        let differences: Vec<Instruction> = before.iter().filter(is_difference).copied().collect();
        for difference in differences {
            if let Some(kind) = kind_of(&difference) {
                let id = self.intern(&difference, kind);
                let flags = &mut self.comparisons[id.index()].flags;
                if !flags.contains(&Condition::Equal) {
                    flags.push(Condition::Equal);
                }
            }
        }
    }

    /// The instruction to observe for flags set at `position`: that one, or the call of `strcmp`
    /// or its kin whose result it tests for zero.
    fn deciding(
        &self,
        block: BlockId,
        position: usize,
        condition: Condition,
    ) -> Option<(Instruction, ComparisonKind)> {
        let instructions = self.instructions(block);
        let setter = instructions[position];
        if matches!(condition, Condition::Equal | Condition::NotEqual)
            && tests_result_for_zero(&setter)
            && let Some(call) = instructions[..position]
                .iter()
                .rfind(|earlier| !keeps_result(earlier))
            && let Some(kind) = self.bytes_call(call).filter(|kind| !kind.searches)
        {
            return Some((*call, ComparisonKind::Bytes(kind)));
        }
        Some((setter, kind_of(&setter)?))
    }

    /// Ties a jump table to the range check in the block before it.
    fn link_table(&mut self, block: BlockId) -> Option<()> {
        let last = |model: &Self, block| {
            model.branch_at(FileAddress(model.instructions(block).last()?.ip()))
        };
        let table = last(self, block).filter(|&b| self.branch(b).kind == BranchKind::Table)?;
        let guard = last(self, self.block(block).dominator?)?;
        let check = self.branch(guard).comparison?;
        let unsigned = self.branch(guard).condition?.is_signed() == Some(false);
        if unsigned && self.comparison(check).constant {
            self.branches[table.index()].comparison = Some(check);
            self.comparisons[check.index()].branches.push(table);
            self.comparisons[check.index()].guards_table = true;
        }
        Some(())
    }

    fn intern(&mut self, at: &Instruction, kind: ComparisonKind) -> ComparisonId {
        let address = FileAddress(at.ip());
        *self.comparison_addresses.entry(address).or_insert_with(|| {
            self.comparisons.push(Comparison {
                kind,
                branches: Vec::new(),
                flags: Vec::new(),
                constant: matches!(kind, ComparisonKind::Integer { .. }) && has_constant(at),
                guards_table: false,
            });
            ComparisonId::at(self.comparisons.len() - 1)
        })
    }
}

fn tests_result_for_zero(instruction: &Instruction) -> bool {
    instruction.op0_register() == Register::EAX
        && match instruction.mnemonic() {
            Mnemonic::Test => instruction.op1_register() == Register::EAX,
            Mnemonic::Cmp => matches!(instruction.try_immediate(1), Ok(0)),
            _ => false,
        }
}

/// Whether `instruction` is a move that leaves the result of the last call in `eax`.
fn keeps_result(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Mov | Mnemonic::Lea)
        && instruction.op0_register().full_register() != Register::RAX
}

fn has_constant(instruction: &Instruction) -> bool {
    use Mnemonic::{Add, Cmp, Sub, Xor};
    !matches!(instruction.mnemonic(), Cmp | Sub | Add | Xor) || instruction.try_immediate(1).is_ok()
}

fn kind_of(setter: &Instruction) -> Option<ComparisonKind> {
    use Mnemonic::*;
    // The stack protector's canary differs in every process, and no input is meant to match it.
    if setter.segment_prefix() == Register::FS && setter.memory_displacement64() == CANARY_OFFSET {
        return None;
    }
    match setter.mnemonic() {
        Cmp | Test | Sub | Add | And | Or | Xor | Inc | Dec | Neg => {
            let bytes = match setter.op0_kind() {
                OpKind::Register => setter.op0_register().size(),
                _ => setter.memory_size().size(),
            } as u8;
            // Characters are more often unsigned, and wider values more often signed.
            Some(ComparisonKind::Integer {
                bytes,
                signed: bytes >= 4,
            })
        }
        Comiss | Ucomiss | Vcomiss | Vucomiss => Some(ComparisonKind::Float),
        Comisd | Ucomisd | Vcomisd | Vucomisd | Fcomi | Fcomip | Fucomi | Fucomip => {
            Some(ComparisonKind::Double)
        }
        _ => None,
    }
}

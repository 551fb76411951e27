//! What a fork tests, and which instructions decide a condition without a jump.

use iced_x86::{ConditionCode, Instruction, InstructionInfoFactory, Mnemonic, OpAccess};
use iced_x86::{OpKind, Register};

use super::flow::{Flow, Slot, is_call, slot};
use super::model::{Compiler, ForkKind, Relation, Test};

/// How many blocks are searched for what a register was set to.
const SEARCHED_BLOCKS: usize = 64;

#[derive(Default)]
pub(super) struct Operand {
    pub test: Option<Test>,
    /// See [`super::Origin::Flag`].
    pub is_flag: bool,
    /// Whether the compiler knew the outcome.
    pub is_constant: bool,
    /// Each `setcc`, by its index in the block, whose result the fork merely tests again.
    consumed: Vec<usize>,
}

/// Where a value was before a block worked on it.
enum Root {
    Register(Register),
    Slot(Slot),
    /// The `setcc` at this index of the block.
    Set(usize),
    Constant(Option<i64>),
    /// What the call at this index of the block returned.
    Result(usize),
    Other,
}

/// Of the fork that ends `block`.
pub(super) fn of(flow: &Flow, block: usize, compiler: Compiler) -> Operand {
    let instructions = flow.instructions(block);
    let last = instructions.len() - 1;
    let (mut test, mut tested) = match flow.blocks[block].fork {
        Some((_, ForkKind::Operand)) => {
            let (relation, constant, is_bool) = (Relation::Unequal, Some(0), true);
            (
                Some(Test {
                    relation,
                    constant,
                    is_bool,
                }),
                Some((last, 1)),
            )
        }
        _ => comparison(instructions, last),
    };
    let mut found = Operand::default();
    while let Some((at, operand)) = tested.take() {
        let (root, is_inverted) = root(instructions, at, operand);
        // rustc turns the `!` of a condition into the jump, so a negation here is part of the value.
        let is_rust = compiler == Compiler::Rustc;
        test = test.map(|test| negated(test, is_inverted && !is_rust));
        let is_zero = test.is_some_and(|test| test.relation == Relation::Equal);
        match root {
            Root::Register(register) => found.is_flag = holds_constants(flow, block, register),
            Root::Slot(slot) => found.is_flag = is_flag_slot(flow, slot),
            Root::Set(_) if is_rust && test.is_some_and(|test| test.is_bool) => {}
            Root::Set(index) => {
                found.consumed.push(index);
                let (inner, value) = comparison(instructions, index);
                let kept = test.filter(|test| test.is_bool);
                (test, tested) = (
                    inner.map(|it| negated(it, is_zero)).or(kept),
                    value.filter(|_| !is_rust),
                );
            }
            Root::Constant(_) => found.is_constant = true,
            Root::Result(index) => {
                let callee = flow.callee(&instructions[index]);
                // The source's `!x` calls this in place of testing `x`.
                test = test.map(|test| negated(test, callee.contains("operator!(")));
                if let Some(relation) = overloaded(callee) {
                    let (constant, is_bool) = (None, false);
                    test = Some(negated(
                        Test {
                            relation,
                            constant,
                            is_bool,
                        },
                        is_zero,
                    ));
                }
            }
            Root::Other => {}
        }
    }
    Operand { test, ..found }
}

/// The comparison that a C++ function of this name makes.
fn overloaded(callee: &str) -> Option<Relation> {
    let operator = callee.split_once("operator")?.1;
    let is = |symbol| {
        operator.strip_prefix(symbol).is_some_and(|rest| {
            rest.starts_with(['(', ' ']) || symbol != "<" && rest.starts_with('<')
        })
    };
    let relations = [
        ("==", Relation::Equal),
        ("!=", Relation::Unequal),
        ("<=", Relation::NotGreater),
        (">=", Relation::NotLess),
        ("<", Relation::Less),
        (">", Relation::Greater),
    ];
    relations.into_iter().find(|it| is(it.0)).map(|it| it.1)
}

fn negated(mut test: Test, is_negated: bool) -> Test {
    if is_negated {
        test.relation = test.relation.negated();
    }
    test
}

/// What holds if the condition of the instruction at `user` does. For a test against zero, also
/// the instruction and operand that have the value.
fn comparison(instructions: &[Instruction], user: usize) -> (Option<Test>, Option<(usize, u32)>) {
    use ConditionCode as C;
    let mut relation = match instructions[user].condition_code() {
        C::e => Relation::Equal,
        C::ne => Relation::Unequal,
        C::l | C::b | C::s => Relation::Less,
        C::ge | C::ae | C::ns => Relation::NotLess,
        C::g | C::a => Relation::Greater,
        C::le | C::be => Relation::NotGreater,
        // On its own, such a jump is that of `x != x`.
        C::p if instructions[user].is_jcc_short_or_near() => Relation::Unequal,
        C::np if instructions[user].is_jcc_short_or_near() => Relation::Equal,
        _ => return (None, None),
    };
    let Some(at) = instructions[..user]
        .iter()
        .rposition(|i| i.rflags_modified() != 0)
    else {
        return (None, None);
    };
    let setter = &instructions[at];
    let immediate = setter.try_immediate(1).ok().map(|value| value as i64);
    let (constant, is_of_operand) = match setter.mnemonic() {
        Mnemonic::Cmp | Mnemonic::Sub if immediate.is_none() => {
            let [left, right] = [0, 1].map(|operand| match root(instructions, at, operand).0 {
                Root::Constant(value) => value,
                _ => None,
            });
            if left.is_some() && right.is_none() {
                relation = relation.mirrored();
            }
            (right.or(left), false)
        }
        Mnemonic::Cmp | Mnemonic::Sub => (immediate, immediate == Some(0)),
        Mnemonic::Comisd | Mnemonic::Comiss | Mnemonic::Ucomisd | Mnemonic::Ucomiss => {
            (None, false)
        }
        Mnemonic::Test => {
            let is_itself = setter.op1_kind() == OpKind::Register
                && setter.op0_register() == setter.op1_register();
            (Some(0), is_itself || immediate == Some(1))
        }
        Mnemonic::And => (Some(0), false),
        _ => return (None, None),
    };
    let is_truth = is_of_operand && matches!(relation, Relation::Equal | Relation::Unequal);
    let is_bool = setter.mnemonic() == Mnemonic::Test && immediate == Some(1);
    (
        Some(Test {
            relation,
            constant,
            is_bool,
        }),
        is_truth.then_some((at, 0)),
    )
}

/// Follows an operand back through copies and negations, and says whether those invert it.
fn root(instructions: &[Instruction], mut at: usize, operand: u32) -> (Root, bool) {
    let source = |user: &Instruction, operand| match user.op_kind(operand) {
        OpKind::Register => Ok(user.op_register(operand)),
        OpKind::Memory => Err(slot(user).map_or(Root::Other, Root::Slot)),
        _ => Err(Root::Constant(constant(user))),
    };
    let (mut value, mut is_inverted) = (source(&instructions[at], operand), false);
    loop {
        let register = match value {
            Ok(register) => register,
            Err(root) => return (root, is_inverted),
        };
        let Some(writer) = instructions[..at].iter().rposition(|i| writes(i, register)) else {
            return (Root::Register(register), is_inverted);
        };
        let instruction = &instructions[writer];
        let immediate = instruction.try_immediate(1).ok().map(|value| value as u8);
        let is_across_call = instructions[writer + 1..at].iter().any(is_call);
        at = writer;
        value = match (instruction.mnemonic(), immediate) {
            // The register may be a global variable.
            _ if sets_constant(instruction) && is_across_call => Err(Root::Other),
            _ if sets_constant(instruction) => Err(Root::Constant(constant(instruction))),
            _ if is_call(instruction) => Err(Root::Result(writer)),
            _ if is_set(instruction) => Err(Root::Set(writer)),
            (Mnemonic::Mov | Mnemonic::Movzx | Mnemonic::Movsxd, _) => source(instruction, 1),
            (Mnemonic::Cdqe, _) | (Mnemonic::And, Some(1)) => Ok(register),
            // Only of a `bool` is this the negation.
            (Mnemonic::Xor, Some(1 | 0xff)) if register.is_gpr8() => {
                is_inverted = !is_inverted;
                Ok(register)
            }
            _ => Err(Root::Other),
        };
    }
}

fn holds_constants(flow: &Flow, block: usize, register: Register) -> bool {
    let mut seen = flow.blocks[block].previous.clone();
    let (mut index, mut is_set) = (0, false);
    while let Some(&block) = seen.get(index) {
        match flow
            .instructions(block)
            .iter()
            .rfind(|i| writes(i, register))
        {
            Some(writer) if sets_constant(writer) => is_set = true,
            None if block != 0 && seen.len() < SEARCHED_BLOCKS => {
                for previous in &flow.blocks[block].previous {
                    if !seen.contains(previous) {
                        seen.push(*previous);
                    }
                }
            }
            _ => return false,
        }
        index += 1;
    }
    is_set
}

fn is_flag_slot(flow: &Flow, wanted: Slot) -> bool {
    // clang moves a byte to another slot to keep it across clean-up.
    let source = |slot: &Slot| match *flow.stores(*slot) {
        [(block, at)] if flow.instructions(block)[at].mnemonic() == Mnemonic::Mov => {
            match root(flow.instructions(block), at, 1).0 {
                Root::Slot(source) if is_join_slot(flow, flow.stores(source)) => Some(source),
                _ => None,
            }
        }
        _ => None,
    };
    let stores = flow.stores(source(&wanted).unwrap_or(wanted));
    let is_constant = |&(block, at): &(usize, usize)| {
        let instructions = flow.instructions(block);
        instructions[at].mnemonic() == Mnemonic::Mov
            && matches!(root(instructions, at, 1).0, Root::Constant(_))
    };
    !stores.is_empty() && stores.iter().all(is_constant) || is_join_slot(flow, stores)
}

/// clang keeps the result of `&&` or `||` in a byte, to which each operand but the last stores a
/// constant between its test and its jump.
fn is_join_slot(flow: &Flow, stores: &[(usize, usize)]) -> bool {
    stores.len() > 1
        && stores.iter().any(|&(block, at)| {
            let instructions = flow.instructions(block);
            let is_store = |i: &Instruction| i.mnemonic() == Mnemonic::Mov && slot(i).is_some();
            let behind = &instructions[at..instructions.len() - 1];
            matches!(flow.blocks[block].fork, Some((_, ForkKind::Jump)))
                && instructions[at].memory_size().size() == 1
                && instructions[at].op1_kind() == OpKind::Register
                && behind.iter().all(is_store)
                && matches!(root(instructions, at, 1).0, Root::Constant(Some(0 | 1)))
        })
}

/// The instructions of unoptimised code that fork without a jump, by index.
pub(super) fn values(flow: &Flow, compiler: Compiler) -> Vec<(usize, ForkKind)> {
    let mut values = Vec::new();
    for (index, block) in flow.blocks.iter().enumerate() {
        let instructions = flow.instructions(index);
        let consumed = block
            .fork
            .map(|_| of(flow, index, compiler).consumed)
            .unwrap_or_default();
        for (at, instruction) in instructions.iter().enumerate() {
            let is_operand = || {
                compiler == Compiler::Clang
                    && block.fork.is_none()
                    && instruction.mnemonic() == Mnemonic::Mov
                    && instruction.op1_register().is_gpr8()
                    && slot(instruction).is_some_and(|to| is_join_slot(flow, flow.stores(to)))
            };
            // A choice between constants needs no jump. gcc's conditional moves are those of a
            // minimum or maximum, and may go the other way than the source on equal values.
            let is_move = instruction.op_count() == 2 && is_conditional(instruction);
            let kind = if is_set(instruction) {
                ForkKind::Set
            } else if is_move && compiler == Compiler::Clang {
                ForkKind::Move
            } else if is_operand() && !matches!(root(instructions, at, 1).0, Root::Constant(_)) {
                ForkKind::Operand
            } else {
                continue;
            };
            values.extend((!consumed.contains(&at)).then_some((block.range.start + at, kind)));
        }
    }
    values
}

pub(super) fn has_effect(instruction: &Instruction) -> bool {
    let is_test = matches!(instruction.mnemonic(), Mnemonic::Cmp | Mnemonic::Test);
    is_call(instruction) || instruction.op0_kind() == OpKind::Memory && !is_test
}

fn is_conditional(instruction: &Instruction) -> bool {
    instruction.condition_code() != ConditionCode::None
}

fn is_set(instruction: &Instruction) -> bool {
    is_conditional(instruction)
        && instruction.op_count() == 1
        && matches!(instruction.op0_kind(), OpKind::Register | OpKind::Memory)
}

/// What an instruction that sets a constant sets.
fn constant(instruction: &Instruction) -> Option<i64> {
    match instruction.mnemonic() {
        Mnemonic::Xor => Some(0),
        _ => instruction.try_immediate(1).ok().map(|value| value as i64),
    }
}

fn sets_constant(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Mov => instruction.try_immediate(1).is_ok(),
        Mnemonic::Xor => {
            instruction.op1_kind() == OpKind::Register
                && instruction.op0_register() == instruction.op1_register()
        }
        _ => false,
    }
}

fn writes(instruction: &Instruction, register: Register) -> bool {
    use Register::{R12, R13, R14, R15, RBP, RBX};
    let register = register.full_register();
    if is_call(instruction) {
        return !matches!(register, RBX | RBP | R12 | R13 | R14 | R15);
    }
    let mut factory = InstructionInfoFactory::new();
    let mut used = factory.info(instruction).used_registers().iter();
    used.any(|used| {
        used.register().full_register() == register
            && !matches!(used.access(), OpAccess::Read | OpAccess::CondRead)
    })
}

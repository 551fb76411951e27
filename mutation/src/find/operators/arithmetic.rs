//! Gives an arithmetic or bitwise operation another operator, or a constant that is off by one.

use iced_x86::{Code, ConditionCode, FlowControl, Instruction, Mnemonic, Register};
use pathlode_binary::Change;
use pathlode_binary::outline::Language;
use pathlode_source::statement::{Expression, Form};

use super::{only, stays_in_range};
use crate::find::assembly::{Op, Operand, jump, sized, width};
use crate::find::edit::Fault;
use crate::find::routine::is_call;
use crate::find::site::{Fit, Order, Part, Site};
use crate::find::values::{Class, Source, Value, is_copy};
use crate::mutant::Operator;

/// `result = operands[0] op operands[1]`, in one instruction.
#[derive(Clone, Copy)]
struct Operation {
    index: usize,
    op: Op,
    width: usize,
    is_float: bool,
    result: Operand,
    operands: [Operand; 2],
}

impl Operation {
    fn of(instruction: &Instruction, index: usize) -> Option<Self> {
        use Mnemonic as M;
        let [first, second, third] = [0, 1, 2].map(|number| Operand::of(instruction, number));
        let (first, mut size) = (first?, width(instruction));
        let accumulator = Operand::Register(sized(Register::RAX, size));
        let (op, result, operands) = match instruction.mnemonic() {
            _ if instruction.has_lock_prefix() => return None,
            M::Add | M::Addss | M::Addsd => (Op::Add, first, [first, second?]),
            M::Sub | M::Subss | M::Subsd => (Op::Subtract, first, [first, second?]),
            M::Inc => (Op::Add, first, [first, Operand::Immediate(1)]),
            M::Dec => (Op::Subtract, first, [first, Operand::Immediate(1)]),
            M::Mul | M::Imul if second.is_none() => {
                (Op::Multiply, accumulator, [accumulator, first])
            }
            M::Imul if third.is_some() => (Op::Multiply, first, [second?, third?]),
            M::Imul | M::Mulss | M::Mulsd => (Op::Multiply, first, [first, second?]),
            M::Div | M::Idiv if size > 1 => (Op::Divide, accumulator, [accumulator, first]),
            M::Divss | M::Divsd => (Op::Divide, first, [first, second?]),
            M::And => (Op::And, first, [first, second?]),
            M::Or => (Op::Or, first, [first, second?]),
            M::Xor if Some(first) != second => (Op::Xor, first, [first, second?]),
            M::Shl => (Op::ShiftLeft, first, [first, second?]),
            M::Shr => (Op::ShiftRight, first, [first, second?]),
            M::Sar => (Op::ShiftRightSigned, first, [first, second?]),
            M::Lea
                if instruction.memory_base().is_gpr() && instruction.memory_index_scale() == 1 =>
            {
                let added = match (
                    instruction.memory_index(),
                    instruction.memory_displacement64(),
                ) {
                    (Register::None, offset) => Operand::Immediate(offset.cast_signed()),
                    (index, 0) => Operand::Register(index),
                    _ => return None,
                };
                (
                    Op::Add,
                    first,
                    [Operand::Register(instruction.memory_base()), added]
                        .map(|it| it.resized(size)),
                )
            }
            _ => return None,
        };
        let is_float = instruction.op0_register().is_xmm();
        if is_float {
            size = instruction.memory_size().size();
        }
        Some(Self {
            index,
            op,
            width: size,
            is_float,
            result,
            operands,
        })
    }

    /// The same as the source has it: a compiler shifts to multiply, and adds a negative number.
    fn as_written(mut self, sign: &str) -> Option<Self> {
        let constant = match self.operands[1] {
            Operand::Immediate(value) => Some(value),
            _ => None,
        };
        let power = || 1i64.checked_shl(constant?.try_into().ok()?);
        let (op, restated) = match (sign, self.op) {
            ("+", Op::Add)
            | ("-", Op::Subtract)
            | ("*", Op::Multiply)
            | ("/", Op::Divide)
            | ("&", Op::And)
            | ("|", Op::Or)
            | ("^", Op::Xor)
            | ("<<", Op::ShiftLeft)
            | (">>", Op::ShiftRight | Op::ShiftRightSigned) => return Some(self),
            ("%", Op::Divide) if !self.is_float => (Op::Remainder, None),
            ("-", Op::Add) => (Op::Subtract, Some(constant?.checked_neg()?)),
            ("+", Op::Subtract) => (Op::Add, Some(constant?.checked_neg()?)),
            ("*", Op::ShiftLeft) => (Op::Multiply, Some(power()?)),
            ("/", Op::ShiftRight) => (Op::Divide, Some(power()?)),
            ("%", Op::And) => (
                Op::Remainder,
                Some(constant?.checked_add(1).filter(|it| it.count_ones() == 1)?),
            ),
            _ => return None,
        };
        (self.op, self.operands[1]) = (op, restated.map_or(self.operands[1], Operand::Immediate));
        Some(self)
    }
}

impl Site<'_> {
    pub(super) fn arithmetic(&self, part: Part) -> Vec<Fault> {
        let expression = part.expression;
        let (Form::Binary(sign) | Form::Update(sign) | Form::Step(sign)) = &expression.form else {
            return Vec::new();
        };
        let found = self.anchored(expression).filter_map(|index| {
            let operation = Operation::of(self.routine.at(index), index)?.as_written(sign.text)?;
            self.in_source_order(expression, operation)
        });
        let Some((operation, values, is_ordered)) = only(found) else {
            return Vec::new();
        };
        let other_operator = || {
            let (new, operation) =
                self.other_operator(expression, operation, values, is_ordered)?;
            let operator = if "+-*/%".contains(new) {
                Operator::Arithmetic
            } else {
                Operator::Bitwise
            };
            Some((
                self.with_sign(part, operator, new)?,
                vec![self.recomputed(operation)?],
            ))
        };
        let other_constant = |side: usize| {
            let (literal, Operand::Immediate(found)) =
                (&expression.parts[side], operation.operands[side])
            else {
                return None;
            };
            let Form::Number(old) = literal.form else {
                return None;
            };
            let new = old.checked_add(1).filter(|&new| stays_in_range(old, new))?;
            let is_shift = matches!(
                operation.op,
                Op::ShiftLeft | Op::ShiftRight | Op::ShiftRightSigned
            );
            (!is_shift || new < 8 * operation.width as i64).then_some(())?;
            // A pointer moves by whole elements.
            let scale = found.checked_div(old).filter(|it| *it > 0).unwrap_or(1);
            let mut changed = operation;
            changed.operands[side] = Operand::Immediate(found.checked_add(scale)?);
            let is_known = !matches!(operation.op, Op::Divide | Op::Remainder)
                && (old != 0 || operation.width < 8);
            is_known.then_some((
                self.renumbered(literal, Operator::Constant, new)?,
                vec![self.recomputed(changed)?],
            ))
        };
        [other_operator(), other_constant(0), other_constant(1)]
            .into_iter()
            .flatten()
            .collect()
    }

    /// With the values of its operands, and whether it is known which is the left one.
    fn in_source_order(
        &self,
        expression: &Expression,
        mut operation: Operation,
    ) -> Option<(Operation, [Value; 2], bool)> {
        let mut values = operation
            .operands
            .map(|it| self.values.before(operation.index, it));
        let may_scale = matches!(operation.op, Op::Add | Op::Subtract)
            && operation.width == 8
            && self.language() != Language::Rust;
        let commutes = matches!(
            operation.op,
            Op::Add | Op::Multiply | Op::And | Op::Or | Op::Xor
        );
        let order = self.order(|side, number| {
            (commutes || side == number).then_some(())?;
            let scaled =
                || self.fit_scaled(&expression.parts[side], values[number], operation.index);
            let plain = self.fit(&expression.parts[side], values[number], operation.index);
            plain.or_else(|| (may_scale && side == 1).then(scaled)?)
        })?;
        if order == Order::Swapped {
            operation.operands.reverse();
            values.reverse();
        }
        // gcc changes one byte of a register where the others would stay as they are.
        let is_partial = self.is_gcc() && operation.width < 4;
        (!is_partial).then_some((operation, values, order != Order::Unknown))
    }

    /// Whether the value is the expression times the size of an element.
    fn fit_scaled(&self, expression: &Expression, value: Value, user: usize) -> Option<Fit> {
        let index = match (&expression.uncast().form, value.source) {
            (&Form::Number(count), Source::Constant(bytes, _)) => {
                return (bytes.checked_rem(count)? == 0 && bytes / count > 0).then_some(Fit::Sure);
            }
            (_, Source::Result(index)) => index,
            _ => return None,
        };
        let instruction = self.routine.at(index);
        let unscaled = match Operation::of(instruction, index) {
            Some(Operation {
                op: Op::ShiftLeft | Op::Multiply,
                operands: [unscaled, Operand::Immediate(_)],
                ..
            }) => unscaled,
            None if instruction.mnemonic() == Mnemonic::Lea
                && instruction.memory_base() == Register::None =>
            {
                Operand::Register(instruction.memory_index())
            }
            _ => return None,
        };
        self.fit(expression, self.values.before(index, unscaled), user)
    }

    fn other_operator(
        &self,
        expression: &Expression,
        mut operation: Operation,
        values: [Value; 2],
        is_ordered: bool,
    ) -> Option<(&'static str, Operation)> {
        let [left, right] = &expression.parts[..] else {
            return None;
        };
        let is_short = operation.width < 8 || operation.is_float;
        let (sign, op) = match operation.op {
            Op::Add if is_ordered && self.class(right, values[1]) != Some(Class::Pointer) => {
                ("-", Op::Subtract)
            }
            // Two pointers cannot be added.
            Op::Subtract => {
                let is_update = !matches!(expression.form, Form::Binary(_));
                let is_number = is_short
                    || is_update
                    || self.is_integer(left, values[0])
                    || self.is_integer(right, values[1]);
                is_number.then_some(("+", Op::Add))?
            }
            Op::Multiply => ("+", Op::Add),
            Op::Divide if operation.is_float => ("*", Op::Multiply),
            Op::Divide => ("%", Op::Remainder),
            Op::Remainder => ("/", Op::Divide),
            Op::And => ("|", Op::Or),
            Op::Or | Op::Xor => ("&", Op::And),
            Op::ShiftRight | Op::ShiftRightSigned => ("<<", Op::ShiftLeft),
            Op::ShiftLeft => match (&left.form, self.class(left, values[0])) {
                (Form::Number(0..), _) => (">>", Op::ShiftRight),
                (_, Some(Class::Integer { is_signed, size })) if size <= operation.width => (
                    ">>",
                    if is_signed {
                        Op::ShiftRightSigned
                    } else {
                        Op::ShiftRight
                    },
                ),
                _ => return None,
            },
            _ => return None,
        };
        // A small mask clears the upper half by itself.
        if matches!(operation.op, Op::And | Op::Remainder)
            && operation.width == 4
            && values[0].size == 8
        {
            let (Operand::Register(_), Operand::Immediate(0..)) =
                (operation.operands[0], operation.operands[1])
            else {
                return None;
            };
            (operation.width, operation.result) = (8, operation.result.resized(8));
            operation.operands[0] = operation.operands[0].resized(8);
        }
        Some((sign, Operation { op, ..operation }))
    }

    fn recomputed(&self, operation: Operation) -> Option<Change> {
        let Operation {
            index,
            op,
            width,
            result,
            operands: [left, right],
            ..
        } = operation;
        let (routine, original) = (self.routine, *self.routine.at(operation.index));
        let scratch = routine.scratch(operation.is_float)?;
        let through_scratch = |op: Op, right| {
            let scratch = Operand::Register(scratch).resized(width);
            let steps = [
                (Op::Move, scratch, left),
                (op, scratch, right),
                (Op::Move, result, scratch),
            ];
            steps
                .into_iter()
                .map(|(op, to, from)| op.integers(width, to, from))
                .collect::<Option<Vec<_>>>()
        };
        let mut code = match (op, right) {
            _ if operation.is_float => {
                let load = Op::Move.floats(width, scratch, left)?;
                let back =
                    Op::Move.floats(width, original.op0_register(), Operand::Register(scratch))?;
                vec![load, op.floats(width, scratch, right)?, back]
            }
            (Op::Divide, Operand::Immediate(power)) => {
                through_scratch(Op::ShiftRight, Operand::Immediate(power.ilog2().into()))?
            }
            (Op::Remainder, Operand::Immediate(power)) => {
                through_scratch(Op::And, Operand::Immediate(power - 1))?
            }
            (Op::Divide | Op::Remainder, _) => {
                let [quotient, remainder] =
                    [Register::RAX, Register::RDX].map(|it| Operand::Register(it).resized(width));
                let (to, from) = if op == Op::Divide {
                    (remainder, quotient)
                } else {
                    (quotient, remainder)
                };
                vec![original, Op::Move.integers(width, to, from)?]
            }
            _ => through_scratch(op, right)?,
        };
        let Some((last, check)) = self.overflow_check(index) else {
            return routine.change(index, index, code);
        };
        // The new operation has its own check, which goes by the flags.
        let between = routine.code.instructions[index + 1..last].iter();
        code.extend(between.filter(|it| it.rflags_modified() == 0));
        let is_signed = match check.condition_code() {
            ConditionCode::o => original.mnemonic() != Mnemonic::Mul,
            ConditionCode::b if op != Op::Multiply => false,
            _ => return None,
        };
        (op != Op::Multiply || is_signed).then_some(())?;
        let code_of_jump = if is_signed {
            Code::Jo_rel32_64
        } else {
            Code::Jb_rel32_64
        };
        code.push(jump(
            code_of_jump,
            pathlode_binary::Code::direct_target(check)?,
        )?);
        routine.change(index, last, code)
    }

    /// The jump by which Rust checks the instruction for overflow, if it does.
    fn overflow_check(&self, index: usize) -> Option<(usize, &Instruction)> {
        let routine = self.routine;
        let ends = |&it: &usize| {
            let instruction = routine.at(it);
            instruction.flow_control() != FlowControl::Next
                || !is_copy(instruction)
                    && instruction.rflags_read() == 0
                    && !matches!(instruction.mnemonic(), Mnemonic::Cmp | Mnemonic::Test)
        };
        let last = (index + 1..routine.notes.len()).take(10).find(ends)?;
        let panics = |&way: &usize| {
            let mut rest = routine.code.instructions[routine.past_jumps(way)..]
                .iter()
                .take(4);
            let names = ["add_overflow", "sub_overflow", "mul_overflow"];
            rest.find(|it| is_call(it))
                .is_some_and(|call| names.iter().any(|it| routine.callee(call).ends_with(it)))
        };
        let is_check =
            routine.at(last).is_jcc_short_or_near() && self.offset(last) == self.offset(index);
        (is_check && routine.notes[last].next.iter().any(panics)).then(|| (last, routine.at(last)))
    }
}

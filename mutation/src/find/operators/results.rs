//! Changes the value that a function returns.

use std::collections::VecDeque;

use iced_x86::{FlowControl, Instruction, Mnemonic, Register};
use pathlode_binary::Change;
use pathlode_binary::outline::Language;
use pathlode_source::statement::{Expression, Form};
use rustc_hash::FxHashMap;

use crate::find::assembly::{Op, Operand};
use crate::find::edit::Fault;
use crate::find::routine::bit;
use crate::find::site::Site;
use crate::find::values::{Class, is_copy};
use crate::mutant::Operator;

impl Site<'_> {
    pub(super) fn other_result(&self, expression: &Expression) -> Option<Fault> {
        // A macro may hide a `return`, and an inlined copy has no result of its own.
        let is_hidden =
            self.language() == Language::Rust && expression.any(&|it| it.form == Form::Unknown);
        (self.copy == 0 && !is_hidden).then_some(())?;
        let (edit, size, value) = match (self.values.declared.result, &expression.form) {
            (Class::Bool, Form::Number(_)) => return None,
            (Class::Bool, _) => (self.negated(expression, Operator::Return)?, 1, None),
            (Class::Integer { size, .. }, Form::Number(_) | Form::Truth(_)) => {
                let (edit, new) = self.successor(expression, Operator::Return)?;
                (edit, size, Some(new))
            }
            (Class::Integer { size, .. }, _) => (self.zeroed(expression, false)?, size, Some(0)),
            (Class::Pointer, _) => (self.zeroed(expression, true)?, 8, Some(0)),
            _ => return None,
        };
        let (routine, region) = (self.routine, self.region()?);
        let is_whole = self.own.iter().all(|it| {
            region.members.contains(it)
                || routine.is_epilogue(*it)
                || routine.notes[*it].order > routine.notes[region.entry].order
        });
        let mut members = Vec::from_iter(region.members.iter().copied());
        members.sort_unstable();
        let mut changes = Vec::new();
        for from in members {
            for &to in routine.notes[from]
                .next
                .iter()
                .filter(|it| !region.members.contains(it))
            {
                let is_behind = match routine.at(from).flow_control() {
                    FlowControl::UnconditionalBranch => false,
                    FlowControl::Next | FlowControl::Call | FlowControl::IndirectCall => true,
                    _ => return None,
                };
                changes.push(Change {
                    at: routine.address(from),
                    is_behind,
                    original: Some(Vec::new()),
                    code: self.overwrite(self.holder(to)?, size, value)?,
                    resume: routine.address(to),
                });
            }
        }
        (is_whole && !changes.is_empty()).then_some((edit, changes))
    }

    /// Without a `value`, it negates a `bool`.
    fn overwrite(
        &self,
        holder: Operand,
        size: usize,
        value: Option<i64>,
    ) -> Option<Vec<Instruction>> {
        // A caller may count on a small integer's being extended.
        let size = match (holder, value) {
            (Operand::Register(_), Some(_)) => size.max(4),
            _ => size,
        };
        let op = if value.is_some() { Op::Move } else { Op::Xor };
        Some(vec![op.integers(
            size,
            holder.resized(size),
            Operand::Immediate(value.unwrap_or(1)),
        )?])
    }

    /// Where the result is kept on the way from this instruction to the `ret`.
    fn holder(&self, start: usize) -> Option<Operand> {
        let routine = self.routine;
        let (mut came_from, mut pending) = (
            FxHashMap::from_iter([(start, None)]),
            VecDeque::from([start]),
        );
        let end = loop {
            let index = pending.pop_front()?;
            if routine.at(index).mnemonic() == Mnemonic::Ret {
                break index;
            }
            for &next in &routine.notes[index].next {
                came_from.entry(next).or_insert_with(|| {
                    pending.push_back(next);
                    Some(index)
                });
            }
        };
        let mut holder = Operand::Register(Register::RAX);
        for index in std::iter::successors(came_from[&end], |it| came_from[it]) {
            let (instruction, note) = (routine.at(index), &routine.notes[index]);
            let is_written = match holder {
                Operand::Register(register) => note.writes & bit(register) != 0,
                _ => note.stores && Operand::of(instruction, 0) == Some(holder),
            };
            match (instruction.mnemonic(), Operand::of(instruction, 1)) {
                _ if !is_written => {}
                (Mnemonic::And, Some(Operand::Immediate(1))) => {}
                (_, Some(from @ Operand::Register(register)))
                    if is_copy(instruction) && register.is_gpr() =>
                {
                    holder = from
                }
                (_, Some(from @ Operand::Memory(_))) if is_copy(instruction) => {
                    holder = crate::find::values::slot(instruction).map(|_| from)?;
                }
                _ => return None,
            }
        }
        Some(holder)
    }
}

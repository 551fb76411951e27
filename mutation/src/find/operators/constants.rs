//! Changes a literal that is assigned or passed.

use iced_x86::Mnemonic;
use pathlode_binary::abi::ARGUMENTS;
use pathlode_binary::outline::Language;
use pathlode_source::statement::{Expression, Form};

use super::{only, stays_in_range};
use crate::find::assembly::{Op, Operand, width};
use crate::find::edit::Edit;
use crate::find::edit::Fault;
use crate::find::routine::is_call;
use crate::find::site::{Site, is_same};
use crate::find::values::{Class, Source, slot};
use crate::mutant::Operator;

fn value_of(literal: &Expression) -> Option<i64> {
    match literal.form {
        Form::Number(value) => Some(value),
        Form::Truth(value) => Some(value.into()),
        _ => None,
    }
}

impl Site<'_> {
    pub(super) fn constants(&self, expression: &Expression) -> Vec<Fault> {
        match (&expression.form, &expression.parts[..]) {
            (Form::Assign, [_, value]) => Vec::from_iter(self.assigned(expression, value)),
            (Form::Call, [_, arguments @ ..]) => arguments
                .iter()
                .filter_map(|it| self.passed(expression, it))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The next number, or the other truth value.
    pub(super) fn successor(
        &self,
        literal: &Expression,
        operator: Operator,
    ) -> Option<(Edit, i64)> {
        match literal.form {
            Form::Truth(value) => Some((self.negated(literal, operator)?, (!value).into())),
            Form::Number(old) => {
                let new = old.checked_add(1).filter(|&new| stays_in_range(old, new))?;
                Some((self.renumbered(literal, operator, new)?, new))
            }
            _ => None,
        }
    }

    fn assigned(&self, assignment: &Expression, literal: &Expression) -> Option<Fault> {
        let (routine, value) = (self.routine, value_of(literal)?);
        let stores = self
            .anchored(assignment)
            .filter(|&it| routine.notes[it].stores);
        let index = only(
            stores.filter(|&it| slot(routine.at(it)).is_none_or(|it| !self.values.is_spill(it))),
        )?;
        let (store, slot) = (routine.at(index), slot(routine.at(index)));
        let class = slot
            .and_then(|it| self.values.variable_at(it))
            .map(|it| it.class);
        // A 0 may be a null pointer, a byte may be a `bool`, and rustc may never read what it stores.
        let is_known = match (self.language(), class) {
            (Language::Rust, Some(_)) => slot.is_some_and(|it| self.values.is_read(it)),
            (Language::Rust, _) | (_, Some(Class::Integer { .. })) => true,
            _ => {
                matches!((value, width(store)), (0, ..8) | (1, 2..) | (2.. | ..0, _))
                    || matches!(literal.form, Form::Truth(_))
            }
        };
        let Operand::Immediate(found) = Operand::of(store, 1)? else {
            return None;
        };
        (is_known && store.mnemonic() == Mnemonic::Mov && is_same(value, found)).then_some(())?;
        self.reloaded(index, literal)
    }

    fn passed(&self, call: &Expression, literal: &Expression) -> Option<Fault> {
        let value = value_of(literal)?;
        // As above, for a parameter whose type is not known.
        let is_known = match (self.language(), &literal.form) {
            (Language::C, Form::Number(0)) | (Language::Cpp, Form::Number(0 | 1)) => false,
            _ => only(
                call.parts
                    .iter()
                    .filter(|it| value_of(it.uncast()) == Some(value)),
            )
            .is_some(),
        };
        let is_its = |&it: &usize| {
            is_call(self.routine.at(it))
                && self.is_within(it, &call.span)
                && !call.parts[1..]
                    .iter()
                    .any(|argument| self.is_within(it, &argument.outer))
        };
        let calls = self.own.iter().copied().filter(is_its).filter(|_| is_known);
        let passed = calls.flat_map(|it| {
            ARGUMENTS.map(|register| self.values.before(it, Operand::Register(register)).source)
        });
        let loads = passed.filter_map(|source| match source {
            Source::Constant(found, at) if is_same(value, found) && self.is_own(at) => Some(at),
            _ => None,
        });
        let has_other_call = call.parts[0]
            .any(&|it| it.form == Form::Call && it.parts.iter().any(|it| value_of(it).is_some()));
        self.reloaded(only(loads).filter(|_| !has_other_call)?, literal)
    }

    fn reloaded(&self, index: usize, literal: &Expression) -> Option<Fault> {
        let (instruction, (edit, new)) = (
            self.routine.at(index),
            self.successor(literal, Operator::Constant)?,
        );
        let is_extended =
            width(instruction) == 4 && new < 0 && instruction.mnemonic() == Mnemonic::Xor;
        let to = Operand::of(instruction, 0)
            .filter(|_| !instruction.op0_register().is_xmm() && !is_extended)?;
        let code = Op::Move.integers(width(instruction), to, Operand::Immediate(new))?;
        Some((edit, vec![self.routine.change(index, index, vec![code])?]))
    }
}

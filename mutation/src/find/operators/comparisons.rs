//! Gives a comparison another relation, another boundary, or a constant that is off by one.

use iced_x86::{ConditionCode, Instruction, Mnemonic};
use pathlode_binary::Change;
use pathlode_binary::outline::Relation::{
    self, Equal, Greater, Less, NotGreater, NotLess, Unequal,
};
use pathlode_source::statement::{Expression, Form};

use super::conditions::Fork;
use super::{only, stays_in_range};
use crate::find::assembly::{Op, Operand, relation, testing, width};
use crate::find::edit::Fault;
use crate::find::site::{Fit, Order, Part, Site, is_same};
use crate::find::values::{Source, Value};
use crate::mutant::Operator;

const SIGNS: [(&str, Relation); 6] = [
    ("==", Equal),
    ("!=", Unequal),
    ("<", Less),
    ("<=", NotGreater),
    (">", Greater),
    (">=", NotLess),
];

/// A comparison of the source, as the machine makes it.
struct Compared {
    setter: usize,
    /// The jump or `set`, and whether it acts when the comparison is true.
    user: usize,
    acts_on_truth: bool,
    /// Whether the machine's first operand is the source's right one.
    is_swapped: bool,
    is_signed: bool,
    is_float: bool,
    first: (Operand, Value),
    /// The second operand as the source has it, if it is an immediate.
    constant: Option<i64>,
    /// Whether the machine has the next number instead, and tests `x > 4` for `x >= 5`.
    is_shifted: bool,
}

fn is_strict(relation: Relation) -> bool {
    matches!(relation, Less | Greater)
}

/// The same with or without equality.
fn other_boundary(relation: Relation) -> Relation {
    relation.negated().mirrored()
}

impl Site<'_> {
    /// `test` has the forks of the condition that it is, and whether that negates it.
    pub(super) fn comparisons(&self, part: Part, test: Option<(&[Fork], bool)>) -> Vec<Fault> {
        let expression = part.expression;
        let Form::Binary(sign) = &expression.form else {
            return Vec::new();
        };
        let Some(&(_, written)) = SIGNS.iter().find(|it| it.0 == sign.text) else {
            return Vec::new();
        };
        let is_set = |it: &usize| {
            let instruction = self.routine.at(*it);
            instruction.condition_code() != ConditionCode::None
                && !instruction.is_jcc_short_or_near()
                && instruction.op_count() == 1
        };
        // gcc may turn a negated `==` into `!=`, and only a condition's sense tells.
        let stored = self
            .anchored(expression)
            .filter(is_set)
            .filter_map(|it| self.compared(expression, written, it, None));
        let tested = || {
            let (&[fork], is_negated) = test? else {
                return None;
            };
            self.compared(
                expression,
                written,
                fork.index,
                Some((fork.true_way == 0) != is_negated),
            )
        };
        let Some(compared) = only(stored).or_else(tested) else {
            return Vec::new();
        };
        let relations = match written {
            Equal | Unequal if compared.is_float => vec![],
            Equal | Unequal => vec![(Operator::Relational, written.negated())],
            _ if compared.is_float => vec![(Operator::Boundary, other_boundary(written))],
            _ => {
                let all = [
                    (Operator::Boundary, other_boundary(written)),
                    (Operator::Relational, written.negated()),
                    (Operator::Relational, Equal),
                ];
                all[..if is_strict(written) { 2 } else { 3 }].to_vec()
            }
        };
        let related = relations.into_iter().filter_map(|(operator, new)| {
            let edit = self.with_sign(part, operator, SIGNS.iter().find(|it| it.1 == new)?.0)?;
            Some((edit, vec![self.recompared(&compared, new, None)?]))
        });
        let renumbered = [1, -1]
            .into_iter()
            .filter_map(|step| self.off_by_one(expression, written, &compared, step));
        related.chain(renumbered).collect()
    }

    fn off_by_one(
        &self,
        expression: &Expression,
        written: Relation,
        compared: &Compared,
        step: i64,
    ) -> Option<Fault> {
        let [other, literal] =
            [0, 1].map(|side| &expression.parts[side ^ usize::from(compared.is_swapped)]);
        let Form::Number(old) = literal.form else {
            return None;
        };
        let new = old
            .checked_add(step)
            .filter(|&new| stays_in_range(old, new))?;
        let is_boundary = match if compared.is_swapped {
            written.mirrored()
        } else {
            written
        } {
            Less | NotLess => step == 1,
            Greater | NotGreater => step == -1,
            Equal | Unequal => false,
        };
        let is_number = old != 0
            || width(self.routine.at(compared.setter)) < 8
            || self.is_integer(other, compared.first.1);
        let is_fit = is_number && !is_boundary && (new >= 0 || old < 0 || compared.is_signed);
        let change = self.recompared(
            compared,
            written,
            Some(compared.constant?.wrapping_add(step)),
        )?;
        is_fit.then_some((
            self.renumbered(literal, Operator::Constant, new)?,
            vec![change],
        ))
    }

    /// Without `acts_on_truth`, the order of the operands must tell.
    fn compared(
        &self,
        expression: &Expression,
        written: Relation,
        user: usize,
        acts_on_truth: Option<bool>,
    ) -> Option<Compared> {
        let setter = self.setter(user)?;
        let (comparison, tester) = (self.routine.at(setter), self.routine.at(user));
        let is_float = matches!(
            comparison.mnemonic(),
            Mnemonic::Comiss | Mnemonic::Comisd | Mnemonic::Ucomiss | Mnemonic::Ucomisd
        );
        let [first, second] = [Operand::of(comparison, 0)?, Operand::of(comparison, 1)?];
        let second = match comparison.mnemonic() {
            Mnemonic::Test if first == second => Operand::Immediate(0),
            Mnemonic::Cmp | Mnemonic::Sub => second,
            _ => is_float.then_some(second)?,
        };
        let is_zero = second == Operand::Immediate(0);
        let (acting, is_signed) = match tester.condition_code() {
            _ if tester.op_count() != 1 => return None,
            ConditionCode::s if is_zero => (Less, true),
            ConditionCode::ns if is_zero => (NotLess, true),
            _ => relation(tester)?,
        };
        let values = [first, second].map(|it| self.values.before(setter, it));
        let is_ordering = !matches!(written, Equal | Unequal);
        let order = self.order(|side, number| {
            match (&expression.parts[side].uncast().form, values[number].source) {
                (&Form::Number(value), Source::Constant(found, _))
                    if is_ordering && number == 1 =>
                {
                    [-1, 0, 1]
                        .iter()
                        .any(|step| is_same(value, found.wrapping_add(*step)))
                        .then_some(Fit::Sure)
                }
                _ => self.fit(&expression.parts[side], values[number], setter),
            }
        })?;
        let is_upward = |relation| matches!(relation, Greater | NotLess);
        let holds = |acts: bool| match if acts { acting } else { acting.negated() } {
            // An unsigned number that is not 0 is above it.
            Unequal if is_ordering && is_zero => Greater,
            Equal if is_ordering && is_zero => NotGreater,
            relation => relation,
        };
        let is_swapped = match (order, acts_on_truth) {
            (Order::Unknown, Some(acts)) => is_upward(holds(acts)) != is_upward(written),
            (Order::Unknown, None) if is_ordering => return None,
            _ => order == Order::Swapped,
        };
        let meant = if is_swapped {
            written.mirrored()
        } else {
            written
        };
        let agrees =
            |found: Relation| found == meant || is_ordering && found == other_boundary(meant);
        let acts_on_truth = acts_on_truth.unwrap_or_else(|| agrees(holds(true)));
        let found = Some(holds(acts_on_truth)).filter(|it| agrees(*it))?;
        let constant = match second {
            Operand::Immediate(value) if found == meant => Some(value),
            Operand::Immediate(value) => {
                Some(value.checked_add(if matches!(found, Greater | NotGreater) {
                    1
                } else {
                    -1
                })?)
            }
            _ if found == meant => None,
            _ => return None,
        };
        // It may have narrowed the comparison, or moved a term across it.
        let stated = &expression.parts[usize::from(!is_swapped)].uncast().form;
        if let (&Form::Number(stated), Some(constant)) = (stated, constant) {
            is_same(stated, constant).then_some(())?;
        }
        Some(Compared {
            setter,
            user,
            acts_on_truth,
            is_swapped,
            is_signed,
            is_float,
            first: (first, values[0]),
            constant,
            is_shifted: found != meant,
        })
    }

    /// The comparison with the relation `written` between the source's operands.
    fn recompared(
        &self,
        compared: &Compared,
        written: Relation,
        constant: Option<i64>,
    ) -> Option<Change> {
        let &Compared { setter, user, .. } = compared;
        let mut code: Vec<Instruction> =
            self.routine.code.instructions.get(setter..=user)?.to_vec();
        if let Some(constant) = constant.or(compared.constant.filter(|_| compared.is_shifted)) {
            code[0] = Op::Compare.integers(
                width(&code[0]),
                compared.first.0,
                Operand::Immediate(constant),
            )?;
        }
        let meant = if compared.is_swapped {
            written.mirrored()
        } else {
            written
        };
        let acting = if compared.acts_on_truth {
            meant
        } else {
            meant.negated()
        };
        code[user - setter] = testing(code[user - setter], acting, compared.is_signed)?;
        self.routine.change(setter, user, code)
    }
}

//! One copy of one statement: its instructions, and which part of the source each value is.

use std::ops::Range;

use iced_x86::Mnemonic;
use pathlode_binary::outline::{Compiler, Language};
use pathlode_source::statement::{Expression, Form, Statement};
use pathlode_source::{Condition, Text};

use super::routine::{Origin, Routine};
use super::values::{Class, Source, Value, Values};

pub(super) struct Site<'a> {
    pub routine: &'a Routine<'a>,
    pub values: &'a Values<'a>,
    pub text: &'a Text,
    pub file: u32,
    pub copy: u32,
    pub statement: &'a Statement,
    /// Its instructions, by address.
    pub own: Vec<usize>,
    /// Those of its file, in order.
    pub conditions: &'a [Condition],
}

/// An expression, with the one that it is a part of.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub expression: &'a Expression,
    pub parent: Option<&'a Expression>,
}

impl<'a> Part<'a> {
    /// This one and all within it.
    pub(super) fn all(self) -> Vec<Self> {
        let (mut all, mut next) = (vec![self], 0);
        while let Some(&Self { expression, .. }) = all.get(next) {
            let parent = Some(expression);
            all.extend(
                expression
                    .parts
                    .iter()
                    .map(|expression| Self { expression, parent }),
            );
            next += 1;
        }
        all
    }
}

/// How well a value answers to an expression.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    Possible = 1,
    Sure = 2,
}

/// Which of an instruction's two operands is the source's left one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Straight,
    Swapped,
    Unknown,
}

impl Site<'_> {
    pub(super) fn language(&self) -> Language {
        self.routine.body.language
    }

    pub(super) fn is_gcc(&self) -> bool {
        self.routine.body.compiler == Compiler::Gcc
    }

    pub(super) fn offset(&self, index: usize) -> Option<usize> {
        let note = &self.routine.notes[index];
        match note.origin {
            Origin::Source(file, offset) if (file, note.copy) == (self.file, self.copy) => {
                Some(offset)
            }
            _ => None,
        }
    }

    pub(super) fn is_within(&self, index: usize, span: &Range<usize>) -> bool {
        self.offset(index).is_some_and(|it| span.contains(&it))
    }

    /// The instructions that may carry out the expression's own operation.
    pub(super) fn anchored(&self, expression: &Expression) -> impl Iterator<Item = usize> {
        let is_anchored = |&it: &usize| {
            self.offset(it)
                .is_some_and(|it| expression.anchors.contains(&it))
        };
        self.own.iter().copied().filter(is_anchored)
    }

    /// Whether the value can be the expression's, in the instruction at `user`. A compiler reorders
    /// and regroups arithmetic even when it does not optimise, and then some operand fits no more.
    pub(super) fn fit(&self, expression: &Expression, value: Value, user: usize) -> Option<Fit> {
        let (whole, expression) = (&expression.outer, expression.uncast());
        let is_rust = self.language() == Language::Rust;
        let possible = |is_so: bool| is_so.then_some(Fit::Possible);
        match (&expression.form, value.source) {
            (&Form::Number(written), Source::Constant(found, _)) => {
                is_same(written, found).then_some(Fit::Sure)
            }
            // It has become a float.
            (Form::Number(_), Source::Load(at)) => {
                let is_float = self.routine.at(user).op0_register().is_xmm();
                possible(is_float && self.routine.at(at).is_ip_rel_memory_operand())
            }
            (Form::Number(_), _) => None,
            (Form::Name(name), _) if self.values.variable(value, name).is_some() => Some(Fit::Sure),
            (_, Source::Constant(..)) => possible(!self.varies(expression)),
            (Form::Name(name), _) if self.is_scalar(name) && !is_rust => None,
            (Form::Name(_), _) if self.values.has_name(value) => None,
            (Form::Binary(sign), Source::Unknown | Source::Slot(_)) => {
                possible(matches!(sign.text, "&&" | "||"))
            }
            (Form::Name(_), Source::Result(at)) if self.computes(at) => {
                possible(!self.is_within(at, &self.statement.span))
            }
            // Only one operand of it has been computed, and the other is applied elsewhere.
            (Form::Binary(sign), Source::Result(at) | Source::Load(at))
                if matches!(sign.text, "+" | "-" | "*")
                    && self.is_gcc()
                    && (!self.computes(at) && matches!(value.source, Source::Load(_))
                        || expression
                            .parts
                            .iter()
                            .any(|it| self.is_within(at, &it.outer))) =>
            {
                None
            }
            (_, Source::Result(at) | Source::Load(at))
                if at != user && self.is_within(at, whole) =>
            {
                let is_name = matches!(expression.form, Form::Name(_));
                Some(if is_name { Fit::Possible } else { Fit::Sure })
            }
            (Form::Binary(_), _) => None,
            (_, Source::Result(at)) if self.computes(at) => {
                possible(!self.is_within(at, &self.statement.span))
            }
            _ if self.values.has_name(value) && !is_rust => {
                let is_it = |it: &Expression| matches!(&it.form, Form::Name(name) if self.values.variable(value, name).is_some());
                possible(expression.any(&is_it))
            }
            _ => Some(Fit::Possible),
        }
    }

    /// `fits` says how well the left or right operand, 0 or 1, answers to the first or second value.
    pub(super) fn order(&self, fits: impl Fn(usize, usize) -> Option<Fit>) -> Option<Order> {
        let score = |first: usize| Some(fits(0, first)? as u8 + fits(1, 1 - first)? as u8);
        match (score(0), score(1)) {
            (None, None) => None,
            (straight, swapped) if straight < swapped => Some(Order::Swapped),
            // LLVM swaps only to bring a constant or a load to the right, which shows.
            (straight, swapped) if straight == swapped && self.is_gcc() => Some(Order::Unknown),
            _ => Some(Order::Straight),
        }
    }

    /// Whether the value is known to be no pointer.
    pub(super) fn is_integer(&self, expression: &Expression, value: Value) -> bool {
        let is_product =
            matches!(&expression.form, Form::Binary(sign) if !matches!(sign.text, "+" | "-"));
        self.language() == Language::Rust
            || value.is_widened
            || is_product
            || (1..8).contains(&value.size)
            || matches!(value.source, Source::Constant(constant, _) if constant != 0)
            || matches!(self.class(expression, value), Some(Class::Integer { .. }))
    }

    /// That of the variable that the expression names.
    pub(super) fn class(&self, expression: &Expression, value: Value) -> Option<Class> {
        match &expression.form {
            Form::Name(name) => Some(self.values.variable(value, name)?.class),
            _ => None,
        }
    }

    fn is_scalar(&self, name: &str) -> bool {
        let mut named = self
            .values
            .declared
            .variables
            .iter()
            .filter(|it| it.name == name)
            .peekable();
        named.peek().is_some() && named.all(|it| it.class != Class::Other)
    }

    fn varies(&self, expression: &Expression) -> bool {
        let is_variable =
            |it: &Expression| matches!(&it.form, Form::Name(name) if self.is_scalar(name));
        expression.has_effects()
            || self.language() != Language::Rust && expression.any(&is_variable)
    }

    fn computes(&self, index: usize) -> bool {
        use Mnemonic::*;
        let instruction = self.routine.at(index);
        matches!(
            instruction.mnemonic(),
            Add | Sub | Imul | Mul | Neg | And | Or | Xor | Shl | Shr | Sar
        ) || instruction.mnemonic() == Lea
            && super::values::slot(instruction).is_none()
            && !instruction.is_ip_rel_memory_operand()
    }
}

/// Whether an immediate, which is sign-extended from its instruction's width, is the number.
pub(super) fn is_same(written: i64, found: i64) -> bool {
    written == found
        || [8, 16, 32]
            .iter()
            .any(|bits| found < 0 && written >> (bits - 1) == 1 && written - (1 << bits) == found)
}

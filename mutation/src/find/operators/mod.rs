//! The kinds of fault, one file each. Each pairs an edit with the code that a compiler makes of it,
//! and makes none where the instructions do not show which they are.

mod arithmetic;
mod comparisons;
mod conditions;
mod constants;
mod deletions;
mod results;

use pathlode_source::statement::{Form, Role};

use super::edit::Fault;
use super::site::{Part, Site};

impl Site<'_> {
    pub(super) fn faults(&self) -> Vec<Fault> {
        let expression = &self.statement.expression;
        let mut faults = Vec::from_iter(match self.statement.role {
            Role::Effect => self.deletion(expression),
            Role::Result => self.other_result(expression),
            Role::Other => None,
        });
        let parts = Part {
            expression,
            parent: None,
        }
        .all();
        for &part in &parts {
            let test = self.test(part.expression);
            if let Some(test) = &test {
                faults.extend(
                    [true, false]
                        .into_iter()
                        .filter_map(|value| self.forcing(part, test, value)),
                );
            }
            // A condition's comparison lies behind any number of `!`.
            let (mut core, mut is_negated) = (part, false);
            while let (Form::Not, [inner]) = (&core.expression.form, &core.expression.parts[..]) {
                (core, is_negated) = (
                    Part {
                        expression: inner,
                        parent: Some(core.expression),
                    },
                    !is_negated,
                );
            }
            let compared = self.comparisons(core, test.as_deref().map(|it| (it, is_negated)));
            if !compared
                .iter()
                .any(|it| it.0.operator == crate::Operator::Relational)
            {
                faults.extend(test.and_then(|test| self.negation(part.expression, &test)));
            }
            faults.extend(compared);
            faults.extend(self.other_connective(part));
            faults.extend(self.arithmetic(part));
            faults.extend(self.constants(part.expression));
        }
        let mut seen = rustc_hash::FxHashSet::default();
        faults.retain(|it| seen.insert((it.0.span.clone(), it.0.replacement.clone())));
        faults
    }
}

/// The one item, if there is just one.
fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}

/// Whether a literal may become `new` without leaving the range of any type that it may have.
fn stays_in_range(old: i64, new: i64) -> bool {
    let higher = old.max(new);
    ![7, 8, 15, 16, 31, 32]
        .iter()
        .any(|bits| higher == 1 << bits || higher == -(1 << bits))
}

//! The least and greatest values that a term can take.

use super::{Answer, Effort, Solver, partition};
use crate::term::{Model, Term, Terms, signed};

impl Solver {
    /// Proved bounds on the signed 64-bit `term` under `conditions`, if they are at most `span` apart.
    pub(crate) fn narrow_range(
        &mut self,
        terms: &Terms,
        conditions: &[Term],
        hint: &Model,
        term: Term,
        span: u64,
    ) -> Option<(i64, i64)> {
        let conditions = partition::relevant(terms, conditions, term);
        let Answer::Satisfiable(model) = self.check(terms, &conditions, hint, Effort::Quick) else {
            return None;
        };
        let value = signed(model.evaluate(terms, term), 64);
        let (floor, ceiling) = (
            value.checked_sub_unsigned(span)?,
            value.checked_add_unsigned(span)?,
        );
        let mut never = |condition| {
            let query = [&conditions[..], &[condition]].concat();
            matches!(
                self.check(terms, &query, &model, Effort::Quick),
                Answer::Unsatisfiable(_)
            )
        };
        if !never(terms.not(terms.between(term, floor as u64, ceiling as u64))) {
            return None;
        }
        let at = |distance: i64| Term::word((value + distance) as u64);
        let above = least(span as i64, |distance| never(terms.slt(at(distance), term)));
        let below = least(span as i64, |distance| {
            never(terms.slt(term, at(-distance)))
        });
        (above + below <= span as i64).then_some((value - below, value + above))
    }
}

/// A small number for which `holds` is true, given that it is for `limit`. Small ones are tried first.
fn least(limit: i64, mut holds: impl FnMut(i64) -> bool) -> i64 {
    let (mut fails, mut high) = (-1, 0);
    while high < limit && !holds(high) {
        (fails, high) = (high, (4 * high + 8).min(limit));
    }
    while high - fails > 1 {
        let middle = (fails + high) / 2;
        if holds(middle) {
            high = middle
        } else {
            fails = middle
        }
    }
    high
}

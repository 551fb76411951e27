//! Rebuilds a small term over other variables.

use rustc_hash::FxHashMap;

use super::{Op, Term, Terms};

impl Terms {
    /// `term` with each outermost part that is a key replaced, all at once. Nothing if a variable
    /// is left over, or if it has an operation that is costly to reason about.
    pub(crate) fn substitute(&self, term: Term, by: &FxHashMap<Term, Term>) -> Option<Term> {
        if let Some(&new) = by.get(&term).or(term.is_constant.then_some(&term)) {
            return Some(new);
        }
        let (op, [a, b, _]) = self.shape(term);
        let (a, b) = (self.substitute(a, by)?, self.substitute(b, by)?);
        Some(match op {
            Op::Not => self.not(a),
            Op::And => self.and(a, b),
            Op::Or => self.or(a, b),
            Op::Xor => self.xor(a, b),
            Op::Add => self.add(a, b),
            Op::Mul if b.is_constant => self.mul(a, b),
            Op::Extract(low) => self.extract(a, low, term.width),
            Op::Concat => self.concat(a, b),
            Op::SignExtend => self.sext(a, term.width),
            Op::Eq => self.eq(a, b),
            Op::Ult => self.ult(a, b),
            Op::Slt => self.slt(a, b),
            _ => return None,
        })
    }
}

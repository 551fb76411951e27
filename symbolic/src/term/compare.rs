//! Comparisons and choices.

use super::{Op, Term, Terms, inverse, mask, signed};

impl Terms {
    #[inline]
    pub fn eq(&self, a: Term, b: Term) -> Term {
        if a == b {
            return Term::TRUE;
        }
        if a.is_constant && b.is_constant {
            return Term::FALSE;
        }
        let (a, b) = (a.min(b), a.max(b));
        let simpler = self.rewrite(|| match b.value() {
            Some(value) => self.equals_constant(a, value),
            None => self.equal_terms(a, b),
        });
        simpler.unwrap_or_else(|| self.comparison(Op::Eq, a, b))
    }

    pub fn ne(&self, a: Term, b: Term) -> Term {
        self.not(self.eq(a, b))
    }

    pub fn is_zero(&self, a: Term) -> Term {
        self.eq(a, a.like(0))
    }

    fn equals_constant(&self, a: Term, value: u64) -> Option<Term> {
        if !self.facts(a).admits(value) {
            return Some(Term::FALSE);
        }
        if a.width == 1 {
            return Some(if value == 1 { a } else { self.not(a) });
        }
        let equals = |term: Term, value| self.eq(term, term.like(value));
        let (op, [x, y, z]) = self.shape(a);
        match (op, y.value()) {
            (Op::Not, _) => Some(equals(x, !value)),
            (Op::Xor, Some(bits)) => Some(equals(x, value ^ bits)),
            (Op::Xor, None) if value == 0 => Some(self.eq(x, y)),
            (Op::Or, _) if value == 0 => Some(self.and(equals(x, 0), equals(y, 0))),
            (Op::Add, Some(amount)) => Some(equals(x, value.wrapping_sub(amount))),
            (Op::Add, None) if value == 0 => self.equal_terms(a, a.like(0)),
            (Op::Mul, Some(factor)) if factor % 2 == 1 => {
                Some(equals(x, value.wrapping_mul(inverse(factor))))
            }
            (Op::Concat, _) if x.is_constant => Some(equals(y, value)),
            (Op::SignExtend, _) if signed(value, a.width) == signed(value, x.width) => {
                Some(equals(x, value))
            }
            (Op::SignExtend, _) => Some(Term::FALSE),
            (Op::Ite, _) if y.is_constant || z.is_constant => {
                Some(self.ite(x, equals(y, value), equals(z, value)))
            }
            _ => None,
        }
    }

    fn equal_terms(&self, a: Term, b: Term) -> Option<Term> {
        if let Some((a, b, _)) = self.narrowed(a, b) {
            return Some(self.eq(a, b));
        }
        let mut difference = self.difference(a, b);
        let constant = a.like(std::mem::take(&mut difference.constant).wrapping_neg());
        match difference.atoms[..] {
            [] | [_] => Some(self.eq(self.sum(&difference), constant)),
            [(x, 1), (y, minus)] | [(y, minus), (x, 1)]
                if minus == mask(a.width) && constant.payload == 0 =>
            {
                ((x.min(y), x.max(y)) != (a, b)).then(|| self.eq(x, y))
            }
            _ => None,
        }
    }

    /// The operands without an extension that both have, and whether that was by sign.
    fn narrowed(&self, a: Term, b: Term) -> Option<(Term, Term, bool)> {
        let extension = |term| match self.shape(term) {
            (Op::SignExtend, [inner, ..]) => Some((inner.width, true)),
            _ => Some((self.zero_extended(term)?.width, false)),
        };
        let (width, is_signed) = extension(a).into_iter().chain(extension(b)).max()?;
        let narrow = |term: Term| {
            let candidate = term.is_constant || extension(term).is_some();
            let low = candidate.then(|| self.extract(term, 0, width))?;
            (self.extend(low, term.width, is_signed) == term).then_some(low)
        };
        Some((narrow(a)?, narrow(b)?, is_signed))
    }

    pub fn ult(&self, a: Term, b: Term) -> Term {
        match (a.value(), b.value()) {
            (Some(x), Some(y)) => Term::constant((x < y).into(), 1),
            _ if a == b => Term::FALSE,
            (Some(0), _) => self.not(self.is_zero(b)),
            (_, Some(1)) => self.is_zero(a),
            _ => self
                .rewrite(|| self.narrowed(a, b).map(|(a, b, _)| self.ult(a, b)))
                .unwrap_or_else(|| self.comparison(Op::Ult, a, b)),
        }
    }

    pub fn slt(&self, a: Term, b: Term) -> Term {
        if a == b {
            return Term::FALSE;
        }
        let narrower = || match self.narrowed(a, b)? {
            (a, b, true) => Some(self.slt(a, b)),
            (a, b, false) => Some(self.ult(a, b)),
        };
        self.rewrite(narrower)
            .unwrap_or_else(|| self.comparison(Op::Slt, a, b))
    }

    pub fn ule(&self, a: Term, b: Term) -> Term {
        self.not(self.ult(b, a))
    }

    pub fn sle(&self, a: Term, b: Term) -> Term {
        self.not(self.slt(b, a))
    }

    /// `a <= b` for floats of 32 or 64 bits.
    pub fn float_at_most(&self, a: Term, b: Term) -> Term {
        self.float(super::FloatOp::Le, a, b, 1)
    }

    /// Whether `a` is one of the values met when counting from `first` up to `last`.
    pub fn between(&self, a: Term, first: u64, last: u64) -> Term {
        self.ule(
            self.offset(a, first.wrapping_neg()),
            a.like(last.wrapping_sub(first)),
        )
    }

    fn comparison(&self, op: Op, a: Term, b: Term) -> Term {
        debug_assert_eq!(a.width, b.width, "{op:?}");
        self.node(op, [a, b, Term::FALSE], 1)
    }

    pub fn ite(&self, condition: Term, then: Term, otherwise: Term) -> Term {
        debug_assert_eq!((condition.width, then.width), (1, otherwise.width));
        match condition.value() {
            Some(0) => otherwise,
            Some(_) => then,
            None if then == otherwise => then,
            None => self
                .rewrite(|| self.simpler_ite(condition, then, otherwise))
                .unwrap_or_else(|| self.node(Op::Ite, [condition, then, otherwise], then.width)),
        }
    }

    fn simpler_ite(&self, condition: Term, then: Term, otherwise: Term) -> Option<Term> {
        match (
            self.shape(condition),
            self.shape(then),
            self.shape(otherwise),
        ) {
            ((Op::Not, [inner, ..]), ..) => Some(self.ite(inner, otherwise, then)),
            (_, (Op::Ite, [same, first, _]), _) if same == condition => {
                Some(self.ite(condition, first, otherwise))
            }
            (_, _, (Op::Ite, [same, _, last])) if same == condition => {
                Some(self.ite(condition, then, last))
            }
            _ if then == Term::TRUE => Some(self.or(condition, otherwise)),
            _ if then == Term::FALSE => Some(self.and(self.not(condition), otherwise)),
            _ if otherwise == Term::TRUE => Some(self.or(self.not(condition), then)),
            _ if otherwise == Term::FALSE => Some(self.and(condition, then)),
            _ => match self.narrowed(then, otherwise) {
                Some((a, b, is_signed)) => {
                    Some(self.extend(self.ite(condition, a, b), then.width, is_signed))
                }
                None => self.factored_choice(condition, then, otherwise),
            },
        }
    }

    /// Takes common summands out of a choice of addresses, so that it still shows its base.
    fn factored_choice(&self, condition: Term, then: Term, otherwise: Term) -> Option<Term> {
        if then.width != 64 {
            return None;
        }
        let (mut common, other) = (self.linear(then), self.linear(otherwise));
        common.atoms.retain(|entry| other.atoms.contains(entry));
        common.constant = 0;
        let common = (!common.atoms.is_empty()).then(|| self.sum(&common))?;
        Some(self.add(
            common,
            self.ite(
                condition,
                self.sub(then, common),
                self.sub(otherwise, common),
            ),
        ))
    }
}

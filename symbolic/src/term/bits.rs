//! Bitwise operations, shifts, and changes of width.

use super::{Op, Term, Terms, mask};

impl Terms {
    pub fn not(&self, a: Term) -> Term {
        match self.shape(a) {
            (Op::Constant, _) => a.like(!a.payload),
            (Op::Not, [inner, ..]) => inner,
            _ => self.unary(Op::Not, a, a.width),
        }
    }

    #[inline]
    pub fn and(&self, a: Term, b: Term) -> Term {
        match (a.value(), b.value()) {
            (Some(x), Some(y)) => a.like(x & y),
            _ => self.bitwise(Op::And, a.min(b), a.max(b)),
        }
    }

    #[inline]
    pub fn or(&self, a: Term, b: Term) -> Term {
        match (a.value(), b.value()) {
            (Some(x), Some(y)) => a.like(x | y),
            _ if a.width == 1 => self.not(self.and(self.not(a), self.not(b))),
            _ => self.bitwise(Op::Or, a.min(b), a.max(b)),
        }
    }

    #[inline]
    pub fn xor(&self, a: Term, b: Term) -> Term {
        match (a.value(), b.value()) {
            (Some(x), Some(y)) => a.like(x ^ y),
            _ => self.bitwise(Op::Xor, a.min(b), a.max(b)),
        }
    }

    pub fn all(&self, conditions: impl IntoIterator<Item = Term>) -> Term {
        conditions
            .into_iter()
            .fold(Term::TRUE, |all, condition| self.and(all, condition))
    }

    /// A constant operand comes second.
    fn bitwise(&self, op: Op, a: Term, b: Term) -> Term {
        let (x, y, all) = (self.facts(a), self.facts(b), mask(a.width));
        let opposite = self.shape(b) == (Op::Not, [a, Term::FALSE, Term::FALSE]);
        match op {
            Op::Xor if a == b => a.like(0),
            _ if a == b => a,
            Op::And if opposite => a.like(0),
            _ if opposite => a.like(all),
            Op::And if x.possible & !y.certain == 0 => a,
            Op::And if y.possible & !x.certain == 0 => b,
            Op::Or if y.possible & !x.certain == 0 => a,
            Op::Xor if y.possible == 0 => a,
            Op::Xor if y.certain == all => self.not(a),
            _ => self
                .rewrite(|| self.simpler_bitwise(op, a, b))
                .unwrap_or_else(|| self.binary(op, a, b)),
        }
    }

    fn simpler_bitwise(&self, op: Op, a: Term, b: Term) -> Option<Term> {
        let apply = |a, b| match op {
            Op::And => self.and(a, b),
            Op::Or => self.or(a, b),
            _ => self.xor(a, b),
        };
        let (inner_op, [first, second, _]) = self.shape(a);
        if b.is_constant && inner_op == op && second.is_constant {
            return Some(apply(first, apply(second, b)));
        }
        if let Some(narrow) = self.zero_extended(a)
            && (b.is_constant || self.zero_extended(b).is_some())
            && (op == Op::And || self.facts(b).high <= mask(narrow.width))
        {
            return Some(self.zext(apply(narrow, self.extract(b, 0, narrow.width)), a.width));
        }
        match (op, b.value()) {
            (Op::And, Some(bits)) if bits.wrapping_add(1).is_power_of_two() => {
                Some(self.zext(self.extract(a, 0, bits.count_ones() as u8), a.width))
            }
            (Op::And, Some(bits)) => {
                let (rest, constant) = self.split_constant(a);
                let aligned =
                    (bits | mask(self.facts(rest).alignment())) & mask(a.width) == mask(a.width);
                aligned.then(|| self.offset(rest, constant & bits))
            }
            (Op::Xor, None) => match self.shape(b) {
                (Op::Xor, [x, other, _] | [other, x, _]) if x == a => Some(other),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn shl(&self, a: Term, count: Term) -> Term {
        match count.value() {
            Some(count) if count >= a.width.into() => a.like(0),
            Some(count) => self.mul(a, a.like(1 << count)),
            None => self.binary(Op::Shl, a, count),
        }
    }

    pub fn lshr(&self, a: Term, count: Term) -> Term {
        match count.value() {
            Some(count) if count >= a.width.into() => a.like(0),
            Some(count) => self.zext(self.extract(a, count as u8, a.width - count as u8), a.width),
            None => self.binary(Op::LShr, a, count),
        }
    }

    pub fn ashr(&self, a: Term, count: Term) -> Term {
        let Some(count) = count.value().filter(|_| !a.is_constant) else {
            return self.binary(Op::AShr, a, count);
        };
        let count = count.min(u64::from(a.width) - 1) as u8;
        let quotient = self
            .as_signed_quotient(a, count)
            .filter(|quotient| quotient.width <= a.width);
        self.sext(
            quotient.unwrap_or_else(|| self.extract(a, count, a.width - count)),
            a.width,
        )
    }

    pub(crate) fn bit(&self, a: Term, index: u8) -> Term {
        self.extract(a, index, 1)
    }

    pub(crate) fn sign(&self, a: Term) -> Term {
        self.bit(a, a.width - 1)
    }

    /// The `width` bits of `a` from bit `low` up.
    #[inline]
    pub fn extract(&self, a: Term, low: u8, width: u8) -> Term {
        debug_assert!(width > 0 && low + width <= a.width);
        match a.value() {
            Some(value) => Term::constant(value >> low, width),
            None if width == a.width => a,
            None => self
                .rewrite(|| self.simpler_extract(a, low, width))
                .unwrap_or_else(|| self.unary(Op::Extract(low), a, width)),
        }
    }

    fn simpler_extract(&self, a: Term, low: u8, width: u8) -> Option<Term> {
        let part = |term| self.extract(term, low, width);
        let (op, [x, y, z]) = self.shape(a);
        match op {
            Op::Extract(inner) => Some(self.extract(x, inner + low, width)),
            Op::Concat if low + width <= y.width => Some(part(y)),
            Op::Concat if low >= y.width => Some(self.extract(x, low - y.width, width)),
            Op::Concat => {
                let below = y.width - low;
                Some(self.concat(
                    self.extract(x, 0, width - below),
                    self.extract(y, low, below),
                ))
            }
            Op::SignExtend => {
                let low = low.min(x.width - 1);
                Some(self.sext(self.extract(x, low, width.min(x.width - low)), width))
            }
            Op::Not => Some(self.not(part(x))),
            Op::And if y.is_constant || self.is_widened(x) => Some(self.and(part(x), part(y))),
            Op::Or if y.is_constant || self.is_widened(x) || self.is_widened(y) => {
                Some(self.or(part(x), part(y)))
            }
            Op::Xor if y.is_constant => Some(self.xor(part(x), part(y))),
            Op::Ite if self.is_widened(y) || self.is_widened(z) => {
                Some(self.ite(x, part(y), part(z)))
            }
            Op::Add | Op::Mul if low == 0 => self.truncated_arithmetic(a, width),
            Op::Mul
                if y.value()
                    .is_some_and(|factor| factor.is_power_of_two() && factor <= 1 << low) =>
            {
                Some(self.extract(x, low - y.payload.ilog2() as u8, width))
            }
            Op::Add | Op::Mul | Op::MulHighUnsigned | Op::MulHighSigned => {
                self.high_product_bits(a, low, width)
            }
            _ => None,
        }
    }

    fn is_widened(&self, term: Term) -> bool {
        matches!(
            self.shape(term).0,
            Op::Constant | Op::Concat | Op::SignExtend
        )
    }

    fn truncated_arithmetic(&self, a: Term, width: u8) -> Option<Term> {
        let low = |term| self.extract(term, 0, width);
        if let (Op::Mul, [x, y, _]) = self.shape(a)
            && !y.is_constant
        {
            return Some(self.mul(low(x), low(y)));
        }
        let sum = self.linear(a);
        let mut parts: Vec<_> = sum
            .atoms
            .iter()
            .map(|&(atom, factor)| (low(atom), factor))
            .collect();
        parts.push((Term::constant(sum.constant, width), 1));
        Some(self.combine(&parts))
    }

    fn high_product_bits(&self, a: Term, low: u8, width: u8) -> Option<Term> {
        if low == a.width - 1 {
            return Some(self.sign(self.sign_source(a)?));
        }
        let unsigned = || {
            self.as_unsigned_quotient(a, low)
                .map(|quotient| self.resize(quotient, width))
        };
        self.as_signed_quotient(a, low)
            .filter(|quotient| quotient.width == width)
            .or_else(unsigned)
    }

    /// `high` above `low`.
    #[inline]
    pub fn concat(&self, high: Term, low: Term) -> Term {
        let width = high.width + low.width;
        match (high.value(), low.value()) {
            (Some(x), Some(y)) => Term::constant(x << low.width | y, width),
            _ => self
                .rewrite(|| self.simpler_concat(high, low))
                .unwrap_or_else(|| self.node(Op::Concat, [high, low, Term::FALSE], width)),
        }
    }

    fn simpler_concat(&self, high: Term, low: Term) -> Option<Term> {
        let width = high.width + low.width;
        match (self.shape(high), self.shape(low)) {
            ((Op::Extract(upper), [a, ..]), (Op::Extract(lower), [b, ..]))
                if a == b && upper == lower + low.width =>
            {
                Some(self.extract(a, lower, width))
            }
            ((Op::Extract(upper), [a, ..]), _)
                if upper == low.width && self.extract(a, 0, upper) == low =>
            {
                Some(self.extract(a, 0, width))
            }
            ((Op::Constant, _), (Op::Concat, [top, rest, _])) if top.is_constant => {
                Some(self.concat(self.concat(high, top), rest))
            }
            ((Op::Constant, _), (Op::Extract(0), [whole, ..]))
                if high.payload == 0
                    && whole.width <= width
                    && self.facts(whole).high <= mask(low.width) =>
            {
                Some(self.zext(whole, width))
            }
            _ => None,
        }
    }

    #[inline]
    pub fn zext(&self, a: Term, width: u8) -> Term {
        if width == a.width {
            a
        } else {
            self.concat(Term::constant(0, width - a.width), a)
        }
    }

    pub fn sext(&self, a: Term, width: u8) -> Term {
        match self.shape(a) {
            _ if width == a.width => a,
            _ if self.facts(a).high <= mask(a.width - 1) => self.zext(a, width),
            _ if a.width == 1 => self.neg(self.zext(a, width)),
            (Op::SignExtend, [inner, ..]) => self.sext(inner, width),
            _ => self.unary(Op::SignExtend, a, width),
        }
    }

    pub fn extend(&self, a: Term, width: u8, is_signed: bool) -> Term {
        if is_signed {
            self.sext(a, width)
        } else {
            self.zext(a, width)
        }
    }

    /// Truncates or zero-extends.
    pub fn resize(&self, a: Term, width: u8) -> Term {
        if width < a.width {
            self.extract(a, 0, width)
        } else {
            self.zext(a, width)
        }
    }

    pub(crate) fn zero_extended(&self, term: Term) -> Option<Term> {
        match self.shape(term) {
            (Op::Concat, [high, low, _]) if high.value() == Some(0) => Some(low),
            _ => None,
        }
    }
}

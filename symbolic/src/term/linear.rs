//! Sums and products. Short sums have one normal form, so that equal ones are equal terms.

use super::{Op, Term, Terms, mask};

/// Longer sums are left as they come: normalising them would cost time quadratic in their length.
const NORMAL_ATOMS: usize = 8;

/// `constant + Σ coefficient × atom`, modulo 2^width. Atoms are sorted, and no coefficient is 0.
#[derive(Clone, Debug)]
pub(crate) struct Linear {
    pub atoms: Vec<(Term, u64)>,
    pub constant: u64,
    pub width: u8,
}

impl Linear {
    /// `Σ factor × term`, taken apart until there are about `limit` atoms.
    pub(crate) fn of(terms: &Terms, parts: &[(Term, u64)], limit: usize) -> Linear {
        let mut sum = Linear {
            atoms: Vec::new(),
            constant: 0,
            width: parts[0].0.width(),
        };
        let mut pending = parts.to_vec();
        let mut fuel = 4 * limit;
        while let Some((term, factor)) = pending.pop() {
            fuel = fuel.saturating_sub(1);
            match (terms.shape(term), term.value()) {
                (_, Some(value)) => {
                    sum.constant = sum.constant.wrapping_add(value.wrapping_mul(factor))
                }
                ((Op::Add, [a, b, _]), _) if fuel > 0 => pending.extend([(a, factor), (b, factor)]),
                ((Op::Mul, [a, b, _]), _) if fuel > 0 && b.is_constant => {
                    pending.push((a, factor.wrapping_mul(b.payload)))
                }
                ((Op::Not, [a, ..]), _) if fuel > 0 => {
                    sum.constant = sum.constant.wrapping_sub(factor);
                    pending.push((a, factor.wrapping_neg()));
                }
                _ => sum.atoms.push((term, factor)),
            }
        }
        sum.normalise();
        sum
    }

    /// Adds `factor × other`.
    pub(crate) fn add_scaled(&mut self, other: &Linear, factor: u64) {
        self.atoms.extend(
            other
                .atoms
                .iter()
                .map(|&(atom, coefficient)| (atom, coefficient.wrapping_mul(factor))),
        );
        self.constant = self
            .constant
            .wrapping_add(other.constant.wrapping_mul(factor));
        self.normalise();
    }

    pub(crate) fn coefficient(&self, atom: Term) -> u64 {
        self.atoms
            .iter()
            .find(|entry| entry.0 == atom)
            .map_or(0, |entry| entry.1)
    }

    fn normalise(&mut self) {
        self.atoms.sort_unstable();
        self.atoms.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            if same {
                kept.1 = kept.1.wrapping_add(next.1);
            }
            same
        });
        let all = mask(self.width);
        self.atoms.retain_mut(|(_, coefficient)| {
            *coefficient &= all;
            *coefficient != 0
        });
        self.constant &= all;
    }
}

impl Terms {
    #[inline]
    pub fn add(&self, a: Term, b: Term) -> Term {
        match (a.value(), b.value()) {
            (Some(x), Some(y)) => a.like(x.wrapping_add(y)),
            (Some(x), _) => self.offset(b, x),
            (_, Some(y)) => self.offset(a, y),
            _ => self.combine(&[(a, 1), (b, 1)]),
        }
    }

    #[inline]
    pub fn sub(&self, a: Term, b: Term) -> Term {
        match b.value() {
            Some(y) => self.offset(a, y.wrapping_neg()),
            None => self.combine(&[(a, 1), (b, u64::MAX)]),
        }
    }

    pub fn neg(&self, a: Term) -> Term {
        self.mul(a, a.like(u64::MAX))
    }

    /// `a + amount`.
    #[inline]
    pub fn offset(&self, a: Term, amount: u64) -> Term {
        if let Some(value) = a.value() {
            return a.like(value.wrapping_add(amount));
        }
        let (rest, constant) = self.split_constant(a);
        match a.like(constant.wrapping_add(amount)) {
            total if total.payload == 0 => rest,
            total => self.binary(Op::Add, rest, total),
        }
    }

    /// The term without its constant summand, and that summand.
    pub(crate) fn split_constant(&self, term: Term) -> (Term, u64) {
        match self.shape(term) {
            (Op::Constant, _) => (term.like(0), term.payload),
            (Op::Add, [rest, constant, _]) if constant.is_constant => (rest, constant.payload),
            _ => (term, 0),
        }
    }

    pub fn mul(&self, a: Term, b: Term) -> Term {
        match (a.value(), b.value()) {
            (Some(x), Some(y)) => a.like(x.wrapping_mul(y)),
            (Some(x), _) => self.combine(&[(b, x)]),
            (_, Some(y)) => self.combine(&[(a, y)]),
            _ => self.binary(Op::Mul, a.min(b), a.max(b)),
        }
    }

    /// The upper half of the product of twice the width.
    pub(crate) fn mul_high(&self, a: Term, b: Term, is_signed: bool) -> Term {
        let width = a.width;
        if width <= 32 {
            let [a, b] = [a, b].map(|factor| self.extend(factor, 2 * width, is_signed));
            return self.extract(self.mul(a, b), width, width);
        }
        let op = if is_signed {
            Op::MulHighSigned
        } else {
            Op::MulHighUnsigned
        };
        let high = self.binary(op, a.min(b), a.max(b));
        self.as_signed_quotient(high, 0)
            .filter(|quotient| quotient.width == width)
            .unwrap_or(high)
    }

    pub(crate) fn linear(&self, term: Term) -> Linear {
        Linear::of(self, &[(term, 1)], NORMAL_ATOMS)
    }

    /// Signed bounds that follow from the term alone.
    pub(crate) fn evident_range(&self, index: Term) -> Option<(i64, i64)> {
        let sum = self.linear(index);
        let start = sum.constant as i64;
        sum.atoms
            .iter()
            .try_fold((start, start), |(low, high), &(atom, coefficient)| {
                let atom = match self.shape(atom) {
                    (Op::SignExtend, [inner, ..]) => inner,
                    _ => atom,
                };
                let (from, to) = self.facts(atom).signed_range(atom.width());
                let (from, to) = (
                    from.checked_mul(coefficient as i64)?,
                    to.checked_mul(coefficient as i64)?,
                );
                Some((
                    low.checked_add(from.min(to))?,
                    high.checked_add(from.max(to))?,
                ))
            })
    }

    pub(super) fn difference(&self, a: Term, b: Term) -> Linear {
        Linear::of(self, &[(a, 1), (b, u64::MAX)], NORMAL_ATOMS)
    }

    pub(super) fn combine(&self, parts: &[(Term, u64)]) -> Term {
        let mut sum = Linear::of(self, parts, NORMAL_ATOMS);
        if sum.atoms.len() > NORMAL_ATOMS {
            sum = Linear::of(self, parts, 0);
        }
        let multiple = sum
            .atoms
            .iter()
            .enumerate()
            .find_map(|(index, &(atom, coefficient))| {
                Some((
                    index,
                    self.as_remainder(atom, atom.like(coefficient.wrapping_neg()))?,
                ))
            });
        if let Some((index, (dividend, remainder))) = multiple {
            sum.atoms.remove(index);
            sum.add_scaled(&self.difference(remainder, dividend), 1);
        }
        self.sum(&sum)
    }

    pub(crate) fn sum(&self, sum: &Linear) -> Term {
        let products = sum
            .atoms
            .iter()
            .map(|&(atom, coefficient)| match coefficient {
                1 => atom,
                _ => self.binary(Op::Mul, atom, atom.like(coefficient)),
            });
        let total = products.reduce(|total, product| match (total.value(), product.value()) {
            (Some(value), _) => self.offset(product, value),
            (_, Some(value)) => self.offset(total, value),
            _ => self.binary(Op::Add, total, product),
        });
        self.offset(total.unwrap_or(Term::constant(0, sum.width)), sum.constant)
    }
}

//! `strtol` and its kin.

use super::{Call, Library};
use crate::Term;

impl<L: Library> Call<'_, L> {
    /// Reads as many characters as can make no number overflow, and approximates the rest.
    pub(super) fn integer(&mut self, text: Term, end: Term, base: u64) -> Option<Term> {
        let terms = self.terms;
        let radix = if base == 0 { 10 } else { base };
        (2..=36).contains(&radix).then_some(())?;
        let stores_end = end.value() != Some(0);
        // Whether to store would be a branch of its own.
        (!stores_end || self.library.is_valid(end)).then_some(())?;
        self.library.use_locale()?;
        self.library.set_errno();
        let (mut value, mut consumed) = (Term::word(0), Term::constant(0, 8));
        // Whether all so far was white space; and whether a digit may come next.
        let (mut is_leading, mut is_open, mut is_negative) = (Term::TRUE, Term::TRUE, Term::FALSE);
        let mut has_prefix = Term::FALSE;
        for index in 0..u64::from((i64::MAX as u64).ilog(radix)) {
            if is_open == Term::FALSE {
                break;
            }
            let byte = self.byte(text, index);
            let is = |character: u8| terms.eq(byte, byte.like(character.into()));
            let (is_digit, digit) = self.digit(byte, radix);
            let takes_digit = terms.and(is_open, is_digit);
            let is_first = terms.and(takes_digit, terms.is_zero(consumed));
            if matches!(base, 0 | 16) {
                let next = self.byte(text, index + 1);
                let marks = if base == 0 {
                    terms.between(next, b'0'.into(), b'9'.into())
                } else {
                    Term::FALSE
                };
                let marks = terms.or(
                    marks,
                    terms.eq(terms.or(next, next.like(32)), next.like(b'x'.into())),
                );
                has_prefix = terms.or(has_prefix, terms.all([is_first, is(b'0'), marks]));
            }
            value = terms.ite(
                takes_digit,
                terms.add(terms.mul(value, Term::word(radix)), terms.zext(digit, 64)),
                value,
            );
            consumed = terms.ite(takes_digit, consumed.like(index + 1), consumed);
            is_negative = terms.or(is_negative, terms.and(is_leading, is(b'-')));
            let takes_sign = terms.and(is_leading, terms.or(is(b'-'), is(b'+')));
            is_leading = terms.and(is_leading, terms.or(is(b' '), terms.between(byte, 9, 13)));
            is_open = terms.or(takes_digit, terms.or(takes_sign, is_leading));
        }
        let is_beyond = terms.or(is_open, has_prefix);
        let mut complete = |exact: Term| match is_beyond {
            Term::FALSE => exact,
            _ => terms.ite(is_beyond, self.library.approximate(is_beyond, exact), exact),
        };
        let value = complete(terms.ite(is_negative, terms.neg(value), value));
        let consumed = complete(terms.zext(consumed, 64));
        if stores_end {
            self.library.store(end, terms.add(text, consumed));
        }
        Some(value)
    }

    /// Whether a character is a digit in this radix, and its value if so.
    fn digit(&self, byte: Term, radix: u64) -> (Term, Term) {
        let terms = self.terms;
        let is_decimal = terms.between(byte, b'0'.into(), u64::from(b'0') + radix.min(10) - 1);
        let decimal = terms.and(byte, byte.like(15));
        if radix <= 10 {
            return (is_decimal, decimal);
        }
        let is_letter = terms.between(
            terms.or(byte, byte.like(32)),
            b'a'.into(),
            u64::from(b'a') + radix - 11,
        );
        (
            terms.or(is_decimal, is_letter),
            terms.ite(
                is_decimal,
                decimal,
                terms.offset(terms.and(byte, byte.like(31)), 9),
            ),
        )
    }
}

//! The functions that walk along memory until something stops them.

use super::{Call, Library};
use crate::Term;

/// A walk looks at this many bytes that may or may not stop it, and at this many in all.
const OPEN_BYTES: usize = 40;
const BYTES: u64 = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compared {
    Bytes,
    Text,
    /// Text, in either case.
    Letters,
}

impl<L: Library> Call<'_, L> {
    /// The result of the first step that stops. Each step gives whether it does, and with what.
    /// `far` makes the result of a longer walk from an approximation and the steps taken.
    fn walk(
        &mut self,
        mut step: impl FnMut(&mut Self, u64) -> (Term, Term),
        far: impl FnOnce(Term, u64) -> Term,
    ) -> Term {
        let terms = self.terms;
        let (mut stops, mut taken, mut last) = (Vec::new(), 0, Term::FALSE);
        while taken < BYTES
            && stops.len() < OPEN_BYTES
            && stops.last().is_none_or(|&(stop, _)| stop != Term::TRUE)
        {
            let (stop, result) = step(self, taken);
            stops.extend((stop != Term::FALSE).then_some((stop, result)));
            (taken, last) = (taken + 1, result);
        }
        let goes_on = terms.all(stops.iter().map(|&(stop, _)| terms.not(stop)));
        let beyond = if goes_on == Term::FALSE {
            last
        } else {
            far(self.library.approximate(goes_on, last), taken)
        };
        stops.into_iter().rfold(beyond, |later, (stop, result)| {
            terms.ite(stop, result, later)
        })
    }

    /// The byte at `index`, unless `limit` is known to end the walk before it.
    fn byte_within(&mut self, start: Term, index: u64, limit: Term) -> (Term, Term) {
        let is_past = if limit.value() == Some(u64::MAX) {
            Term::FALSE
        } else {
            self.terms.eq(limit, Term::word(index))
        };
        (
            is_past,
            if is_past == Term::TRUE {
                Term::constant(0, 8)
            } else {
                self.byte(start, index)
            },
        )
    }

    /// How many bytes come before the first for which `ends` holds, or `limit`.
    fn count(&mut self, text: Term, limit: Term, ends: impl Fn(Term) -> Term) -> Term {
        let terms = self.terms;
        let step = |call: &mut Self, index| {
            let (is_past, byte) = call.byte_within(text, index, limit);
            (terms.or(is_past, ends(byte)), Term::word(index))
        };
        // No object is as large as the address space, whose addresses have 56 bits at most.
        self.walk(step, |more, taken| match more.value() {
            Some(_) => more,
            None => terms.offset(terms.and(more, Term::word((1 << 56) - 1)), taken),
        })
    }

    pub(super) fn length(&mut self, text: Term, limit: Term) -> Term {
        let terms = self.terms;
        self.count(text, limit, |byte| terms.is_zero(byte))
    }

    pub(super) fn compare(&mut self, a: Term, b: Term, limit: Term, compared: Compared) -> Term {
        let terms = self.terms;
        let step = |call: &mut Self, index| {
            let ((is_past, mut x), (_, mut y)) = (
                call.byte_within(a, index, limit),
                call.byte_within(b, index, limit),
            );
            if compared == Compared::Letters {
                (x, y) = (call.lower(x), call.lower(y));
            }
            let at_end = if compared == Compared::Bytes {
                Term::FALSE
            } else {
                terms.or(terms.is_zero(x), terms.is_zero(y))
            };
            let difference = terms.sub(terms.zext(x, 16), terms.zext(y, 16));
            (
                terms.or(is_past, terms.or(terms.ne(x, y), at_end)),
                terms.ite(is_past, difference.like(0), difference),
            )
        };
        let difference = self.walk(step, |more, _| more);
        // Only the sign of the result is promised.
        let usual = terms.sext(difference, 32);
        let any = self.library.unspecified(usual);
        if any == usual {
            return usual;
        }
        let signed = terms.concat(terms.sign(difference), terms.extract(any, 0, 31));
        terms.ite(
            terms.is_zero(difference),
            usual.like(0),
            terms.ite(terms.is_zero(signed), usual.like(1), signed),
        )
    }

    /// `bcmp`, which promises only whether its result is zero.
    pub(super) fn differ(&mut self, a: Term, b: Term, limit: Term) -> Term {
        let (terms, order) = (self.terms, self.compare(a, b, limit, Compared::Bytes));
        let any = self.library.unspecified(order);
        terms.ite(
            terms.or(terms.is_zero(order), terms.is_zero(any)),
            order,
            any,
        )
    }

    /// `memchr`, or without a limit `strchr`.
    pub(super) fn find(&mut self, start: Term, wanted: Term, limit: Option<Term>) -> Term {
        let terms = self.terms;
        let step = |call: &mut Self, index| {
            let (is_past, byte) =
                call.byte_within(start, index, limit.unwrap_or(Term::word(u64::MAX)));
            let is_found = terms.and(terms.not(is_past), terms.eq(byte, wanted));
            let at_end = if limit.is_some() {
                is_past
            } else {
                terms.is_zero(byte)
            };
            (terms.or(is_found, at_end), position(terms, is_found, index))
        };
        let position = self.walk(step, |more, _| more);
        self.pointer_to(start, position)
    }

    pub(super) fn find_last(&mut self, text: Term, wanted: Term) -> Term {
        let (terms, mut last) = (self.terms, NOWHERE);
        let step = |call: &mut Self, index| {
            let byte = call.byte(text, index);
            last = terms.ite(terms.eq(byte, wanted), Term::word(index), last);
            (terms.is_zero(byte), last)
        };
        let position = self.walk(step, |more, _| more);
        self.pointer_to(text, position)
    }

    pub(super) fn find_text(&mut self, text: Term, wanted: Term) -> Option<Term> {
        let (terms, wanted) = (self.terms, self.known_text(wanted)?);
        let step = |call: &mut Self, index| {
            let is_found = terms.all(
                (index..)
                    .zip(&wanted)
                    .map(|(at, &byte)| terms.eq(call.byte(text, at), byte)),
            );
            (
                terms.or(is_found, terms.is_zero(call.byte(text, index))),
                position(terms, is_found, index),
            )
        };
        let position = self.walk(step, |more, _| more);
        Some(self.pointer_to(text, position))
    }

    /// `strspn`, or with `inside` false, `strcspn`.
    pub(super) fn span(&mut self, text: Term, set: Term, inside: bool) -> Option<Term> {
        let (terms, set) = (self.terms, self.known_text(set)?);
        Some(self.count(text, Term::word(u64::MAX), |byte| {
            let is_outside = terms.all(set.iter().map(|&member| terms.ne(byte, member)));
            if inside {
                is_outside
            } else {
                terms.or(terms.not(is_outside), terms.is_zero(byte))
            }
        }))
    }

    pub(super) fn find_any(&mut self, text: Term, set: Term) -> Option<Term> {
        let (terms, set) = (self.terms, self.known_text(set)?);
        let step = |call: &mut Self, index| {
            let byte = call.byte(text, index);
            let is_found = terms.not(terms.all(set.iter().map(|&member| terms.ne(byte, member))));
            (
                terms.or(is_found, terms.is_zero(byte)),
                position(terms, is_found, index),
            )
        };
        let position = self.walk(step, |more, _| more);
        Some(self.pointer_to(text, position))
    }

    fn pointer_to(&self, start: Term, position: Term) -> Term {
        self.terms.ite(
            self.terms.eq(position, NOWHERE),
            Term::word(0),
            self.terms.add(start, position),
        )
    }

    /// The bytes of a short string, if they are constants.
    fn known_text(&mut self, text: Term) -> Option<Vec<Term>> {
        let mut bytes = Vec::new();
        while bytes.len() < 256 {
            match self.byte(text, bytes.len() as u64).value()? {
                0 => return Some(bytes),
                byte => bytes.push(Term::constant(byte, 8)),
            }
        }
        None
    }
}

const NOWHERE: Term = Term::word(u64::MAX);

fn position(terms: &crate::Terms, is_found: Term, index: u64) -> Term {
    terms.ite(is_found, Term::word(index), NOWHERE)
}

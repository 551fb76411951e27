//! Intervals that may wrap round, so that one form serves signed and unsigned numbers.

use crate::term::{Term, Terms, mask, signed};

/// No pointer lies further than this from the start of its object.
pub(super) const FAR: i64 = 1 << 48;

/// The numbers of `width` bits that are met when counting `span` steps up from `low`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Range {
    pub low: u64,
    pub span: u64,
    pub width: u8,
}

impl Range {
    pub(super) fn new(low: u64, span: u128, width: u8) -> Range {
        let (low, span) = match span >= u128::from(mask(width)) {
            true => (0, mask(width)),
            false => (low & mask(width), span as u64),
        };
        Range { low, span, width }
    }

    pub(super) fn exact(value: u64, width: u8) -> Range {
        Range::new(value, 0, width)
    }

    pub(super) fn full(width: u8) -> Range {
        Range::new(0, u128::MAX, width)
    }

    /// The integers from `low` to `high`, each cut to `width` bits.
    pub(super) fn of(low: impl Into<i128>, high: impl Into<i128>, width: u8) -> Range {
        let low = low.into();
        Range::new(low as u64, (high.into() - low) as u128, width)
    }

    pub(super) fn is_full(self) -> bool {
        self.span == mask(self.width)
    }

    pub(super) fn value(self) -> Option<u64> {
        (self.span == 0).then_some(self.low)
    }

    pub(super) fn high(self) -> u64 {
        self.low.wrapping_add(self.span) & mask(self.width)
    }

    fn steps_to(self, value: u64) -> u64 {
        value.wrapping_sub(self.low) & mask(self.width)
    }

    pub(super) fn contains(self, value: u64) -> bool {
        self.steps_to(value) <= self.span
    }

    /// How many steps from the start it takes to pass all of `other`.
    fn steps_past(self, other: Range) -> u128 {
        u128::from(self.steps_to(other.low)) + u128::from(other.span)
    }

    pub(super) fn covers(self, other: Range) -> bool {
        self.is_full() || self.steps_past(other) <= self.span.into()
    }

    pub(super) fn unsigned(self) -> (u64, u64) {
        match self.low <= self.high() {
            true => (self.low, self.high()),
            false => (0, mask(self.width)),
        }
    }

    pub(super) fn signed(self) -> (i64, i64) {
        let [low, high] = [self.low, self.high()].map(|end| signed(end, self.width));
        let greatest = mask(self.width - 1) as i64;
        match low <= high {
            true => (low, high),
            false => (!greatest, greatest),
        }
    }

    pub(super) fn join(self, other: Range) -> Range {
        let from = |a: Range, b| Range::new(a.low, a.steps_past(b).max(a.span.into()), a.width);
        let both = [from(self, other), from(other, self)];
        std::cmp::min_by_key(both[0], both[1], |range| (range.span, range.low))
    }

    /// Covers what the two have in common. Nothing if that is nothing.
    pub(super) fn meet(self, other: Range) -> Option<Range> {
        let from = |inner: Range, outer: Range| {
            let span = inner.span.min(outer.span - outer.steps_to(inner.low));
            Range { span, ..inner }
        };
        match (other.contains(self.low), self.contains(other.low)) {
            (false, false) => None,
            _ if self.covers(other) => Some(other),
            _ if other.covers(self) => Some(self),
            (true, true) => Some(std::cmp::min_by_key(self, other, |range| range.span)),
            (true, false) => Some(from(self, other)),
            (false, true) => Some(from(other, self)),
        }
    }

    /// Moves each end that `wider` has moved on to zero, `mark` or the type's end, so that growth ends.
    pub(super) fn widen(self, wider: Range, mark: u64) -> Range {
        let (all, half) = (mask(self.width), mask(self.width - 1));
        let distance = |from: u64, to: u64| u128::from(to.wrapping_sub(from) & all);
        let tops = [0, mark, half, all];
        let bottoms = [1, 0, mark.wrapping_neg(), !half];
        let up = tops.map(|mark| distance(wider.high(), mark));
        let down = bottoms.map(|mark| distance(mark, wider.low));
        let nearest = |moved, marks: [u128; 4]| marks.into_iter().min().filter(|_| moved);
        let up = nearest(wider.high() != self.high(), up).unwrap_or(0);
        let down = nearest(wider.low != self.low, down).unwrap_or(0);
        let span = u128::from(wider.span) + up + down;
        Range::new(wider.low.wrapping_sub(down as u64), span, self.width)
    }

    pub(super) fn plus(self, other: Range) -> Range {
        let span = u128::from(self.span) + u128::from(other.span);
        Range::new(self.low.wrapping_add(other.low), span, self.width)
    }

    pub(super) fn times(self, factor: u64) -> Range {
        let factor = signed(factor, self.width);
        let first = if factor < 0 { self.high() } else { self.low };
        let span = u128::from(self.span) * u128::from(factor.unsigned_abs());
        Range::new(first.wrapping_mul(factor as u64), span, self.width)
    }

    pub(super) fn inverted(self) -> Range {
        Range::new(!self.high(), self.span.into(), self.width)
    }

    pub(super) fn truncated(self, width: u8) -> Range {
        Range::new(self.low, self.span.into(), width)
    }

    /// The condition that `term` lies in it.
    pub(super) fn holds(self, terms: &Terms, term: Term) -> Term {
        match self.value() {
            _ if self.is_full() => Term::TRUE,
            Some(value) => terms.eq(term, term.like(value)),
            None => terms.between(term, self.low, self.high()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WIDTH: u8 = 4;

    fn members(range: Range) -> impl Iterator<Item = u64> {
        (0..=range.span).map(move |step| (range.low + step) % 16)
    }

    #[test]
    fn every_operation_keeps_every_member_of_all_small_ranges() {
        let all = || (0..256).map(|at| Range::new(at / 16, (at % 16).into(), WIDTH));
        for (a, b) in all().flat_map(|a| all().map(move |b| (a, b))) {
            assert_eq!(a.covers(b), members(b).all(|y| members(a).any(|x| x == y)));
            let (joined, met) = (a.join(b), a.meet(b));
            assert!(joined.covers(a) && joined.covers(b) && a.widen(joined, 3).covers(joined));
            for x in members(a) {
                assert!(!b.contains(x) || met.is_some_and(|met| met.contains(x)));
                assert!(a.plus(b).contains(x + b.low) && a.plus(b).contains(x + b.high()));
                assert!(a.times(b.low).contains(x * b.low) && a.inverted().contains(!x));
                assert!((a.unsigned().0..=a.unsigned().1).contains(&x));
                assert!((a.signed().0..=a.signed().1).contains(&signed(x, WIDTH)));
            }
        }
    }
}

//! Works out which cells an address can mean.

use pathlode_binary::address::FileAddress;

use super::memory::REACH;
use super::{Engine, Origin, State};
use crate::term::{Linear, Op, Term, signed};

/// The most entries of a constant table, and the most other cells, that an index may choose from.
const TABLE_ENTRIES: i64 = 4096;
const CELLS: i64 = 256;
/// A search keeps an index that has no bound below this.
const SEARCH_INDEX: u64 = 24;

/// `base + offset + index`, where `index` is one of `count` numbers, `stride` apart, from `first`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub base: Term,
    pub offset: i64,
    pub index: Term,
    pub first: i64,
    pub stride: i64,
    pub count: i64,
}

impl Span {
    /// The span of one cell.
    pub(super) fn at(base: Term, offset: i64) -> Span {
        Span {
            base,
            offset,
            index: Term::word(0),
            first: 0,
            stride: 1,
            count: 1,
        }
    }

    /// Each value of the index, with the offset from the base that it gives.
    pub(super) fn cases(self) -> impl DoubleEndedIterator<Item = (u64, i64)> {
        (0..self.count)
            .map(move |case| self.first + case * self.stride)
            .map(move |index| (index as u64, self.offset + index))
    }

    pub(super) fn bytes(self, size: u8) -> std::ops::Range<i64> {
        self.offset + self.first
            ..self.offset + self.first + (self.count - 1) * self.stride + i64::from(size)
    }
}

pub(super) enum Location {
    At(Term, i64),
    Among(Span),
    /// The first address if the condition holds, else the second.
    Either(Term, Term, Term),
}

impl Engine {
    /// With `may_split`, a choice between far addresses is given as such.
    pub(super) fn locate(
        &self,
        state: &mut State,
        address: Term,
        bytes: u8,
        may_split: bool,
    ) -> Location {
        let (rest, offset) = self.terms.split_constant(address);
        let offset = offset as i64;
        if rest == self.stack || rest == self.image || rest.value().is_some() {
            if offset.unsigned_abs() < REACH as u64 {
                return Location::At(rest, offset);
            }
        } else if let Some(location) = self.locate_sum(state, rest, offset, bytes, may_split) {
            return location;
        }
        // The sum becomes a base of its own, which may overlap anything.
        state.memory.has_escaped |= self.terms.derives_from_stack(rest);
        if offset.unsigned_abs() < REACH as u64 {
            Location::At(rest, offset)
        } else {
            Location::At(address, 0)
        }
    }

    fn locate_sum(
        &self,
        state: &mut State,
        rest: Term,
        offset: i64,
        bytes: u8,
        may_split: bool,
    ) -> Option<Location> {
        (offset.unsigned_abs() < REACH as u64).then_some(())?;
        let sum = self.terms.linear(rest);
        let split = || self.split_choice(&sum, offset).filter(|_| may_split);
        let Some(base) = self.base_of(&sum, offset) else {
            return split();
        };
        let index = self.terms.sub(rest, base);
        state.memory.has_escaped |= base != self.stack && self.terms.derives_from_stack(rest);
        let stride = 1 << self.terms.facts(index).alignment().min(12);
        let span = |(low, high): (i64, i64)| {
            (low.unsigned_abs().max(high.unsigned_abs()) < REACH as u64).then_some(())?;
            let span = Span {
                base,
                offset,
                index,
                first: low,
                stride,
                count: (high - low) / stride + 1,
            };
            let limit = if self.is_constant(base, span.bytes(bytes)) {
                TABLE_ENTRIES
            } else {
                CELLS
            };
            (low % stride == 0 && (1..=limit).contains(&span.count)).then_some(span)
        };
        let known = index
            .value()
            .or(state.pinned_value(index))
            .map(|value| (value as i64, value as i64));
        let evident = known
            .or_else(|| self.terms.evident_range(index))
            .and_then(span);
        let is_final = evident
            .is_some_and(|span| span.count <= 4 || self.is_constant(base, span.bytes(bytes)));
        if let Some(split) = evident.is_none().then(split).flatten() {
            return Some(split);
        }
        let proved = || {
            self.proved_range(state, index, (TABLE_ENTRIES * stride) as u64)
                .and_then(span)
        };
        let found = if is_final {
            evident
        } else {
            proved().or(evident)
        };
        let found = found.or_else(|| span(self.narrow_for_search(state, index, stride)?))?;
        Some(if found.count == 1 {
            Location::At(base, offset + found.first)
        } else {
            Location::Among(found)
        })
    }

    /// The summand that the others are an offset from.
    fn base_of(&self, sum: &Linear, offset: i64) -> Option<Term> {
        let summands = || {
            sum.atoms
                .iter()
                .filter(|entry| entry.1 == 1)
                .map(|entry| entry.0)
        };
        let is_in_image = self.image.value().is_some()
            && self
                .binary
                .elf()
                .segment_at(FileAddress(offset as u64))
                .is_some();
        let is_opaque = |&atom: &Term| match self.terms.shape(atom) {
            (Op::Concat, [high, ..]) => high.value().is_none(),
            (op, _) => op == Op::Variable,
        };
        (summands().find(|&atom| atom == self.stack || atom == self.image))
            .or_else(|| summands().find(|atom| self.pointers.borrow().contains(atom)))
            .or(is_in_image.then_some(self.image))
            .or_else(|| summands().find(is_opaque))
    }

    fn split_choice(&self, sum: &Linear, offset: i64) -> Option<Location> {
        let terms = &self.terms;
        sum.atoms.iter().find_map(|&(atom, coefficient)| {
            let (Op::Ite, [condition, then, otherwise]) =
                terms.shape(terms.zero_extended(atom).unwrap_or(atom))
            else {
                return None;
            };
            let replace = |value| {
                let change = terms.mul(
                    terms.sub(terms.zext(value, 64), atom),
                    Term::word(coefficient),
                );
                terms.offset(terms.add(terms.sum(sum), change), offset as u64)
            };
            Some(Location::Either(
                condition,
                replace(then),
                replace(otherwise),
            ))
        })
    }

    pub(super) fn proved_range(&self, state: &State, term: Term, span: u64) -> Option<(i64, i64)> {
        (!self.is_late()).then_some(())?;
        let conditions: Vec<Term> = state.conditions().collect();
        self.solver()
            .narrow_range(&self.terms, &conditions, state.model(), term, span)
    }

    /// Gives up the runs in which `index` is far from 0, or else all but those near one value.
    fn narrow_for_search(&self, state: &mut State, index: Term, stride: i64) -> Option<(i64, i64)> {
        (!self.proves()).then_some(())?;
        let last = (SEARCH_INDEX - 1) * stride as u64;
        let small = self.terms.between(index, 0, last);
        if let crate::Answer::Satisfiable(_) =
            self.check_with(state, &[small], crate::Effort::Quick)
        {
            state.assume(small, Origin::Machine);
            return Some((0, last as i64));
        }
        let value = state.model().evaluate(&self.terms, index);
        state.assume(self.terms.eq(index, Term::word(value)), Origin::Machine);
        Some((signed(value, 64), signed(value, 64)))
    }
}

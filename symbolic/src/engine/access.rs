//! Loads and stores at addresses that are terms.

use pathlode_binary::address::FileAddress;

use super::locate::{Location, Span};
use super::memory::{Bytes, Cell};
use super::{Engine, State};
use crate::term::Op;
use crate::x86::Bus;
use crate::{Term, Terms};

/// How many choices between addresses are taken apart, one inside another.
const SPLITS: u8 = 4;
/// An access this near to a null pointer crashes.
const NULL_PAGE: i64 = 4096;
/// A search keeps the pointers that it follows here, where sums with them do not wrap.
const SEARCH_POINTERS: (u64, u64) = (1 << 32, 1 << 46);

/// One read or write, by an instruction or by the summary of a function that it calls.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub is_write: bool,
    pub is_speculative: bool,
    pub size: u8,
    /// When it happens.
    guard: Term,
    span: Span,
}

impl Access {
    /// Each cell that it may be of, with the condition for that.
    pub(super) fn cells(self, terms: &Terms) -> impl Iterator<Item = (Bytes, Term)> {
        self.span.cases().map(move |(index, offset)| {
            let is_chosen = terms.eq(self.span.index, Term::word(index));
            (
                (self.span.base, offset, self.size),
                terms.and(self.guard, is_chosen),
            )
        })
    }
}

/// The memory of one state, as an instruction or a summary sees it.
pub(super) struct Port<'a> {
    pub engine: &'a Engine,
    pub state: &'a mut State,
    /// Whether accesses may not really happen, as when a summary reads ahead.
    pub is_speculative: bool,
}

impl Port<'_> {
    fn load_if(&mut self, guard: Term, address: Term, bytes: u8, splits: u8) -> Term {
        let (engine, terms) = (self.engine, &self.engine.terms);
        match engine.locate(self.state, address, bytes, splits > 0) {
            Location::At(base, offset) => {
                self.note(guard, Span::at(base, offset), bytes, false);
                self.cell(base, offset, bytes)
            }
            Location::Among(span) => {
                self.note(guard, span, bytes, false);
                let entries: Vec<Term> = span
                    .cases()
                    .map(|(_, offset)| self.cell(span.base, offset, bytes))
                    .collect();
                self.choose(span, &entries)
            }
            Location::Either(condition, first, second) => {
                let first = self.load_if(terms.and(guard, condition), first, bytes, splits - 1);
                terms.ite(
                    condition,
                    first,
                    self.load_if(
                        terms.and(guard, terms.not(condition)),
                        second,
                        bytes,
                        splits - 1,
                    ),
                )
            }
        }
    }

    fn cell(&mut self, base: Term, offset: i64, bytes: u8) -> Term {
        let (engine, memory) = (self.engine, &self.state.memory);
        if engine.is_constant(base, offset..offset + i64::from(bytes)) {
            return engine.read_constant(base, offset, bytes);
        }
        let region = memory.region(base);
        let is_own = base == engine.stack
            && (!memory.has_escaped
                || region
                    .cells
                    .get(&offset)
                    .is_some_and(|cell| cell.is_private));
        if !is_own {
            if !engine.trust.has_memory_alone() {
                return engine.terms.variable(8 * bytes);
            }
            engine
                .trust
                .note_access(base, offset..offset + i64::from(bytes), true);
        }
        let value = engine.read(base, &region, offset, bytes);
        // An unwritten part of a frame is a new unknown each time, so it is kept once it has been read.
        if base == engine.stack && offset < 0 && !region.covers(offset, bytes) {
            drop(region);
            engine.put(
                self.state.memory.region_mut(base),
                offset,
                Cell {
                    value,
                    is_private: false,
                },
            );
        }
        value
    }

    /// The entry that the span's index selects.
    fn choose(&self, span: Span, entries: &[Term]) -> Term {
        let terms = &self.engine.terms;
        let shift = span.stride.ilog2() as u8;
        let number = terms.extract(
            terms.offset(span.index, span.first.wrapping_neg() as u64),
            shift,
            (span.count - 1).ilog2() as u8 + 1,
        );
        let (common, _) = terms.split_constant(entries[0]);
        let constants = entries.iter().map(|&entry| {
            Some(terms.split_constant(entry))
                .filter(|parts| parts.0 == common)
                .map(|parts| parts.1)
        });
        if let Some(table) = constants.collect::<Option<Vec<u64>>>() {
            return terms.add(common, terms.lookup(&table, number, common.width()));
        }
        let mut cases = entries.iter().enumerate().rev();
        let last = *cases.next().expect("a span has two cases or more").1;
        cases.fold(last, |rest, (case, &entry)| {
            terms.ite(terms.eq(number, number.like(case as u64)), entry, rest)
        })
    }

    fn store_if(&mut self, guard: Term, address: Term, value: Term, splits: u8) {
        let (terms, bytes) = (&self.engine.terms, value.width() / 8);
        match self.engine.locate(self.state, address, bytes, splits > 0) {
            Location::At(base, offset) => {
                self.note(guard, Span::at(base, offset), bytes, true);
                self.set_cell(guard, base, offset, value);
            }
            Location::Among(span) => {
                self.note(guard, span, bytes, true);
                for (index, offset) in span.cases() {
                    self.set_cell(
                        terms.and(guard, terms.eq(span.index, Term::word(index))),
                        span.base,
                        offset,
                        value,
                    );
                }
            }
            Location::Either(condition, first, second) => {
                self.store_if(terms.and(guard, condition), first, value, splits - 1);
                self.store_if(
                    terms.and(guard, terms.not(condition)),
                    second,
                    value,
                    splits - 1,
                );
            }
        }
    }

    fn set_cell(&mut self, guard: Term, base: Term, offset: i64, mut value: Term) {
        if guard != Term::TRUE {
            value = self
                .engine
                .terms
                .ite(guard, value, self.cell(base, offset, value.width() / 8));
        }
        let is_private = guard == Term::TRUE
            && !self.is_speculative
            && self.state.position.note().stores_privately;
        if base != self.engine.stack || (self.state.memory.has_escaped && !is_private) {
            let end = offset + i64::from(value.width() / 8);
            self.engine.trust.note_access(base, offset..end, false);
        }
        self.engine.write(
            &mut self.state.memory,
            base,
            offset,
            Cell { value, is_private },
        );
    }

    /// Reports an access, and rules out the null pointer.
    fn note(&mut self, guard: Term, span: Span, size: u8, is_write: bool) {
        let (engine, terms) = (self.engine, &self.engine.terms);
        let (base, offsets, is_speculative) = (span.base, span.bytes(size), self.is_speculative);
        let access = Access {
            is_write,
            is_speculative,
            size,
            guard,
            span,
        };
        engine.accesses.borrow_mut().push(access);
        engine.touch(base, offsets.end);

        let is_near = offsets.start >= 0 && offsets.end <= NULL_PAGE;
        let is_pointer = base != engine.stack
            && base != engine.image
            && matches!(terms.shape(base).0, Op::Variable | Op::Concat);
        let valid = match engine.proves() {
            false if is_pointer => terms.between(base, SEARCH_POINTERS.0, SEARCH_POINTERS.1),
            true if self.is_speculative => return,
            _ if is_near && (is_pointer || base.value().is_some()) => {
                terms.not(terms.is_zero(base))
            }
            _ => return,
        };
        self.require(terms.or(terms.not(guard), valid));
        let length = engine.lengths.borrow().get(&base).copied();
        if let Some(length) = length.filter(|_| !engine.proves() && !is_speculative) {
            let start = terms.offset(span.index, span.offset as u64);
            let is_inside = terms.and(
                terms.sle(Term::word(0), start),
                terms.sle(terms.offset(start, size.into()), length),
            );
            self.require(terms.or(terms.not(guard), is_inside));
        }
    }
}

impl Bus for Port<'_> {
    fn load(&mut self, address: Term, bytes: u8) -> Term {
        self.load_if(Term::TRUE, address, bytes, SPLITS)
    }

    fn store(&mut self, address: Term, value: Term) {
        self.store_if(Term::TRUE, address, value, SPLITS);
    }

    fn require(&mut self, condition: Term) {
        self.engine.assume_survival(self.state, condition);
    }

    fn unknown(&mut self, width: u8) -> Term {
        self.engine.terms.variable(width)
    }

    fn relocated(&mut self, address: u64) -> Term {
        self.engine.relocated(FileAddress(address))
    }

    fn has_default_float_mode(&mut self) -> bool {
        self.engine.trust.has_default_float_mode()
    }

    fn thread_pointer(&mut self) -> Term {
        self.engine.thread_pointer()
    }
}

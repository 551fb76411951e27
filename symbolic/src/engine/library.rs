//! The engine's side of the C library's summaries: its heap, its tables and `errno`.

use super::Origin;
use super::access::Port;
use super::memory::{Cell, Region};
use crate::Term;
use crate::libc::{self, Library};
use crate::x86::Bus;

impl Port<'_> {
    /// The functions that are about the library's own state.
    pub(super) fn library_state(&mut self, name: &str, arguments: [Term; 6]) -> Option<Term> {
        let engine = self.engine;
        if let Some((entries, width)) = libc::ctype_table(name) {
            self.use_locale()?;
            let (table, pointer) = (
                engine.named(&format!("table of {name}")),
                engine.named(&format!("result of {name}")),
            );
            let cell = |value| Cell {
                value,
                is_private: false,
            };
            let cells = (-128..).zip(entries).map(|(index, entry)| {
                (
                    index * i64::from(width / 8),
                    cell(Term::constant(entry, width)),
                )
            });
            let fixed = &mut engine.contents.borrow_mut().fixed;
            fixed.entry(table).or_insert_with(|| Region {
                epoch: 0,
                cells: cells.collect(),
            });
            fixed.insert(
                pointer,
                Region {
                    epoch: 0,
                    cells: [(0, cell(table))].into(),
                },
            );
            engine.declare_pointer(table);
            return Some(pointer);
        }
        match name {
            "__errno_location" => Some(engine.named("address of errno")),
            "malloc" | "_Znwm" | "_Znam" | "calloc" if !engine.proves() => {
                let block = self.allocate()?;
                engine
                    .contents
                    .borrow_mut()
                    .zeroed
                    .extend((name == "calloc").then_some(block));
                Some(block)
            }
            "realloc" if !engine.proves() && arguments[0] == Term::word(0) => self.allocate(),
            "realloc" if !engine.proves() => Some(arguments[0]),
            _ => None,
        }
    }
}

impl Library for Port<'_> {
    fn bound(&mut self, length: Term, limit: u64) -> Option<u64> {
        let engine = self.engine;
        let evident = Some(engine.terms.facts(length).high).filter(|&high| high <= limit);
        let proved = || {
            engine
                .proved_range(self.state, length, limit)
                .filter(|&(low, high)| low >= 0 && high as u64 <= limit)
        };
        let bound = evident.or_else(|| Some(proved()?.1 as u64));
        if bound.is_some() || engine.proves() {
            return bound;
        }
        self.state
            .assume(engine.terms.ule(length, Term::word(limit)), Origin::Machine);
        Some(limit)
    }

    fn approximate(&mut self, when: Term, likely: Term) -> Term {
        if self.engine.proves() {
            return self.unknown(likely.width());
        }
        self.state
            .assume(self.engine.terms.not(when), Origin::Machine);
        likely
    }

    fn unspecified(&mut self, usual: Term) -> Term {
        if self.engine.proves() {
            self.unknown(usual.width())
        } else {
            usual
        }
    }

    fn is_valid(&mut self, pointer: Term) -> bool {
        !self.engine.proves()
            || self
                .engine
                .terms
                .sub(pointer, self.engine.stack)
                .value()
                .is_some()
    }

    fn allocate(&mut self) -> Option<Term> {
        let block = (!self.engine.proves()).then(|| {
            self.engine
                .terms
                .sampled_variable(64, (1 << 40) + (self.engine.steps.get() << 16))
        })?;
        self.engine.declare_pointer(block);
        self.state.assume(
            self.engine.terms.not(self.engine.terms.is_zero(block)),
            Origin::Machine,
        );
        Some(block)
    }

    fn set_errno(&mut self) {
        if self.engine.proves() {
            let engine = self.engine;
            engine.forget_all_but(&mut self.state.memory, &[engine.image]);
        }
    }

    fn use_locale(&mut self) -> Option<()> {
        self.engine.trust.has_c_locale().then_some(())
    }
}

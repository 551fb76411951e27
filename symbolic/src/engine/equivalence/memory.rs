//! The memory of a function and of its mutant, exactly: any two pointers may overlap.

use crate::term::{Term, Terms};
use crate::x86::Bus;

/// An address, and the value there.
pub(super) type Cell = (Term, Term);

/// What both sides have in common.
#[derive(Clone, Default)]
pub(super) struct Common {
    /// What has been read of the memory as it was before any write.
    pub initial: Vec<Cell>,
    /// The distances between addresses that the path has fixed, or has found to have many values.
    pub distances: Vec<(Term, Option<u64>)>,
}

/// What one side has done to memory.
#[derive(Clone, Default)]
pub(super) struct Accesses {
    pub writes: Vec<Cell>,
    /// Each address with its size and whether it was written, apart from the frame and the image.
    pub touched: Vec<(Term, u8, bool)>,
    /// What must hold for it not to crash.
    pub requirements: Vec<Term>,
}

impl Common {
    /// How far `address` lies above `from`, or else the term that this depends on.
    pub(super) fn distance(&self, terms: &Terms, address: Term, from: Term) -> Result<i64, Term> {
        let (rest, constant) = terms.split_constant(terms.sub(address, from));
        let fixed = || self.distances.iter().find(|it| it.0 == rest)?.1;
        Ok(rest
            .value()
            .or_else(fixed)
            .ok_or(rest)?
            .wrapping_add(constant)
            .cast_signed())
    }

    /// `value` at `address`, once `cells` have been written in their order. Distances that are not
    /// known go to `open`.
    pub(super) fn overlay<'a>(
        &self,
        terms: &Terms,
        (address, mut value): Cell,
        cells: impl Iterator<Item = &'a Cell>,
        open: &mut Vec<Term>,
    ) -> Term {
        let size = i64::from(value.width() / 8);
        for &(start, written) in cells {
            let length = i64::from(written.width() / 8);
            let byte = |of: Term, number: i64| terms.extract(of, 8 * number as u8, 8);
            let bytes: Vec<Term> = match self.distance(terms, address, start) {
                Ok(distance) if distance >= length || distance <= -size => continue,
                Ok(0) if size == length => vec![written],
                Ok(distance) => {
                    let is_hit = |number: &i64| (0..length).contains(number);
                    (0..size)
                        .map(|it| {
                            Some(distance + it)
                                .filter(is_hit)
                                .map_or(byte(value, it), |it| byte(written, it))
                        })
                        .collect()
                }
                Err(rest) => {
                    open.push(rest);
                    let distance = terms.sub(address, start);
                    let chosen = |own: i64| {
                        (0..length).fold(byte(value, own), |rest, theirs| {
                            terms.ite(
                                terms.eq(distance, Term::word((theirs - own).cast_unsigned())),
                                byte(written, theirs),
                                rest,
                            )
                        })
                    };
                    (0..size).map(chosen).collect()
                }
            };
            value = bytes
                .into_iter()
                .reduce(|low, high| terms.concat(high, low))
                .unwrap_or(value);
        }
        value
    }

    /// What was at `address` before any write.
    pub(super) fn read_initial(
        &mut self,
        terms: &Terms,
        address: Term,
        bytes: u8,
        open: &mut Vec<Term>,
    ) -> Term {
        self.read_initial_as(terms, (address, bytes), || terms.variable(8 * bytes), open)
    }

    /// The same, where `unread` stands for what no earlier read has shown.
    pub(super) fn read_initial_as(
        &mut self,
        terms: &Terms,
        (address, bytes): (Term, u8),
        unread: impl FnOnce() -> Term,
        open: &mut Vec<Term>,
    ) -> Term {
        if let Some(known) = self
            .initial
            .iter()
            .find(|it| (it.0, it.1.width()) == (address, 8 * bytes))
        {
            return known.1;
        }
        let value = self.overlay(terms, (address, unread()), self.initial.iter().rev(), open);
        self.initial.push((address, value));
        value
    }
}

/// The memory as one instruction sees it.
pub(super) struct Port<'a> {
    pub terms: &'a Terms,
    pub common: &'a mut Common,
    pub own: &'a mut Accesses,
    /// The private slot that is its operand.
    pub slot: Option<&'a mut Term>,
    /// Whether its operand is in the frame or in the image, and so surely there.
    pub is_safe: bool,
    /// Whether another thread may write at any time.
    pub is_shared: bool,
    pub has_default_float_mode: &'a dyn Fn() -> bool,
    pub image: Term,
    pub thread: Term,
    pub open: Vec<Term>,
}

impl Bus for Port<'_> {
    fn load(&mut self, address: Term, bytes: u8) -> Term {
        if let Some(slot) = &self.slot {
            return self.terms.extract(**slot, 0, 8 * bytes);
        }
        self.own
            .touched
            .extend((!self.is_safe).then_some((address, bytes, false)));
        if self.is_shared {
            return self.terms.variable(8 * bytes);
        }
        let initial = self
            .common
            .read_initial(self.terms, address, bytes, &mut self.open);
        self.common.overlay(
            self.terms,
            (address, initial),
            self.own.writes.iter(),
            &mut self.open,
        )
    }

    fn store(&mut self, address: Term, value: Term) {
        match &mut self.slot {
            Some(slot) => **slot = value,
            None => {
                self.own.touched.extend((!self.is_safe).then_some((
                    address,
                    value.width() / 8,
                    true,
                )));
                self.own.writes.retain(|it| {
                    self.is_shared || (it.0, it.1.width()) != (address, value.width())
                });
                self.own.writes.push((address, value));
            }
        }
    }

    fn require(&mut self, condition: Term) {
        self.own.requirements.push(condition);
    }

    fn unknown(&mut self, width: u8) -> Term {
        self.terms.variable(width)
    }

    fn relocated(&mut self, address: u64) -> Term {
        self.terms.offset(self.image, address)
    }

    fn thread_pointer(&mut self) -> Term {
        self.thread
    }

    fn has_default_float_mode(&mut self) -> bool {
        (self.has_default_float_mode)()
    }
}

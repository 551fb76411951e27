//! Which instruction last wrote some bytes, as conditions on a path's inputs.
//!
//! For a proof every answer errs one way: a write may seem to last when it does not, and never the
//! other way round.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{FlowControl, Instruction};
use pathlode_binary::address::FileAddress;

use super::memory::Bytes;
use super::{Access, Definitions, Engine, State};
use crate::{Term, Terms};

/// An instruction that has just run.
#[derive(Debug)]
pub struct Executed<'a> {
    pub instruction: &'a Instruction,
    pub(crate) accesses: &'a [Access],
    /// How many conditions the path had before.
    pub(crate) conditions: usize,
}

/// Where a value that was read may come from.
#[derive(Clone, Copy, Debug)]
pub enum Writer {
    /// It has not been written since the start.
    Nobody,
    /// This instruction, where the engine saw it run.
    Seen(FileAddress),
    /// Code that ran unseen, or before the start.
    Unseen,
}

impl Executed<'_> {
    /// Each cell that it read or wrote, with the condition for that. None if its accesses do not
    /// tell the whole story, as those of a call's summary or of an instruction without a model.
    fn cells(&self, terms: &Terms, is_write: bool) -> Option<Vec<(Bytes, Term)>> {
        let instruction = self.instruction;
        let own = self
            .accesses
            .iter()
            .filter(|access| access.is_write == is_write);
        let is_plain = !instruction.is_string_instruction()
            && !matches!(
                instruction.flow_control(),
                FlowControl::Call | FlowControl::IndirectCall
            )
            && own.clone().all(|access| !access.is_speculative)
            && own
                .clone()
                .map(|access| usize::from(access.size))
                .sum::<usize>()
                >= instruction.memory_size().size().max(1);
        is_plain.then(|| own.flat_map(|access| access.cells(terms)).collect())
    }
}

fn overlap(first: Bytes, second: Bytes) -> bool {
    first.1 < second.1 + i64::from(second.2) && second.1 < first.1 + i64::from(first.2)
}

fn contains(outer: Bytes, inner: Bytes) -> bool {
    outer.0 == inner.0
        && outer.1 <= inner.1
        && inner.1 + i64::from(inner.2) <= outer.1 + i64::from(outer.2)
}

impl Definitions {
    /// Notes the writes of an instruction. Only one that `is_watched` can be asked about later.
    pub fn record(&mut self, engine: &Engine, executed: &Executed, is_watched: bool) {
        let (terms, address) = (&engine.terms, FileAddress(executed.instruction.ip()));
        let Some(cells) = executed.cells(terms, true) else {
            self.anywhere
                .extend(is_watched.then_some((address, Term::TRUE)));
            return;
        };
        let add = |known: &mut Term, when| *known = terms.or(*known, when);
        for (bytes, when) in cells {
            let first = ((bytes.0, bytes.1, 0), FileAddress(0));
            let within = self
                .lasting
                .range(first..)
                .take_while(|((old, _), _)| old.0 == bytes.0 && overlap(*old, bytes));
            let ended: Vec<_> = within
                .map(|(&key, &lasts)| (key, lasts))
                .filter(|(key, _)| contains(bytes, key.0))
                .collect();
            for (key, lasts) in ended {
                match terms.and(lasts, terms.not(when)) {
                    Term::FALSE => self.lasting.remove(&key),
                    lasts => self.lasting.insert(key, lasts),
                };
            }
            if is_watched {
                add(
                    self.lasting.entry((bytes, address)).or_insert(Term::FALSE),
                    when,
                );
            }
            // No value is in the frames before the start, so their bytes are not worth noting.
            if bytes.0 != engine.stack || bytes.1 >= 0 {
                for is_recent in [false, true] {
                    add(
                        self.written
                            .entry((bytes, is_recent))
                            .or_insert(Term::FALSE),
                        when,
                    );
                }
            }
        }
    }

    /// Notes that code of the binary may have run without the engine following it.
    pub fn note_unseen(&mut self) {
        self.has_run_unseen = true;
        self.written.retain(|&(_, is_recent), _| !is_recent);
    }

    /// When something that `executed` read may be from `writer`. Its own writes must not have been
    /// recorded yet.
    pub fn may_read(
        &self,
        engine: &Engine,
        state: &State,
        executed: &Executed,
        writer: Writer,
    ) -> Term {
        let terms = &engine.terms;
        let cells: Vec<(Option<Bytes>, Term)> = match executed.cells(terms, false) {
            Some(cells) => cells
                .into_iter()
                .map(|(bytes, when)| (Some(bytes), when))
                .collect(),
            None => vec![(None, Term::TRUE)],
        };
        let from_writer = |bytes| match writer {
            Writer::Nobody => terms.not(self.surely_written(terms, bytes, false)),
            Writer::Unseen if engine.is_shared() => Term::TRUE,
            Writer::Unseen if self.has_run_unseen => {
                terms.not(self.surely_written(terms, bytes, true))
            }
            Writer::Unseen => Term::FALSE,
            Writer::Seen(address) => self.may_hold(engine, state, bytes, address),
        };
        cells.into_iter().fold(Term::FALSE, |any, (bytes, when)| {
            terms.or(any, terms.and(when, from_writer(bytes)))
        })
    }

    /// Whether all that `executed` read lies in the frames that the engine has seen made.
    pub fn reads_own_frames(engine: &Engine, executed: &Executed) -> bool {
        let cells = executed.cells(&engine.terms, false);
        cells.is_some_and(|cells| cells.iter().all(|(bytes, _)| bytes.0 == engine.stack))
    }

    /// Whether anything that the instruction at `address` wrote may have lasted.
    pub fn may_last(&self, address: FileAddress) -> bool {
        self.anywhere.contains_key(&address) || self.lasting.keys().any(|key| key.1 == address)
    }

    fn surely_written(&self, terms: &Terms, bytes: Option<Bytes>, is_recent: bool) -> Term {
        let Some(bytes) = bytes else {
            return Term::FALSE;
        };
        let near = self
            .written
            .range(((bytes.0, bytes.1 - 8, 0), false)..=((bytes.0, bytes.1, u8::MAX), true));
        let covering = near.filter(|(key, _)| key.1 == is_recent && contains(key.0, bytes));
        covering.fold(Term::FALSE, |any, (_, &when)| terms.or(any, when))
    }

    fn may_hold(
        &self,
        engine: &Engine,
        state: &State,
        bytes: Option<Bytes>,
        address: FileAddress,
    ) -> Term {
        let may_alias = |first: Bytes, second: Bytes| {
            let bases = [first.0, second.0];
            match bases.contains(&engine.stack) {
                _ if first.0 == second.0 => overlap(first, second),
                true => {
                    engine.proves() && state.memory.has_escaped && !bases.contains(&engine.image)
                }
                false => engine.proves(),
            }
        };
        let held = self.lasting.iter().filter(|(key, _)| {
            key.1 == address && bytes.is_none_or(|bytes| may_alias(key.0, bytes))
        });
        let conditions = held
            .map(|(_, &lasts)| lasts)
            .chain(self.anywhere.get(&address).copied());
        conditions.fold(Term::FALSE, |any, when| engine.terms.or(any, when))
    }

    /// Keeps a condition from a read until the branch that it is for.
    pub fn remember(&mut self, key: u64, condition: Term) {
        self.remembered.insert(key, condition);
    }

    /// What was kept under `key`; true if that has been lost.
    pub fn recall(&self, key: u64) -> Term {
        self.remembered.get(&key).copied().unwrap_or(Term::TRUE)
    }

    /// Forgets the frames that lie below `top`.
    pub(super) fn release(&mut self, stack: Term, top: i64) {
        self.lasting
            .retain(|(bytes, _), _| bytes.0 != stack || bytes.1 >= top);
    }

    /// These where `is_own` holds, and else `other`.
    pub(crate) fn merge(&mut self, terms: &Terms, is_own: Term, other: &Self) {
        fn choose<K: Ord + Copy>(
            terms: &Terms,
            is_own: Term,
            own: &mut BTreeMap<K, Term>,
            other: &BTreeMap<K, Term>,
        ) {
            for key in other.keys() {
                own.entry(*key).or_insert(Term::FALSE);
            }
            for (key, when) in own {
                *when = terms.ite(
                    is_own,
                    *when,
                    other.get(key).copied().unwrap_or(Term::FALSE),
                );
            }
        }
        choose(terms, is_own, &mut self.lasting, &other.lasting);
        choose(terms, is_own, &mut self.anywhere, &other.anywhere);
        choose(terms, is_own, &mut self.written, &other.written);
        self.has_run_unseen |= other.has_run_unseen;
        self.remembered
            .retain(|key, when| other.remembered.get(key) == Some(when));
    }

    /// Makes these, at the end of a round of a loop, stand also for `old`, at its start. Says whether
    /// `old` stood for them already. Each condition can only become constant, so this comes to an end.
    pub(crate) fn widen(&mut self, engine: &Engine, old: &Self) -> bool {
        let mut wide = old.clone();
        wide.remembered.clear();
        let mut scattered = BTreeSet::new();
        for (&key, &lasts) in self
            .lasting
            .iter()
            .filter(|(key, lasts)| old.lasting.get(key) != Some(lasts))
        {
            let ((base, ..), address) = key;
            // A pointer that the loop moves is a new term in each round.
            if base == engine.stack || base == engine.image || old.lasting.contains_key(&key) {
                wide.lasting.insert(key, Term::TRUE);
            } else if lasts != Term::FALSE {
                scattered.insert(address);
            }
        }
        let changed = self
            .anywhere
            .iter()
            .filter(|(address, when)| old.anywhere.get(address) != Some(when));
        wide.anywhere.extend(
            changed
                .map(|(&address, _)| address)
                .chain(scattered)
                .map(|address| (address, Term::TRUE)),
        );
        wide.written.retain(|key, when| {
            self.written
                .get(key)
                .is_some_and(|now| now == when || *now == Term::TRUE)
        });
        wide.has_run_unseen |= self.has_run_unseen;
        let is_covered = (
            &wide.lasting,
            &wide.anywhere,
            &wide.written,
            wide.has_run_unseen,
        ) == (
            &old.lasting,
            &old.anywhere,
            &old.written,
            old.has_run_unseen,
        );
        *self = wide;
        is_covered
    }

    pub(crate) fn forget_remembered(&mut self) {
        self.remembered.clear();
    }
}

impl State {
    /// The state with only the conditions from before `executed`, which may then have crashed.
    pub fn before(&self, executed: &Executed) -> State {
        let mut state = self.clone();
        state.path.truncate(executed.conditions);
        state.witnessed = state.witnessed.min(executed.conditions);
        state
    }
}

//! Joins abstract states, and tells whether one stands for another.

use super::range::{FAR, Range};
use super::store::{Cell, Predicate, Store};
use super::value::Value;
use super::world::World;

/// The most predicates that a state keeps.
pub(super) const PREDICATES: usize = 12;

impl World {
    /// Whether the ranges of its places alone make a predicate true.
    pub(super) fn is_evident(&self, store: &Store, predicate: &Predicate) -> bool {
        let mut known = self.knowledge();
        for &place in predicate.places.iter() {
            let Some(cell) = store.cell(place) else {
                return false;
            };
            known.declare(cell.value, self.variables(place));
        }
        known.sure_range(predicate.condition).value() == Some(1)
    }

    /// Whether a predicate of `like` holds in `store`, with the meaning that it has in `like`.
    fn satisfies(&self, store: &Store, predicate: &Predicate, like: &Store) -> bool {
        let kind = |store: &Store, place| store.cell(place).map(|cell| cell.value.is_pointer);
        (predicate.places.iter()).all(|&place| kind(store, place) == kind(like, place))
            && (store.predicates.contains(predicate) || self.is_evident(store, predicate))
    }

    /// Whether every run that `inner` stands for is one of `outer`.
    pub(super) fn covers(&self, outer: &Store, inner: &Store) -> bool {
        let regions = &self.regions;
        self.charge(outer.cells.len() / 8);
        let is_allowed = |cell: &Cell| match inner.cell(cell.place) {
            Some(other) => {
                cell.value.covers(other.value, regions)
                    && (other.is_kept || !cell.is_kept)
                    && (other.is_private || !cell.is_private)
                    && (cell.writer == 0 || cell.writer == other.writer)
            }
            None => {
                let value = cell.value;
                !value.is_pointer && value.range.is_full() && !cell.is_kept && cell.writer == 0
            }
        };
        let is_followed =
            |cell: &Cell| outer.cell(cell.place).is_some() || cell.blurred(regions).is_none();
        regions.includes(outer.escaped, inner.escaped)
            && regions.includes(outer.written, inner.written)
            && regions.includes(outer.born, inner.born)
            && outer.cells.iter().all(is_allowed)
            && inner.cells.iter().all(is_followed)
            && (outer.predicates.iter()).all(|it| self.satisfies(inner, it, outer))
    }

    fn join_values(&self, cell: &Cell, new: Value, widens: bool) -> Value {
        let old = cell.value;
        let mark = match cell.place.number() {
            _ if old.is_pointer => FAR as u64,
            // A register may hold a number of half its width.
            Some(_) => u32::MAX.into(),
            None => 0,
        };
        let mut value = old.join(new, &self.regions);
        if widens && value.range != old.range && value.is_pointer == old.is_pointer {
            value.range = old.range.widen(value.range, mark);
        }
        if value.is_pointer {
            let (low, high) = value.range.signed();
            value.range = Range::of(low.max(-FAR), high.min(FAR), 64);
        }
        value
    }

    pub(super) fn join(&self, old: &Store, new: &Store, widens: bool) -> Store {
        let regions = &self.regions;
        self.charge(old.cells.len() / 4);
        let joined = |cell: &Cell| match new.cell(cell.place) {
            Some(other) if other == cell => Some(*cell),
            Some(other) => Some(Cell {
                place: cell.place,
                value: self.join_values(cell, other.value, widens),
                is_private: cell.is_private && other.is_private,
                is_kept: cell.is_kept && other.is_kept,
                writer: if cell.writer == other.writer {
                    cell.writer
                } else {
                    0
                },
            }),
            None => cell.blurred(regions),
        };
        let mut store = Store {
            cells: old.cells.iter().filter_map(joined).collect(),
            predicates: Vec::new(),
            escaped: regions.union(old.escaped, new.escaped),
            written: regions.union(old.written, new.written),
            born: regions.union(old.born, new.born),
            allocated: regions.union(old.allocated, new.allocated),
        };
        let added = new
            .cells
            .iter()
            .filter(|cell| old.cell(cell.place).is_none());
        added
            .filter_map(|cell| cell.blurred(regions))
            .for_each(|cell| store.put(cell));
        for (own, other) in [(old, new), (new, old)] {
            for predicate in &own.predicates {
                if store.predicates.len() < PREDICATES
                    && !store.predicates.contains(predicate)
                    && self.satisfies(other, predicate, own)
                {
                    store.predicates.push(predicate.clone());
                }
            }
        }
        store
    }
}

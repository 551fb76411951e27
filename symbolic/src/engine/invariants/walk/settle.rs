//! Turns the end of a path into an abstract state: its terms into values, and its conditions into
//! predicates on the places that now hold what they were about.

use rustc_hash::FxHashMap;

use super::super::graph::Point;
use super::super::join::PREDICATES;
use super::super::knowledge::{Audit, SMALL};
use super::super::layout::is_result;
use super::super::regions::Set;
use super::super::store::{Cell, Predicate, Store};
use super::super::value::Place;
use super::super::world::{Distinction, words};
use super::{Leaf, Move, Walk, Walker};
use crate::term::Op;
use crate::{Limit, Term};

/// A path with this many conditions is not split any further to make a value exact.
const SPLIT_CONDITIONS: usize = 24;
/// Nor is any, once a tree has this many segments.
const SPLIT_SEGMENTS: usize = 512;

impl<'a> Walk<'a> {
    pub(super) fn end(&mut self, mut walker: Walker<'a>, point: Point) -> Result<(), Limit> {
        if self.tree.segments.len() < SPLIT_SEGMENTS
            && let Some(choice) = walker.open_choice(point)
        {
            let ways = [choice, walker.path.world.engine.terms.not(choice)];
            self.fork(&mut walker, ways.map(|way| (way, None, Move::End(point))));
            return Ok(());
        }
        let end = Some((point, walker.settle(point)));
        let segment = self.close(&mut walker.path);
        self.tree.leaves.push(Leaf { segment, end });
        Ok(())
    }
}

impl Walker<'_> {
    fn is_live(&self, cell: &Cell, point: Point) -> bool {
        let (path, place) = (&self.path, cell.place);
        match (point, path.world.register_of(place)) {
            (Point::Exit, Some(register)) => is_result(register),
            (Point::Exit, None) => place.object != path.frame,
            (Point::Before(index) | Point::Call(index, _), register) => {
                let live = &path.layout.live[index];
                let is_slot =
                    cell.is_private && place.object == path.frame && path.layout.is_unoptimised;
                register.map_or(!is_slot || live.has_any(place.bytes()), |it| {
                    live.has_register(it)
                })
            }
        }
    }

    /// The live places whose terms are known, memory first.
    fn contents(&mut self, point: Point) -> Vec<(Place, Term)> {
        let mut contents = self.path.held.clone();
        let registers = words(&mut self.cpu).enumerate();
        contents.extend(registers.map(|(number, word)| (Place::register(number), *word)));
        let blank = |place| Cell::new(place, super::Value::any(64, Set::EMPTY));
        contents.retain(|&(place, _)| {
            self.is_live(
                &self.path.store.cell(place).copied().unwrap_or(blank(place)),
                point,
            )
        });
        contents
    }

    /// A comparison that decides, without a branch, a value by which states are kept apart.
    fn open_choice(&mut self, point: Point) -> Option<Term> {
        let distinctions = self.path.world.distinctions(self.path.layout.routine.id);
        (!distinctions.is_empty() && self.path.known.conditions.len() < SPLIT_CONDITIONS)
            .then_some(())?;
        let mut contents = self.contents(point);
        contents.retain(|it| distinctions.contains(&(it.0, Distinction::Value)));
        let known = &self.path.known;
        let mut open = contents.iter().filter(|it| known.range(it.1).span > 0);
        open.find_map(|it| {
            known
                .open_choice(it.1)
                .filter(|it| !known.conditions.contains(it))
        })
    }

    pub(super) fn settle(&mut self, point: Point) -> Store {
        let (contents, world) = (self.contents(point), self.path.world);
        let mut store = self.path.store.clone();
        store.cells.retain(|cell| self.is_live(cell, point));
        let mut numbers = Vec::new();
        for &(place, term) in &contents {
            let value = self.path.value(term);
            match store.cell_mut(place) {
                Some(cell) => cell.value = value,
                None => store.put(Cell::new(place, value)),
            }
            let offset = self.path.known.split(term).filter(|_| value.is_pointer);
            numbers.push((place, offset.map_or(term, |split| split.2)));
        }
        store.predicates = self.predicates(&store, &numbers);
        let Store {
            cells, predicates, ..
        } = &mut store;
        cells.retain(|cell| {
            !cell.value.is_blank()
                || cell.writer != 0
                || predicates.iter().any(|it| it.places.contains(&cell.place))
        });
        if world.audit.get() != Audit::Off {
            self.path.segment.assigned = contents;
        }
        store
    }

    /// `numbers` has the number, or the offset of the pointer, that each place now holds.
    fn predicates(&self, store: &Store, numbers: &[(Place, Term)]) -> Vec<Predicate> {
        let (world, known) = (self.path.world, &self.path.known);
        let (terms, mut predicates) = (&world.engine.terms, Vec::new());
        if known.conditions.is_empty() {
            return predicates;
        }
        let (mut renaming, mut meaning) = (FxHashMap::default(), FxHashMap::default());
        for &(place, term) in numbers.iter().filter(|it| it.1.value().is_none()) {
            let [variable, _] = world.variables(place);
            meaning.insert(variable, term);
            let (rest, added) = terms.split_constant(term);
            let (mut old, mut new) = (rest, terms.offset(variable, added.wrapping_neg()));
            if let (Op::SignExtend, [inner, ..]) | (Op::Concat, [_, inner, _]) = terms.shape(rest) {
                (old, new) = (inner, terms.extract(new, 0, inner.width()));
            }
            if old == variable || !renaming.contains_key(&old) {
                renaming.insert(old, new);
            }
        }
        let small = known
            .conditions
            .iter()
            .rev()
            .filter(|&&it| terms.cone(&[it]).len() <= SMALL);
        for condition in small.filter_map(|&it| terms.substitute(it, &renaming)) {
            let places = world.places_in(condition).into();
            let predicate = Predicate { condition, places };
            if predicates.len() < PREDICATES
                && condition.value().is_none()
                && !predicates.contains(&predicate)
                && !world.is_evident(store, &predicate)
            {
                if world.audit.get() != Audit::Off {
                    known.claim(terms.substitute(condition, &meaning).unwrap_or(Term::FALSE));
                }
                predicates.push(predicate);
            }
        }
        predicates
    }
}

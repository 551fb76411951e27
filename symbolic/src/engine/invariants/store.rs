//! An abstract state: what holds of the registers and of memory at one point, on many runs.
//!
//! Addresses of frames and of allocated blocks are followed wherever they go. One that goes out of
//! sight has *escaped*, and only then can a pointer of unknown origin lead to its region.

use std::ops::Range;

use super::regions::{CPU, IMAGE, Region, Regions, Set, overlap};
use super::value::{Place, Value};
use crate::Term;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Cell {
    pub place: Place,
    pub value: Value,
    /// Whether no pointer leads here.
    pub is_private: bool,
    /// Whether it has surely not been written since its function was entered.
    pub is_kept: bool,
    /// The instruction that wrote it, where states are kept apart by that. Otherwise 0.
    pub writer: u32,
}

impl Cell {
    pub(super) fn new(place: Place, value: Value) -> Cell {
        Cell {
            place,
            value,
            is_private: false,
            is_kept: false,
            writer: 0,
        }
    }

    /// What is left when it may have been overwritten. Nothing if that is not worth keeping.
    pub(super) fn blurred(self, regions: &Regions) -> Option<Cell> {
        let cell = Cell {
            is_private: self.is_private,
            ..Cell::new(self.place, self.value.blurred(regions))
        };
        (!cell.value.is_blank()).then_some(cell)
    }
}

/// A condition on the variables of some places.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Predicate {
    pub condition: Term,
    pub places: std::rc::Rc<[Place]>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Store {
    /// In the order of their places. Other bytes hold anything but an address that has not escaped.
    pub cells: Vec<Cell>,
    /// Each of their places has a cell.
    pub predicates: Vec<Predicate>,
    pub escaped: Set,
    /// The objects that may have been written since the function was entered. The image stands
    /// for all foreign ones.
    pub written: Set,
    /// The blocks that may have been allocated since then.
    pub born: Set,
    /// The blocks that have not been freed. It only keeps states apart.
    pub allocated: Set,
}

impl Store {
    fn position(&self, place: Place) -> Result<usize, usize> {
        self.cells.binary_search_by_key(&place, |cell| cell.place)
    }

    pub(super) fn cell(&self, place: Place) -> Option<&Cell> {
        Some(&self.cells[self.position(place).ok()?])
    }

    pub(super) fn cell_mut(&mut self, place: Place) -> Option<&mut Cell> {
        let position = self.position(place).ok()?;
        Some(&mut self.cells[position])
    }

    /// With no regard to the cells that it overlaps.
    pub(super) fn put(&mut self, cell: Cell) {
        match self.position(cell.place) {
            Ok(position) => self.cells[position] = cell,
            Err(position) => self.cells.insert(position, cell),
        }
    }

    pub(super) fn overlapping(
        &self,
        object: Region,
        bytes: Range<i64>,
    ) -> impl Iterator<Item = &Cell> {
        let start = |cell: &Cell| (cell.place.object, i64::from(cell.place.offset));
        let first = (self.cells).partition_point(|cell| start(cell) < (object, bytes.start - 7));
        let end = (object, bytes.end);
        let near = self.cells[first..].iter();
        near.take_while(move |cell| start(cell) < end)
            .filter(move |cell| overlap(&cell.place.bytes(), &bytes))
    }

    /// Blurs the cells that may have been overwritten.
    pub(super) fn blur(&mut self, regions: &Regions, is_hit: impl Fn(&Cell) -> bool) {
        let mut hit = Vec::new();
        self.cells.retain_mut(|cell| {
            if !is_hit(cell) {
                return true;
            }
            hit.push(cell.place);
            cell.blurred(regions).map(|left| *cell = left).is_some()
        });
        self.forget_predicates(|place| hit.contains(&place));
    }

    pub(super) fn forget_predicates(&mut self, is_gone: impl Fn(Place) -> bool) {
        (self.predicates).retain(|it| !it.places.iter().any(|&place| is_gone(place)));
    }

    /// Whether a pointer that derives from `set`, or from nothing known, may lead to a cell.
    pub(super) fn reaches(regions: &Regions, set: Set, cell: &Cell) -> bool {
        let place = cell.place;
        !cell.is_private && place.object != CPU && regions.reach(set, place.object, &place.bytes())
    }

    /// `set`, with all that can be reached from it.
    pub(super) fn closure(&self, regions: &Regions, mut set: Set) -> Set {
        loop {
            let before = set;
            for cell in &self.cells {
                if cell.value.regions != Set::EMPTY && Store::reaches(regions, set, cell) {
                    set = regions.union(set, regions.own(cell.value.regions));
                }
            }
            if set == before {
                return set;
            }
        }
    }

    pub(super) fn escape(&mut self, regions: &Regions, set: Set) {
        self.escaped = self.closure(regions, regions.union(self.escaped, regions.own(set)));
    }

    fn stand_in(regions: &Regions, object: Region) -> Region {
        match regions.is_foreign(object) {
            true => IMAGE,
            false => object,
        }
    }

    pub(super) fn note_written(&mut self, regions: &Regions, object: Region) {
        self.written = regions.union(self.written, regions.only(Store::stand_in(regions, object)));
    }

    pub(super) fn has_written(&self, regions: &Regions, object: Region) -> bool {
        regions.has(self.written, Store::stand_in(regions, object))
    }

    /// Frees the name of an object for another. Pointers to it become pointers of unknown origin.
    pub(super) fn retire(&mut self, regions: &Regions, object: Region) {
        let others = |set| regions.filter(set, |region| regions.extent(region).0 != object);
        let mut gone = Vec::new();
        self.cells.retain_mut(|cell| {
            let left = others(cell.value.regions);
            if left != cell.value.regions {
                let value = Value::any(cell.value.range.width, regions.own(left));
                (cell.value, cell.is_kept) = (value, false);
                gone.push(cell.place);
            }
            cell.place.object != object
        });
        self.forget_predicates(|place| place.object == object || gone.contains(&place));
        self.escaped = others(self.escaped);
        self.allocated = others(self.allocated);
    }

    /// Retires a block that pointers may still lead to, and so to all that it holds.
    pub(super) fn retire_block(&mut self, regions: &Regions, block: Region) {
        self.escape(regions, regions.only(block));
        self.retire(regions, block);
    }
}

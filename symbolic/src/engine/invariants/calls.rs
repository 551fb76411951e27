//! A callee starts from only the part of its caller's state that it can reach, and what it leaves
//! is put together with the rest. So its states serve as a summary for all callers of a context.

use pathlode_binary::FunctionId;

use super::graph::Point;
use super::layout::{Layout, is_call, is_result, is_scratch};
use super::regions::{Region, Set};
use super::store::{Cell, Store};
use super::value::{Place, Value};
use super::world::World;
use crate::x86::RSP;

/// How many bytes above the stack pointer are passed on as arguments, even if they are no pointers.
const ARGUMENT_BYTES: i64 = 64;

/// A call that is about to be made.
pub(super) struct Site<'a> {
    world: &'a World,
    caller: std::rc::Rc<Layout>,
    callee: std::rc::Rc<Layout>,
    index: usize,
    store: Store,
    /// The offset in the caller's frame at which the callee's is based.
    shift: i64,
    own_frame: Region,
    pub frame: Region,
    /// The objects that the callee can reach, besides the foreign ones.
    pub visible: Set,
}

impl<'a> Site<'a> {
    /// Nothing if the callee cannot be followed.
    pub(super) fn new(
        world: &'a World,
        context: usize,
        (index, function): (usize, FunctionId),
        store: &Store,
    ) -> Option<Site<'a>> {
        let (caller, regions) = (world.layout_of(context), &world.regions);
        world.charge(20 + store.cells.len());
        let top = store.cell(Place::register(RSP))?.value.range.value()? as i64;
        let mut site = Site {
            world,
            callee: world.layout(function)?,
            index,
            store: store.clone(),
            shift: top - 8 * i64::from(is_call(&caller.routine.code.instructions[index])),
            own_frame: world.frame(caller.routine.id),
            frame: world.frame(function),
            visible: Set::EMPTY,
            caller,
        };
        let passed = site.arguments().map(|cell| regions.own(cell.value.regions));
        let passed = passed.fold(store.escaped, |all, set| regions.union(all, set));
        let objects =
            |set| regions.set(regions.members(set).iter().map(|&it| regions.extent(it).0));
        // The callee gets the cells of whole objects, and so must get those that they point to.
        let mut reached = store.closure(regions, passed);
        while site.visible != objects(reached) {
            site.visible = objects(reached);
            reached = store.closure(regions, regions.union(reached, site.visible));
        }
        // A frame of the callee that is still in use has to give up its name.
        if regions.has(site.visible, site.frame) {
            site.store.escape(regions, regions.only(site.frame));
        }
        Some(site)
    }

    fn is_passed_register(&self, place: Place) -> bool {
        let live = &self.callee.live[self.callee.routine.entry];
        self.world
            .register_of(place)
            .is_some_and(|it| is_scratch(it) && live.has_register(it))
    }

    /// The registers and the stack slots that the callee may look at, as its own cells.
    fn arguments(&self) -> impl Iterator<Item = Cell> {
        self.store.cells.iter().filter_map(|cell| {
            if self.is_passed_register(cell.place) {
                return Some(*cell);
            }
            let offset = i64::from(cell.place.offset) - self.shift;
            let is_passed = self.callee.has_arguments
                && cell.place.object == self.own_frame
                && !cell.is_private
                && self.caller.may_be_argument(&cell.place.bytes())
                && offset >= 8
                && (offset < ARGUMENT_BYTES || cell.value.regions != Set::EMPTY);
            let place = Place {
                object: self.frame,
                offset: offset as i32,
                ..cell.place
            };
            is_passed.then(|| Cell::new(place, cell.value))
        })
    }

    fn is_shared(&self, cell: &Cell) -> bool {
        let (regions, object) = (&self.world.regions, cell.place.object);
        regions.is_foreign(object)
            || (!cell.is_private && object != self.frame && regions.has(self.visible, object))
    }

    /// The state in which the callee starts.
    pub(super) fn entry(&self) -> Store {
        let (regions, caller) = (&self.world.regions, &self.store);
        let shared = caller.cells.iter().filter(|cell| self.is_shared(cell));
        let mut store = Store {
            cells: shared
                .map(|&cell| Cell {
                    is_kept: true,
                    ..cell
                })
                .collect(),
            predicates: caller.predicates.clone(),
            escaped: caller.escaped,
            allocated: regions.filter(caller.allocated, |block| regions.has(self.visible, block)),
            ..Store::default()
        };
        store.forget_predicates(|place| {
            !self.is_passed_register(place)
                && !caller.cell(place).is_some_and(|it| self.is_shared(it))
        });
        let (slots, registers): (Vec<_>, Vec<_>) =
            self.arguments().partition(|it| it.place.number().is_none());
        registers.into_iter().for_each(|cell| store.put(cell));
        let is_reused = regions.has(self.visible, self.frame);
        if is_reused {
            store.retire(regions, self.frame);
        }
        for mut cell in slots {
            let others =
                regions.filter(cell.value.regions, |it| regions.extent(it).0 != self.frame);
            if others != cell.value.regions {
                cell.value = Value::any(cell.value.range.width, regions.own(others));
            }
            store.put(cell);
        }
        store.put(Cell::new(
            Place::register(RSP),
            Value::start_of(regions.only(self.frame)),
        ));
        store
    }

    /// Where the caller goes on. Nothing after a call that does not return.
    pub(super) fn next(&self) -> Option<Point> {
        let code = &self.caller.routine.code;
        match is_call(&code.instructions[self.index]) {
            true => code.following(self.index).map(Point::Before),
            false => Some(Point::Exit),
        }
    }

    /// What the callee has not written must be what this caller had. If not, the exit is another's.
    fn agreed(own: &Cell, left: &Cell) -> Option<Cell> {
        (own.writer == 0 || left.writer == 0 || own.writer == left.writer).then_some(())?;
        let mut cell = *own;
        if own.value.is_pointer == left.value.is_pointer {
            cell.value.range = own.value.range.meet(left.value.range)?;
        }
        Some(cell)
    }

    /// The caller's state after the callee has come to `exit`, if this call can come there.
    pub(super) fn resume(&self, exit: &Store) -> Option<Store> {
        let (world, regions, next) = (self.world, &self.world.regions, self.next()?);
        world.charge(exit.cells.len() / 8);
        for left in exit.cells.iter().filter(|it| it.is_kept) {
            if let Some(own) = self.store.cell(left.place).filter(|it| self.is_shared(it)) {
                Site::agreed(own, left)?;
            }
        }
        world.charge(20 + exit.cells.len());
        let (mut store, mut exit) = (self.store.clone(), exit.clone());
        exit.retire(regions, self.frame);
        let mut still_named = Set::EMPTY;
        for &block in regions.members(exit.born).iter() {
            // The callee may not have allocated it after all, and then the old one has its name.
            if regions.has(self.visible, block) {
                still_named = regions.union(still_named, regions.only(block));
            }
            store.retire_block(regions, block);
        }
        let born = exit.born;
        let is_known = |object| {
            regions.is_foreign(object)
                || regions.has(self.visible, object)
                || regions.has(born, object)
        };
        let (mut changed, mut cells) = (Vec::new(), Vec::new());
        for cell in &store.cells {
            let (place, left) = (cell.place, exit.cell(cell.place));
            let offset = i64::from(place.offset) - self.shift;
            let mut blur = || {
                changed.push(place);
                cell.blurred(regions)
            };
            let after = match world.register_of(place) {
                Some(register) if !is_scratch(register) => Some(*cell),
                Some(register) if is_result(register) || self.caller.is_unoptimised => None,
                Some(_) => blur(),
                None if place.object == self.own_frame && offset < 8 => None,
                None if place.object == self.own_frame && offset < self.callee.arguments_end => {
                    blur()
                }
                None if place.object == self.frame
                    && Store::reaches(regions, store.escaped, cell) =>
                {
                    blur()
                }
                None if !self.is_shared(cell) => Some(*cell),
                None => match left.filter(|left| left.is_kept) {
                    Some(left) => {
                        cells.push(Site::agreed(cell, left)?);
                        continue;
                    }
                    None => Some(*cell).filter(|_| !exit.has_written(regions, place.object)),
                },
            };
            changed.extend(after.is_none().then_some(place));
            cells.extend(after);
        }
        store.cells = cells;
        store.forget_predicates(|place| changed.contains(&place));
        let mut taken = Vec::new();
        for left in exit
            .cells
            .iter()
            .filter(|it| it.place.number().is_some() || is_known(it.place.object))
        {
            let own = store.cell(left.place).map(|own| own.value.is_pointer);
            if own.is_none() {
                store.put(Cell {
                    is_kept: false,
                    ..*left
                });
            }
            let is_same = own.is_none() || (left.is_kept && own == Some(left.value.is_pointer));
            taken.extend(is_same.then_some(left.place));
        }
        exit.forget_predicates(|place| !taken.contains(&place));
        exit.predicates.retain(|it| !store.predicates.contains(it));
        store.predicates.extend(exit.predicates);

        let written = regions.filter(exit.written, |object| {
            object != self.frame && is_known(object)
        });
        store.written = regions.union(store.written, written);
        if regions.has(self.visible, self.frame) {
            store.note_written(regions, self.frame);
        }
        store.born = regions.union(store.born, exit.born);
        let hidden = regions.filter(store.allocated, |block| !is_known(block));
        store.allocated = regions.union(hidden, regions.filter(exit.allocated, is_known));
        let escaped = regions.filter(exit.escaped, |region| is_known(regions.extent(region).0));
        store.escape(regions, regions.union(escaped, still_named));
        self.drop_dead(&mut store, next);
        Some(store)
    }

    fn drop_dead(&self, store: &mut Store, next: Point) {
        let is_dead = |place: Place| match (self.world.register_of(place), next) {
            (Some(register), Point::Before(index)) => {
                !self.caller.live[index].has_register(register)
            }
            (Some(register), _) => !is_result(register),
            (None, _) => next == Point::Exit && place.object == self.own_frame,
        };
        store.cells.retain(|cell| !is_dead(cell.place));
        let mut predicates = std::mem::take(&mut store.predicates);
        predicates.retain(|it| it.places.iter().all(|&place| store.cell(place).is_some()));
        store.predicates = predicates;
    }
}

//! Loads and stores against an abstract state.

use std::ops::Range as Bytes;

use pathlode_binary::RelocationTarget;
use pathlode_binary::address::FileAddress;

use super::super::graph::{Event, Load, Spot};
use super::super::range::{FAR, Range};
use super::super::regions::{IMAGE, Kind, NULL, Region, Set, encloses, overlap};
use super::super::store::{Cell, Store};
use super::super::value::{Place, Value};
use super::super::world::Distinction;
use super::Path;
use crate::x86::Bus;
use crate::{Assumption, Limit, Term};

/// An access this near to a null pointer crashes.
const NULL_PAGE: i64 = 4096;
/// The most entries of a constant table that are looked through.
const ENTRIES: i64 = 1024;

fn place_of(spots: &[Spot]) -> Option<(Place, bool, bool)> {
    let [
        Spot::Within {
            object,
            bytes,
            is_exact: true,
            is_private,
            is_exposed,
        },
    ] = spots
    else {
        return None;
    };
    let place = Place {
        object: *object,
        offset: bytes.start.try_into().ok()?,
        size: (bytes.end - bytes.start)
            .try_into()
            .ok()
            .filter(|&size| size <= 8)?,
    };
    Some((place, *is_private, *is_exposed))
}

impl Path<'_> {
    fn within(&self, object: Region, bytes: Bytes<i64>, is_exact: bool) -> Spot {
        let world = self.world;
        let is_sealed = || {
            let (start, size) = (bytes.start as i32, (bytes.end - bytes.start) as u8);
            world.sealed.contains_key(&Place {
                object,
                offset: start,
                size,
            })
        };
        let is_private = is_exact
            && match object {
                IMAGE => is_sealed(),
                _ => object == self.frame && self.layout.routine.notes[self.index].stores_privately,
            };
        Spot::Within {
            is_exposed: !is_private && world.regions.reach(self.store.escaped, object, &bytes),
            object,
            bytes,
            is_exact,
            is_private,
        }
    }

    /// What an access of up to `size` bytes may touch. With `is_sure`, it has that size and crashes
    /// on a null pointer. No spot at all means that it crashes.
    fn locate(&mut self, address: Term, size: i64, is_sure: bool) -> Vec<Spot> {
        let (engine, regions) = (&self.world.engine, &self.world.regions);
        let mut value = self.value(address);
        let (low, high) = value.range.signed();
        let is_near = low >= 0 && high < NULL_PAGE - size;
        let crashes = || is_sure && is_near && engine.trust.are_crashes_final();
        if !value.is_pointer {
            let extent = engine.binary.elf().extent();
            let is_inside = |end: i64| extent.contains(&(end as u64));
            if engine.image.value().is_some() && is_inside(low) && is_inside(high) {
                value.regions = regions.only(IMAGE);
            } else if crashes() {
                return Vec::new();
            } else {
                return vec![Spot::Beyond(
                    regions.union(self.store.escaped, value.regions),
                )];
            }
        }
        let mut is_exact = is_sure && low == high;
        if regions.has(value.regions, NULL) {
            match self.known.split(address).filter(|_| crashes()) {
                Some((base, ..)) => self.require(engine.terms.not(engine.terms.is_zero(base))),
                None => is_exact = false,
            }
            value.regions = regions.filter(value.regions, |region| region != NULL);
        }
        let members = regions.members(value.regions);
        let spot = |&region: &Region| match regions.kind(region) {
            Kind::Import(_) => Spot::Beyond(self.store.escaped),
            Kind::Variable(frame, first, last) => {
                let (start, end) = (first + low, first + high + size);
                let inside = start.max(first)..end.min(last + 1);
                let bytes = if low == high && is_sure || inside.is_empty() {
                    start..end
                } else {
                    inside
                };
                self.within(frame, bytes, is_exact && members.len() == 1)
            }
            _ => self.within(region, low..high + size, is_exact && members.len() == 1),
        };
        members.iter().map(spot).collect()
    }

    /// The term in a place that has a cell.
    pub(super) fn term_in(&mut self, place: Place) -> Term {
        if let Some(held) = self.held.iter().find(|held| held.0 == place) {
            return held.1;
        }
        let mut value = self.store.cell(place).expect("the place has a cell").value;
        if !value.is_pointer && value.range.is_full() {
            value.regions = self.origins_in(place.object, place.bytes());
        }
        let variables = self.world.variables(place);
        let term = match self.known.is_declared(variables[0]) {
            true => self.fresh(value),
            false => self.known.declare(value, variables),
        };
        self.held.push((place, term));
        term
    }

    fn origins_of<'c>(&self, cells: impl Iterator<Item = &'c Cell>) -> Set {
        let regions = &self.world.regions;
        cells.fold(Set::EMPTY, |all, cell| {
            regions.union(all, regions.own(cell.value.regions))
        })
    }

    fn origins_in(&self, object: Region, bytes: Bytes<i64>) -> Set {
        self.origins_of(self.store.overlapping(object, bytes))
    }

    /// Whether an access of `spot` may touch a cell.
    fn hits(&self, spot: &Spot, cell: &Cell) -> bool {
        let (regions, place) = (&self.world.regions, cell.place);
        match spot {
            Spot::Within {
                object,
                bytes,
                is_exact,
                ..
            } if *object == place.object => {
                overlap(bytes, &place.bytes()) && (*is_exact || !cell.is_private)
            }
            Spot::Within {
                object,
                is_private,
                is_exposed,
                ..
            } => {
                *is_exposed
                    && !is_private
                    && !cell.is_private
                    && regions.may_alias(*object, place.object)
            }
            Spot::Beyond(set) => Store::reaches(regions, *set, cell),
            Spot::Anywhere => !cell.is_private,
        }
    }

    fn origins_at(&self, spots: &[Spot]) -> Set {
        let cells = self
            .store
            .cells
            .iter()
            .filter(|cell| cell.value.regions != Set::EMPTY);
        self.origins_of(cells.filter(|cell| spots.iter().any(|spot| self.hits(spot, cell))))
    }

    fn note(&mut self, spots: &[Spot], event: fn(FileAddress, Spot) -> Event) {
        let at = self.address();
        self.has_crashed |= spots.is_empty();
        let crash = spots.is_empty().then_some(Spot::Beyond(Set::EMPTY));
        let all = spots.iter().cloned().chain(crash);
        self.segment.events.extend(all.map(|spot| event(at, spot)));
    }

    /// Forgets the cells that may have been overwritten.
    fn blur(&mut self, is_hit: impl Fn(&Self, &Cell) -> bool) {
        let cells = self.store.cells.iter().filter(|cell| is_hit(self, cell));
        let hit = Vec::from_iter(cells.map(|cell| cell.place));
        if !hit.is_empty() {
            self.store
                .blur(&self.world.regions, |cell| hit.contains(&cell.place));
            self.held.retain(|held| !hit.contains(&held.0));
        }
    }

    /// A pointer to something of `size` bytes leads to no global that is smaller.
    fn overwrite(&mut self, spot: &Spot, size: u8) {
        let (world, regions) = (self.world, &self.world.regions);
        let is_named = matches!(spot, Spot::Within { object, .. } if *object == IMAGE);
        let is_spared = |place| !is_named && size > 1 && world.is_global_below(place, size);
        self.blur(|path, cell| path.hits(spot, cell) && !is_spared(cell.place));
        match spot {
            Spot::Within {
                object,
                bytes,
                is_exact,
                ..
            } => {
                self.store.note_written(regions, *object);
                if *object == IMAGE {
                    self.world
                        .reliance
                        .borrow_mut()
                        .written_globals
                        .insert(bytes.clone());
                }
                if *is_exact && regions.is_frame(*object) && overlap(bytes, &(0..8)) {
                    self.lost = Some(Limit::Jump);
                }
            }
            Spot::Beyond(set) => {
                for &region in regions.members(*set).iter().chain(&[IMAGE]) {
                    self.store.note_written(regions, regions.extent(region).0);
                }
            }
            Spot::Anywhere => unreachable!("no address is located there"),
        }
    }

    /// Code that is not followed writes all that has escaped. If it is the binary's own, it also
    /// writes the globals that it names.
    pub(super) fn write_unseen(&mut self, is_own_code: bool) {
        self.overwrite(&Spot::Beyond(self.store.escaped), 1);
        let sealed = &self.world.sealed;
        if is_own_code && !sealed.is_empty() {
            self.blur(|_, cell| {
                sealed
                    .get(&cell.place)
                    .is_some_and(|it| it.is_written_unseen)
            });
        }
    }

    /// The C library may have set `errno`, which a parameter may point to.
    pub(super) fn write_errno(&mut self) {
        let regions = &self.world.regions;
        self.blur(|_, cell| regions.may_alias(IMAGE, cell.place.object));
        self.store.note_written(regions, IMAGE);
    }

    fn locate_block(&mut self, address: Term, length: Term) -> Vec<Spot> {
        let (least, most) = self.known.sure_range(length).unsigned();
        self.locate(
            address,
            most.clamp(1, FAR as u64) as i64,
            least == most && least > 0,
        )
    }

    /// Reads `length` bytes, and gives the regions whose addresses may be among them.
    pub(super) fn read_block(&mut self, address: Term, length: Term) -> Set {
        let spots = self.locate_block(address, length);
        self.note(&spots, Event::Read);
        self.origins_at(&spots)
    }

    /// Writes unknown bytes. The write may be masked, and so it ends no definition.
    pub(super) fn write_block(&mut self, address: Term, length: Term) {
        let mut spots = self.locate_block(address, length);
        spots.iter().for_each(|spot| self.overwrite(spot, 1));
        for spot in &mut spots {
            if let Spot::Within {
                is_exact,
                is_private: false,
                ..
            } = spot
            {
                *is_exact = false;
            }
        }
        self.note(&spots, Event::Write);
    }

    fn load_constant(&mut self, offset: i64, size: u8) -> Term {
        let (engine, regions) = (&self.world.engine, &self.world.regions);
        let term = engine.read_constant(engine.image, offset, size);
        let base = engine.terms.split_constant(term).0;
        if term.value().is_some() || regions.starting_at(base).is_some() {
            term
        } else if engine.name_of(base).is_some() {
            regions.region(&engine.terms, Kind::Import(base));
            term
        } else {
            self.unknown(8 * size)
        }
    }

    /// The function that a writable global points to in the file, if it is taken to stay so.
    fn hook(&mut self, place: Place) -> Option<Term> {
        let (world, address) = (self.world, FileAddress(place.offset as u64));
        let (engine, binary) = (&world.engine, &world.engine.binary);
        let is_input = engine.setup.globals.iter().any(|it| it.contains(&address));
        (world.trusts_hooks && place.object == IMAGE && place.size == 8 && !is_input)
            .then_some(())?;
        let function = match &binary.relocation_at(address)?.target {
            RelocationTarget::Local(target) => {
                binary.function_starting_at(*target)?;
                engine.relocated(*target)
            }
            RelocationTarget::Symbol {
                name,
                addend: 0,
                defined: None,
            } if super::library::is_allocation(name) => {
                let import = engine.named(name);
                world.regions.region(&engine.terms, Kind::Import(import));
                import
            }
            _ => return None,
        };
        world
            .reliance
            .borrow_mut()
            .hooks
            .insert(place.offset.into());
        Some(function)
    }

    /// The least and greatest of the entries that an address in a constant table may pick.
    fn entries(&self, address: Term, spots: &[Spot], size: u8) -> Option<Range> {
        let (engine, terms) = (&self.world.engine, &self.world.engine.terms);
        let [
            Spot::Within {
                object: IMAGE,
                bytes,
                ..
            },
        ] = spots
        else {
            return None;
        };
        let (index, start) = terms.split_constant(terms.sub(address, engine.image));
        let stride = 1 << terms.facts(index).alignment().min(8);
        let is_aligned = (bytes.start - start as i64) % stride == 0;
        (is_aligned && bytes.end - bytes.start <= ENTRIES * stride).then_some(())?;
        engine
            .is_constant(engine.image, bytes.clone())
            .then_some(())?;
        let mut tables = self.world.tables.borrow_mut();
        let known = tables.entry((bytes.start, bytes.end, stride as usize, size));
        Some(*known.or_insert_with(|| {
            let offsets = (bytes.start..=bytes.end - i64::from(size)).step_by(stride as usize);
            let entries = offsets.map(|offset| {
                self.world.charge(1);
                let entry = engine.read_constant(engine.image, offset, size).value();
                entry.map_or(Range::full(8 * size), |it| Range::exact(it, 8 * size))
            });
            entries.reduce(Range::join).unwrap_or(Range::full(8 * size))
        }))
    }

    /// Whether a place holds what was last seen there.
    fn is_steady(&self, place: Place, is_exposed: bool) -> bool {
        let (trust, sealed) = (&self.world.engine.trust, self.world.sealed.get(&place));
        if is_exposed && trust.is_library() {
            trust.assume(Assumption::Alone);
        }
        !(is_exposed || sealed.is_some_and(|it| it.is_written_unseen)) || trust.has_memory_alone()
    }

    fn load_place(&mut self, place: Place, is_private: bool, is_exposed: bool) -> Term {
        let (world, width) = (self.world, 8 * place.size);
        if place.object == IMAGE && world.engine.is_constant(world.engine.image, place.bytes()) {
            return self.load_constant(place.offset.into(), place.size);
        }
        if let Some(function) = self.hook(place) {
            return function;
        }
        let stored = world.sealed.get(&place).map(|it| it.stored);
        let origins = self.origins_in(place.object, place.bytes());
        let unknown = Value::number(stored.unwrap_or(Range::full(width)), origins);
        if !self.is_steady(place, is_exposed) {
            return self.fresh(unknown);
        }
        if self.store.cell(place).is_none() {
            let around = self.store.overlapping(place.object, place.bytes());
            let wider = Vec::from_iter(around.map(|cell| cell.place));
            match wider[..] {
                [] => {}
                [outer] if encloses(&outer.bytes(), &place.bytes()) => {
                    let (whole, skipped) =
                        (self.term_in(outer), (place.offset - outer.offset) as u8);
                    return world.engine.terms.extract(whole, 8 * skipped, width);
                }
                _ => return self.fresh(unknown),
            }
            let is_kept = !self.store.has_written(&world.regions, place.object);
            self.store.put(Cell {
                is_private,
                is_kept,
                ..Cell::new(place, unknown)
            });
        }
        let term = self.term_in(place);
        if self.world.audit.get() != super::super::knowledge::Audit::Off {
            let (instruction, value) = (self.address(), self.value(term));
            self.segment.loads.push(Load {
                instruction,
                place,
                value,
            });
        }
        term
    }

    fn hold(&mut self, cell: Cell, term: Term) {
        self.store.put(cell);
        self.held.push((cell.place, term));
    }

    /// The parts of a constant that a write to `place` leaves, each as a cell with its term.
    fn remnants(&mut self, place: Place) -> Vec<(Cell, Term)> {
        let around = self.store.overlapping(place.object, place.bytes());
        let cut = around.filter(|cell| !encloses(&place.bytes(), &cell.place.bytes()));
        let mut remnants = Vec::new();
        for cell in Vec::from_iter(cut.copied()) {
            let (old, new, term) = (cell.place.bytes(), place.bytes(), self.term_in(cell.place));
            for part in [old.start..new.start, new.end..old.end] {
                if !part.is_empty() && term.value().is_some() {
                    let (skipped, size) = (
                        (part.start - old.start) as u8,
                        (part.end - part.start) as u8,
                    );
                    let place = Place {
                        offset: part.start as i32,
                        size,
                        ..place
                    };
                    let left = self.world.engine.terms.extract(term, 8 * skipped, 8 * size);
                    remnants.push((Cell::new(place, Value::any(8 * size, Set::EMPTY)), left));
                }
            }
        }
        remnants
    }
}

impl Bus for Path<'_> {
    fn load(&mut self, address: Term, size: u8) -> Term {
        let spots = self.locate(address, size.into(), true);
        self.note(&spots, Event::Read);
        if let Some((place, is_private, is_exposed)) = place_of(&spots) {
            return self.load_place(place, is_private, is_exposed);
        }
        let range = self
            .entries(address, &spots, size)
            .unwrap_or(Range::full(8 * size));
        self.fresh(Value::number(range, self.origins_at(&spots)))
    }

    fn store(&mut self, address: Term, term: Term) {
        let (world, size) = (self.world, term.width() / 8);
        let (spots, origins) = (
            self.locate(address, size.into(), true),
            self.known.origins(term),
        );
        self.note(&spots, Event::Write);
        let exact = place_of(&spots);
        let remnants = exact.map_or(Vec::new(), |(place, ..)| self.remnants(place));
        spots.iter().for_each(|spot| self.overwrite(spot, size));
        if let Some((place, is_private, _)) = exact {
            let is_covered =
                |it: Place| it.object == place.object && encloses(&place.bytes(), &it.bytes());
            self.store.cells.retain(|cell| !is_covered(cell.place));
            let distinctions = world.distinctions(self.layout.routine.id);
            let is_told = distinctions.contains(&(place, Distinction::Writer));
            let cell = Cell {
                is_private,
                writer: if is_told { self.address().0 as u32 } else { 0 },
                ..Cell::new(place, Value::any(term.width(), origins))
            };
            self.hold(cell, term);
            remnants
                .into_iter()
                .for_each(|(cell, term)| self.hold(cell, term));
        }
        let is_lost =
            exact.is_none_or(|(place, _, is_exposed)| is_exposed || place.object == IMAGE);
        if is_lost && origins != Set::EMPTY {
            self.store.escape(&world.regions, origins);
        }
    }

    fn require(&mut self, condition: Term) {
        if condition != Term::TRUE && self.world.engine.trust.are_crashes_final() {
            self.has_crashed = self.has_crashed || self.known.assume(condition).is_none();
        }
    }

    fn unknown(&mut self, width: u8) -> Term {
        self.fresh(Value::any(width, Set::EMPTY))
    }

    fn relocated(&mut self, address: u64) -> Term {
        self.world.engine.relocated(FileAddress(address))
    }

    fn thread_pointer(&mut self) -> Term {
        self.world.engine.thread_pointer()
    }

    fn has_default_float_mode(&mut self) -> bool {
        self.world.engine.trust.has_default_float_mode()
    }
}

//! What an address means to each build: its own frames, its own constants, or memory that both have.
//!
//! Each build has an image of its own. A variable of the old one is accessed where the new one has it.

use std::cell::RefCell;

use iced_x86::Instruction;
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, RelocationTarget};
use rustc_hash::FxHashMap;

use super::{NEW, OLD, OldBuild, Path, Side};
use crate::engine::Engine;
use crate::engine::contents::CANARY;
use crate::x86::Bus;
use crate::{Limit, Term, Terms};

pub(super) struct Places<'a> {
    engine: &'a Engine,
    old: &'a OldBuild<'a>,
    pub binaries: [&'a Binary; 2],
    pub images: [Term; 2],
    thread: Term,
    canary: Term,
    anchors: RefCell<FxHashMap<Term, Option<Term>>>,
    counterparts: RefCell<FxHashMap<u64, Option<FileAddress>>>,
}

enum Place {
    Frame(i64),
    Constant(usize, FileAddress),
    Canary,
    Variable(Term),
    /// Behind a pointer, which may lead nowhere.
    Pointee(Term),
}

/// The memory as one instruction of one build sees it.
pub(super) struct Port<'a> {
    places: &'a Places<'a>,
    terms: &'a Terms,
    path: &'a mut Path,
    build: usize,
    /// Why the instruction's effects are not known.
    pub obstacle: Option<Limit>,
}

impl<'a> Places<'a> {
    pub(super) fn new(engine: &'a Engine, old: &'a OldBuild<'a>) -> Self {
        let terms = engine.terms();
        let image = || terms.and(terms.variable(64), Term::word(crate::engine::PAGE_ADDRESS));
        let new = Some(engine.image).filter(|it| it.value().is_none());
        Self {
            engine,
            old,
            binaries: [old.binary, &engine.binary],
            images: [image(), new.unwrap_or_else(image)],
            thread: terms.variable(64),
            canary: terms.variable(64),
            anchors: RefCell::default(),
            counterparts: RefCell::default(),
        }
    }

    pub(super) fn port<'p>(&'p self, path: &'p mut Path, build: usize) -> Port<'p> {
        Port {
            places: self,
            terms: self.engine.terms(),
            path,
            build,
            obstacle: None,
        }
    }

    /// Where a build lies at a fixed place, nothing tells its addresses from other numbers.
    fn may_be_address(&self, build: usize, number: u64) -> bool {
        let binary = self.binaries[build];
        !binary.is_position_independent() && binary.elf().extent().contains(&number)
    }

    pub(super) fn names_address(&self, build: usize, instruction: &Instruction) -> bool {
        let immediates = (0..instruction.op_count()).flat_map(|it| instruction.try_immediate(it));
        let is_absolute = instruction
            .op_kinds()
            .any(|it| it == iced_x86::OpKind::Memory)
            && !instruction.is_ip_rel_memory_operand();
        let displacement = is_absolute.then(|| instruction.memory_displacement64());
        (immediates.chain(displacement)).any(|it| self.may_be_address(build, it))
    }

    /// What an address is reckoned from: the stack, an image, the thread, or a pointer of the input.
    pub(super) fn anchor(&self, address: Term) -> Option<Term> {
        let terms = self.engine.terms();
        if terms.derives_from_stack(address) {
            return Some(self.engine.stack);
        }
        let base = terms.split_constant(address).0;
        *self.anchors.borrow_mut().entry(base).or_insert_with(|| {
            let variables = terms.variables(&[base]);
            let is_used =
                |it: &Term| (terms.variables(&[*it]).iter()).any(|it| variables.contains(it));
            let own = [self.images[OLD], self.images[NEW], self.thread];
            let pointers = self.engine.pointers.borrow();
            let pointer = || {
                terms
                    .cone(&[base])
                    .into_iter()
                    .find(|it| pointers.contains(it))
            };
            own.into_iter().find(is_used).or_else(pointer)
        })
    }

    fn counterpart(&self, address: u64) -> Option<Term> {
        let mut known = self.counterparts.borrow_mut();
        let new =
            (known.entry(address)).or_insert_with(|| (self.old.counterpart)(FileAddress(address)));
        Some(self.engine.terms().offset(self.images[NEW], (*new)?.0))
    }

    /// A value as others than its build see it. Nothing for one that leads into a frame.
    pub(super) fn exported(&self, value: Term) -> Option<Term> {
        let terms = self.engine.terms();
        let (base, offset) = terms.split_constant(value);
        let moved = (base == self.images[OLD]).then(|| self.counterpart(offset));
        (!terms.derives_from_stack(value)).then(|| moved.flatten().unwrap_or(value))
    }

    /// What the loader leaves in memory that never changes.
    fn constant(&self, build: usize, address: FileAddress, bytes: u8) -> Option<Term> {
        let (terms, binary) = (self.engine.terms(), self.binaries[build]);
        let (all, end) = (binary.relocations(), address.0 + u64::from(bytes));
        let last = all[..all.partition_point(|it| it.address.0 < end)].last();
        let Some(relocation) = last.filter(|it| address.0 < it.address.0 + 8) else {
            let data = binary.bytes_at(address).get(..usize::from(bytes))?;
            let value = (data.iter().rev()).fold(0, |value, &it| value << 8 | u64::from(it));
            return (!self.may_be_address(build, value)).then(|| Term::constant(value, 8 * bytes));
        };
        (relocation.address == address && bytes == 8).then_some(())?;
        let own = |target: &FileAddress| terms.offset(self.images[build], target.0);
        match &relocation.target {
            RelocationTarget::Local(target) => Some(own(target)),
            RelocationTarget::Symbol {
                name,
                addend,
                defined,
            } => {
                let defined = defined.filter(|&it| self.engine.binds_to_own(name, it));
                let start = defined.map_or_else(|| self.engine.named(name), |it| own(&it));
                Some(terms.offset(start, addend.cast_unsigned()))
            }
            _ => None,
        }
    }
}

impl Port<'_> {
    fn place(&self, address: Term) -> Option<Place> {
        let (places, terms) = (self.places, self.terms);
        let Some(anchor) = places.anchor(address) else {
            return Some(Place::Pointee(address));
        };
        let distance = self.path.common.distance(terms, address, anchor).ok();
        if anchor == places.engine.stack {
            return distance.map(Place::Frame);
        }
        if anchor == places.thread {
            return (distance == Some(CANARY)).then_some(Place::Canary);
        }
        let Some(build) = places.images.iter().position(|it| *it == anchor) else {
            let plain = distance.map(|it| terms.offset(anchor, it.cast_unsigned()));
            return Some(Place::Pointee(plain.unwrap_or(address)));
        };
        let (at, elf) = (distance?.cast_unsigned(), places.binaries[build].elf());
        let is_writable = elf.segment_at(FileAddress(at))?.writable && !elf.relro().contains(&at);
        match (is_writable, build) {
            (false, _) => Some(Place::Constant(build, FileAddress(at))),
            (true, OLD) => places.counterpart(at).map(Place::Variable),
            (true, _) => Some(Place::Variable(terms.offset(anchor, at))),
        }
    }

    /// Of the memory that both builds have.
    pub(super) fn read(&mut self, address: Term, bytes: u8) -> Term {
        let (engine, terms, path) = (self.places.engine, self.terms, &mut *self.path);
        let (base, offset) = terms.split_constant(address);
        engine.touch(base, offset.cast_signed().saturating_add(bytes.into()));
        let unread = || match path.has_forgotten {
            true => terms.variable(8 * bytes),
            false => engine.initial(address, bytes),
        };
        let open = &mut Vec::new();
        let initial = (path.common).read_initial_as(terms, (address, bytes), unread, open);
        let writes = path.sides[self.build].memory.writes.iter();
        path.common.overlay(terms, (address, initial), writes, open)
    }

    fn touch(&mut self, address: Term, bytes: u8, is_write: bool) {
        let touched = &mut self.path.sides[self.build].memory.touched;
        if !touched.contains(&(address, bytes, is_write)) {
            touched.push((address, bytes, is_write));
        }
    }

    fn try_load(&mut self, address: Term, bytes: u8) -> Option<Term> {
        match self.place(address)? {
            Place::Frame(offset) if offset >= 0 => {
                let address = (self.terms).offset(self.places.engine.stack, offset.cast_unsigned());
                Some(self.read(address, bytes))
            }
            Place::Frame(offset) => (offset + i64::from(bytes) <= -8)
                .then(|| self.path.sides[self.build].load(self.terms, offset, bytes)),
            Place::Constant(build, at) => self.places.constant(build, at, bytes),
            Place::Canary => (bytes == 8).then_some(self.places.canary),
            Place::Variable(address) => Some(self.read(address, bytes)),
            Place::Pointee(address) => {
                self.touch(address, bytes, false);
                Some(self.read(address, bytes))
            }
        }
    }

    fn try_store(&mut self, address: Term, value: Term) -> Option<()> {
        let bytes = value.width() / 8;
        let address = match self.place(address)? {
            Place::Frame(offset) if offset >= 0 => {
                (self.terms).offset(self.places.engine.stack, offset.cast_unsigned())
            }
            Place::Frame(offset) => {
                return (offset + i64::from(bytes) <= -8)
                    .then(|| self.path.sides[self.build].store(offset, value));
            }
            Place::Constant(..) | Place::Canary => return None,
            Place::Variable(address) => address,
            Place::Pointee(address) => {
                self.touch(address, bytes, true);
                address
            }
        };
        let value = self.places.exported(value)?;
        let writes = &mut self.path.sides[self.build].memory.writes;
        writes.retain(|it| (it.0, it.1.width()) != (address, value.width()));
        writes.push((address, value));
        Some(())
    }
}

impl Bus for Port<'_> {
    fn load(&mut self, address: Term, bytes: u8) -> Term {
        self.try_load(address, bytes).unwrap_or_else(|| {
            self.obstacle = Some(Limit::Approximation);
            self.terms.variable(8 * bytes)
        })
    }

    fn store(&mut self, address: Term, value: Term) {
        if self.try_store(address, value).is_none() {
            self.obstacle = Some(Limit::Approximation);
        }
    }

    fn require(&mut self, condition: Term) {
        (self.path.sides[self.build].memory.requirements).push(condition);
    }

    fn unknown(&mut self, width: u8) -> Term {
        self.terms.variable(width)
    }

    fn relocated(&mut self, address: u64) -> Term {
        self.terms.offset(self.places.images[self.build], address)
    }

    fn thread_pointer(&mut self) -> Term {
        self.places.thread
    }

    fn has_default_float_mode(&mut self) -> bool {
        self.places.engine.trust.has_default_float_mode()
    }
}

impl Side {
    pub(super) fn store(&mut self, offset: i64, value: Term) {
        let bytes = (0..value.width() / 8).map(|it| (offset + i64::from(it), (value, it)));
        self.frames.extend(bytes);
    }

    /// What was never stored is unknown, and unlike what the other build finds there.
    pub(super) fn load(&self, terms: &Terms, offset: i64, bytes: u8) -> Term {
        let byte = |number: u8| self.frames.get(&(offset + i64::from(number))).copied();
        match byte(0) {
            Some((value, first)) if (1..bytes).all(|it| byte(it) == Some((value, first + it))) => {
                terms.extract(value, 8 * first, 8 * bytes)
            }
            _ if bytes == 1 => terms.variable(8),
            _ => {
                let half = bytes / 2;
                let high = self.load(terms, offset + i64::from(half), bytes - half);
                terms.concat(high, self.load(terms, offset, half))
            }
        }
    }
}

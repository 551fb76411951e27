//! Calls that are not entered: of stubs, of the C library, and of code of which nothing is known.

use pathlode_binary::libc::{ControlEffect, Hazard, facts, plain_name};

use super::super::graph::{Event, Point};
use super::super::layout::{argument_registers, is_call, is_scratch};
use super::super::range::Range;
use super::super::regions::{Kind, Set};
use super::super::store::Cell;
use super::super::value::{Place, Value};
use super::super::world::words;
use super::{Leaf, Move, Walk, Walker};
use crate::term::MathFunction;
use crate::x86::{ARGUMENTS, Bus, Flags, RAX};
use crate::{Assumption, Limit, Term};

/// They keep no pointer, and write nothing but `errno`. So do those that compare.
const READERS: &str = "strlen strnlen strchr strrchr memchr atoi atol atoll abs labs tolower \
    toupper isalnum isalpha isdigit islower isprint ispunct isspace isupper isxdigit nl_langinfo \
    __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc __errno_location";
/// They store a pointer into their first argument through their second.
const PARSERS: &str = "strtol strtoul strtoll strtoull strtod strtof";

pub(super) fn is_allocation(name: &str) -> bool {
    ["malloc", "calloc", "realloc", "free"].contains(&name)
}

impl Walker<'_> {
    /// Goes on after a call whose result may be computed from the addresses of `origins`.
    fn finish_call(&mut self, origins: Set) -> Result<Move, Limit> {
        let (top, path) = (self.top_at_call()?, &mut self.path);
        let (world, frame) = (path.world, path.frame);
        let is_below = |place: Place| place.object == frame && i64::from(place.offset) < top;
        path.store.cells.retain(|cell| !is_below(cell.place));
        path.held.retain(|held| !is_below(held.0));
        for (number, word) in words(&mut self.cpu).enumerate() {
            if world
                .register_of(Place::register(number))
                .is_some_and(is_scratch)
            {
                *word = path.fresh(Value::any(
                    64,
                    if number == RAX { origins } else { Set::EMPTY },
                ));
            }
        }
        self.cpu.flags = Flags::UNKNOWN;
        Ok(if is_call(path.instruction()) {
            Move::Advance
        } else {
            Move::Return
        })
    }

    /// The callee may keep, and write through, every pointer that it can find.
    pub(super) fn skip_call(&mut self, may_call_back: bool) -> Result<Move, Limit> {
        let (world, path) = (self.path.world, &mut self.path);
        let mut passed = Set::EMPTY;
        for (number, word) in words(&mut self.cpu).enumerate() {
            if argument_registers().any(|it| Some(it) == world.register_of(Place::register(number)))
            {
                passed = world.regions.union(passed, path.known.origins(*word));
            }
        }
        for cell in path
            .store
            .cells
            .iter()
            .filter(|it| it.place.object == path.frame)
        {
            if !cell.is_private && path.layout.may_be_argument(&cell.place.bytes()) {
                passed = world.regions.union(passed, cell.value.regions);
            }
        }
        path.store.escape(&world.regions, passed);
        path.note_anything();
        path.write_unseen(may_call_back);
        if may_call_back {
            world.engine.trust.assume(Assumption::Abi);
            world.reliance.borrow_mut().has_unseen_calls = true;
        }
        // An optimiser may count on its own functions to leave some registers alone.
        if may_call_back && !path.layout.is_unoptimised {
            for (number, word) in words(&mut self.cpu).enumerate() {
                if world
                    .register_of(Place::register(number))
                    .is_some_and(is_scratch)
                {
                    path.store.escape(&world.regions, path.known.origins(*word));
                }
            }
        }
        self.finish_call(Set::EMPTY)
    }

    /// What a function of the C library that returns does to memory.
    fn call_library(&mut self, name: &str) -> Result<Move, Limit> {
        let [first, second, third, ..] = ARGUMENTS.map(|register| self.cpu.registers[register]);
        let (regions, path) = (&self.path.world.regions, &mut self.path);
        let is_among = |names: &str| names.split_whitespace().any(|it| it == plain_name(name));
        let origins = path.known.origins(first);
        match name {
            "memcpy" | "memmove" | "memset" => {
                if name != "memset" {
                    let copied = path.read_block(second, third);
                    path.store.escape(regions, copied);
                }
                path.write_block(first, third);
            }
            "free" => {
                path.note_anything();
                path.write_errno();
                let freed = path.value(first).regions;
                let left = regions.filter(path.store.allocated, |block| !regions.has(freed, block));
                path.store.allocated = left;
            }
            _ if is_among(PARSERS) => {
                path.note_anything();
                path.write_errno();
                if path.known.sure_range(second).value() != Some(0) {
                    path.store.escape(regions, origins);
                    path.write_block(second, Term::word(8));
                }
            }
            _ if is_among(READERS)
                || facts(name).compares.is_some()
                || MathFunction::named(name).is_some() =>
            {
                path.note_anything();
                path.write_errno();
            }
            _ => return self.skip_call(false),
        }
        // Whether a null pointer crashes the library is not known.
        self.path.has_crashed = false;
        self.finish_call(origins)
    }
}

impl<'a> Walk<'a> {
    pub(super) fn call_outside(
        &mut self,
        walker: &mut Walker<'a>,
        name: &str,
        is_imported: bool,
    ) -> Result<Option<Move>, Limit> {
        let (world, control) = (walker.path.world, facts(name).control);
        let (engine, trust) = (&world.engine, &world.engine.trust);
        if let Some(stub) = engine.setup.stubs.iter().find(|stub| stub.name == name) {
            let Some((width, first, last)) = stub.range else {
                return walker.skip_call(false).map(Some);
            };
            walker.path.note_anything();
            let next = walker.finish_call(Set::EMPTY)?;
            let range = Range::new(first, last.wrapping_sub(first).into(), width);
            let mut result = walker.path.fresh(Value::number(range, Set::EMPTY));
            if width < 64 {
                result = engine.terms.concat(walker.path.unknown(64 - width), result);
            }
            walker.cpu.registers[RAX] = result;
            return Ok(Some(next));
        }
        let is_standard = is_imported && engine.binary.is_standard(name);
        if control == ControlEffect::ReturnsTwice
            || (is_imported && !is_standard && !trust.do_unknown_calls_return_once())
        {
            return Err(Limit::OutsideCall);
        }
        if !is_standard {
            return walker.skip_call(true).map(Some);
        }
        trust.assume(Assumption::Library);
        match control {
            _ if control.never_returns() => {
                walker.path.note_anything();
                world.reliance.borrow_mut().has_unseen_calls |= control == ControlEffect::Exits;
                Ok(Some(Move::Halt))
            }
            ControlEffect::Returns if ["malloc", "calloc"].contains(&name) => self.allocate(walker),
            // Unknown code may have given it a function to call, as `fopencookie` does.
            ControlEffect::Returns if !trust.has(Hazard::Unknown) => {
                walker.call_library(name).map(Some)
            }
            _ => walker.skip_call(true).map(Some),
        }
    }

    /// Ends the path in two states: one with a new block, and one with a null pointer.
    fn allocate(&mut self, walker: &mut Walker<'a>) -> Result<Option<Move>, Limit> {
        let (world, regions) = (walker.path.world, &walker.path.world.regions);
        let kind = Kind::Block(walker.path.context, walker.path.address());
        let block = regions.region(&world.engine.terms, kind);
        walker.path.note_anything();
        walker.path.write_errno();
        let point = match walker.finish_call(Set::EMPTY)? {
            Move::Return => Point::Exit,
            _ => Point::Before(walker.following()?.ok_or(Limit::Instruction)?),
        };
        let mut failed = walker.settle(point);
        let mut store = failed.clone();
        store.retire_block(regions, block);
        store.note_written(regions, block);
        store.born = regions.union(store.born, regions.only(block));
        store.allocated = regions.union(store.allocated, regions.only(block));
        store.put(Cell::new(
            Place::register(RAX),
            Value::start_of(regions.only(block)),
        ));
        let null = Value::number(Range::exact(0, 64), Set::EMPTY);
        failed.put(Cell::new(Place::register(RAX), null));
        walker
            .path
            .segment
            .events
            .push(Event::Retire(regions.only(block)));
        let segment = self.close(&mut walker.path);
        let leaves = [store, failed].map(|store| Leaf {
            segment,
            end: Some((point, store)),
        });
        self.tree.leaves.extend(leaves);
        Ok(None)
    }
}

//! Executes the code from one abstract state up to the next joins, along every way that is open.
//!
//! The instructions mean what they mean to the engine. Only memory is another: that of the state.

mod control;
mod library;
mod memory;
mod settle;

use std::rc::Rc;

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind, Register};
use pathlode_binary::address::FileAddress;

use super::graph::{Event, Point, Segment, Spot};
use super::knowledge::Knowledge;
use super::layout::{self, Layout, number_of};
use super::regions::{IMAGE, Kind, Region, Set};
use super::store::Store;
use super::value::{Place, Value};
use super::world::{Stop, World, words};
use crate::engine::unmodelled::{is_harmless, plain_operand, writes};
use crate::x86::{self, Bus, Cpu, Flow, RBP, RSP};
use crate::{Decision, Limit, Term};

/// A path ends in a new state after this many instructions, which bounds the depth of its terms.
const LENGTH: usize = 200;
/// The most entries of a table of addresses that are told apart.
const CASES: u64 = 1024;

/// Where a path has come to. With no state, the run has ended.
pub(super) struct Leaf {
    pub segment: usize,
    pub end: Option<(Point, Store)>,
}

/// All the ways on from one state. The first segment is the root.
#[derive(Default)]
pub(super) struct Tree {
    pub segments: Vec<Segment>,
    pub leaves: Vec<Leaf>,
}

/// All of a path but its registers.
#[derive(Clone)]
struct Path<'a> {
    world: &'a World,
    layout: Rc<Layout>,
    context: usize,
    frame: Region,
    index: usize,
    length: usize,
    store: Store,
    /// The term in each cell that has been read or written. The cell's own value is then stale.
    held: Vec<(Place, Term)>,
    known: Knowledge<'a>,
    unknowns: u32,
    /// The number of the segment that it is in, and what has happened there.
    number: usize,
    segment: Segment,
    has_crashed: bool,
    lost: Option<Limit>,
}

#[derive(Clone)]
struct Walker<'a> {
    cpu: Cpu,
    path: Path<'a>,
}

/// A function with more ways from one point to the next is not entered.
const MOST_SEGMENTS: usize = 20_000;

/// What to do with a path next.
#[derive(Clone, Copy)]
enum Move {
    Execute,
    /// To the next instruction.
    Advance,
    Jump(FileAddress),
    Return,
    End(Point),
    Halt,
}

struct Walk<'a> {
    tree: Tree,
    pending: Vec<(Walker<'a>, Move)>,
}

pub(super) fn walk(
    world: &World,
    context: usize,
    index: usize,
    store: &Store,
) -> Result<Tree, Stop> {
    let function = world.function_of(context);
    let mut walker = Walker {
        cpu: world.cpu.clone(),
        path: Path {
            world,
            layout: world.layout_of(context),
            context,
            frame: world.frame(function),
            index,
            length: 0,
            store: store.clone(),
            held: Vec::new(),
            known: world.knowledge(),
            unknowns: 0,
            number: 0,
            segment: Segment::default(),
            has_crashed: false,
            lost: None,
        },
    };
    walker.begin();
    let mut walk = Walk {
        tree: Tree::default(),
        pending: vec![(walker, Move::Execute)],
    };
    walk.tree.segments.push(Segment::default());
    while let Some((walker, next)) = walk.pending.pop() {
        world.charge(20 + store.cells.len() / 4);
        (world.engine.within_limits(u64::MAX)).map_err(Stop::Limit)?;
        if walk.tree.segments.len() > MOST_SEGMENTS {
            return Err(Stop::Lost(function, Limit::Steps));
        }
        walk.run(walker, next)
            .map_err(|limit| Stop::Lost(function, limit))?;
    }
    Ok(walk.tree)
}

/// Whether all its registers are places of an abstract state. An address must not go where it
/// cannot be followed, as into the upper half of a YMM register or onto x87's stack.
fn has_places(instruction: &Instruction) -> bool {
    use iced_x86::CpuidFeature::{FPU, FPU287, FPU387};
    (0..instruction.op_count()).all(|operand| !instruction.op_register(operand).is_ymm())
        && !(instruction.cpuid_features().iter()).any(|it| matches!(it, FPU | FPU287 | FPU387))
}

fn has_access(instruction: &Instruction) -> bool {
    instruction.op_kinds().any(|kind| kind == OpKind::Memory)
        && !matches!(instruction.mnemonic(), Mnemonic::Lea | Mnemonic::Nop)
}

impl<'a> Walk<'a> {
    fn run(&mut self, mut walker: Walker<'a>, mut next: Move) -> Result<(), Limit> {
        loop {
            let step = match next {
                _ if walker.path.has_crashed => return self.halt(walker),
                Move::Halt => return self.halt(walker),
                Move::End(point) => return self.end(walker, point),
                Move::Execute => self.execute(&mut walker)?,
                Move::Advance => Some(walker.advance()?),
                Move::Jump(target) => self.jump(&mut walker, target)?,
                Move::Return => Some(walker.leave()?),
            };
            walker.path.lost.map_or(Ok(()), Err)?;
            match step {
                Some(step) => next = step,
                None => return Ok(()),
            }
        }
    }

    /// Ends the path's segment, and gives its number.
    fn close(&mut self, path: &mut Path) -> usize {
        self.tree.segments[path.number] = std::mem::take(&mut path.segment);
        path.number
    }

    fn halt(&mut self, mut walker: Walker) -> Result<(), Limit> {
        let segment = self.close(&mut walker.path);
        self.tree.leaves.push(Leaf { segment, end: None });
        Ok(())
    }

    /// A copy of a closed path that goes on under a condition, if that can hold.
    fn branch_off(
        &mut self,
        walker: &Walker<'a>,
        condition: Term,
        decision: Option<Decision>,
    ) -> Option<Walker<'a>> {
        let mut known = (condition != Term::FALSE).then(|| walker.path.known.clone())?;
        known.assume(condition)?;
        let (mut copy, parent) = (walker.clone(), walker.path.number);
        (copy.path.known, copy.path.number) = (known, self.tree.segments.len());
        copy.path.segment = Segment {
            parent: Some(parent),
            decision,
            condition: Some(condition),
            ..Segment::default()
        };
        self.tree.segments.push(Segment::default());
        self.tree.segments[parent].next.push(copy.path.number);
        Some(copy)
    }

    /// One of the conditions holds. Gives nothing, since the path itself does not go on.
    fn fork(
        &mut self,
        walker: &mut Walker<'a>,
        ways: impl IntoIterator<Item = (Term, Option<Decision>, Move)>,
    ) -> Option<Move> {
        self.close(&mut walker.path);
        for (condition, decision, next) in ways {
            let copy = self.branch_off(walker, condition, decision);
            self.pending.extend(copy.map(|copy| (copy, next)));
        }
        None
    }

    fn execute(&mut self, walker: &mut Walker<'a>) -> Result<Option<Move>, Limit> {
        let (world, layout) = (walker.path.world, walker.path.layout.clone());
        let (terms, index) = (&world.engine.terms, walker.path.index);
        let instruction = &layout.routine.code.instructions[index];
        world.charge(4);
        if let Some(cases) = walker.table_cases(instruction) {
            return Ok(self.fork(
                walker,
                cases.into_iter().map(|it| (it, None, Move::Execute)),
            ));
        }
        walker.path.length += 1;
        let named = walker.frame_operand(instruction);
        if named
            .as_ref()
            .is_some_and(|bytes| bytes.end > layout.arguments_end)
        {
            return Err(Limit::Instruction);
        }
        let events = walker.path.segment.events.len();
        let flow = match has_places(instruction) {
            true => x86::execute(terms, &mut walker.cpu, &mut walker.path, instruction),
            false => Flow::Unmodelled,
        };
        if has_access(instruction)
            && flow != Flow::Unmodelled
            && events == walker.path.segment.events.len()
        {
            walker.path.note_anything();
        }
        Ok(match flow {
            _ if walker.path.has_crashed => Some(Move::Halt),
            Flow::Next => {
                named.inspect(|bytes| walker.name_variable(instruction, bytes.start));
                Some(Move::Advance)
            }
            Flow::Branch(condition) => {
                let [stays, jumps] = layout.routine.notes[index].decisions;
                walker.path.segment.branch = stays.or(jumps).map(|decision| decision.branch);
                let target = Move::Jump(FileAddress(instruction.near_branch64()));
                let ways = [
                    (condition, jumps, target),
                    (terms.not(condition), stays, Move::Advance),
                ];
                self.fork(walker, ways)
            }
            Flow::Jump(target) | Flow::Call(target) => self.transfer(walker, target)?,
            Flow::Return => Some(Move::Return),
            Flow::Trap if world.engine.trust.are_crashes_final() => Some(Move::Halt),
            Flow::Trap => return Err(Limit::Jump),
            Flow::Unmodelled => Some(walker.unmodelled(instruction)?),
        })
    }
}

impl Walker<'_> {
    /// Gives the registers, and the places of the predicates, their terms.
    fn begin(&mut self) {
        let path = &mut self.path;
        let predicates = std::mem::take(&mut path.store.predicates);
        for (number, word) in words(&mut self.cpu).enumerate() {
            let place = Place::register(number);
            if let Some(cell) = path.store.cell(place) {
                *word = path.known.declare(cell.value, path.world.variables(place));
            }
        }
        path.store
            .cells
            .retain(|cell| cell.place.number().is_none());
        for place in predicates.iter().flat_map(|it| it.places.iter()) {
            if place.number().is_none() {
                path.term_in(*place);
            }
        }
        predicates
            .iter()
            .for_each(|it| path.known.grant(it.condition));
    }

    /// The offset in the frame that a register holds.
    fn frame_offset(&self, register: usize) -> Option<i64> {
        let world = self.path.world;
        let (base, offset) = world
            .engine
            .terms
            .split_constant(self.cpu.registers[register]);
        (base == world.regions.base(self.path.frame)).then_some(offset as i64)
    }

    fn frame_operand(&self, instruction: &Instruction) -> Option<std::ops::Range<i64>> {
        matches!(instruction.memory_base(), Register::RSP | Register::RBP).then_some(())?;
        layout::operand(instruction, [RSP, RBP].map(|it| self.frame_offset(it)))
    }

    /// Ties the address of a variable to that variable, and not to its whole frame.
    fn name_variable(&mut self, instruction: &Instruction, offset: i64) {
        let (world, register) = (self.path.world, instruction.op0_register());
        if instruction.mnemonic() == Mnemonic::Lea
            && instruction.memory_index() == Register::None
            && register.is_gpr64()
            && ![RSP, RBP].contains(&register.number())
            && let Some(bytes) = self.path.layout.variable_at(offset)
        {
            let kind = Kind::Variable(self.path.frame, bytes.start, bytes.end - 1);
            let region = world.regions.region(&world.engine.terms, kind);
            self.cpu.registers[register.number()] = world.regions.base(region);
        }
    }

    /// One condition for each entry that a read of a table of addresses may pick.
    fn table_cases(&mut self, instruction: &Instruction) -> Option<Vec<Term>> {
        let (world, path) = (self.path.world, &mut self.path);
        let terms = &world.engine.terms;
        (has_access(instruction)
            && !instruction.is_vsib()
            && matches!(
                path.layout.next_turn(path.index)?,
                FlowControl::IndirectBranch | FlowControl::IndirectCall
            ))
        .then_some(())?;
        let address = x86::address(terms, &mut self.cpu, path, instruction);
        let sum = terms.linear(terms.sub(address, world.engine.image));
        let [(index, _)] = sum.atoms[..] else {
            return None;
        };
        (1..CASES)
            .contains(&path.known.range(index).span)
            .then_some(())?;
        let range = path.known.sure_range(index);
        let cases = (0..=range.span).map(|step| index.like(range.low.wrapping_add(step)));
        let cases = Vec::from_iter(cases.map(|case| terms.eq(index, case)));
        // A case that left the index as it was would come here again.
        let fixes = |&case: &Term| {
            let mut known = path.known.clone();
            known.assume(case).is_none() || known.range(index).span == 0
        };
        cases.iter().all(fixes).then_some(cases)
    }

    /// Whatever it may write becomes unknown, and any address that it may read has escaped.
    fn unmodelled(&mut self, instruction: &Instruction) -> Result<Move, Limit> {
        let mut factory = InstructionInfoFactory::new();
        let (info, path) = (factory.info(instruction), &mut self.path);
        let (world, regions) = (path.world, &path.world.regions);
        is_harmless(instruction, info)
            .then_some(())
            .ok_or(Limit::Instruction)?;
        let (mut origins, plain) = (Set::EMPTY, plain_operand(instruction, info));
        let is_stored = info.used_memory().iter().any(|used| writes(used.access()));
        if let Some(bytes) = plain.map(Term::word) {
            let address = x86::address(&world.engine.terms, &mut self.cpu, path, instruction);
            origins = path.read_block(address, bytes);
            is_stored.then(|| path.write_block(address, bytes));
        }
        let is_operand =
            |it| (0..instruction.op_count()).any(|op| instruction.op_register(op) == it);
        let mut written = Vec::new();
        for (number, word) in words(&mut self.cpu).enumerate() {
            let own = world.register_of(Place::register(number));
            for used in info
                .used_registers()
                .iter()
                .filter(|it| number_of(it.register()) == own)
            {
                let addressing = [instruction.memory_base(), instruction.memory_index()];
                let only_addresses = plain.is_some()
                    && addressing.contains(&used.register())
                    && !is_operand(used.register());
                if !only_addresses {
                    origins = regions.union(origins, path.known.origins(*word));
                }
                written.extend(writes(used.access()).then_some(number));
            }
        }
        path.store.escape(regions, origins);
        if plain.is_none() && !info.used_memory().is_empty() {
            // It may name a private slot in a way that is not understood.
            (!matches!(instruction.memory_base(), Register::RSP | Register::RBP))
                .then_some(())
                .ok_or(Limit::Instruction)?;
            path.note_anything();
            path.write_unseen(true);
        }
        for (_, word) in words(&mut self.cpu)
            .enumerate()
            .filter(|it| written.contains(&it.0))
        {
            *word = path.unknown(64);
        }
        if instruction.rflags_modified() != 0 {
            self.cpu.flags = x86::Flags::UNKNOWN;
        }
        Ok(Move::Advance)
    }
}

impl Path<'_> {
    fn instruction(&self) -> &Instruction {
        &self.layout.routine.code.instructions[self.index]
    }

    fn address(&self) -> FileAddress {
        self.layout.routine.address(self.index)
    }

    /// A term for any of these values, of which nothing else is known.
    fn fresh(&mut self, value: Value) -> Term {
        self.unknowns += 1;
        let variables = self
            .world
            .unknown(self.address(), self.unknowns, value.range.width);
        self.known.declare(value, variables)
    }

    fn value(&self, term: Term) -> Value {
        self.known.value(term, self.store.escaped)
    }

    /// The address in the file that a term surely stands for.
    fn in_file(&self, term: Term) -> Option<FileAddress> {
        let engine = &self.world.engine;
        let offset = match self.known.split(term) {
            Some((_, set, offset)) if set == self.world.regions.only(IMAGE) => offset,
            None if engine.image.value().is_some() => term,
            _ => return None,
        };
        self.known.sure_range(offset).value().map(FileAddress)
    }

    /// The instruction may read and write what its operands do not show.
    fn note_anything(&mut self) {
        let at = self.address();
        let events = [
            Event::Read(at, Spot::Anywhere),
            Event::Write(at, Spot::Anywhere),
        ];
        self.segment.events.extend(events);
    }
}

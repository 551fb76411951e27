//! Where a path goes: on within its function, into a callee, or back to its caller.

use iced_x86::FlowControl;
use pathlode_binary::Code;
use pathlode_binary::address::FileAddress;
use pathlode_binary::survey::returns_twice;

use super::super::graph::{Event, Point, Spot};
use super::super::layout::is_call;
use super::{LENGTH, Move, Walk, Walker};
use crate::x86::{Bus, RSP};
use crate::{Decision, Limit, Term};

impl Walker<'_> {
    /// A join ends the path, unless it is at the function's end. There, ways that have set
    /// different results are better left apart.
    fn arrive(&mut self, index: usize) -> Move {
        let path = &mut self.path;
        path.index = index;
        let is_join = path.layout.routine.notes[index].is_join
            && path.layout.next_turn(index) != Some(FlowControl::Return);
        match is_join || path.length >= LENGTH {
            true => Move::End(Point::Before(index)),
            false => Move::Execute,
        }
    }

    /// The instruction after this one. Nothing after a call that does not return.
    pub(super) fn following(&self) -> Result<Option<usize>, Limit> {
        let (path, instruction) = (&self.path, self.path.instruction());
        let function = path.world.engine.binary.function(path.layout.routine.id);
        let is_last =
            || is_call(instruction) && !function.contains(FileAddress(instruction.next_ip()));
        match path.layout.routine.code.following(path.index) {
            None if !is_last() => Err(Limit::Instruction),
            next => Ok(next),
        }
    }

    pub(super) fn advance(&mut self) -> Result<Move, Limit> {
        Ok(self
            .following()?
            .map_or(Move::Halt, |next| self.arrive(next)))
    }

    pub(super) fn leave(&self) -> Result<Move, Limit> {
        let is_plain = self.frame_offset(RSP) == Some(0)
            && self.path.instruction().stack_pointer_increment() <= 8;
        is_plain
            .then_some(Move::End(Point::Exit))
            .ok_or(Limit::Jump)
    }

    /// The offset of the stack pointer at a call. A tail call must have given up the frame.
    pub(super) fn top_at_call(&self) -> Result<i64, Limit> {
        let is_right = |&top: &i64| top == 0 || (top < 0 && is_call(self.path.instruction()));
        self.frame_offset(RSP).filter(is_right).ok_or(Limit::Jump)
    }
}

impl<'a> Walk<'a> {
    pub(super) fn transfer(
        &mut self,
        walker: &mut Walker<'a>,
        target: Term,
    ) -> Result<Option<Move>, Limit> {
        let (engine, layout) = (&walker.path.world.engine, walker.path.layout.clone());
        let table = &layout.routine.notes[walker.path.index].table;
        match (walker.path.in_file(target), table.is_empty()) {
            (Some(address), true) => return Ok(Some(Move::Jump(address))),
            (Some(address), false) => {
                let branch = walker.path.address();
                let cases = table.iter().enumerate().filter(|case| *case.1 == address);
                let decisions =
                    Vec::from_iter(cases.map(|(outcome, _)| Decision { branch, outcome }));
                decisions.first().ok_or(Limit::Jump)?;
                walker.path.segment.branch = Some(branch);
                let ways = decisions
                    .into_iter()
                    .map(|it| (Term::TRUE, Some(it), Move::Jump(address)));
                return Ok(self.fork(walker, ways));
            }
            (None, false) => return Err(Limit::Jump),
            (None, true) => {}
        }
        if let Some(name) = engine.name_of(target) {
            return self.call_outside(walker, &name, true);
        }
        if Code::is_dispatch(walker.path.instruction()) {
            return Err(Limit::Jump);
        }
        engine
            .trust
            .do_unknown_calls_return_once()
            .then_some(())
            .ok_or(Limit::OutsideCall)?;
        walker
            .path
            .require(engine.terms.not(engine.terms.is_zero(target)));
        walker.skip_call(true).map(Some)
    }

    pub(super) fn jump(
        &mut self,
        walker: &mut Walker<'a>,
        target: FileAddress,
    ) -> Result<Option<Move>, Limit> {
        let (world, is_call) = (walker.path.world, is_call(walker.path.instruction()));
        let (engine, binary) = (&world.engine, &world.engine.binary);
        if let Some(index) = walker
            .path
            .layout
            .routine
            .code
            .index_of(target)
            .filter(|_| !is_call)
        {
            return Ok(Some(walker.arrive(index)));
        }
        if returns_twice(binary, target) {
            return Err(Limit::OutsideCall);
        }
        let (target, import, is_imported) = engine.resolve(target);
        let Some(function) = binary.function_at(target) else {
            return match import {
                Some(name) => self.call_outside(walker, name, is_imported),
                None if is_call => walker.skip_call(true).map(Some),
                None => Err(Limit::Jump),
            };
        };
        let callee = binary.function(function);
        if engine
            .setup
            .stubs
            .iter()
            .any(|stub| stub.name == callee.name)
        {
            return self.call_outside(walker, &callee.name, false);
        }
        if callee.address != target || crate::engine::is_split_off(&callee.name) {
            return Err(Limit::Jump);
        }
        if world.opaque.contains(&function) {
            return walker.skip_call(true).map(Some);
        }
        walker.top_at_call()?;
        if is_call {
            walker.following()?;
        }
        let read = Event::Read(walker.path.address(), Spot::Anywhere);
        walker.path.segment.events.push(read);
        Ok(Some(Move::End(Point::Call(walker.path.index, function))))
    }
}

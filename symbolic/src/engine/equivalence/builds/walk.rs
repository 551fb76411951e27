//! Takes one build a step along a path.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use iced_x86::{Instruction, Mnemonic, OpKind};
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Code, FunctionId};

use super::{Comparer, Path, Stop};
use crate::routine::Routine;
use crate::x86::{self, Flow, RSP};
use crate::{Answer, Effort, Limit, Term};

/// An index with no more values than this splits the path.
const CASES: usize = 256;
const DEEPEST: usize = 64;
/// What these are given does not count: the line of an `assert` moves with any edit.
const ABORTS: [&str; 3] = ["abort", "__assert_fail", "__stack_chk_fail"];

impl Comparer<'_> {
    pub(super) fn entry(
        &mut self,
        build: usize,
        function: FunctionId,
    ) -> Result<(Rc<Code>, usize), Limit> {
        let binary = self.places.binaries[build];
        let code = match self.codes.entry((build, function)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let routine = Routine::new(binary, function, None).ok_or(Limit::Instruction)?;
                let notes = routine.code.instructions.iter().zip(&routine.notes);
                let heads = notes.filter(|it| self.is_inductive && it.1.loop_end.is_some());
                self.heads.extend(heads.map(|it| (build, it.0.ip())));
                place.insert(Rc::new(routine.code))
            }
        };
        let index = code.index_of(binary.function(function).address);
        Ok((code.clone(), index.ok_or(Limit::Instruction)?))
    }

    /// Says whether the path goes on as it is.
    pub(super) fn step(&mut self, path: &mut Path, build: usize) -> Result<bool, Limit> {
        let (terms, side) = (self.terms, &path.sides[build]);
        let instruction = side.code.instructions[side.index];
        if !side.is_resumed && self.heads.contains(&(build, side.address())) {
            path.sides[build].stop = Some(Stop::Loops);
            return Ok(true);
        }
        if self.places.names_address(build, &instruction) {
            return Err(Limit::Instruction);
        }
        if self.splits_index(path, build, &instruction) {
            return Ok(false);
        }
        let mut cpu = path.sides[build].cpu.clone();
        let mut port = self.places.port(path, build);
        let flow = x86::execute(terms, &mut cpu, &mut port, &instruction);
        port.obstacle.map_or(Ok(()), Err)?;
        (path.sides[build].cpu, path.sides[build].is_resumed) = (cpu, false);
        let survives = terms.all(path.sides[build].memory.requirements.drain(..));
        if let Some(model) = self.model_with(path, terms.not(survives)) {
            let mut crashed = path.narrowed(terms.not(survives), model);
            crashed.sides[build].stop = Some(Stop::Crashed);
            self.pending.push_back(crashed);
            let Some(model) = self.model_with(path, survives) else {
                return Ok(false);
            };
            *path = path.narrowed(survives, model);
        }
        match flow {
            Flow::Next => fall(path, build)?,
            Flow::Branch(condition) => return self.branch(path, build, condition, &instruction),
            Flow::Jump(target) => self.transfer(path, build, target, &instruction)?,
            Flow::Call(target) => {
                self.push_call(path, build, &instruction)?;
                self.transfer(path, build, target, &instruction)?;
            }
            Flow::Return => self.leave(path, build)?,
            Flow::Trap => path.sides[build].stop = Some(Stop::Crashed),
            Flow::Unmodelled => return Err(Limit::Instruction),
        }
        Ok(true)
    }

    fn branch(
        &mut self,
        path: &mut Path,
        build: usize,
        condition: Term,
        instruction: &Instruction,
    ) -> Result<bool, Limit> {
        let target = Code::direct_target(instruction).ok_or(Limit::Jump)?;
        let opposite = self.terms.not(condition);
        match [condition, opposite].map(|it| self.model_with(path, it)) {
            [Some(taken), Some(passed)] => {
                let mut ways = [
                    path.narrowed(condition, taken),
                    path.narrowed(opposite, passed),
                ];
                self.go_to(&mut ways[0], build, target)?;
                fall(&mut ways[1], build)?;
                self.pending.extend(ways);
                Ok(false)
            }
            [Some(_), None] => self.go_to(path, build, target).map(|()| true),
            [None, Some(_)] => fall(path, build).map(|()| true),
            [None, None] => Ok(false),
        }
    }

    /// If the memory operand has an index with few values, leaves a path pending for each.
    fn splits_index(&mut self, path: &mut Path, build: usize, instruction: &Instruction) -> bool {
        let is_access = !matches!(instruction.mnemonic(), Mnemonic::Lea | Mnemonic::Nop)
            && !instruction.is_vsib()
            && instruction.op_kinds().any(|it| it == OpKind::Memory);
        if !is_access {
            return false;
        }
        let (terms, mut cpu) = (self.terms, path.sides[build].cpu.clone());
        let mut port = self.places.port(path, build);
        let address = x86::address(terms, &mut cpu, &mut port, instruction);
        let Some(Err(index)) = (self.places.anchor(address))
            .map(|anchor| path.common.distance(terms, address, anchor))
        else {
            return false;
        };
        if path.common.distances.iter().any(|it| it.0 == index) {
            return false;
        }
        let near = path.model.evaluate(terms, index).wrapping_sub(1 << 12);
        let is_far = terms.not(terms.ule(terms.sub(index, Term::word(near)), Term::word(1 << 13)));
        let is_bounded = self.model_with(path, is_far).is_none();
        let (mut cases, mut others) = (Vec::new(), Vec::new());
        while is_bounded && cases.len() <= CASES {
            match self.check(path, &others, Effort::Normal) {
                Answer::Satisfiable(model) => {
                    let value = model.evaluate(terms, index);
                    others.push(terms.ne(index, Term::word(value)));
                    cases.push((value, model));
                }
                Answer::Unknown(_) => break,
                Answer::Unsatisfiable(_) => {
                    for (value, model) in cases {
                        let mut case = path.narrowed(terms.eq(index, Term::word(value)), model);
                        case.common.distances.push((index, Some(value)));
                        self.pending.push_back(case);
                    }
                    return true;
                }
            }
        }
        path.common.distances.push((index, None));
        false
    }

    fn transfer(
        &mut self,
        path: &mut Path,
        build: usize,
        target: Term,
        instruction: &Instruction,
    ) -> Result<(), Limit> {
        let computed = || {
            let image = self.places.images[build];
            let distance = path.common.distance(self.terms, target, image).ok()?;
            Some(FileAddress(distance.cast_unsigned()))
        };
        match Code::direct_target(instruction).or_else(computed) {
            Some(address) => self.go_to(path, build, address),
            None => {
                let name = self.engine.name_of(target).ok_or(Limit::Callback)?;
                path.sides[build].stop = Some(calling(&name));
                Ok(())
            }
        }
    }

    fn go_to(&mut self, path: &mut Path, build: usize, target: FileAddress) -> Result<(), Limit> {
        let (binary, side) = (self.places.binaries[build], &mut path.sides[build]);
        if let Some(index) = side.code.index_of(target) {
            side.index = index;
            return Ok(());
        }
        let import = binary.import_at(target);
        let own = (binary.bound_to(target))
            .filter(|&own| self.engine.binds_to_own(import.unwrap_or_default(), own));
        let target = own.unwrap_or(target);
        match binary.function_at(target) {
            Some(function) if binary.function(function).address == target => {
                (side.code, side.index) = self.entry(build, function)?;
            }
            // Code that is linked in without debug information may differ between the builds.
            None if binary.slot_behind(target).is_some() => {
                side.stop = Some(calling(import.ok_or(Limit::Jump)?));
            }
            _ => return Err(Limit::Jump),
        }
        Ok(())
    }

    fn return_address(&self, build: usize, call: &Instruction) -> Term {
        self.terms.offset(self.places.images[build], call.next_ip())
    }

    /// How far the stack pointer is from the first argument on the stack.
    pub(super) fn top(&self, path: &Path, build: usize) -> Result<i64, Limit> {
        let top = path.sides[build].cpu.registers[RSP];
        (path.common.distance(self.terms, top, self.engine.stack)).map_err(|_| Limit::Jump)
    }

    fn push_call(&self, path: &mut Path, build: usize, call: &Instruction) -> Result<(), Limit> {
        let (top, side) = (self.top(path, build)? - 8, &mut path.sides[build]);
        if side.calls.len() >= DEEPEST {
            return Err(Limit::CallDepth);
        }
        side.store(top, self.return_address(build, call));
        side.cpu.registers[RSP] = self.terms.offset(self.engine.stack, top.cast_unsigned());
        side.calls.push((side.code.clone(), side.index));
        Ok(())
    }

    pub(super) fn leave(&self, path: &mut Path, build: usize) -> Result<(), Limit> {
        let (top, side) = (self.top(path, build)?, &mut path.sides[build]);
        let Some((code, index)) = side.calls.pop() else {
            side.stop = Some(Stop::Returned);
            return (top == -8).then_some(()).ok_or(Limit::Jump);
        };
        if side.load(self.terms, top, 8) != self.return_address(build, &code.instructions[index]) {
            return Err(Limit::Jump);
        }
        side.frames = side.frames.split_off(&(top + 8));
        side.cpu.registers[RSP] = self.terms.offset(side.cpu.registers[RSP], 8);
        (side.code, side.index, side.stop) = (code, index, None);
        fall(path, build)
    }
}

fn calling(name: &str) -> Stop {
    match ABORTS.contains(&name) {
        true => Stop::Crashed,
        false => Stop::Calls(name.to_owned()),
    }
}

fn fall(path: &mut Path, build: usize) -> Result<(), Limit> {
    let side = &mut path.sides[build];
    side.index = side.code.following(side.index).ok_or(Limit::Instruction)?;
    Ok(())
}

//! Calls and returns: into the binary's own functions, or over outside ones.

use iced_x86::Mnemonic;
use pathlode_binary::address::FileAddress;
use pathlode_binary::libc::{ControlEffect, Hazard, facts};
use pathlode_binary::survey::returns_twice;

use super::access::Port;
use super::memory::Cell;
use super::{Assumption, Engine, Origin, Policy, Position, State, Step};
use crate::libc::{self, Library};
use crate::term::{FloatOp, MathFunction};
use crate::x86::{ARGUMENTS, Flags, RAX, RSP, SCRATCH};
use crate::{Limit, Term};

impl Engine {
    /// Where a call of `target` leads, the import that it names, and whether the loader supplies that.
    pub(super) fn resolve(&self, target: FileAddress) -> (FileAddress, Option<&str>, bool) {
        let import = self.binary.import_at(target);
        let bound = (self.binary.bound_to(target))
            .filter(|&own| self.binds_to_own(import.unwrap_or_default(), own));
        let is_imported = bound.is_none() && self.binary.slot_behind(target).is_some();
        (bound.unwrap_or(target), import, is_imported)
    }

    /// A call, or a jump out of the function.
    pub(super) fn call(&self, state: &mut State, target: FileAddress, policy: Policy) -> Step {
        if returns_twice(&self.binary, target) {
            return Step::Lost(Limit::OutsideCall);
        }
        let (target, import, is_imported) = self.resolve(target);
        let Some(function) = self.binary.function_at(target) else {
            return match import {
                Some(name) => self.call_outside(state, name, is_imported),
                None if is_call(&state.position) => self.skip_call(state, Limit::Callback),
                None => Step::Lost(Limit::Jump),
            };
        };
        let name = &self.binary.function(function).name;
        if self.setup.stubs.iter().any(|stub| stub.name == *name) {
            return self.call_outside(state, name, false);
        }
        let Some(routine) = self
            .routine(function)
            .filter(|routine| routine.address(routine.entry) == target)
        else {
            return Step::Lost(Limit::Jump);
        };
        if state.calls.len() >= policy.depth || (self.proves() && !routine.side_entries.is_empty())
        {
            return if self.proves() {
                self.skip_call(state, Limit::CallDepth)
            } else {
                Step::Lost(Limit::CallDepth)
            };
        }
        if self.release_stack(state).is_none() {
            return self.skip_call(state, Limit::CallDepth);
        }
        if is_call(&state.position) {
            let top = self
                .terms
                .offset(state.cpu.registers[RSP], 8u64.wrapping_neg());
            state.cpu.registers[RSP] = top;
            if let Some(offset) = self.terms.sub(top, self.stack).value() {
                let value = self.relocated(FileAddress(state.position.instruction().next_ip()));
                self.put(
                    state.memory.region_mut(self.stack),
                    offset as i64,
                    Cell {
                        value,
                        is_private: true,
                    },
                );
            }
        }
        let entry = Position {
            index: routine.entry,
            routine,
        };
        state
            .calls
            .push(std::mem::replace(&mut state.position, entry));
        Step::Next
    }

    /// Returns to the call that is under way. A proof checks that the return address is that call's.
    pub(super) fn leave(&self, state: &mut State) -> Step {
        let top = state.cpu.registers[RSP];
        if let Some(call) = state
            .calls
            .iter()
            .rfind(|site| self.proves() && is_call(site))
        {
            let back = self.relocated(FileAddress(call.instruction().next_ip()));
            let frames = state.memory.region(self.stack);
            let slot = self
                .terms
                .sub(top, self.stack)
                .value()
                .and_then(|offset| frames.cells.get(&(offset as i64)));
            if slot.is_none_or(|slot| slot.value != back) {
                return Step::Lost(Limit::Jump);
            }
        }
        state.cpu.registers[RSP] = self.terms.offset(top, 8);
        self.release_stack(state);
        while let Some(site) = state.calls.pop() {
            state.position = site;
            if is_call(&state.position) {
                return self.advance(state);
            }
        }
        Step::Returned
    }

    /// Drops what lies below the stack pointer. Where that is not known, as after `alloca`, a
    /// callee's private slots could not be told from other memory, and a proof cannot enter it.
    fn release_stack(&self, state: &mut State) -> Option<()> {
        match self.terms.sub(state.cpu.registers[RSP], self.stack).value() {
            Some(top) => {
                self.drop_dead_stack(&mut state.memory, top as i64);
                state.definitions.release(self.stack, top as i64);
            }
            None if self.proves() => {
                state.memory.has_escaped = true;
                self.forget_memory(state);
                return None;
            }
            None => {}
        }
        Some(())
    }

    /// Steps over a call of which nothing is known.
    pub(super) fn skip_call(&self, state: &mut State, why: Limit) -> Step {
        self.trust.assume(Assumption::Abi);
        let unpreserved = self.survey().map_or(&[][..], |survey| &survey.unpreserved);
        // Code with rules of its own for calls may also write to its caller's frame.
        state.memory.has_escaped |= !unpreserved.is_empty();
        self.forget_memory(state);
        for register in unpreserved {
            state.cpu.registers[register.number()] = self.terms.variable(64);
        }
        Step::Unseen(why, Box::new(self.finish_call(state, None)))
    }

    /// `is_imported` says that the loader supplies it, as opposed to code that was linked in.
    pub(super) fn call_outside(&self, state: &mut State, name: &str, is_imported: bool) -> Step {
        if let Some(stub) = self.setup.stubs.iter().position(|stub| stub.name == name) {
            return self.call_stub(state, stub);
        }
        let control = facts(name).control;
        if control == ControlEffect::ReturnsTwice {
            return Step::Lost(Limit::OutsideCall);
        }
        // A search runs what it finds, and so can go by the name.
        if self.proves() && !(is_imported && self.binary.is_standard(name)) {
            if is_imported && !self.trust.do_unknown_calls_return_once() {
                return Step::Lost(Limit::OutsideCall);
            }
            return self.skip_call(state, Limit::Callback);
        }
        self.trust.assume(Assumption::Library);
        if let Some((function, width)) = MathFunction::named(name) {
            return self.call_math(state, function, width);
        }
        let arguments = ARGUMENTS.map(|register| state.cpu.registers[register]);
        let mut port = Port {
            engine: self,
            state,
            is_speculative: true,
        };
        if let Some(result) = port
            .library_state(name, arguments)
            .or_else(|| libc::summarise(&self.terms, &mut port, name, arguments))
        {
            let rest = (result.width() < 64).then(|| self.terms.variable(64 - result.width()));
            return self.finish_call(
                state,
                Some(rest.map_or(result, |rest| self.terms.concat(rest, result))),
            );
        }
        match control {
            ControlEffect::Ends if !self.is_shared() => Step::Ended,
            ControlEffect::Ends | ControlEffect::Exits => {
                Step::Unseen(Limit::Callback, Box::new(Step::Ended))
            }
            ControlEffect::CallsBack | ControlEffect::ReturnsTwice => {
                self.skip_call(state, Limit::Callback)
            }
            // Unknown code may have given it a function to call, as `fopencookie` does.
            ControlEffect::Returns if self.trust.has(Hazard::Unknown) => {
                self.skip_call(state, Limit::Callback)
            }
            ControlEffect::Returns => {
                self.forget_memory(state);
                self.finish_call(state, None)
            }
        }
    }

    fn call_stub(&self, state: &mut State, stub: usize) -> Step {
        let result = if self.proves() {
            // A result that is no integer may be returned through memory.
            if self.setup.stubs[stub].range.is_none() {
                self.forget_memory(state);
            }
            self.terms.variable(64)
        } else {
            state.stub_calls.push(stub);
            self.stub_result(
                stub,
                state
                    .stub_calls
                    .iter()
                    .filter(|&&called| called == stub)
                    .count()
                    - 1,
            )
        };
        if let Some((width, first, last)) = self.setup.stubs[stub].range {
            state.assume(
                self.terms
                    .between(self.terms.extract(result, 0, width), first, last),
                Origin::Machine,
            );
        }
        let step = self.finish_call(state, Some(result));
        if !self.proves() {
            state.cpu.vectors[0][0] = result;
        }
        step
    }

    fn call_math(&self, state: &mut State, function: MathFunction, width: u8) -> Step {
        let [a, b] =
            [0, 1].map(|number| self.terms.extract(state.cpu.vectors[number][0], 0, width));
        Port {
            engine: self,
            state,
            is_speculative: true,
        }
        .set_errno();
        let step = self.finish_call(state, None);
        if !self.proves() {
            let result = self.terms.float(
                FloatOp::Math(function),
                a,
                if function.is_binary() { b } else { Term::FALSE },
                width,
            );
            state.cpu.vectors[0][0] = self.terms.zext(result, 64);
        }
        step
    }

    /// For a proof, forgets all that code given the registers could have written.
    pub(super) fn forget_memory(&self, state: &mut State) {
        if self.proves() {
            let stack = state.memory.region(self.stack);
            let stored = stack
                .cells
                .values()
                .filter(|cell| !cell.is_private)
                .map(|cell| cell.value);
            let registers = SCRATCH
                .map(|register| state.cpu.registers[register])
                .into_iter();
            let mut visible = registers
                .chain(state.cpu.vectors.into_iter().flatten())
                .chain(state.cpu.rare.words())
                .chain(stored);
            state.memory.has_escaped |= visible.any(|value| self.terms.derives_from_stack(value));
            self.forget_all_but(&mut state.memory, &[]);
            self.forget_escaped_stack(&mut state.memory);
        }
    }

    /// An address on the stack that one of them held is lost from sight.
    pub(crate) fn forget_rare_registers(&self, state: &mut State) {
        let lost = state.cpu.forget_rare();
        state.memory.has_escaped |= lost.iter().any(|&it| self.terms.derives_from_stack(it));
    }

    fn finish_call(&self, state: &mut State, result: Option<Term>) -> Step {
        self.release_stack(state);
        self.forget_rare_registers(state);
        for register in SCRATCH {
            state.cpu.registers[register] = self.terms.variable(64);
        }
        state
            .cpu
            .vectors
            .as_flattened_mut()
            .fill_with(|| self.terms.variable(64));
        state.cpu.flags = Flags::UNKNOWN;
        state.cpu.registers[RAX] = result.unwrap_or(state.cpu.registers[RAX]);
        if is_call(&state.position) {
            self.advance(state)
        } else {
            self.leave(state)
        }
    }
}

fn is_call(position: &Position) -> bool {
    position.instruction().mnemonic() == Mnemonic::Call
}

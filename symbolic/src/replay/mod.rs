//! Concolic execution: follows a real process on one input, with that input's bytes as variables.
//!
//! The program's own code is interpreted. Outside calls without a summary, and instructions without
//! a model, are run by the process itself, and what they compute from the input becomes concrete.
//! So a replay finds inputs, and never proves anything.

mod memory;
mod native;
mod path_condition;
mod streams;

use std::rc::Rc;

use pathlode_binary::address::{Bias, FileAddress, ProcessAddress};
use pathlode_binary::{Binary, FunctionId};
use pathlode_tracer::process::{Registers, Tracee};
use rustc_hash::FxHashMap;

use crate::engine::Position;
use crate::routine::{Decision, Routine};
use crate::x86::{self, Bus, Cpu, Flow, RSP};
use crate::{Deadline, Term, Terms};
use memory::Shadow;
use path_condition::Steps;
pub use path_condition::{Flip, PathCondition};
pub use streams::Source;
use streams::Streams;

/// A replay ends once it has made this many terms.
const TERMS: usize = 400_000;
/// The most entries of a jump table that are looked at, on each side of the one that was used.
const TABLE_ENTRIES: i64 = 256;

struct Replay<'a> {
    /// The one whose code runs now.
    binary: &'a Binary,
    /// The one whose decisions are to be flipped.
    focus: &'a Binary,
    /// All whose code is interpreted, each with its bias once it is loaded.
    binaries: Vec<(&'a Binary, Option<Bias>)>,
    deadline: &'a Deadline,
    terms: &'a Terms,
    cpu: Cpu,
    memory: Shadow<'a>,
    streams: Streams<'a>,
    /// The process's registers when it last stopped.
    real: Registers,
    routines: FxHashMap<(usize, FunctionId), Option<Rc<Routine>>>,
    /// The results of the calls that always give the same.
    constants: FxHashMap<&'a str, Term>,
}

/// Follows `tracee`, which has yet to start, from `main` on, for at most about `work`. `binaries` are
/// its executable and then its libraries. Only the decisions of `focus`, one of them, get flips.
pub fn replay(
    (binaries, focus): (&[&Binary], &Binary),
    tracee: &mut Tracee,
    sources: &[Source],
    work: u64,
    deadline: &Deadline,
) -> PathCondition {
    let (terms, binary) = (Terms::default(), binaries[0]);
    let bias = tracee.memory().bias_of_executable(binary.entry());
    let main = binary
        .symbol("main")
        .map(|main| bias.to_process(main.address));
    let mut start = main
        .and_then(|main| Replay::start(binary, &terms, tracee, (bias, main), sources, deadline));
    if let Some(replay) = &mut start {
        replay.focus = focus;
        (replay.binaries).extend(binaries[1..].iter().map(|&it| (it, None)));
        replay.find_libraries();
    }
    let (steps, variables) = start.map(|it| it.finish(work)).unwrap_or_default();
    PathCondition::new(terms, steps, variables)
}

/// Follows the next call of the function at `entry`, until it returns. The sources lie in memory
/// at `places`.
pub fn replay_call(
    (binary, bias): (&Binary, Bias),
    tracee: &mut Tracee,
    entry: FileAddress,
    (sources, places): (&[Source], &[ProcessAddress]),
    work: u64,
    deadline: &Deadline,
) -> PathCondition {
    let (terms, entry) = (Terms::default(), (bias, bias.to_process(entry)));
    let followed =
        Replay::start(binary, &terms, tracee, entry, sources, deadline).map(|mut replay| {
            for (source, place) in places.iter().enumerate() {
                let whole = 0..sources[source].bytes.len();
                (replay.streams).mark(&mut replay.memory, place.0, source, whole);
            }
            replay.finish(work)
        });
    let (steps, variables) = followed.unwrap_or_default();
    PathCondition::new(terms, steps, variables)
}

impl<'a> Replay<'a> {
    fn start(
        binary: &'a Binary,
        terms: &'a Terms,
        tracee: &'a mut Tracee,
        (Bias(bias), entry): (Bias, ProcessAddress),
        sources: &'a [Source],
        deadline: &'a Deadline,
    ) -> Option<Self> {
        tracee.run_to(entry).ok()?.is_none().then_some(())?;
        let real = tracee.registers().ok()?;
        let mut replay = Replay {
            binary,
            focus: binary,
            binaries: vec![(binary, Some(Bias(bias)))],
            terms,
            cpu: Cpu::unknown(terms),
            memory: Shadow::new(terms, tracee, bias),
            streams: Streams::new(terms, sources),
            real,
            deadline,
            routines: FxHashMap::default(),
            constants: FxHashMap::default(),
        };
        replay.take_over(|_| false).map(|_| replay)
    }

    fn finish(mut self, work: u64) -> (Steps, FxHashMap<Term, (usize, usize)>) {
        self.run(work);
        (self.memory.steps, self.streams.variables())
    }

    fn run(&mut self, limit: u64) -> Option<()> {
        let mut position = self.position_at(self.real.rip)?;
        while self.memory.steps.work + self.terms.work() < limit
            && !self.deadline.has_passed()
            && self.terms.size() < TERMS
            && !self.memory.has_crashed
        {
            self.memory.steps.work += 8;
            let instruction = position.instruction();
            let next = match x86::execute(self.terms, &mut self.cpu, &mut self.memory, instruction)
            {
                Flow::Next => {
                    position.index = position.routine.code.following(position.index)?;
                    continue;
                }
                Flow::Branch(condition) => self.branch(&position, condition),
                Flow::Jump(target) => self.jump(&position, target),
                Flow::Call(target) => {
                    self.push(Term::word(
                        instruction.next_ip().wrapping_add(self.memory.bias),
                    ));
                    self.memory.pin(target)
                }
                Flow::Return => {
                    let next = self.pop();
                    position = self.position_at(next)?;
                    continue;
                }
                Flow::Trap => return None,
                Flow::Unmodelled => self.step_natively(instruction)?,
            };
            self.arrive(&mut position, next)?;
        }
        Some(())
    }

    fn arrive(&mut self, position: &mut Position, address: u64) -> Option<()> {
        let in_file = FileAddress(address.wrapping_sub(self.memory.bias));
        if let Some(index) = position.routine.code.index_of(in_file) {
            position.index = index;
            return Some(());
        }
        // A library calls its own functions through their stubs, which may not be bound yet.
        let bound = self.binary.bound_to(in_file);
        let bound = bound.map(|it| it.0.wrapping_add(self.memory.bias));
        let own = bound
            .or_else(|| self.behind_stub(in_file))
            .unwrap_or(address);
        *position = match self.position_at(own) {
            Some(own) => own,
            None => {
                let name = (self.binary.callee_name(position.instruction()))
                    .or_else(|| self.binary.import_at(in_file));
                let next = self.call_outside(name.unwrap_or_default(), address)?;
                if name == Some("dlopen") {
                    self.find_libraries();
                }
                self.position_at(next)?
            }
        };
        Some(())
    }

    fn behind_stub(&mut self, stub: FileAddress) -> Option<u64> {
        let slot = Bias(self.memory.bias).to_process(self.binary.slot_of_stub(stub)?);
        self.memory.read(slot.0, 8)?.value()
    }

    fn find_libraries(&mut self) {
        for (binary, bias) in self.binaries.iter_mut().filter(|it| it.1.is_none()) {
            *bias = self.memory.tracee.bias_of(binary.elf()).ok();
        }
    }

    /// If there is one, its binary becomes the one whose code runs.
    fn position_at(&mut self, address: u64) -> Option<Position> {
        let mut binaries = self.binaries.iter().enumerate();
        let (number, binary, bias, function) = binaries.find_map(|(number, &(binary, bias))| {
            let function = binary.function_at(bias?.to_file(ProcessAddress(address)))?;
            Some((number, binary, bias?, function))
        })?;
        let routine = self
            .routines
            .entry((number, function))
            .or_insert_with(|| Routine::decoded(binary, function).map(Rc::new))
            .clone()?;
        let index = (routine.code).index_of(bias.to_file(ProcessAddress(address)))?;
        (self.binary, self.memory.bias) = (binary, bias.0);
        Some(Position { index, routine })
    }

    fn is_in_focus(&self) -> bool {
        std::ptr::eq(self.binary, self.focus)
    }

    fn push(&mut self, value: Term) {
        self.cpu.registers[RSP] = self
            .terms
            .offset(self.cpu.registers[RSP], 8u64.wrapping_neg());
        self.memory.store(self.cpu.registers[RSP], value);
    }

    fn pop(&mut self) -> u64 {
        let top = self.cpu.registers[RSP];
        self.cpu.registers[RSP] = self.terms.offset(top, 8);
        self.terms.sample(self.memory.load(top, 8))
    }

    fn branch(&mut self, position: &Position, condition: Term) -> u64 {
        let (instruction, is_taken) = (position.instruction(), self.terms.sample(condition) == 1);
        if condition.value().is_none() {
            let made = if is_taken {
                condition
            } else {
                self.terms.not(condition)
            };
            let other = position.note().decisions[usize::from(!is_taken)]
                .filter(|_| self.is_in_focus())
                .map(|decision| (decision, self.terms.not(made)));
            self.memory.steps.record(made, other);
            self.memory.indexed = None;
        }
        (if is_taken {
            instruction.near_branch64()
        } else {
            instruction.next_ip()
        })
        .wrapping_add(self.memory.bias)
    }

    /// At a jump table, notes for each other destination which entry would lead there.
    fn jump(&mut self, position: &Position, target: Term) -> u64 {
        let (terms, table, taken) = (
            self.terms,
            &position.note().table,
            self.terms.sample(target),
        );
        let Some((address, bytes)) = self.memory.indexed.take().filter(|_| !table.is_empty())
        else {
            return self.memory.pin(target);
        };
        let (used, bias) = (terms.sample(address), self.memory.bias);
        let mut entry =
            |at: u64| terms.sample(terms.sext(self.memory.load(Term::word(at), bytes), 64));
        let base = taken.wrapping_sub(entry(used));
        let mut others: Vec<(Decision, Term)> = Vec::new();
        for direction in [-1, 1] {
            for at in (1..TABLE_ENTRIES)
                .map(|distance| used.wrapping_add_signed(direction * distance * i64::from(bytes)))
            {
                let destination = entry(at).wrapping_add(base);
                let Some(outcome) = table
                    .iter()
                    .position(|known| known.0.wrapping_add(bias) == destination)
                else {
                    break;
                };
                if destination != taken && others.iter().all(|other| other.0.outcome != outcome) {
                    others.push((
                        Decision {
                            branch: position.address(),
                            outcome,
                        },
                        terms.eq(address, Term::word(at)),
                    ));
                }
            }
        }
        others.retain(|_| self.is_in_focus());
        self.memory
            .steps
            .record_choice(terms.eq(address, Term::word(used)), others);
        taken
    }
}

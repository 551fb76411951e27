//! Runs a function and its mutant side by side.

use iced_x86::{FlowControl, Instruction, Register};
use pathlode_binary::Code;
use pathlode_binary::address::FileAddress;
use rustc_hash::FxHashMap;

use super::memory::{Accesses, Common, Port};
use super::{Context, Equivalence, Prover};
use crate::term::Op;
use crate::x86::{self, Cpu, Flow};
use crate::{Answer, Effort, Model, Term, Terms};

/// For how many instructions the two may differ, where loops are summed up and where they are run.
const PATIENCE: [u32; 2] = [600, 6000];
/// A distance between two addresses with no more values than this splits the path.
const CASES: usize = 12;
/// Looking at so many nodes takes about as long as one instruction.
const NODES_A_STEP: usize = 64;

#[derive(Clone)]
struct Side {
    index: usize,
    /// The change that the mutant is in, and the next of its instructions.
    within: Option<(usize, usize)>,
    cpu: Cpu,
    slots: Vec<Term>,
    memory: Accesses,
}

#[derive(Clone)]
struct Path {
    original: Side,
    /// None while it agrees with the original.
    mutant: Option<Side>,
    common: Common,
    conditions: Vec<Term>,
    model: Model,
    /// The heads of the loops that it has entered.
    loops: Vec<usize>,
    /// How many instructions have run since the two parted.
    apart: u32,
    /// Whether the original has run an instruction that the mutant is still at.
    is_owed: bool,
    /// Whether they have not been compared since they last were at different places.
    have_just_met: bool,
}

struct Explorer<'a> {
    prover: &'a Prover<'a>,
    terms: &'a Terms,
    context: Context,
    starts: &'a [usize],
    leads_there: &'a [bool],
    thread: Term,
    changed_in_loops: FxHashMap<usize, Vec<usize>>,
    pending: Vec<Path>,
    proof: Equivalence,
}

/// Follows every path from `starts` for as long as it may still come to a change.
pub(super) fn explore(
    prover: &Prover,
    context: Context,
    starts: &[usize],
    leads_there: &[bool],
    end: u64,
) -> Option<Equivalence> {
    let (engine, terms) = (prover.engine, prover.engine.terms());
    let mut explorer = Explorer {
        prover,
        terms,
        context,
        starts,
        leads_there,
        thread: terms.variable(64),
        changed_in_loops: FxHashMap::default(),
        pending: Vec::new(),
        proof: Equivalence::default(),
    };
    for &index in starts {
        let slots = prover
            .frame
            .slots
            .iter()
            .map(|it| terms.variable(8 * it.1 as u8));
        let original = Side {
            index,
            within: None,
            cpu: Cpu::unknown(terms),
            slots: slots.collect(),
            memory: Accesses::default(),
        };
        let (common, conditions, model, loops) = Default::default();
        explorer.settle(Path {
            original,
            mutant: None,
            common,
            conditions,
            model,
            loops,
            apart: 0,
            is_owed: false,
            have_just_met: true,
        });
        while let Some(path) = explorer.pending.pop() {
            explorer.charge(NODES_A_STEP + path.conditions.len() + path.common.distances.len());
            engine.within_limits(end).ok()?;
            explorer.advance(path)?;
        }
    }
    Some(explorer.proof)
}

impl Explorer<'_> {
    /// Counts the work of looking at so many nodes.
    fn charge(&self, nodes: usize) {
        let steps = &self.prover.engine.steps;
        steps.set(steps.get() + (nodes / NODES_A_STEP) as u64);
    }

    /// Nothing if the two may differ.
    fn advance(&mut self, mut path: Path) -> Option<()> {
        let (prover, index) = (self.prover, path.original.index);
        let Some(mutant) = &path.mutant else {
            return self.step(path, false);
        };
        path.apart += 1;
        (path.apart <= PATIENCE[usize::from(self.context == Context::Exact)]).then_some(())?;
        let (other, notes) = (mutant.index, &prover.routine.notes);
        if mutant.within.is_some() || std::mem::take(&mut path.is_owed) {
            return self.step(path, true);
        }
        if other != index {
            path.have_just_met = true;
            let is_behind = prover.is_barrier(index)
                || !prover.is_barrier(other) && notes[other].rank < notes[index].rank;
            return self.step(path, is_behind);
        }
        let is_due = path.have_just_met || notes[index].is_join || prover.is_barrier(index);
        if is_due && !prover.live[index].has_flags() {
            path.have_just_met = false;
            if self.agree(&mut path) {
                (path.mutant, path.apart) = (None, 0);
                self.arrive(path);
                return Some(());
            }
        }
        path.is_owed = true;
        self.step(path, false)
    }

    fn step(&mut self, mut path: Path, is_mutant: bool) -> Option<()> {
        let (prover, is_alone) = (self.prover, path.mutant.is_none());
        let (index, within) = (path.side(is_mutant).index, path.side(is_mutant).within);
        let instruction = match within.map(|(change, step)| (&prover.changes[change], step)) {
            Some((change, step)) if step == change.code.len() => {
                return self.jump(path, true, change.resume);
            }
            Some((change, step)) => change.code[step],
            None if prover.is_barrier(index) => return is_alone.then(|| self.pass_over(path)),
            None => prover.routine.code.instructions[index],
        };
        let before = (self.context == Context::Exact && self.is_indirect(&instruction))
            .then(|| path.clone());
        let (flow, open) = self.execute(&mut path, is_mutant, &instruction);
        if before.is_some_and(|before| self.split(before, &open, &mut path, is_mutant)) {
            return Some(());
        }
        match (flow, Code::direct_target(&instruction)) {
            (Flow::Next, _) => self.fall(path, is_mutant),
            (Flow::Jump(_), Some(target)) => self.jump(path, is_mutant, target),
            (Flow::Branch(condition), Some(target)) => {
                let [taken, passed] =
                    [condition, self.terms.not(condition)].map(|it| self.model_with(&path, it));
                let narrowed = |mut path: Path, model, condition| {
                    path.conditions.extend(
                        Some(condition)
                            .filter(|it| *it != Term::TRUE && !path.conditions.contains(it)),
                    );
                    Path { model, ..path }
                };
                match (taken, passed) {
                    (Some(taken), Some(passed)) => {
                        self.jump(narrowed(path.clone(), taken, condition), is_mutant, target)?;
                        self.fall(narrowed(path, passed, self.terms.not(condition)), is_mutant)
                    }
                    (Some(_), None) => self.jump(path, is_mutant, target),
                    (None, Some(_)) => self.fall(path, is_mutant),
                    (None, None) => Some(()),
                }
            }
            _ => (is_alone && instruction.flow_control() == FlowControl::Next)
                .then(|| self.pass_over(path)),
        }
    }

    /// Whether it reaches memory through a pointer.
    fn is_indirect(&self, instruction: &Instruction) -> bool {
        let is_fixed = matches!(
            instruction.memory_base(),
            Register::RIP | Register::RSP | Register::None
        ) || self.prover.frame.slot(instruction).is_some();
        instruction.memory_index() != Register::None || !is_fixed
    }

    /// Also gives the distances between addresses that it would have liked to know.
    fn execute(
        &self,
        path: &mut Path,
        is_mutant: bool,
        instruction: &Instruction,
    ) -> (Flow, Vec<Term>) {
        let (engine, is_safe) = (
            self.prover.engine,
            !self.is_indirect(instruction) && instruction.memory_base() != Register::None,
        );
        let side = path
            .mutant
            .as_mut()
            .filter(|_| is_mutant)
            .unwrap_or(&mut path.original);
        let mut port = Port {
            terms: self.terms,
            common: &mut path.common,
            own: &mut side.memory,
            slot: self
                .prover
                .frame
                .slot(instruction)
                .map(|it| &mut side.slots[it]),
            is_safe,
            is_shared: engine.is_shared(),
            has_default_float_mode: &|| engine.trust.has_default_float_mode(),
            image: engine.image,
            thread: self.thread,
            open: Vec::new(),
        };
        let flow = x86::execute(self.terms, &mut side.cpu, &mut port, instruction);
        let open = port.open;
        if !is_mutant {
            path.conditions.extend(
                side.memory
                    .requirements
                    .drain(..)
                    .filter(|it| *it != Term::TRUE),
            );
        }
        (flow, open)
    }

    /// If one of the `open` distances is an index with few values, runs the instruction again for each.
    fn split(&mut self, before: Path, open: &[Term], path: &mut Path, is_mutant: bool) -> bool {
        let terms = self.terms;
        for &distance in open {
            if path.common.distances.iter().any(|it| it.0 == distance) {
                continue;
            }
            let (mut cases, mut conditions) = (Vec::new(), before.conditions.clone());
            let cone = terms.cone(&[distance]);
            self.charge(NODES_A_STEP + 4 * cone.len() + path.common.distances.len());
            let variables = cone
                .iter()
                .filter(|&&it| terms.shape(it).0 == Op::Variable)
                .count();
            while cases.len() <= CASES && variables == 1 {
                let model = match self.check(&conditions, &before.model) {
                    Answer::Satisfiable(model) => model,
                    Answer::Unknown(_) => break,
                    Answer::Unsatisfiable(_) => {
                        for (value, model) in cases {
                            let mut case = Path {
                                model,
                                ..before.clone()
                            };
                            case.conditions.push(terms.eq(distance, Term::word(value)));
                            case.common.distances.push((distance, Some(value)));
                            case.is_owed = is_mutant;
                            self.pending.push(case);
                        }
                        return true;
                    }
                };
                let value = model.evaluate(terms, distance);
                conditions.push(terms.ne(distance, Term::word(value)));
                cases.push((value, model));
            }
            path.common.distances.push((distance, None));
        }
        false
    }

    fn check(&self, conditions: &[Term], hint: &Model) -> Answer {
        self.prover
            .engine
            .solver()
            .check(self.terms, conditions, hint, Effort::Normal)
    }

    /// Nothing only if the path rules the condition out.
    fn model_with(&self, path: &Path, condition: Term) -> Option<Model> {
        if condition == Term::FALSE || path.conditions.contains(&self.terms.not(condition)) {
            return None;
        }
        if path.model.evaluate(self.terms, condition) == 1 {
            return Some(path.model.clone());
        }
        match self.check(&[&path.conditions[..], &[condition]].concat(), &path.model) {
            Answer::Satisfiable(model) => Some(model),
            Answer::Unsatisfiable(_) => None,
            Answer::Unknown(_) => Some(path.model.clone()),
        }
    }

    /// Goes on behind an instruction of which nothing is known but that it keeps the frame.
    fn pass_over(&mut self, mut path: Path) {
        let (prover, index) = (self.prover, path.original.index);
        let instruction = &prover.routine.code.instructions[index];
        path.forget(self.terms, prover.frame.slot(instruction).as_slice());
        for &next in &prover.routine.notes[index].successors {
            match prover.routine.code.following(index) == Some(next)
                && Code::falls_through(instruction)
            {
                true => _ = self.fall(path.clone(), false),
                false => _ = self.jump(path.clone(), false, prover.routine.address(next)),
            }
        }
    }

    fn change_at(&self, index: usize, is_behind: bool) -> Option<usize> {
        let prover = self.prover;
        (prover.sites.iter().zip(prover.changes))
            .position(|(&site, change)| (site, change.is_behind) == (index, is_behind))
    }

    fn fall(&mut self, mut path: Path, is_mutant: bool) -> Option<()> {
        let (is_alone, side) = (path.mutant.is_none(), path.side(is_mutant));
        if let Some((_, step)) = &mut side.within {
            *step += 1;
            self.pending.push(path);
            return Some(());
        }
        let next = self.prover.routine.code.following(side.index)?;
        let Some(change) = self
            .change_at(side.index, true)
            .filter(|_| is_mutant || is_alone)
        else {
            return self.jump(path, is_mutant, self.prover.routine.address(next));
        };
        side.index = next;
        path.enter(change);
        self.pending.push(path);
        Some(())
    }

    fn jump(&mut self, mut path: Path, is_mutant: bool, to: FileAddress) -> Option<()> {
        let (index, side) = (self.prover.routine.code.index_of(to)?, path.side(is_mutant));
        (side.index, side.within) = (index, None);
        if path.mutant.is_none() {
            self.arrive(path);
            return Some(());
        }
        if let Some(change) = self.change_at(index, false).filter(|_| is_mutant) {
            path.enter(change);
        }
        self.pending.push(path);
        Some(())
    }

    /// For the two as one. What a start or the head of a loop stands for needs no second visit.
    fn arrive(&mut self, path: Path) {
        let index = path.original.index;
        let is_known = path.loops.contains(&index)
            || self.context == Context::Near && self.starts.contains(&index);
        if self.leads_there[index] && !is_known {
            self.settle(path);
        }
    }

    fn settle(&mut self, mut path: Path) {
        let (prover, index) = (self.prover, path.original.index);
        if self.context == Context::Inductive && prover.routine.notes[index].loop_end.is_some() {
            let changed = self
                .changed_in_loops
                .entry(index)
                .or_insert_with(|| prover.changed_in_loop(index));
            path.forget(self.terms, changed);
            path.loops.push(index);
        }
        if let Some(change) = self.change_at(index, false) {
            path.enter(change);
        }
        self.pending.push(path);
    }

    /// Whether nothing that is still to come can tell the two apart.
    fn agree(&mut self, path: &mut Path) -> bool {
        let (terms, one, Some(other)) = (self.terms, &path.original, &path.mutant) else {
            return true;
        };
        let live = self.prover.live[one.index];
        let Some(mut pairs) = one.cpu.rare.paired(&other.cpu.rare) else {
            return false;
        };
        for number in 0..16 {
            let low =
                |bits| [one, other].map(|it| terms.extract(it.cpu.registers[number], 0, bits));
            pairs.extend(live.bits_of(number).map(low));
            let halves = (0..2).filter(|_| live.has_vector(number));
            pairs.extend(halves.map(|half| [one, other].map(|it| it.cpu.vectors[number][half])));
        }
        let slots = (0..one.slots.len()).filter(|&it| live.has_slot(it));
        pairs.extend(slots.map(|slot| [one.slots[slot], other.slots[slot]]));
        if one.memory.writes != other.memory.writes {
            // Another thread would see each write.
            if self.prover.engine.is_shared() {
                return false;
            }
            for &(address, value) in one.memory.writes.iter().chain(&other.memory.writes) {
                let initial =
                    path.common
                        .read_initial(terms, address, value.width() / 8, &mut Vec::new());
                pairs.push([one, other].map(|it| {
                    path.common.overlay(
                        terms,
                        (address, initial),
                        it.memory.writes.iter(),
                        &mut Vec::new(),
                    )
                }));
            }
        }
        // The mutant must not crash where the function does not.
        let mut assumes_writable = false;
        for &(address, size, is_write) in &other.memory.touched {
            let holds = |it: &&(Term, u8, bool)| {
                path.common
                    .distance(terms, address, it.0)
                    .is_ok_and(|at| at >= 0 && at <= i64::from(it.1) - i64::from(size))
            };
            match one.memory.touched.iter().filter(holds).map(|it| it.2).max() {
                Some(was_written) => assumes_writable |= is_write && !was_written,
                None => return false,
            }
        }
        let equalities = pairs.into_iter().map(|[a, b]| terms.eq(a, b));
        let differs =
            terms.not(terms.all(equalities.chain(other.memory.requirements.iter().copied())));
        let agrees = self.model_with(path, differs).is_none();
        self.proof.assumes_writable |= agrees && assumes_writable;
        agrees
    }
}

impl Path {
    fn side(&mut self, is_mutant: bool) -> &mut Side {
        self.mutant
            .as_mut()
            .filter(|_| is_mutant)
            .unwrap_or(&mut self.original)
    }

    /// The mutant begins a change, and parts from the original if it has not.
    fn enter(&mut self, change: usize) {
        let mutant = self.mutant.get_or_insert_with(|| {
            let mut copy = self.original.clone();
            copy.memory.touched.clear();
            copy
        });
        (mutant.within, self.have_just_met) = (Some((change, 0)), true);
    }

    /// Nothing is known of the registers, of memory, or of these slots.
    fn forget(&mut self, terms: &Terms, slots: &[usize]) {
        let side = &mut self.original;
        (side.cpu, side.memory) = (Cpu::unknown(terms), Accesses::default());
        slots
            .iter()
            .for_each(|&it| side.slots[it] = terms.variable(side.slots[it].width()));
        self.common.initial.clear();
    }
}

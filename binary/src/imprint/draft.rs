//! Cuts a function into stretches. What their addresses name is filled in later.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};
use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::instruction::{How, Read, Reader, Reference, Style, is_idle};
use super::model::{Label, Routine, Stretch, Way};
use super::names::{Kind, Named, Names};
use super::variables::{self, Variable};
use super::{Digest, places};
use crate::address::FileAddress;
use crate::jump_table::{self, JumpTable};
use crate::landing_pads::{Handlers, Handling};
use crate::outline::{Language, Outline};
use crate::{Binary, Code, FunctionId};

#[derive(Default)]
pub(super) struct Draft {
    /// For now the uses of a stretch are its references, and its unwinding is a handling's
    /// number, from 1.
    pub routine: Routine,
    pub ways: Vec<Way>,
    pub references: Vec<Reference>,
    pub handlings: Vec<Handling>,
    /// The jump tables that its edges stand for.
    pub tables: Vec<Range<u64>>,
    /// What may be strings of Rust: an address, and the constant beside it.
    pub slices: Vec<(u64, u64)>,
    /// If it starts Rust's test harness, the list of the cases.
    pub cases: Option<u64>,
}

pub(super) struct Drafter<'a> {
    pub binary: &'a Binary,
    pub names: &'a Names<'a>,
    pub has_rust: bool,
    /// The numbers that are addresses.
    pub image: Range<u64>,
    outline: &'a Outline,
    variables: FxHashMap<u64, Vec<Variable>>,
    handlers: Handlers,
}

impl<'a> Drafter<'a> {
    pub(super) fn new(binary: &'a Binary, outline: &'a Outline, names: &'a Names) -> Self {
        let extent = binary.elf().extent();
        Self {
            binary,
            names,
            has_rust: (outline.bodies.iter()).any(|it| it.language == Language::Rust),
            image: match binary.is_position_independent() {
                true => 0..0,
                false => extent.start..extent.end + 1,
            },
            outline,
            variables: variables::read(binary, outline),
            handlers: Handlers::read(binary.elf()),
        }
    }

    pub(super) fn function(&self, id: FunctionId) -> Draft {
        let (binary, body) = (self.binary, &self.outline.bodies[id.index()]);
        let (function, code) = (binary.function(id), binary.code(id));
        let values = body.forks.iter().filter(|it| it.kind.is_value());
        let ways = ways(&code, values.map(|it| it.address));
        let tables = jump_table::find(binary, function, &code);
        let is_known = |it: &Instruction| match Code::direct_target(it) {
            Some(to) if it.is_call_near() => to == function.address || !function.contains(to),
            Some(_) => it.flow_control() != FlowControl::XbeginXabortXend,
            None => !Code::is_dispatch(it) || tables.iter().any(|table| table.jump.0 == it.ip()),
        };
        let is_regular = code.undecodable.is_empty()
            && code.labels.iter().all(|it| *it == function.address)
            && code.instructions.iter().all(is_known);
        let variables = self.variables.get(&function.address.0);
        let frame = (body.is_plain && is_regular)
            .then(|| Frame::of(&code, variables.map_or(&[], Vec::as_slice)))
            .flatten();
        let reader = self.reader(id, frame.as_ref());
        let cases = places::list_of_cases(binary, function, &code, &reader);
        let walk = || Walk::new(self, &code, &reader, &ways, &tables).run(function.address);
        let draft = is_regular.then(walk).flatten();
        let mut draft = draft.unwrap_or_else(|| self.as_one(self.whole(id), ways.len()));
        if cases.is_some() {
            draft.references.clear();
            for stretch in &mut draft.routine.stretches {
                (stretch.digest, stretch.ends[2]) = (Digest::default(), 0);
            }
        }
        draft.routine.role = places::role(binary, function);
        draft.routine.frame = frame.as_ref().map_or(0, |it| it.size);
        Draft {
            ways,
            cases,
            slices: match reader.style.is_rust {
                true => slices(&code, &reader),
                false => Vec::new(),
            },
            ..draft
        }
    }

    fn reader<'f>(&self, id: FunctionId, frame: Option<&'f Frame>) -> Reader<'f> {
        let body = &self.outline.bodies[id.index()];
        let is_unknown = body.language == Language::Other;
        Reader {
            image: self.image.clone(),
            style: Style {
                is_rust: body.language == Language::Rust
                    || is_unknown && self.has_rust && is_rust(self.names.spellings[id.index()]),
                is_plain: body.is_plain,
                is_indexed: false,
            },
            frame,
        }
    }

    /// Any change to a function counts, if the counters do not show all ways through it.
    fn as_one(&self, mut draft: Draft, ways: usize) -> Draft {
        let routine = &mut draft.routine;
        routine.edges = Vec::from_iter((1..ways as u32).map(|it| (Label(Label::FIRST + it), it)));
        routine.stretches[0].ends[0] = routine.edges.len() as u32;
        let ends = routine.stretches[0].ends;
        let empty = Stretch {
            ends,
            ..Stretch::default()
        };
        routine.stretches.resize(ways, empty);
        draft
    }

    /// A function with debug information, as one stretch.
    pub(super) fn whole(&self, id: FunctionId) -> Draft {
        let (function, code) = (self.binary.function(id), self.binary.code(id));
        let parts = Vec::from_iter(function.parts.iter().map(|it| it.start.0..it.end.0));
        let mut draft = self.in_one_piece(&code.instructions, &parts, &self.reader(id, None));
        let addresses = parts.into_iter().flatten().map(FileAddress);
        let gaps = addresses.filter(|&at| !code.covers(at));
        let bytes = Vec::from_iter(gaps.filter_map(|at| self.binary.bytes_at(at).first().copied()));
        let stretch = &mut draft.routine.stretches[0];
        stretch.digest = stretch.digest.and_bytes(bytes);
        draft
    }

    /// Code without debug information, as one stretch. Data gets an empty draft.
    pub(super) fn foreign(&self, named: &Named) -> Draft {
        if named.kind != Kind::Code {
            return Draft::default();
        }
        let Range { start, end } = named.range;
        let bytes = self.binary.bytes_at(FileAddress(start));
        let bytes = bytes.get(..(end - start) as usize).unwrap_or(bytes);
        let mut instructions =
            Vec::from_iter(Decoder::with_ip(64, bytes, start, DecoderOptions::NONE));
        let is_padding = |it: &mut Instruction| {
            is_idle(it)
                || bytes[(it.ip() - start) as usize..]
                    .iter()
                    .all(|&byte| byte == 0)
        };
        while instructions.pop_if(is_padding).is_some() {}
        let reader = Reader {
            image: self.image.clone(),
            style: Style {
                is_rust: is_rust(named.name),
                ..Style::default()
            },
            frame: None,
        };
        let mut draft =
            self.in_one_piece(&instructions, std::slice::from_ref(&named.range), &reader);
        let goes_on = |it: &Instruction| {
            it.flow_control() == FlowControl::Next && it.mnemonic() != Mnemonic::Hlt
        };
        if instructions.last().is_some_and(goes_on) {
            let (address, how) = (end, How::Jump);
            draft.references.push(Reference { address, how });
            draft.routine.stretches[0].ends[2] += 1;
        }
        // gcc's start-up code compares addresses at the end of the data, and reads nothing there.
        if named.name.ends_with("register_tm_clones") {
            draft.references.clear();
            draft.routine.stretches[0].ends[2] = 0;
        }
        draft
    }

    fn in_one_piece(&self, code: &[Instruction], parts: &[Range<u64>], reader: &Reader) -> Draft {
        let offset = |address: u64| {
            let part = parts.iter().position(|it| it.contains(&address))?;
            Some((part as u64) << 32 | (address - parts[part].start))
        };
        let (mut draft, mut digest) = (Draft::default(), Digest::of("whole"));
        let dispatches = code.iter().any(Code::is_dispatch);
        for (index, instruction) in code.iter().enumerate() {
            let read = reader.read(instruction, &code[index + 1..]);
            digest = digest
                .and(offset(instruction.ip()).unwrap_or(0))
                .and(read.digest);
            if instruction.is_invalid() {
                let bytes = self.binary.bytes_at(FileAddress(instruction.ip()));
                digest = digest.and_bytes(&bytes[..instruction.len()]);
            }
            let target = Code::direct_target(instruction).map(|it| Reference {
                address: it.0,
                how: How::Jump,
            });
            for mut reference in read.references.into_iter().chain([target]).flatten() {
                let first = self
                    .binary
                    .bytes_at(FileAddress(reference.address))
                    .first_chunk();
                let distance = first.map(|it| i64::from(i32::from_le_bytes(*it)));
                let entry =
                    distance.and_then(|it| offset(reference.address.wrapping_add_signed(it)));
                if let Some(own) = offset(reference.address) {
                    digest = digest.and(own);
                    continue;
                } else if dispatches && entry.is_some() && matches!(reference.how, How::Taken(_)) {
                    reference.how = How::Table;
                }
                draft.references.push(reference);
            }
            let is_call = instruction.is_call_near() || instruction.is_call_near_indirect();
            if let Some(handling) = is_call.then(|| self.handlers.at(instruction)).flatten() {
                let pad = handling.pad.map(|it| offset(it.0).ok_or(it.0));
                digest = digest.and(pad.map_or(0, |it| it.unwrap_or(0) + 1));
                let outside = pad
                    .and_then(Result::err)
                    .map(|address| (address, How::Jump));
                let types = handling.types.iter().map(|it| (it.0, How::Access(8)));
                let references = types.chain(outside);
                (draft.references)
                    .extend(references.map(|(address, how)| Reference { address, how }));
                digest = handling
                    .filters
                    .iter()
                    .fold(digest, |all, it| all.and(*it as u64));
            }
        }
        draft.routine.stretches.push(Stretch {
            digest,
            unwinding: None,
            ends: [0, 0, draft.references.len() as u32],
        });
        draft
    }
}

fn is_rust(symbol: &str) -> bool {
    rustc_demangle::try_demangle(symbol).is_ok()
        && (symbol.starts_with("_R") || symbol.contains("17h"))
}

fn ways(code: &Code, values: impl Iterator<Item = FileAddress>) -> Vec<Way> {
    let outcomes = code.branches.iter();
    let outcomes =
        outcomes.flat_map(|it| (0..it.targets.len()).map(|way| Way::Outcome(it.address, way)));
    let calls = code
        .instructions
        .iter()
        .filter(|it| it.is_call_near() || it.is_call_near_indirect());
    let mut arrivals = Vec::from_iter(calls.map(|it| FileAddress(it.next_ip())));
    arrivals.extend(code.landing_pads.iter().chain(&code.labels));
    arrivals.retain(|&it| code.index_of(it).is_some());
    arrivals.sort_unstable();
    arrivals.dedup();
    let values = values.flat_map(|at| [Way::Value(at, 0), Way::Value(at, 1)]);
    let others = outcomes
        .chain(arrivals.into_iter().map(Way::Arrival))
        .chain(values);
    [Way::Entry].into_iter().chain(others).collect()
}

fn slices(code: &Code, reader: &Reader) -> Vec<(u64, u64)> {
    let constant = |it: &Instruction| {
        it.try_immediate(1)
            .ok()
            .filter(|_| it.mnemonic() == Mnemonic::Mov)
    };
    let mut slices = Vec::new();
    for (index, instruction) in code.instructions.iter().enumerate() {
        if instruction.is_ip_rel_memory_operand() && instruction.mnemonic() == Mnemonic::Lea
            || constant(instruction).is_some_and(|it| reader.image.contains(&it))
        {
            let address = constant(instruction).unwrap_or(instruction.memory_displacement64());
            let near = code.instructions[index.saturating_sub(2)..].iter().take(7);
            slices.extend(near.filter_map(constant).map(|length| (address, length)));
        }
    }
    slices
}

/// Makes the stretches of a function all of whose jumps are known.
struct Walk<'a> {
    drafter: &'a Drafter<'a>,
    code: &'a Code,
    ways: &'a [Way],
    tables: &'a [JumpTable],
    numbers: FxHashMap<Way, u32>,
    /// The outcome that each way out of each conditional jump decides.
    decided: FxHashMap<(u64, bool), Way>,
    /// One for each instruction, unless it does nothing that matters.
    reads: Vec<Option<Read>>,
    draft: Draft,
}

impl<'a> Walk<'a> {
    fn new(
        drafter: &'a Drafter,
        code: &'a Code,
        reader: &Reader,
        ways: &'a [Way],
        tables: &'a [JumpTable],
    ) -> Self {
        let mut decided = FxHashMap::default();
        for branch in &code.branches {
            let way = |outcome| Way::Outcome(branch.address, outcome);
            decided.extend(
                branch
                    .routes()
                    .map(|it| ((it.jump.0, it.taken), way(it.outcome))),
            );
        }
        let read = |(index, instruction): (usize, &Instruction)| {
            let is_upkeep = reader.frame.is_some_and(|it| it.is_upkeep(index));
            let matters = !is_upkeep && instruction.mnemonic() != Mnemonic::Nop;
            let unnumbered = || places::without_line(drafter.binary, code, index);
            matters.then(|| {
                reader.read(
                    &unnumbered().unwrap_or(*instruction),
                    &code.instructions[index + 1..],
                )
            })
        };
        Self {
            drafter,
            code,
            ways,
            tables,
            numbers: ways.iter().copied().zip(0..).collect(),
            decided,
            reads: code.instructions.iter().enumerate().map(read).collect(),
            draft: Draft::default(),
        }
    }

    fn run(mut self, entry: FileAddress) -> Option<Draft> {
        let branches = &self.code.branches;
        for way in self.ways {
            let start = match *way {
                Way::Entry => Some(entry),
                Way::Outcome(at, outcome) => {
                    Some(branches[branches.partition_point(|it| it.address < at)].targets[outcome])
                }
                Way::Arrival(at) => Some(at),
                Way::Value(..) => None,
            };
            let (first, mut stretch) = (self.draft.routine.edges.len(), Stretch::default());
            start.map_or(Some(()), |start| self.follow(start, &mut stretch))?;
            let Draft {
                routine,
                references,
                ..
            } = &mut self.draft;
            routine.edges[first..].sort_unstable();
            stretch.ends =
                [routine.edges.len(), routine.slots.len(), references.len()].map(|it| it as u32);
            routine.stretches.push(stretch);
        }
        self.draft.tables = self.tables.iter().map(|it| it.extent.clone()).collect();
        Some(self.draft)
    }

    /// `None` if it is a loop without a branch.
    fn follow(&mut self, mut at: FileAddress, stretch: &mut Stretch) -> Option<()> {
        let mut label = Label::FIRST;
        for _ in 0..=self.code.instructions.len() {
            let Some(index) = self.code.index_of(at) else {
                self.jump_out(at, stretch);
                return Some(());
            };
            let instruction = &self.code.instructions[index];
            let target = Code::direct_target(instruction);
            if self.numbers.contains_key(&Way::Value(at, 0)) {
                (0..2).for_each(|way| self.edge(label + way, Way::Value(at, way)));
                (label, stretch.digest) = (label + 2, stretch.digest.and_bytes("value"));
            }
            at = FileAddress(instruction.next_ip());
            match (instruction.flow_control(), target) {
                (FlowControl::UnconditionalBranch, Some(target)) => at = target,
                (FlowControl::ConditionalBranch, Some(target)) => {
                    let (test, is_negated) = test_of(instruction);
                    stretch.digest = stretch.digest.and(test);
                    let mut undecided = None;
                    for (taken, to) in [(true, target), (false, at)] {
                        let side = u32::from(taken != is_negated);
                        match self.decided.get(&(instruction.ip(), taken)) {
                            Some(&way) => self.edge(label + side, way),
                            None => undecided = Some((side, to)),
                        }
                    }
                    let Some((side, to)) = undecided else {
                        return Some(());
                    };
                    (at, label, stretch.digest) = (to, label + 2, stretch.digest.and(side));
                }
                _ => {
                    self.add(index, stretch);
                    if instruction.is_call_near() || instruction.is_call_near_indirect() {
                        self.call(instruction, stretch);
                        return Some(());
                    } else if !Code::falls_through(instruction) {
                        self.dispatch(instruction);
                        return Some(());
                    }
                }
            }
        }
        None
    }

    fn add(&mut self, index: usize, stretch: &mut Stretch) {
        if let Some(read) = &self.reads[index] {
            stretch.digest = stretch.digest.and(read.digest);
            self.draft
                .references
                .extend(read.references.iter().flatten());
            self.draft.routine.slots.extend(read.slot);
        }
    }

    fn jump_out(&mut self, to: FileAddress, stretch: &mut Stretch) {
        stretch.digest = stretch.digest.and_bytes("jump");
        let (address, how) = (to.0, How::Jump);
        self.draft.references.push(Reference { address, how });
    }

    fn call(&mut self, call: &Instruction, stretch: &mut Stretch) {
        if let Some(target) = Code::direct_target(call) {
            self.jump_out(target, stretch);
        }
        self.edge(Label::RETURN.0, Way::Arrival(FileAddress(call.next_ip())));
        let handling = self.drafter.handlers.at(call);
        if let Some(pad) = handling.and_then(|it| it.pad) {
            self.edge(Label::LANDING_PAD.0, Way::Arrival(pad));
        }
        self.draft.handlings.extend(handling.cloned());
        stretch.unwinding = Some(handling.map_or(0, |_| self.draft.handlings.len() as u32));
    }

    /// An outcome of a table goes by the indices that lead to it.
    fn dispatch(&mut self, jump: &Instruction) {
        let Some(table) = self.tables.iter().find(|it| it.jump.0 == jump.ip()) else {
            return;
        };
        let targets = table.targets();
        let mut labels = vec![Digest::default(); targets.len()];
        for (index, entry) in (0u32..).zip(&table.entries) {
            if let Some(outcome) = entry.and_then(|it| targets.binary_search(&it).ok()) {
                labels[outcome] = labels[outcome].and(index);
            }
        }
        for (outcome, label) in labels.into_iter().enumerate() {
            self.edge(label.short() | 1 << 31, Way::Outcome(table.jump, outcome));
        }
    }

    fn edge(&mut self, label: u32, to: Way) {
        let edge = self
            .numbers
            .get(&to)
            .map(|&stretch| (Label(label), stretch));
        self.draft.routine.edges.extend(edge);
    }
}

/// The same for a jump and its negation, and which of the two it is.
fn test_of(jump: &Instruction) -> (u32, bool) {
    let own = jump.code().as_near_branch();
    let negation = Some(own.negate_condition_code()).filter(|_| own.is_jcc_near());
    match negation.filter(|it| (*it as u32) < own as u32) {
        Some(negation) => (negation as u32, true),
        None => (own as u32, false),
    }
}

//! Walks one function, block by block, and notes its reads, its writes and which reads decide a branch.

use iced_x86::{
    FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register,
};
use pathlode_binary::address::FileAddress;
use pathlode_binary::{BranchKind, FunctionId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::state::{FLAGS, Sources, State};
use super::value::{Base, Value};
use super::{Body, Call, DeclarationId, Length, ReadId, Site, Span, Survey};
use crate::model::{BlockId, Model};

pub(super) struct Scan<'s, 'a> {
    pub survey: &'s mut Survey<'a>,
    pub model: &'a Model,
    pub function: FunctionId,
    pub block: BlockId,
    pub state: State,
    pub unknowns: u64,
    pub calls: Vec<Call>,
    /// The bytes of parameters that have been stored to, each as an offset in its parameter.
    pub stored: FxHashSet<(DeclarationId, i64)>,
    /// Set between the `jp` of a floating-point test and its second jump, where gcc reads the
    /// operands once more.
    pub is_repeating: bool,
}

/// Adds the accesses of `function` to the survey.
pub(super) fn scan(survey: &mut Survey<'_>, function: FunctionId) {
    let model = survey.model;
    let writes = survey.found.writes.len();
    let mut scan = Scan {
        survey,
        model,
        function,
        block: model.entry_block(function),
        state: State::on_entry(),
        unknowns: 0,
        calls: Vec::new(),
        stored: FxHashSet::default(),
        is_repeating: false,
    };
    scan.name_arguments();
    let frame = scan.walk();
    let calls = scan.calls;
    let declared = model.binary().function(function);
    let body = Body {
        writes: writes..survey.found.writes.len(),
        calls,
        frame,
        first_line: (survey.catalogue.first_line(declared.address.0))
            .unwrap_or(declared.location.line),
    };
    survey.found.bodies.insert(function, body);
}

/// The blocks of a function, each after its predecessors except along a loop's way back.
fn reverse_postorder(model: &Model, function: FunctionId) -> Vec<BlockId> {
    let mut seen = FxHashSet::default();
    let mut order = Vec::new();
    for start in std::iter::once(model.entry_block(function)).chain(model.blocks_of(function)) {
        let first = order.len();
        let mut path = Vec::from_iter(seen.insert(start).then_some((start, 0)));
        while let Some((block, next)) = path.pop() {
            let Some(edge) = model.block(block).successors.get(next) else {
                order.push(block);
                continue;
            };
            path.push((block, next + 1));
            path.extend(seen.insert(edge.to).then_some((edge.to, 0)));
        }
        order[first..].reverse();
    }
    order
}

impl Scan<'_, '_> {
    /// Returns where the locals lie.
    fn walk(&mut self) -> std::ops::Range<i64> {
        let (model, entry) = (self.model, self.block);
        let mut factory = InstructionInfoFactory::new();
        let assigned = self.assignments(&mut factory);
        let mut ends: FxHashMap<BlockId, State> = FxHashMap::default();
        let mut frame = 0..0;
        for block in reverse_postorder(model, self.function) {
            if block != entry {
                self.state = self.state_before(block, &ends, &ends[&entry], &assigned);
            }
            (self.block, self.is_repeating) = (block, false);
            for instruction in model.instructions(block) {
                self.step(instruction, factory.info(instruction));
                if block == entry && instruction.flow_control() == FlowControl::Next {
                    frame = self.frame_extent().unwrap_or(frame);
                }
            }
            self.note_early_result();
            ends.insert(block, self.state.clone());
        }
        self.define_stack_parameters(&ends[&entry]);
        frame
    }

    /// How many instructions of the function assign each register, not counting `pop`.
    fn assignments(&self, factory: &mut InstructionInfoFactory) -> FxHashMap<Register, u32> {
        let mut counts = FxHashMap::default();
        for instruction in &self.model.code(self.function).instructions {
            let used = factory.info(instruction).used_registers().iter();
            for used in
                used.filter(|used| writes(used.access()) && instruction.mnemonic() != Mnemonic::Pop)
            {
                *counts.entry(used.register().full_register()).or_default() += 1;
            }
        }
        counts
    }

    fn state_before(
        &mut self,
        block: BlockId,
        ends: &FxHashMap<BlockId, State>,
        after_entry: &State,
        assigned: &FxHashMap<Register, u32>,
    ) -> State {
        let predecessors = &self.model.block(block).predecessors;
        let mut known = predecessors.iter().filter_map(|block| ends.get(block));
        let mut state = known.next().unwrap_or(after_entry).clone();
        for other in known {
            state.meet(other, |own, other| self.either(own, other));
        }
        if predecessors.len() != 1 {
            state.forget_sources();
        }
        if predecessors.is_empty() || predecessors.iter().any(|block| !ends.contains_key(block)) {
            state.forget_scratch_registers();
            state.retain(|register, value| match register {
                Some(Register::RSP) => true,
                Some(Register::RBP) if value.base == Base::Stack => true,
                Some(register) => assigned.get(&register) == Some(&1),
                None => value.is_address(),
            });
        }
        state
    }

    pub(super) fn site(&self, instruction: &Instruction, span: Span) -> Site {
        let address = FileAddress(instruction.ip());
        Site {
            instruction: address,
            function: self.function,
            block: self.block,
            location: self
                .model
                .binary()
                .location(address)
                .filter(|at| at.line != 0),
            span,
        }
    }

    fn step(&mut self, instruction: &Instruction, info: &InstructionInfo) {
        let mut sources = self.sources_of(instruction, info);
        let operand =
            (0..instruction.op_count()).find(|&index| instruction.op_kind(index) == OpKind::Memory);
        let is_thread_local = matches!(instruction.segment_prefix(), Register::FS | Register::GS);
        let access = operand
            .filter(|_| !is_thread_local)
            .map_or(OpAccess::None, |index| info.op_access(index));
        let size = instruction.memory_size().size() as u64;
        let span = Span {
            pointer: None,
            offset: 0,
            length: Length::Fixed(size),
        };
        let address = (reads(access) || writes(access))
            .then(|| self.address(instruction))
            .flatten();
        let loaded = address
            .filter(|_| reads(access))
            .and_then(|address| self.load(instruction, address, span, &mut sources));
        let result = self.result(instruction, loaded);
        if let Some(result) =
            result.filter(|_| !matches!(instruction.op0_register(), Register::RSP | Register::RBP))
        {
            self.note_address(result);
        }
        if writes(access) && size > 0 {
            self.store(instruction, address, span, result, &sources);
        }
        if instruction.is_string_instruction() {
            self.string_operation(instruction);
        }
        self.decide(instruction, &sources);
        if !self.transfer(instruction, loaded) {
            self.assign(instruction, info, result, &sources);
        }
    }

    /// The reads that the instruction's registers and flags come from.
    fn sources_of(&self, instruction: &Instruction, info: &InstructionInfo) -> Sources {
        // These keep the upper part of their target, which no compiler looks at.
        let merges = matches!(
            instruction.mnemonic(),
            Mnemonic::Cvtsi2sd | Mnemonic::Cvtsi2ss | Mnemonic::Cvtss2sd | Mnemonic::Cvtsd2ss
        ) && instruction.op0_register() != instruction.op1_register();
        let used = info
            .used_registers()
            .iter()
            .filter(|used| reads(used.access()));
        let registers = used
            .map(|used| used.register())
            .filter(|register| {
                !(merges && register.full_register() == instruction.op0_register().full_register())
            })
            .chain((instruction.rflags_read() != 0).then_some(FLAGS));
        let mut sources: Sources = registers
            .flat_map(|register| self.state.sources(register))
            .copied()
            .collect();
        sources.sort_unstable();
        sources.dedup();
        sources
    }

    /// Makes p-uses of the reads that a jump depends on.
    fn decide(&mut self, instruction: &Instruction, sources: &[ReadId]) {
        if !matches!(
            instruction.flow_control(),
            FlowControl::ConditionalBranch | FlowControl::IndirectBranch
        ) {
            return;
        }
        let last = self
            .model
            .instructions(self.block)
            .last()
            .unwrap_or(instruction);
        let Some(branch) = self.model.branch_at(FileAddress(last.ip())) else {
            return;
        };
        self.is_repeating = self.model.branch(branch).kind == BranchKind::Conditional;
        for read in sources {
            let branches = &mut self.survey.found.reads[read.index()].branches;
            if !branches.contains(&branch) {
                branches.push(branch);
            }
        }
    }

    fn assign(
        &mut self,
        instruction: &Instruction,
        info: &InstructionInfo,
        result: Option<Value>,
        sources: &[ReadId],
    ) {
        let (stack, accumulator) = (self.state.get(Register::RSP), self.state.get(Register::RAX));
        for used in info
            .used_registers()
            .iter()
            .filter(|used| writes(used.access()))
        {
            self.state.set(used.register(), None);
            self.state.set_sources(used.register(), sources);
        }
        if instruction.rflags_modified() != 0 {
            self.state.set_sources(FLAGS, sources);
        }
        if instruction.op0_kind() == OpKind::Register && result.is_some() {
            self.state.set(instruction.op0_register(), result);
        }
        let pushed = i64::from(instruction.stack_pointer_increment());
        match instruction.mnemonic() {
            Mnemonic::Cdqe => self.state.set(Register::RAX, accumulator),
            Mnemonic::Push | Mnemonic::Pop => {
                self.state.set(
                    Register::RSP,
                    stack.and_then(|stack| stack.plus(Value::constant(pushed))),
                );
            }
            Mnemonic::Fld | Mnemonic::Fild => {
                let stacked = [self.state.sources(Register::ST0), sources].concat();
                self.state.set_sources(Register::ST0, &stacked);
            }
            Mnemonic::Fstp | Mnemonic::Fistp => self.state.set_sources(Register::ST0, &[]),
            _ => {}
        }
    }
}

fn reads(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Read | CondRead | ReadWrite | ReadCondWrite)
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

//! The probes that report each read and write to `harness/shadow.c`.

use iced_x86::code_asm::*;
use iced_x86::{Code, Instruction, InstructionInfoFactory, MemoryOperand, OpAccess, Register};
use pathlode_binary::Branch;
use pathlode_tracer::rewrite::{Arrival, Emitter, Label, Probes, Site, flags_are_live};
use rustc_hash::FxHashMap;

use super::Shadow;
use crate::dataflow::access::{Length, Origin, ReadId, Span, WriteId};
use crate::instrument::harness::Injected;
use crate::instrument::{enter, leave};
use crate::model::{BranchId, Model};

const OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shadow.o"));
/// A probe pushes two registers more than the others do.
const SAVED: i64 = crate::instrument::SAVED + 2 * 8;

/// The functions of `harness/shadow.c`.
const ROUTINES: [&str; 13] = [
    "compute_with",
    "decide_with",
    "decided",
    "define",
    "hold",
    "hold_content",
    "define_items",
    "define_text",
    "define_if_changed",
    "begin_path",
    "extend_path",
    "suspend_path",
    "resume_path",
];

/// One of the first two arguments of a routine.
#[derive(Clone, Copy)]
enum Argument {
    Unused,
    Number(i64),
    /// An address as the subject's registers give it.
    Address(MemoryOperand),
}

impl Argument {
    fn register(register: Register, scale: u8) -> Self {
        Self::Address(MemoryOperand::with_index_scale_displ_size(
            register,
            scale.into(),
            0,
            8,
        ))
    }

    fn start(instruction: &Instruction, span: Span) -> Self {
        let (base, index, scale, displacement) = match span.pointer {
            Some(pointer) => (pointer, Register::None, 1, 0),
            None => (
                instruction.memory_base(),
                instruction.memory_index(),
                instruction.memory_index_scale(),
                instruction.memory_displacement64() as i64,
            ),
        };
        let displacement =
            displacement + span.offset + if base == Register::RSP { SAVED } else { 0 };
        let size = if base == Register::None { 8 } else { 1 };
        Self::Address(MemoryOperand::with_base_index_scale_displ_size(
            base,
            index,
            scale,
            displacement,
            size,
        ))
    }

    /// The length, or for one that the call decides, what is known before it.
    fn length(span: Span) -> Self {
        match span.length {
            Length::Fixed(bytes) | Length::IfChanged(bytes) => Self::Number(bytes as i64),
            Length::Counted(register, size) => Self::register(register, size),
            Length::ReturnedItems(register) | Length::Text(Some(register)) => {
                Self::register(register, 1)
            }
            Length::Returned => Self::Number(1),
            Length::Text(None) | Length::Line => Self::Number(i64::MAX),
        }
    }

    fn load(self, out: &mut Emitter, register: Register) {
        out.instruction(match self {
            Self::Unused => return,
            Self::Number(number) if u32::try_from(number).is_ok() => Instruction::with2(
                Code::Mov_r32_imm32,
                register.full_register32(),
                number as u32,
            ),
            Self::Number(number) => Instruction::with2(Code::Mov_r64_imm64, register, number),
            Self::Address(address) => Instruction::with2(Code::Lea_r64_m, register, address),
        });
    }
}

/// Adds the data-flow probes to a model's functions.
pub(crate) struct FlowProbes<'a> {
    model: &'a Model,
    shadow: &'a Shadow,
    reads: FxHashMap<u64, Vec<ReadId>>,
    writes: FxHashMap<u64, Vec<WriteId>>,
    deciding: FxHashMap<BranchId, Vec<ReadId>>,
    routines: FxHashMap<&'static str, Label>,
}

impl<'a> FlowProbes<'a> {
    pub(crate) fn new(model: &'a Model, shadow: &'a Shadow) -> Self {
        let mut probes = Self {
            model,
            shadow,
            reads: FxHashMap::default(),
            writes: FxHashMap::default(),
            deciding: FxHashMap::default(),
            routines: FxHashMap::default(),
        };
        for (read, id) in shadow.accesses.reads.iter().zip((0..).map(ReadId)) {
            probes
                .reads
                .entry(read.site.instruction.0)
                .or_default()
                .push(id);
            for &branch in &read.branches {
                probes.deciding.entry(branch).or_default().push(id);
            }
        }
        for (write, id) in shadow.accesses.writes.iter().zip((0..).map(WriteId)) {
            probes
                .writes
                .entry(write.site.instruction.0)
                .or_default()
                .push(id);
        }
        probes
    }

    /// Calls `routine(first, second, number, the stack pointer)`.
    fn call(
        &self,
        out: &mut Emitter,
        site: Site,
        routine: &str,
        [first, second]: [Argument; 2],
        number: u32,
    ) {
        let keeps_flags = flags_are_live(site.code, site.next);
        enter(out, keeps_flags, &[rdi, rsi, rdx]);
        if let Argument::Address(_) = second {
            // Each of the two may be computed from the register that the other goes in.
            second.load(out, Register::RDX);
            out.assemble(|a| a.xchg(qword_ptr(rsp), rdx));
            first.load(out, Register::RDI);
            out.assemble(|a| {
                a.mov(rsi, qword_ptr(rsp))?;
                a.mov(qword_ptr(rsp), rdx)
            });
        } else {
            first.load(out, Register::RDI);
            second.load(out, Register::RSI);
        }
        out.assemble(|a| a.mov(edx, number));
        out.jump(Code::Call_rel32_64, self.routines[routine]);
        leave(out, keeps_flags, &[rdi, rsi, rdx]);
    }

    /// The writes that `instruction` makes, each with its span and its number in the shadow.
    fn writes_of(
        &self,
        instruction: &Instruction,
        on_entry: bool,
    ) -> impl Iterator<Item = (Span, u32)> {
        let ids = self.writes.get(&instruction.ip()).into_iter().flatten();
        ids.filter_map(move |&id| {
            let write = self.shadow.accesses.write(id);
            (on_entry == (write.origin == Origin::StackParameter))
                .then_some((write.site.span, id.0 + 1))
        })
    }

    fn define(&self, out: &mut Emitter, site: Site, instruction: &Instruction) {
        for (span, number) in self.writes_of(instruction, false) {
            let result = Argument::register(Register::RAX, 1);
            let (routine, first) = match span.length {
                _ if !must_hold(instruction, span) => {
                    let bytes = [Argument::start(instruction, span), Argument::length(span)];
                    self.call(out, site, "define", bytes, number);
                    continue;
                }
                Length::Fixed(_) | Length::Counted(..) => ("define_items", Argument::Number(1)),
                Length::Returned | Length::ReturnedItems(_) => ("define_items", result),
                Length::Text(_) => ("define_text", Argument::Number(1)),
                Length::Line => ("define_text", result),
                Length::IfChanged(_) => ("define_if_changed", Argument::Unused),
            };
            self.call(out, site, routine, [first, Argument::Unused], number);
        }
    }

    fn follow_path(&self, out: &mut Emitter, site: Site, routine: &str, argument: Argument) {
        if self.shadow.paths.is_some() {
            self.call(out, site, routine, [argument, Argument::Unused], 0);
        }
    }
}

/// Whether the registers after `instruction` no longer say where it wrote.
fn must_hold(instruction: &Instruction, span: Span) -> bool {
    let addressing = [instruction.memory_base(), instruction.memory_index()];
    let mut factory = InstructionInfoFactory::new();
    let mut used = factory.info(instruction).used_registers().iter();
    span.pointer.is_some()
        || used.any(|used| {
            used.access() != OpAccess::Read && addressing.contains(&used.register().full_register())
        })
}

impl Probes for FlowProbes<'_> {
    fn shared(&mut self, out: &mut Emitter) {
        let blob = Injected::new(OBJECT);
        let mut starts = ROUTINES.map(|name| (blob.offsets[name] as usize, name));
        starts.sort_unstable();
        let mut written = 0;
        let bodies = starts.map(|(start, name)| {
            out.bytes(&blob.code[std::mem::replace(&mut written, start)..start]);
            (name, out.here())
        });
        out.bytes(&blob.code[written..]);
        let scratch = [rax, rcx, r8, r9, r10, r11];
        for (name, body) in bodies {
            self.routines.insert(name, out.here());
            out.assemble(|a| {
                scratch
                    .into_iter()
                    .try_for_each(|register| a.push(register))?;
                a.mov(rcx, rsp)
            });
            out.jump(Code::Call_rel32_64, body);
            out.assemble(|a| {
                scratch
                    .into_iter()
                    .rev()
                    .try_for_each(|register| a.pop(register))?;
                a.ret()
            });
        }
    }

    fn entry(&mut self, out: &mut Emitter, site: Site) {
        self.follow_path(out, site, "begin_path", Argument::Unused);
        let first = &self
            .model
            .instructions(self.model.entry_block(site.function))[0];
        // The locals hold what an earlier call left there, which is no definition of theirs.
        let frame = &self.shadow.accesses.bodies[&site.function].frame;
        let length = Length::Fixed((frame.end - frame.start) as u64);
        let locals = Span {
            pointer: Some(Register::RSP),
            offset: frame.start,
            length,
        };
        let locals = (!frame.is_empty()).then_some((locals, 0));
        for (span, number) in locals.into_iter().chain(self.writes_of(first, true)) {
            let bytes = [Argument::start(first, span), Argument::length(span)];
            self.call(out, site, "define", bytes, number);
        }
    }

    fn before(&mut self, out: &mut Emitter, site: Site, instruction: &Instruction) {
        let bytes = |span| [Argument::start(instruction, span), Argument::length(span)];
        for &id in self.reads.get(&instruction.ip()).into_iter().flatten() {
            let read = self.shadow.accesses.read(id);
            let routine = if read.branches.is_empty() {
                "compute_with"
            } else {
                "decide_with"
            };
            self.call(out, site, routine, bytes(read.site.span), id.0);
        }
        for (span, number) in self
            .writes_of(instruction, false)
            .filter(|&(span, _)| must_hold(instruction, span))
        {
            let routine = if matches!(span.length, Length::IfChanged(_)) {
                "hold_content"
            } else {
                "hold"
            };
            self.call(out, site, routine, bytes(span), number);
        }
        if instruction.is_call_near() || instruction.is_call_near_indirect() {
            self.follow_path(out, site, "suspend_path", Argument::Unused);
        }
    }

    fn after(&mut self, out: &mut Emitter, site: Site, instruction: &Instruction) {
        self.define(out, site, instruction);
    }

    fn outcome(&mut self, out: &mut Emitter, site: Site, branch: &Branch, outcome: usize) {
        let Some(id) = self.model.branch_at(branch.address) else {
            return;
        };
        let Some(outcome) = self.model.branch(id).outcomes().nth(outcome) else {
            return;
        };
        let outcome = Argument::Number(i64::from(outcome.0) + 1);
        for read in self.deciding.get(&id).into_iter().flatten() {
            self.call(out, site, "decided", [outcome, Argument::Unused], read.0);
        }
        self.follow_path(out, site, "extend_path", outcome);
    }

    fn arrival(&mut self, out: &mut Emitter, site: Site, arrival: Arrival) {
        if let Arrival::Return(call) = arrival {
            self.follow_path(out, site, "resume_path", Argument::Unused);
            self.define(out, site, call);
        }
    }
}

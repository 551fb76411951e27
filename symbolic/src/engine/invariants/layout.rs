//! What the analysis needs to know of a function beforehand: its frame, and what is live where.

use std::ops::Range;
use std::rc::Rc;

use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use pathlode_binary::dwarf::{Declaration, FrameBase, Home, Types, unoptimised_locals};
use pathlode_binary::{Binary, Code};

use super::regions::overlap;
use super::value::REGISTERS;
use crate::routine::Routine;
use crate::x86::{ARGUMENTS, RAX, RBP, RDX, RSP, SCRATCH};

/// The register in which a nested function gets its parent's frame.
const STATIC_CHAIN: usize = 10;
/// How many instructions may lie between the read of a table and the jump, or a join and `ret`.
const STRETCH: usize = 10;
/// The bytes of a frame below this many are taken to be always live.
const FRAME_BYTES: i64 = 384;

/// A bit for each general register, each vector register, and each byte from the frame's top down.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Live([u64; 7]);

impl Live {
    fn add(&mut self, bit: usize) {
        self.0[bit / 64] |= 1 << (bit % 64);
    }

    fn has(&self, bit: usize) -> bool {
        self.0[bit / 64] >> (bit % 64) & 1 == 1
    }

    fn byte(offset: i64) -> Option<usize> {
        (-FRAME_BYTES..0)
            .contains(&offset)
            .then(|| (63 - offset) as usize)
    }

    pub(super) fn has_register(&self, number: usize) -> bool {
        number == RSP || self.has(number)
    }

    pub(super) fn has_any(&self, mut bytes: Range<i64>) -> bool {
        bytes.any(|offset| Live::byte(offset).is_none_or(|bit| self.has(bit)))
    }
}

pub(super) struct Layout {
    pub routine: Rc<Routine>,
    /// Before each instruction. Of the frame, it is only right for slots that are private.
    pub live: Vec<Live>,
    /// Where the stack arguments that it names end, from the stack pointer on entry.
    pub arguments_end: i64,
    /// Whether it may use its stack arguments, or pass them on.
    pub has_arguments: bool,
    pub types: Types,
    /// The variables of unoptimised code, with their bytes.
    pub locals: Vec<(Range<i64>, Declaration)>,
    pub is_unoptimised: bool,
}

impl Layout {
    pub(super) fn new(binary: &Binary, routine: Rc<Routine>) -> Layout {
        let declared = unoptimised_locals(binary, binary.function(routine.id));
        let frames = frames(&routine);
        let is_unoptimised = declared.is_some() && frames.iter().any(|it| it[1] == Some(-8));
        let (types, locals) = declared.filter(|_| is_unoptimised).unwrap_or_default();
        let placed = |local: Declaration| {
            let start = match local.home {
                Home::Frame(FrameBase::CallFrame, offset) => offset.checked_add(8)?,
                Home::Frame(FrameBase::Register(gimli::X86_64::RBP), offset) => {
                    offset.checked_sub(8)?
                }
                _ => return None,
            };
            Some((
                start..start.checked_add(types.size(local.ty) as i64)?,
                local,
            ))
        };
        let instructions = &routine.code.instructions;
        let operands = instructions.iter().zip(&frames);
        let named = operands.filter_map(|(instruction, frame)| operand(instruction, *frame));
        let arguments_end = named.map(|bytes| bytes.end).max().unwrap_or(0).max(8);
        let has_tail_call = (0..instructions.len()).any(|index| is_tail_call(&routine, index));
        Layout {
            live: liveness(&routine, &frames, is_unoptimised),
            arguments_end,
            has_arguments: arguments_end > 8 || has_tail_call,
            locals: locals.into_iter().filter_map(placed).collect(),
            types,
            is_unoptimised,
            routine,
        }
    }

    /// The variable that an address stands for when `lea` computes it. gcc always starts from the
    /// variable itself. clang may have added an offset, so it could be the end of the one before.
    pub(super) fn variable_at(&self, offset: i64) -> Option<Range<i64>> {
        let all = || self.locals.iter().map(|local| &local.0);
        let (bytes, local) = self.locals.iter().find(|local| local.0.start == offset)?;
        let is_plain = matches!(local.home, Home::Frame(FrameBase::CallFrame, _))
            || all().all(|other| other.end != offset);
        let is_alone = all().filter(|other| overlap(other, bytes)).count() == 1;
        (is_plain && is_alone).then(|| bytes.clone())
    }

    /// Whether a callee may find these bytes of the frame among its arguments.
    pub(super) fn may_be_argument(&self, bytes: &Range<i64>) -> bool {
        bytes.start >= 0 || !self.locals.iter().any(|local| overlap(&local.0, bytes))
    }

    /// How the straight code from `index` on ends, if it does so soon.
    pub(super) fn next_turn(&self, index: usize) -> Option<FlowControl> {
        let code = &self.routine.code;
        let straight = std::iter::successors(Some(index), |&index| code.following(index));
        let flows = straight.map(|index| code.instructions[index].flow_control());
        flows.take(STRETCH).find(|&flow| flow != FlowControl::Next)
    }
}

/// The vector registers are numbered after the general ones.
pub(super) fn number_of(register: Register) -> Option<usize> {
    match register.is_gpr() {
        true => Some(register.full_register().number()),
        false => register
            .is_vector_register()
            .then(|| REGISTERS + register.number()),
    }
}

/// The registers in which a callee may look for something.
pub(super) fn argument_registers() -> impl Iterator<Item = usize> {
    let vectors = REGISTERS..REGISTERS + 8;
    ARGUMENTS
        .into_iter()
        .chain([RAX, STATIC_CHAIN])
        .chain(vectors)
}

pub(super) fn is_result(register: usize) -> bool {
    [RAX, RDX, REGISTERS, REGISTERS + 1].contains(&register)
}

pub(super) fn is_scratch(register: usize) -> bool {
    register >= REGISTERS || SCRATCH.contains(&register)
}

pub(super) fn is_call(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Call
}

fn is_tail_call(routine: &Routine, index: usize) -> bool {
    let instruction = &routine.code.instructions[index];
    let leaves = match Code::direct_target(instruction) {
        Some(target) => routine.code.index_of(target).is_none(),
        None => {
            instruction.flow_control() == FlowControl::IndirectBranch
                && routine.notes[index].table.is_empty()
        }
    };
    leaves && !is_call(instruction)
}

/// The offsets of `rsp` and `rbp` from the stack pointer on entry, where they are evident.
type Frame = [Option<i64>; 2];

fn frames(routine: &Routine) -> Vec<Frame> {
    let mut frames = vec![None; routine.notes.len()];
    let mut pending = vec![(routine.entry, [Some(0), None])];
    while let Some((index, frame)) = pending.pop() {
        if frames[index].is_some() {
            continue;
        }
        frames[index] = Some(frame);
        let (it, [top, base]) = (&routine.code.instructions[index], frame);
        let amount = it.try_immediate(1).ok().map(|amount| amount as i64);
        let next = match (it.mnemonic(), it.op0_register(), it.op1_register()) {
            (Mnemonic::Mov, Register::RBP, Register::RSP) => [top, top],
            (Mnemonic::Sub, Register::RSP, _) => [top.zip(amount).map(|(a, b)| a - b), base],
            (Mnemonic::Add, Register::RSP, _) => [top.zip(amount).map(|(a, b)| a + b), base],
            (Mnemonic::Call, ..) => frame,
            _ => [
                top.map(|top| top + i64::from(it.stack_pointer_increment())),
                base,
            ],
        };
        pending.extend(routine.notes[index].successors.iter().map(|&to| (to, next)));
    }
    frames.into_iter().map(Option::unwrap_or_default).collect()
}

/// The bytes that the memory operand names, without its index, if it is relative to the frame.
pub(super) fn operand(instruction: &Instruction, [top, base]: Frame) -> Option<Range<i64>> {
    let start = match instruction.memory_base() {
        Register::RSP => top?,
        Register::RBP => base?,
        _ => return None,
    };
    let start = start.checked_add(instruction.memory_displacement64() as i64)?;
    Some(start..start.checked_add(instruction.memory_size().size().max(1) as i64)?)
}

/// What an instruction may read, and what it surely overwrites.
fn effects(routine: &Routine, index: usize, frame: Frame, is_unoptimised: bool) -> [Live; 2] {
    let (instruction, mut factory) = (
        &routine.code.instructions[index],
        InstructionInfoFactory::new(),
    );
    let (info, [mut read, mut written]) = (factory.info(instruction), [Live::default(); 2]);
    for used in info.used_registers() {
        let register = used.register();
        let Some(number) = number_of(register) else {
            continue;
        };
        match used.access() {
            OpAccess::Write if register.size() >= 4 => written.add(number),
            OpAccess::Write => {}
            _ => read.add(number),
        }
    }
    if let Some(bytes) = operand(instruction, frame) {
        let position = instruction
            .op_kinds()
            .position(|kind| kind == OpKind::Memory);
        let is_overwritten = position
            .is_some_and(|it| info.op_access(it as u32) == OpAccess::Write)
            && instruction.memory_index() == Register::None;
        let live = if is_overwritten {
            &mut written
        } else {
            &mut read
        };
        bytes.filter_map(Live::byte).for_each(|bit| live.add(bit));
    }
    if is_call(instruction) || is_tail_call(routine, index) {
        argument_registers().for_each(|number| read.add(number));
        // An optimiser may keep a value in a register that it knows the callee to leave alone.
        let lost = (0..2 * REGISTERS).filter(|&it| is_unoptimised && is_scratch(it));
        lost.for_each(|number| written.add(number));
    }
    if instruction.flow_control() == FlowControl::Return {
        (0..2 * REGISTERS)
            .filter(|&it| is_result(it))
            .for_each(|number| read.add(number));
    }
    if frame[1].is_some() {
        read.add(RBP);
    }
    [read, written]
}

fn liveness(routine: &Routine, frames: &[Frame], is_unoptimised: bool) -> Vec<Live> {
    let effects = Vec::from_iter(
        (frames.iter().enumerate()).map(|(at, &frame)| effects(routine, at, frame, is_unoptimised)),
    );
    let mut order = Vec::from_iter(0..frames.len());
    order.sort_by_key(|&index| std::cmp::Reverse(routine.notes[index].rank));
    let (mut live, mut has_changed) = (vec![Live::default(); frames.len()], true);
    while std::mem::take(&mut has_changed) {
        for &index in &order {
            let [mut now, written] = effects[index];
            for &next in &routine.notes[index].successors {
                for word in 0..now.0.len() {
                    now.0[word] |= live[next].0[word] & !written.0[word];
                }
            }
            has_changed |= std::mem::replace(&mut live[index], now) != now;
        }
    }
    live
}

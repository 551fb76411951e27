//! Follows the values that a function is given through its first, straight run of instructions.

use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use rustc_hash::FxHashMap;

use crate::dwarf::{FrameBase, Spot};

/// The registers in the order of their numbers in DWARF, by figure 3.36 of the ABI.
const NUMBERED: [Register; 16] = {
    use Register::*;
    [
        RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15,
    ]
};
const FIRST_XMM: u16 = 17;
/// A realigned stack is taken to lie this far below the caller's, so that the two cannot meet.
const REALIGNED: i64 = 1 << 40;

/// A place that holds a value: the low bytes of a register, or the stack so far above its pointer
/// before the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    Register(Register),
    Stack(i64),
}

/// What the first instructions of a function do with what its caller has left for it.
pub struct Prologue {
    /// Before each instruction, and after the last.
    states: Vec<(u64, State)>,
}

#[derive(Clone, Default)]
struct State {
    /// For each holder that has been written, where its first byte was on entry, if anywhere.
    written: FxHashMap<Holder, Option<Holder>>,
    /// The registers that point into the stack.
    pointers: FxHashMap<Register, i64>,
}

impl Prologue {
    /// `instructions` begin with the function's first.
    pub fn new(instructions: &[Instruction]) -> Self {
        const LONGEST: usize = 256;
        let mut state = State::default();
        state.pointers.insert(Register::RSP, -8);
        let mut states = Vec::from_iter(
            instructions
                .first()
                .map(|first| (first.ip(), state.clone())),
        );
        let mut factory = InstructionInfoFactory::new();
        let goes_on =
            |it: &&Instruction| matches!(it.flow_control(), FlowControl::Next | FlowControl::Call);
        for instruction in instructions.iter().take_while(goes_on).take(LONGEST) {
            state.step(instruction, &mut factory);
            states.push((instruction.next_ip(), state.clone()));
        }
        Self { states }
    }

    /// Where the caller had put the byte `offset` of `spot`, which is so before the instruction
    /// `from`, or else for the whole function. Nothing if that cannot be told.
    pub fn source(&self, spot: Spot, offset: usize, from: Option<u64>) -> Option<Holder> {
        let holder = |state: &State| match spot {
            Spot::Register(register) => register_of(register)
                .filter(|_| offset == 0)
                .map(Holder::Register),
            Spot::Memory(base, start, _) => {
                let base = match base {
                    FrameBase::CallFrame => 0,
                    FrameBase::Register(register) => {
                        *state.pointers.get(&register_of(register)?)?
                    }
                };
                Some(Holder::Stack(
                    base.wrapping_add(start).wrapping_add(offset as i64),
                ))
            }
        };
        let mut states = self.states.iter();
        if let Some(from) = from {
            let (_, state) = states.find(|(address, _)| *address == from)?;
            return state.source(holder(state)?);
        }
        // An argument's register is its home from the start. Any other home is filled later, and a
        // base means what it does once the frame is set up.
        let settled = states
            .rev()
            .find(|(_, state)| state.pointers.get(&Register::RSP) != Some(&-8));
        match holder(&settled.or(self.states.first())?.1)? {
            Holder::Register(register) if !is_preserved(register) => {
                Some(Holder::Register(register))
            }
            home => {
                let mut filled = self
                    .states
                    .iter()
                    .filter_map(|(_, state)| state.written.get(&home));
                match (filled.next(), home) {
                    (Some(&source), _) => source.filter(
                        |&source| !matches!(source, Holder::Register(it) if is_preserved(it)),
                    ),
                    (None, Holder::Stack(0..)) => Some(home),
                    (None, _) => None,
                }
            }
        }
    }
}

impl State {
    fn source(&self, holder: Holder) -> Option<Holder> {
        match (self.written.get(&holder), holder) {
            (Some(&source), _) => source,
            (None, Holder::Stack(..0)) => None,
            (None, _) => Some(holder),
        }
    }

    fn operand(&self, instruction: &Instruction, index: u32) -> Option<Holder> {
        use Register::{AH, BH, CH, DH};
        match (instruction.op_kind(index), instruction.op_register(index)) {
            (OpKind::Register, AH | BH | CH | DH) => None,
            (OpKind::Register, register) => Some(Holder::Register(whole(register))),
            (OpKind::Memory, _) => self.address(instruction).map(Holder::Stack),
            _ => None,
        }
    }

    fn address(&self, instruction: &Instruction) -> Option<i64> {
        let base = self.pointers.get(&instruction.memory_base())?;
        (instruction.memory_index() == Register::None)
            .then(|| base.wrapping_add(instruction.memory_displacement64() as i64))
    }

    fn step(&mut self, instruction: &Instruction, factory: &mut InstructionInfoFactory) {
        use Mnemonic::*;
        let operand =
            |index| (index < instruction.op_count()).then(|| self.operand(instruction, index))?;
        let (to, last) = (
            operand(0),
            operand(instruction.op_count().saturating_sub(1)),
        );
        let (register, immediate) = (
            instruction.op0_register(),
            instruction.try_immediate(1).ok(),
        );
        let own = self.pointers.get(&register).copied();
        let (source, pointer) = match (instruction.mnemonic(), immediate) {
            (Lea, _) => (None, self.address(instruction)),
            (Add, Some(step)) => (None, own.map(|at| at.wrapping_add(step as i64))),
            (Sub, Some(step)) => (None, own.map(|at| at.wrapping_sub(step as i64))),
            // clang masks a `_Bool`, and an old-style `float` arrives as a `double`.
            (And, Some(_)) => (to, own.map(|at| at - REALIGNED)),
            (Mov, None) => (
                last,
                self.pointers.get(&instruction.op1_register()).copied(),
            ),
            (
                Movzx | Movsx | Movsxd | Movd | Movq | Movss | Movsd | Movaps | Movups | Movapd
                | Movupd | Movdqa | Movdqu | Movlps | Movlpd | Cvtsd2ss | Vmovd | Vmovq | Vmovss
                | Vmovsd | Vmovaps | Vmovapd | Vmovlps | Vmovlpd,
                None,
            ) => (last, None),
            _ => (None, None),
        };
        let source = source.and_then(|holder| self.source(holder));
        let top = self.pointers.get(&Register::RSP).copied();
        let info = factory.info(instruction);
        let writes = |access| {
            !matches!(
                access,
                OpAccess::None | OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess
            )
        };
        let changed = info
            .used_registers()
            .iter()
            .filter(|used| writes(used.access()));
        let mut changed = Vec::from_iter(changed.map(|used| whole(used.register())));
        if instruction.flow_control() == FlowControl::Call {
            let vectors = (0..16).map(|number| Register::XMM0 + number);
            changed.extend(
                NUMBERED
                    .into_iter()
                    .chain(vectors)
                    .filter(|&it| !is_preserved(it)),
            );
        }
        for register in changed {
            self.written.insert(Holder::Register(register), None);
            self.pointers.remove(&register);
        }
        if let Some(to) = to.filter(|_| writes(info.op0_access())) {
            self.written.insert(to, source);
            self.pointers.extend(
                pointer
                    .filter(|_| register.is_gpr64())
                    .map(|at| (register, at)),
            );
        }
        if instruction.is_stack_instruction()
            && let Some(top) = top
        {
            let step = if instruction.mnemonic() == Call {
                0
            } else {
                instruction.stack_pointer_increment()
            };
            self.pointers.extend(
                (instruction.mnemonic() != Leave).then_some((Register::RSP, top + i64::from(step))),
            );
        }
    }
}

/// Whether a callee must leave the register as it found it.
fn is_preserved(register: Register) -> bool {
    use Register::*;
    matches!(register, RBX | RBP | RSP | R12 | R13 | R14 | R15)
}

/// The general register that `register` is part of, or the xmm register that is part of it.
fn whole(register: Register) -> Register {
    match register.is_vector_register() {
        true => Register::XMM0 + register.number() as u32,
        false => register.full_register(),
    }
}

fn register_of(gimli::Register(number): gimli::Register) -> Option<Register> {
    match number.checked_sub(FIRST_XMM) {
        Some(vector @ 0..16) => Some(Register::XMM0 + u32::from(vector)),
        _ => NUMBERED.get(usize::from(number)).copied(),
    }
}

//! What each x86-64 instruction does, in terms. Memory and control flow are left to the caller.

mod arithmetic;
mod avx;
mod bmi;
mod flags;
mod integer;
mod operand;
mod rare;
mod shift;
mod sse_across;
mod sse_float;
mod sse_lanes;
mod sse_moves;
#[cfg(test)]
mod tests;
mod wide_float;
mod x87;

use iced_x86::{EncodingKind, Instruction, Mnemonic, Register};

pub(crate) use flags::Flags;
use rare::Rare;

use crate::term::{Term, Terms};

pub(crate) const RAX: usize = 0;
pub(crate) const RCX: usize = 1;
pub(crate) const RDX: usize = 2;
pub(crate) const RSP: usize = 4;
pub(crate) const RBP: usize = 5;
pub(crate) const RSI: usize = 6;
pub(crate) const RDI: usize = 7;
/// Where the System V ABI passes integers, in order.
pub(crate) const ARGUMENTS: [usize; 6] = [RDI, RSI, RDX, RCX, 8, 9];
/// The registers that a call may change.
pub(crate) const SCRATCH: [usize; 9] = [RAX, RCX, RDX, RSI, RDI, 8, 9, 10, 11];

#[derive(Clone, Debug)]
pub(crate) struct Cpu {
    /// By number, as instructions encode them.
    pub registers: [Term; 16],
    /// The low and the high half of each XMM register.
    pub vectors: [[Term; 2]; 16],
    pub flags: Flags,
    pub rare: Rare,
}

impl Cpu {
    /// A processor of which nothing is known.
    pub(crate) fn unknown(terms: &Terms) -> Cpu {
        Cpu {
            registers: std::array::from_fn(|_| terms.variable(64)),
            vectors: std::array::from_fn(|_| [terms.variable(64), terms.variable(64)]),
            flags: Flags::UNKNOWN,
            rare: Rare::default(),
        }
    }
}

/// What lies outside the processor.
pub(crate) trait Bus {
    /// Reads 1, 2, 4 or 8 bytes.
    fn load(&mut self, address: Term, bytes: u8) -> Term;
    fn store(&mut self, address: Term, value: Term);
    /// Execution goes on only if the condition holds.
    fn require(&mut self, condition: Term);
    /// A value that the model does not give.
    fn unknown(&mut self, width: u8) -> Term;
    /// Where an address that an instruction gives relative to itself lies at run time.
    fn relocated(&mut self, address: u64) -> Term;
    fn thread_pointer(&mut self) -> Term;
    /// Whether floats round to nearest, and small ones are not flushed to zero.
    fn has_default_float_mode(&mut self) -> bool {
        true
    }
    /// Whether x87's stack is ours to keep, and not that of a real process.
    fn has_x87(&self) -> bool {
        true
    }
}

/// Where control goes after an instruction. Calls and returns have not yet touched the stack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flow {
    Next,
    /// To the instruction's target if this holds.
    Branch(Term),
    Jump(Term),
    Call(Term),
    Return,
    Trap,
    /// The instruction has no model, and nothing has been changed.
    Unmodelled,
}

/// One instruction as it is being executed.
struct Execution<'a, B> {
    terms: &'a Terms,
    cpu: &'a mut Cpu,
    bus: &'a mut B,
    instruction: &'a Instruction,
    /// For an instruction of AVX that is done as one of SSE, these differ from its own: the
    /// mnemonic, how many operands come between the first and the second, and the half at hand.
    mnemonic: Mnemonic,
    skipped: u32,
    half: u64,
}

impl<'a, B: Bus> Execution<'a, B> {
    fn new(
        terms: &'a Terms,
        cpu: &'a mut Cpu,
        bus: &'a mut B,
        instruction: &'a Instruction,
    ) -> Self {
        Self {
            terms,
            cpu,
            bus,
            instruction,
            mnemonic: instruction.mnemonic(),
            skipped: 0,
            half: 0,
        }
    }

    fn sse(&mut self) -> Option<()> {
        (self.sse_move().or_else(|| self.sse_float()))
            .or_else(|| self.sse_lanes())
            .or_else(|| self.sse_across_halves())
    }
}

pub(crate) fn execute(
    terms: &Terms,
    cpu: &mut Cpu,
    bus: &mut impl Bus,
    instruction: &Instruction,
) -> Flow {
    let mut execution = Execution::new(terms, cpu, bus, instruction);
    let mut has_vectors = false;
    for operand in 0..instruction.op_count() {
        let register = instruction.op_register(operand);
        let is_vector = register.is_xmm() || register.is_ymm();
        has_vectors |= is_vector;
        if !(register == Register::None || register.is_gpr() || is_vector || register.is_st()) {
            return Flow::Unmodelled;
        }
    }
    let done = match instruction.encoding() {
        _ if instruction.segment_prefix() == Register::GS => None,
        EncodingKind::Legacy if has_vectors => execution.sse(),
        EncodingKind::Legacy => match execution.integer() {
            Some(flow) => return flow,
            None => execution.x87().or_else(|| execution.bmi()),
        },
        EncodingKind::VEX if has_vectors || instruction.op_count() == 0 => execution.avx(),
        EncodingKind::VEX => execution.bmi(),
        _ => None,
    };
    done.map_or(Flow::Unmodelled, |()| Flow::Next)
}

/// The address of the instruction's memory operand.
pub(crate) fn address(
    terms: &Terms,
    cpu: &mut Cpu,
    bus: &mut impl Bus,
    instruction: &Instruction,
) -> Term {
    Execution::new(terms, cpu, bus, instruction).address()
}

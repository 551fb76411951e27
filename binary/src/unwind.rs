//! Walks the stack of a stopped thread: by `.eh_frame`, and by frame pointers where that says nothing.

use gimli::{
    CfaRule, EhFrame, EvaluationResult, RegisterRule, UnwindContext, UnwindExpression,
    UnwindSection, Value, X86_64,
};

use crate::Elf;
use crate::address::{FileAddress, ProcessAddress};

/// The general registers by their DWARF numbers, and then the instruction pointer.
pub type Registers = [u64; 17];
pub const FRAME_POINTER: usize = 6;
pub const STACK_POINTER: usize = 7;
pub const INSTRUCTION_POINTER: usize = 16;

/// How many words of the stack are searched for a return address.
const SCANNED_WORDS: usize = 1024;
/// Bounds an expression of damaged call frame information.
const MAX_OPERATIONS: u32 = 256;

/// What the unwinder needs of a process.
pub trait AddressSpace {
    fn word(&self, address: ProcessAddress) -> Option<u64>;
    /// The file that the code at `address` comes from, and where in it.
    fn code(&self, address: ProcessAddress) -> Option<(&Elf, FileAddress)>;
}

/// One call on a stack.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub elf: &'a Elf,
    /// Within the instruction that was running: for a caller, its call.
    pub address: FileAddress,
}

/// Innermost first, and as far as it can be followed. From code of no known file, as after a call
/// through a bad pointer, it starts at the nearest return address on the stack.
pub fn frames(space: &impl AddressSpace, registers: Registers) -> impl Iterator<Item = Frame<'_>> {
    let mut next = match space.code(ProcessAddress(registers[INSTRUCTION_POINTER])) {
        Some(_) => Some((registers, false)),
        None => scan(space, registers).map(|caller| (caller, true)),
    };
    std::iter::from_fn(move || {
        let (registers, is_after_call) = next.take()?;
        let (elf, address) = space.code(ProcessAddress(registers[INSTRUCTION_POINTER]))?;
        // A return address may already belong to the next line, or the next function.
        let address = FileAddress(address.0.wrapping_sub(is_after_call.into()));
        let frame = Frame { elf, address };
        next = caller(space, frame, &registers);
        Some(frame)
    })
}

fn scan(space: &impl AddressSpace, mut registers: Registers) -> Option<Registers> {
    let slots = (registers[STACK_POINTER]..u64::MAX - 8).step_by(8);
    let (slot, word) = slots
        .take(SCANNED_WORDS)
        .filter_map(|slot| Some((slot, space.word(ProcessAddress(slot))?)))
        .find(|&(_, word)| space.code(ProcessAddress(word)).is_some())?;
    (registers[STACK_POINTER], registers[INSTRUCTION_POINTER]) = (slot + 8, word);
    // One that points below is of the frames that were skipped.
    if registers[FRAME_POINTER] <= slot {
        registers[FRAME_POINTER] = 0;
    }
    Some(registers)
}

/// The caller's registers, and whether it made a call, as opposed to being stopped by a signal.
fn caller(space: &impl AddressSpace, frame: Frame, own: &Registers) -> Option<(Registers, bool)> {
    let word = |address| space.word(ProcessAddress(address));
    let mut caller = *own;
    let (table, bases) = frame.elf.eh_frame();
    let Ok(entry) = table.fde_for_address(&bases, frame.address.0, EhFrame::cie_from_offset) else {
        let base = own[FRAME_POINTER].checked_add(16)?;
        (caller[FRAME_POINTER], caller[INSTRUCTION_POINTER]) = (word(base - 16)?, word(base - 8)?);
        caller[STACK_POINTER] = base;
        return Some((caller, true));
    };
    let evaluate = |expression: &UnwindExpression<usize>, base: Option<u64>| {
        let expression = expression.get(&table).ok()?;
        let mut evaluation = expression.evaluation(entry.cie().encoding());
        evaluation.set_max_iterations(MAX_OPERATIONS);
        if let Some(base) = base {
            evaluation.set_initial_value(base);
        }
        let mut step = evaluation.evaluate();
        loop {
            step = match step.ok()? {
                EvaluationResult::RequiresMemory { address, .. } => {
                    evaluation.resume_with_memory(Value::Generic(word(address)?))
                }
                EvaluationResult::RequiresRegister { register, .. } => evaluation
                    .resume_with_register(Value::Generic(*own.get(usize::from(register.0))?)),
                EvaluationResult::Complete => return evaluation.value_result()?.to_u64(!0).ok(),
                _ => return None,
            };
        }
    };
    let mut context = UnwindContext::new();
    let row = entry
        .unwind_info_for_address(&table, &bases, &mut context, frame.address.0)
        .ok()?;
    let base = match row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => own
            .get(usize::from(register.0))?
            .wrapping_add_signed(*offset),
        CfaRule::Expression(expression) => evaluate(expression, None)?,
    };
    caller[STACK_POINTER] = base;
    let mut has_return_address = false;
    for (register, rule) in row.registers() {
        let slot = match rule {
            RegisterRule::Offset(offset) => base.wrapping_add_signed(*offset),
            RegisterRule::Expression(expression) => evaluate(expression, Some(base))?,
            _ => continue,
        };
        if let Some(value) = caller.get_mut(usize::from(register.0)) {
            *value = word(slot)?;
            has_return_address |= *register == X86_64::RA;
        }
    }
    has_return_address.then_some((caller, !entry.is_signal_trampoline()))
}

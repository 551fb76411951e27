//! Reads and writes an instruction's operands.

use iced_x86::{OpKind, Register};

use super::rare::UPPERS;
use super::{Bus, Execution, RSP};
use crate::term::{Term, Terms};

/// The register's number, and the position of its lowest bit there.
fn place(register: Register) -> (usize, u8) {
    let is_high_byte = matches!(
        register,
        Register::AH | Register::CH | Register::DH | Register::BH
    );
    (
        register.full_register().number(),
        if is_high_byte { 8 } else { 0 },
    )
}

/// `whole` with the bits from `low` up replaced by `part`.
pub(super) fn insert(terms: &Terms, whole: Term, low: u8, part: Term) -> Term {
    let top = low + part.width();
    let lower = if low == 0 {
        part
    } else {
        terms.concat(part, terms.extract(whole, 0, low))
    };
    if top == whole.width() {
        lower
    } else {
        terms.concat(terms.extract(whole, top, whole.width() - top), lower)
    }
}

fn split(terms: &Terms, words: &[Term], width: u8) -> Vec<Term> {
    let lanes =
        |&word: &Term| (0..64 / width).map(move |lane| terms.extract(word, lane * width, width));
    words.iter().flat_map(lanes).collect()
}

fn join(terms: &Terms, mut parts: Vec<Term>) -> [Term; 2] {
    parts.resize(128 / usize::from(parts[0].width()), parts[0].like(0));
    while parts.len() > 2 {
        parts = parts
            .chunks(2)
            .map(|pair| terms.concat(pair[1], pair[0]))
            .collect();
    }
    [parts[0], parts[1]]
}

impl<B: Bus> Execution<'_, B> {
    /// Its number in the instruction itself.
    fn actual(&self, operand: u32) -> u32 {
        operand + if operand > 0 { self.skipped } else { 0 }
    }

    pub(super) fn kind(&self, operand: u32) -> OpKind {
        self.instruction.op_kind(self.actual(operand))
    }

    pub(super) fn is_memory(&self, operand: u32) -> bool {
        self.kind(operand) == OpKind::Memory
    }

    /// The width of a general register, or of a memory operand that is no vector.
    pub(super) fn width(&self, operand: u32) -> u8 {
        8 * self.bytes(self.actual(operand)) as u8
    }

    fn bytes(&self, actual: u32) -> usize {
        match self.instruction.op_kind(actual) {
            OpKind::Register => self.instruction.op_register(actual).size(),
            _ => self.instruction.memory_size().size(),
        }
    }

    fn register(&self, register: Register) -> Term {
        let (number, low) = place(register);
        self.terms
            .extract(self.cpu.registers[number], low, 8 * register.size() as u8)
    }

    pub(super) fn low_bits(&self, number: usize, width: u8) -> Term {
        self.terms.extract(self.cpu.registers[number], 0, width)
    }

    /// A write of 32 bits clears the upper half, and a narrower one keeps the rest.
    pub(super) fn set_bits(&mut self, number: usize, low: u8, value: Term) {
        let register = &mut self.cpu.registers[number];
        *register = if value.width() >= 32 {
            self.terms.zext(value, 64)
        } else {
            insert(self.terms, *register, low, value)
        };
    }

    /// The memory operand's address within its segment, computed in at most `width` bits.
    pub(super) fn effective_address(&mut self, width: u8) -> Term {
        let (terms, instruction) = (self.terms, self.instruction);
        let (base, index) = (instruction.memory_base(), instruction.memory_index());
        let is_short =
            base.size() == 4 || index.size() == 4 || instruction.memory_displ_size() == 4;
        let narrow = if is_short { width.min(32) } else { width };
        if instruction.is_ip_rel_memory_operand() {
            return terms.zext(
                terms.resize(
                    self.bus.relocated(instruction.ip_rel_memory_address()),
                    narrow,
                ),
                width,
            );
        }
        let part = |register: Register| match register {
            Register::None => Term::constant(0, narrow),
            _ => self.low_bits(place(register).0, narrow),
        };
        let scaled = terms.mul(
            part(index),
            Term::constant(instruction.memory_index_scale().into(), narrow),
        );
        terms.zext(
            terms.offset(
                terms.add(part(base), scaled),
                instruction.memory_displacement64(),
            ),
            width,
        )
    }

    pub(super) fn address(&mut self) -> Term {
        let address = self.effective_address(64);
        match self.instruction.segment_prefix() {
            Register::FS => self.terms.add(self.bus.thread_pointer(), address),
            _ => address,
        }
    }

    /// An immediate is extended to the width of the first operand.
    pub(super) fn read(&mut self, operand: u32) -> Term {
        match self.kind(operand) {
            OpKind::Register => self.register(self.instruction.op_register(self.actual(operand))),
            OpKind::Memory => {
                let address = self.address();
                self.bus.load(address, self.width(operand) / 8)
            }
            OpKind::NearBranch64 => self.bus.relocated(self.instruction.near_branch64()),
            _ => Term::constant(
                self.instruction.immediate(operand),
                if operand == 0 { 64 } else { self.width(0) },
            ),
        }
    }

    pub(super) fn write(&mut self, operand: u32, value: Term) {
        if self.is_memory(operand) {
            let address = self.address();
            self.bus.store(address, value);
        } else {
            let (number, low) = place(self.instruction.op_register(self.actual(operand)));
            self.set_bits(number, low, value);
        }
    }

    pub(super) fn push(&mut self, value: Term) {
        let top = self
            .terms
            .offset(self.cpu.registers[RSP], 8u64.wrapping_neg());
        self.bus.store(top, value);
        self.cpu.registers[RSP] = top;
    }

    pub(super) fn pop(&mut self) -> Term {
        let top = self.cpu.registers[RSP];
        self.cpu.registers[RSP] = self.terms.offset(top, 8);
        self.bus.load(top, 8)
    }

    pub(super) fn is_vector(&self, operand: u32) -> bool {
        self.instruction
            .op_register(self.actual(operand))
            .is_vector_register()
    }

    /// The half at hand of a vector, or any other operand extended with zeros. The first operand
    /// of an instruction of AVX is read from its second.
    pub(super) fn read_vector(&mut self, operand: u32) -> [Term; 2] {
        let actual = operand + self.skipped;
        self.read_half(actual, self.half.min(self.bytes(actual) as u64 / 32))
    }

    fn read_half(&mut self, actual: u32, half: u64) -> [Term; 2] {
        let (register, bytes) = (self.instruction.op_register(actual), self.bytes(actual));
        let low = match self.instruction.op_kind(actual) {
            _ if register.is_vector_register() && half == 0 => {
                return self.cpu.vectors[register.number()];
            }
            _ if register.is_vector_register() => {
                return self.read_rare(UPPERS + register.number());
            }
            OpKind::Register => self.register(register),
            _ => {
                let address = self.terms.offset(self.address(), 16 * half);
                if bytes >= 16 {
                    return [0, 8]
                        .map(|offset| self.bus.load(self.terms.offset(address, offset), 8));
                }
                self.bus.load(address, bytes as u8)
            }
        };
        [self.terms.zext(low, 64), Term::word(0)]
    }

    /// Writes as many of the low bits as the first operand holds, or its half at hand.
    pub(super) fn write_vector(&mut self, value: [Term; 2]) {
        self.write_half(self.half, value);
    }

    fn write_half(&mut self, half: u64, value: [Term; 2]) {
        let register = self.instruction.op0_register();
        match (register.is_vector_register(), half) {
            (true, 0) => self.cpu.vectors[register.number()] = value,
            (true, _) => self.write_rare(UPPERS + register.number(), value),
            _ if self.bytes(0) >= 16 => {
                let address = self.terms.offset(self.address(), 16 * half);
                self.bus.store(address, value[0]);
                self.bus.store(self.terms.offset(address, 8), value[1]);
            }
            _ => self.write(0, self.terms.extract(value[0], 0, self.width(0))),
        }
    }

    /// What [`Self::read_vector`] gives, cut into lanes of `width` bits, the lowest first.
    pub(super) fn lanes(&mut self, operand: u32, width: u8) -> Vec<Term> {
        split(self.terms, &self.read_vector(operand), width)
    }

    /// The lanes of both halves of one of the instruction's own operands.
    pub(super) fn all_lanes(&mut self, actual: u32, width: u8) -> Vec<Term> {
        let halves = 0..=self.bytes(actual) as u64 / 32;
        let words = Vec::from_iter(halves.flat_map(|half| self.read_half(actual, half)));
        split(self.terms, &words, width)
    }

    /// Fills the first operand's half at hand with lanes, and what they leave of it with zeros.
    pub(super) fn set_lanes(&mut self, lanes: impl IntoIterator<Item = Term>) {
        self.write_vector(join(self.terms, lanes.into_iter().collect()));
    }

    pub(super) fn set_all_lanes(&mut self, lanes: Vec<Term>) {
        for (half, lanes) in (0..).zip(lanes.chunks(128 / usize::from(lanes[0].width()))) {
            self.write_half(half, join(self.terms, lanes.into()));
        }
    }

    pub(super) fn scalar(&mut self, operand: u32, width: u8) -> Term {
        let [low, _] = self.read_vector(operand);
        self.terms.extract(low, 0, width)
    }

    /// Replaces the lowest lane of the first operand, which is a register.
    pub(super) fn set_scalar(&mut self, value: Term) {
        let [low, high] = self.read_vector(0);
        self.write_vector([insert(self.terms, low, 0, value), high]);
    }
}

//! Reads and writes an instruction's operands.

use iced_x86::{OpKind, Register};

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

impl<B: Bus> Execution<'_, B> {
    pub(super) fn is_memory(&self, operand: u32) -> bool {
        self.instruction.op_kind(operand) == OpKind::Memory
    }

    /// The width of a general register or of a memory operand.
    pub(super) fn width(&self, operand: u32) -> u8 {
        let bytes = match self.instruction.op_kind(operand) {
            OpKind::Register => self.instruction.op_register(operand).size(),
            _ => self.instruction.memory_size().size(),
        };
        8 * bytes as u8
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
        match self.instruction.op_kind(operand) {
            OpKind::Register => self.register(self.instruction.op_register(operand)),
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
            let (number, low) = place(self.instruction.op_register(operand));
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

    pub(super) fn vector_number(&self, operand: u32) -> Option<usize> {
        let register = self.instruction.op_register(operand);
        register.is_xmm().then(|| register.number())
    }

    /// An XMM register, or any other operand extended with zeros.
    pub(super) fn read_vector(&mut self, operand: u32) -> [Term; 2] {
        match self.vector_number(operand) {
            Some(number) => self.cpu.vectors[number],
            None if self.width(operand) == 128 => {
                let address = self.address();
                [0, 8].map(|offset| self.bus.load(self.terms.offset(address, offset), 8))
            }
            None => [self.terms.zext(self.read(operand), 64), Term::word(0)],
        }
    }

    /// Writes as many of the low bits as the operand holds.
    pub(super) fn write_vector(&mut self, operand: u32, value: [Term; 2]) {
        match self.vector_number(operand) {
            Some(number) => self.cpu.vectors[number] = value,
            None if self.width(operand) == 128 => {
                let address = self.address();
                self.bus.store(address, value[0]);
                self.bus.store(self.terms.offset(address, 8), value[1]);
            }
            None => self.write(
                operand,
                self.terms.extract(value[0], 0, self.width(operand)),
            ),
        }
    }

    /// The operand cut into lanes of `width` bits, the lowest first.
    pub(super) fn lanes(&mut self, operand: u32, width: u8) -> Vec<Term> {
        let (halves, terms) = (self.read_vector(operand), self.terms);
        halves
            .iter()
            .flat_map(|&half| {
                (0..64 / width).map(move |lane| terms.extract(half, lane * width, width))
            })
            .collect()
    }

    /// Fills the first operand with lanes, and what they leave of it with zeros.
    pub(super) fn set_lanes(&mut self, lanes: impl IntoIterator<Item = Term>) {
        let mut parts: Vec<Term> = lanes.into_iter().collect();
        parts.resize(128 / usize::from(parts[0].width()), parts[0].like(0));
        while parts.len() > 2 {
            parts = parts
                .chunks(2)
                .map(|pair| self.terms.concat(pair[1], pair[0]))
                .collect();
        }
        self.write_vector(0, [parts[0], parts[1]]);
    }

    pub(super) fn scalar(&mut self, operand: u32, width: u8) -> Term {
        let [low, _] = self.read_vector(operand);
        self.terms.extract(low, 0, width)
    }

    /// Replaces the lowest lane of the first operand, which is a register.
    pub(super) fn set_scalar(&mut self, value: Term) {
        let [low, high] = self.read_vector(0);
        self.write_vector(0, [insert(self.terms, low, 0, value), high]);
    }
}

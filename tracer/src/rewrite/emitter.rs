//! Collects the cache's machine code, and the references in it that are settled later.

use iced_x86::code_asm::CodeAssembler;
use iced_x86::{
    Code, Decoder, DecoderOptions, Encoder, IcedError, Instruction, MemoryOperand, Register,
};
use pathlode_binary::address::FileAddress;

use super::image::Point;

/// A place in the cache.
#[derive(Clone, Copy, Debug)]
pub struct Label(u32);

/// What a displacement refers to.
#[derive(Clone, Copy, Debug)]
pub(super) enum Target {
    Label(Label),
    /// An address of the binary itself.
    Original(FileAddress),
    /// The copy of the code at this address, or the code itself if it was not copied.
    Moved(FileAddress),
}

/// A 32-bit field at `at` that is to hold the distance from `from` to `target`.
pub(super) struct Reference {
    pub at: u32,
    pub from: u32,
    pub target: Target,
}

const UNBOUND: u32 = u32::MAX;

pub struct Emitter {
    pub(super) code: Vec<u8>,
    pub(super) references: Vec<Reference>,
    /// The last byte of each short jump, and where it goes.
    pub(super) short_jumps: Vec<(u32, Label)>,
    /// 64-bit fields that hold a file address, to which the load bias must be added.
    pub(super) pointers: Vec<u32>,
    pub(super) points: Vec<Point>,
    pub(super) error: Option<String>,
    labels: Vec<u32>,
    assembler: CodeAssembler,
    encoder: Encoder,
}

impl Emitter {
    pub(super) fn new() -> Self {
        Self {
            code: Vec::new(),
            references: Vec::new(),
            short_jumps: Vec::new(),
            pointers: Vec::new(),
            points: Vec::new(),
            error: None,
            labels: Vec::new(),
            assembler: CodeAssembler::new(64).expect("64 is a valid bitness"),
            encoder: Encoder::new(64),
        }
    }

    /// Adds what `write` assembles. Its jumps must be made with [`Self::jump`] instead, and a
    /// RIP-relative operand names a file address of the binary.
    pub fn assemble(&mut self, write: impl FnOnce(&mut CodeAssembler) -> Result<(), IcedError>) {
        let written = write(&mut self.assembler);
        self.check(written);
        for index in 0..self.assembler.instructions().len() {
            self.instruction(Ok(self.assembler.instructions()[index]));
        }
        self.assembler.reset();
    }

    /// Adds one instruction. A RIP-relative operand names a file address of the binary.
    pub fn instruction(&mut self, instruction: Result<Instruction, IcedError>) {
        let Some(instruction) = self.check(instruction) else {
            return;
        };
        let target = instruction
            .is_ip_rel_memory_operand()
            .then(|| instruction.ip_rel_memory_address());
        let start = self.encode(&instruction, target.unwrap_or(0));
        if let Some(target) = target {
            let field = self.encoder.get_constant_offsets().displacement_offset() as u32;
            self.refer(start + field, Target::Original(FileAddress(target)));
        }
    }

    /// Adds code or data that works at any address, such as a whole assembled routine.
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.code.extend_from_slice(bytes);
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(UNBOUND);
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.offset();
    }

    /// A new label, bound to the present place.
    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    /// Adds a jump or call, such as `Code::Jne_rel32_64` or `Code::Jrcxz_rel8_64`.
    pub fn jump(&mut self, code: Code, label: Label) {
        self.jump_to(code, Target::Label(label));
    }

    /// Adds a near jump to an instruction of the program, and so through its probes.
    pub fn jump_into_program(&mut self, code: Code, address: FileAddress) {
        self.jump_to(code, Target::Moved(address));
    }

    /// Loads a label's address into a 64-bit register.
    pub fn load_address(&mut self, register: Register, label: Label) {
        self.with_operand_at(label, |place| {
            Instruction::with2(Code::Lea_r64_m, register, place)
        });
    }

    /// Ends one probe and starts another within the same hook, so that each takes effect by itself.
    pub fn divide(&mut self) {
        if let Some(last) = self.points.last() {
            self.point(last.next());
        }
    }

    /// The number of bytes so far.
    pub fn offset(&self) -> u32 {
        self.code.len() as u32
    }

    pub(super) fn jump_to(&mut self, code: Code, target: Target) {
        let Some(jump) = self.check(Instruction::with_branch(code, 0)) else {
            return;
        };
        self.encode(&jump, 0);
        match target {
            Target::Label(label) if self.encoder.get_constant_offsets().immediate_size() == 1 => {
                self.short_jumps.push((self.offset() - 1, label));
            }
            _ => self.refer(self.offset() - 4, target),
        }
    }

    /// Adds an instruction whose memory operand, its last four bytes, is at a label.
    pub(super) fn with_operand_at(
        &mut self,
        label: Label,
        make: impl FnOnce(MemoryOperand) -> Result<Instruction, IcedError>,
    ) {
        let Some(instruction) = self.check(make(MemoryOperand::with_base(Register::RIP))) else {
            return;
        };
        self.encode(&instruction, 0);
        self.refer(self.offset() - 4, Target::Label(label));
    }

    /// Copies an instruction byte for byte, since encoding it again could drop a prefix.
    pub(super) fn copy(&mut self, instruction: &Instruction, bytes: &[u8]) {
        let start = self.offset();
        self.bytes(bytes);
        if instruction.is_ip_rel_memory_operand() {
            let mut decoder = Decoder::new(64, bytes, DecoderOptions::NONE);
            let decoded = decoder.decode();
            let field = decoder.get_constant_offsets(&decoded).displacement_offset() as u32;
            let target = FileAddress(instruction.ip_rel_memory_address());
            self.refer(start + field, Target::Original(target));
        }
    }

    /// Makes the field at `at`, in the instruction just added, refer to `target`.
    pub(super) fn refer(&mut self, at: u32, target: Target) {
        self.references.push(Reference {
            at,
            from: self.offset(),
            target,
        });
    }

    /// Adds the address that `address` has in the process.
    pub(super) fn pointer(&mut self, address: FileAddress) {
        self.pointers.push(self.offset());
        self.bytes(&address.0.to_le_bytes());
    }

    /// Says that here every register is the program's own, as before the instruction at `next`.
    pub(super) fn point(&mut self, next: FileAddress) {
        let point = Point::new(self.offset(), next, false);
        if self
            .points
            .last()
            .is_none_or(|last| (last.offset(), last.next()) != (point.offset(), next))
        {
            self.points.push(point);
        }
    }

    /// Like [`Self::point`], for the place at which the instruction's copy begins.
    pub(super) fn copy_point(&mut self, next: FileAddress) {
        self.points
            .pop_if(|last| last.offset() as usize == self.code.len() && !last.is_copy());
        self.points.push(Point::new(self.offset(), next, true));
    }

    pub(super) fn position(&self, label: Label) -> Option<u32> {
        Some(self.labels[label.0 as usize]).filter(|&offset| offset != UNBOUND)
    }

    fn encode(&mut self, instruction: &Instruction, ip: u64) -> u32 {
        let start = self.offset();
        self.encoder.set_buffer(std::mem::take(&mut self.code));
        let encoded = self.encoder.encode(instruction, ip);
        self.code = self.encoder.take_buffer();
        self.check(encoded);
        start
    }

    fn check<T>(&mut self, result: Result<T, IcedError>) -> Option<T> {
        result
            .map_err(|error| _ = self.error.get_or_insert(error.to_string()))
            .ok()
    }
}

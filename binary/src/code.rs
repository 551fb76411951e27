//! Tells a function's instructions from the data and padding between them.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};

use crate::address::FileAddress;
use crate::{Binary, Branch, BranchKind, Function};

/// A decoded function.
#[derive(Clone, Debug, Default)]
pub struct Code {
    /// By address. A function with an indirect jump also lists what no direct jump reaches.
    pub instructions: Vec<Instruction>,
    /// By address.
    pub branches: Vec<Branch>,
    /// Where the unwinder resumes the function.
    pub landing_pads: Vec<FileAddress>,
    /// Instructions whose address the function takes, as for a computed or non-local `goto`.
    pub labels: Vec<FileAddress>,
    /// Where control reaches bytes that are no known instruction.
    pub undecodable: Vec<FileAddress>,
}

impl Code {
    /// Without its branches.
    pub(super) fn decode(binary: &Binary, function: &Function) -> Self {
        let mut walk = Walk::new(binary, function, Vec::new());
        walk.run();
        // A call that never returns may be followed by data, which the first walk took for code.
        if walk.data.iter().any(|&address| walk.is_code(address)) {
            walk = Walk::new(binary, function, walk.data);
            walk.run();
        }
        let mut code = walk.code;
        code.instructions.sort_by_key(Instruction::ip);
        code.labels.sort_unstable();
        code.labels.dedup();

        code
    }

    /// For each instruction, whether anything shows that it is one: the flow of control, a line
    /// row, a jump table, or its being a call of a function. The others may be data.
    pub fn confirmed(&self, binary: &Binary, function: &Function) -> Vec<bool> {
        let is_whole = !self.instructions.iter().any(Self::is_dispatch);
        let mut confirmed = vec![is_whole; self.instructions.len()];
        let is_function = |at| {
            let own = binary.function_at(at).map(|id| binary.function(id).address);
            own == Some(at) || binary.import_at(at).is_some()
        };
        let evident = self.instructions.iter().filter(|_| !is_whole).filter(|i| {
            binary.lines.starts_row(FileAddress(i.ip()))
                || i.is_call_near() && Self::direct_target(i).is_some_and(is_function)
        });
        let tables = self.branches.iter().filter(|b| b.kind == BranchKind::Table);
        let mut pending = Vec::from_iter(evident.map(|i| FileAddress(i.ip())));
        pending.extend(tables.flat_map(|table| &table.targets));
        pending.extend(self.landing_pads.iter().chain([&function.address]));
        while let Some(address) = pending.pop() {
            if let Some(index) = self.index_of(address).filter(|&index| !confirmed[index]) {
                confirmed[index] = true;
                let instruction = &self.instructions[index];
                pending.extend(Self::direct_target(instruction));
                let next = FileAddress(instruction.next_ip());
                pending.extend(Self::falls_through(instruction).then_some(next));
            }
        }
        confirmed
    }

    /// The place in `instructions` of the one that starts at `address`.
    pub fn index_of(&self, address: FileAddress) -> Option<usize> {
        self.instructions
            .binary_search_by_key(&address.0, Instruction::ip)
            .ok()
    }

    /// Whether `address` is a byte of some instruction.
    pub fn covers(&self, address: FileAddress) -> bool {
        let after = (self.instructions).partition_point(|it| it.ip() <= address.0);
        (self.instructions[..after].last()).is_some_and(|it| address.0 < it.next_ip())
    }

    /// The place of the instruction that lies right behind the one at `index`.
    pub fn following(&self, index: usize) -> Option<usize> {
        let next = self.instructions[index].next_ip();
        match self.instructions.get(index + 1) {
            Some(neighbour) if neighbour.ip() == next => Some(index + 1),
            _ => self.index_of(FileAddress(next)),
        }
    }

    /// Whether `instruction` is an indirect jump that may stay within its function. A jump
    /// through a GOT slot or another fixed variable is a tail call.
    pub fn is_dispatch(instruction: &Instruction) -> bool {
        instruction.is_jmp_near_indirect() && !instruction.is_ip_rel_memory_operand()
    }

    /// Whether the instruction after this one can run next, at once or after a call returns.
    pub fn falls_through(instruction: &Instruction) -> bool {
        use FlowControl::{Exception, IndirectBranch, Return, UnconditionalBranch};
        !matches!(
            instruction.flow_control(),
            UnconditionalBranch | IndirectBranch | Return | Exception
        )
    }

    /// Where a direct jump or call goes.
    pub fn direct_target(instruction: &Instruction) -> Option<FileAddress> {
        (instruction.op0_kind() == OpKind::NearBranch64)
            .then(|| FileAddress(instruction.near_branch64()))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Byte {
    Unseen,
    Start,
    Inside,
}

/// A recursive descent from every address at which the function can be entered.
struct Walk<'a> {
    binary: &'a Binary,
    function: &'a Function,
    /// What each byte of each part has turned out to be.
    bytes: Vec<Vec<Byte>>,
    pending: Vec<FileAddress>,
    /// Addresses within the function that it reads or writes.
    data: Vec<FileAddress>,
    /// Addresses within the function that it takes, which may be of code or of data.
    taken: Vec<FileAddress>,
    code: Code,
}

impl<'a> Walk<'a> {
    fn new(binary: &'a Binary, function: &'a Function, data: Vec<FileAddress>) -> Self {
        let mut code = Code::default();
        let mut bytes = Vec::new();
        for part in &function.parts {
            let pads = &binary.landing_pads;
            let from = pads.partition_point(|pad| *pad < part.start);
            code.landing_pads
                .extend(pads[from..].iter().take_while(|pad| **pad < part.end));
            let length = binary
                .bytes_at(part.start)
                .len()
                .min((part.end.0 - part.start.0) as usize);
            bytes.push(vec![Byte::Unseen; length]);
        }
        let pending = code
            .landing_pads
            .iter()
            .copied()
            .chain([function.address])
            .collect();
        Self {
            binary,
            function,
            bytes,
            pending,
            data,
            taken: Vec::new(),
            code,
        }
    }

    fn run(&mut self) {
        self.descend();
        if self.code.instructions.iter().any(Code::is_dispatch) {
            self.sweep_gaps();
        }
        let taken = std::mem::take(&mut self.taken);
        self.code.labels = taken
            .into_iter()
            .filter(|&at| self.byte(at) == Some(Byte::Start))
            .collect();
    }

    fn descend(&mut self) {
        while let Some(address) = self.pending.pop() {
            self.follow(address);
        }
    }

    /// An indirect jump may go anywhere, so whatever is not known to be data counts as code.
    fn sweep_gaps(&mut self) {
        for part in &self.function.parts {
            let mut address = part.start;
            while address < part.end {
                if self.byte(address) != Some(Byte::Unseen) {
                    address.0 += 1;
                } else if self.is_data(address) || self.decoder(address).decode().is_invalid() {
                    self.follow_table(address);
                    address = self.binary.lines.next_row(address).unwrap_or(part.end);
                } else {
                    self.pending.push(address);
                    self.descend();
                    address.0 += 1;
                }
            }
        }
    }

    /// If there is a jump table at `start`, of addresses or of distances from it, decodes where its
    /// entries lead. That code may lie right behind the table, with no line row to show it.
    fn follow_table(&mut self, start: FileAddress) {
        for width in [8, 4] {
            let mut at = start;
            while self.is_data(start) && self.byte(at) == Some(Byte::Unseen) {
                let bytes = self.binary.bytes_at(at);
                let distance = |word: &[u8; 4]| i64::from(i32::from_le_bytes(*word));
                let target = match width {
                    8 => bytes.first_chunk().map(|word| u64::from_le_bytes(*word)),
                    _ => bytes
                        .first_chunk()
                        .map(|w| start.0.wrapping_add_signed(distance(w))),
                };
                at.0 += width;
                let target = target
                    .map(FileAddress)
                    .filter(|to| !(start..at).contains(to));
                match target.map(|to| (to, self.byte(to))) {
                    Some((to, Some(Byte::Unseen | Byte::Start))) => self.pending.push(to),
                    _ => break,
                }
                self.descend();
            }
        }
    }

    /// Decodes straight on from `address` until the code ends or meets what is already known.
    fn follow(&mut self, mut address: FileAddress) {
        let mut decoder = self.decoder(address);
        while self.byte(address).is_some_and(|byte| byte != Byte::Start) {
            let instruction = decoder.decode();
            if self.runs_into_data(&instruction) {
                return;
            }
            if instruction.is_invalid() {
                self.code.undecodable.push(address);
                return;
            }
            self.add(instruction);
            address = FileAddress(instruction.next_ip());
            let may_end = instruction.is_call_near()
                || instruction.is_call_near_indirect()
                || matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3);
            if !Code::falls_through(&instruction)
                || self.calls_over_data(&instruction)
                || (may_end && self.is_data(address))
            {
                return;
            }
        }
    }

    fn add(&mut self, instruction: Instruction) {
        if let Some((part, offset)) = self.place(FileAddress(instruction.ip())) {
            let bytes = &mut self.bytes[part][offset..offset + instruction.len()];
            bytes
                .iter_mut()
                .filter(|b| **b == Byte::Unseen)
                .for_each(|b| *b = Byte::Inside);
            bytes[0] = Byte::Start;
        }
        let own = |address: &FileAddress| self.function.contains(*address);
        if let Some(target) = Code::direct_target(&instruction).filter(own) {
            self.pending.push(target);
        } else if let Some(address) = self.mentioned_address(&instruction).filter(own) {
            let accessed =
                instruction.mnemonic() != Mnemonic::Lea && has_memory_operand(&instruction);
            if accessed {
                self.data.push(address);
            } else {
                self.taken.push(address);
                if self.binary.lines.starts_row(address) {
                    self.pending.push(address);
                }
            }
        }
        self.code.instructions.push(instruction);
    }

    fn mentioned_address(&self, instruction: &Instruction) -> Option<FileAddress> {
        if instruction.is_ip_rel_memory_operand() {
            return Some(FileAddress(instruction.ip_rel_memory_address()));
        }
        if self.binary.is_position_independent() {
            return None;
        }
        let immediate = instruction
            .try_immediate(1)
            .ok()
            .filter(|_| instruction.mnemonic() == Mnemonic::Mov);
        Some(FileAddress(match immediate {
            Some(value) if !has_memory_operand(instruction) => value,
            _ => instruction.memory_displacement64(),
        }))
    }

    /// `call 1f; .string "text"; 1: pop %rsi` puts the address of the text into a register.
    fn calls_over_data(&self, instruction: &Instruction) -> bool {
        let target = Code::direct_target(instruction).filter(|_| instruction.is_call_near());
        target.is_some_and(|target| {
            target.0 > instruction.next_ip()
                && self.decoder(target).decode().mnemonic() == Mnemonic::Pop
        })
    }

    /// Zeros that align a table decode as instructions, the last of which reaches into it.
    fn runs_into_data(&self, instruction: &Instruction) -> bool {
        let start = FileAddress(instruction.ip());
        let is_inside = |at: &FileAddress| start < *at && at.0 < instruction.next_ip();
        let is_zeros = instruction.code() == iced_x86::Code::Add_rm8_r8
            && self.binary.bytes_at(start).starts_with(&[0, 0]);
        (is_zeros || self.data.iter().chain(&self.taken).any(is_inside))
            && !self.binary.lines.starts_row(start)
    }

    fn is_data(&self, address: FileAddress) -> bool {
        (self.data.contains(&address) || self.taken.contains(&address))
            && !self.binary.lines.starts_row(address)
    }

    fn is_code(&self, address: FileAddress) -> bool {
        self.byte(address).is_some_and(|byte| byte != Byte::Unseen)
    }

    fn byte(&self, address: FileAddress) -> Option<Byte> {
        self.place(address)
            .map(|(part, offset)| self.bytes[part][offset])
    }

    fn place(&self, address: FileAddress) -> Option<(usize, usize)> {
        let part = self
            .function
            .parts
            .iter()
            .position(|part| part.contains(&address))?;
        let offset = (address.0 - self.function.parts[part].start.0) as usize;
        (offset < self.bytes[part].len()).then_some((part, offset))
    }

    /// A decoder that stops at the end of the part, and has nothing to read outside the function.
    fn decoder(&self, address: FileAddress) -> Decoder<'a> {
        let length = self
            .place(address)
            .map_or(0, |(part, offset)| self.bytes[part].len() - offset);
        let bytes = &self.binary.bytes_at(address)[..length];
        Decoder::with_ip(64, bytes, address.0, DecoderOptions::NONE)
    }
}

fn has_memory_operand(instruction: &Instruction) -> bool {
    instruction.op_kinds().any(|kind| kind == OpKind::Memory)
}

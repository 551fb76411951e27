//! Finds the table behind an indirect jump by following its operand back to where it was loaded.
//!
//! The rewriter does not depend on this being complete: a jump that is not recognised here still
//! goes to the right place, and only has no outcomes to count.

use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::FileAddress;
use crate::{Binary, Code, Function, RelocationTarget};

/// Definitions to follow from a jump; gcc -O0 needs five.
const DEPTH: u32 = 8;
/// Instructions between a range check and its jump; gcc -O0 has eight.
const CHECK_DISTANCE: usize = 16;

#[derive(Clone, Copy)]
enum Value {
    Constant(u64),
    /// A 32-bit entry of the table at this address.
    Offset(u64),
    /// A destination taken from a table.
    Destination(Table),
}

#[derive(Clone, Copy)]
enum Table {
    Absolute { address: u64 },
    Relative { address: u64, base: u64 },
}

pub(super) struct JumpTable {
    pub jump: FileAddress,
    pub extent: std::ops::Range<u64>,
    /// Where each index leads, unless it cannot happen.
    pub entries: Vec<Option<FileAddress>>,
}

impl JumpTable {
    /// The distinct destinations, by address.
    pub(super) fn targets(&self) -> Vec<FileAddress> {
        let mut targets = Vec::from_iter(self.entries.iter().flatten().copied());
        targets.sort_unstable();
        targets.dedup();
        targets
    }
}

pub(super) fn find(binary: &Binary, function: &Function, code: &Code) -> Vec<JumpTable> {
    let mut open: Vec<usize> = (0..code.instructions.len())
        .filter(|&i| Code::is_dispatch(&code.instructions[i]))
        .collect();
    let mut found = Vec::new();
    if open.is_empty() {
        return found;
    }
    let mut slicer = Slicer::new(binary, function, code);
    // A table's address may be loaded before another table jump, which must be resolved first.
    loop {
        let before = open.len();
        open.retain(|&jump| {
            let Some(table) = slicer.destinations(jump) else {
                return true;
            };
            for target in table.targets() {
                slicer.jumps_to.entry(target.0).or_default().push(jump);
            }
            found.push(table);
            false
        });
        if open.len() == before {
            return found;
        }
    }
}

struct Slicer<'a> {
    binary: &'a Binary,
    function: &'a Function,
    code: &'a Code,
    jumps_to: FxHashMap<u64, Vec<usize>>,
    /// Addresses that the function mentions. One table ends where the next thing starts.
    mentioned: FxHashSet<u64>,
    info: InstructionInfoFactory,
}

impl<'a> Slicer<'a> {
    fn new(binary: &'a Binary, function: &'a Function, code: &'a Code) -> Self {
        let mut jumps_to: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
        for (index, instruction) in code.instructions.iter().enumerate() {
            if let Some(target) =
                Code::direct_target(instruction).filter(|_| !instruction.is_call_near())
            {
                jumps_to.entry(target.0).or_default().push(index);
            }
        }
        let mentioned = code
            .instructions
            .iter()
            .map(Instruction::memory_displacement64)
            .collect();
        Self {
            binary,
            function,
            code,
            jumps_to,
            mentioned,
            info: InstructionInfoFactory::new(),
        }
    }

    fn destinations(&mut self, jump: usize) -> Option<JumpTable> {
        let Value::Destination(table) = self.operand(jump, 0, DEPTH)? else {
            return None;
        };
        let bound = self.checked_length(jump);
        let (start, width) = match table {
            Table::Absolute { address } => (address, 8),
            Table::Relative { address, .. } => (address, 4),
        };
        let mut entries = Vec::new();
        for index in 0..bound.unwrap_or(u64::MAX) {
            let at = start.wrapping_add(index * width);
            let Some(target) = self.entry(table, FileAddress(at)) else {
                break;
            };
            if index > 0 && self.mentioned.contains(&at) {
                break;
            }
            // Cases that cannot happen point just past the function's end.
            if self.code.index_of(target).is_some() && target != self.function.address {
                entries.push(Some(target));
            } else if self.function.parts.iter().any(|part| part.end == target) {
                entries.push(None);
            } else {
                break;
            }
        }
        entries.iter().any(Option::is_some).then(|| JumpTable {
            jump: FileAddress(self.code.instructions[jump].ip()),
            extent: start..start + width * entries.len() as u64,
            entries,
        })
    }

    fn entry(&self, table: Table, at: FileAddress) -> Option<FileAddress> {
        let bytes = self.binary.bytes_at(at);
        Some(
            match (table, self.binary.relocation_at(at).map(|r| &r.target)) {
                (Table::Relative { base, .. }, _) => FileAddress(
                    base.wrapping_add_signed(i32::from_le_bytes(*bytes.first_chunk()?).into()),
                ),
                (Table::Absolute { .. }, Some(RelocationTarget::Local(target))) => *target,
                (Table::Absolute { .. }, _) => {
                    FileAddress(u64::from_le_bytes(*bytes.first_chunk()?))
                }
            },
        )
    }

    /// The number of entries that a `cmp index, N; ja default` before the jump allows.
    fn checked_length(&mut self, jump: usize) -> Option<u64> {
        let instructions = &self.code.instructions;
        let from = jump.saturating_sub(CHECK_DISTANCE);
        let check = (from..jump).rfind(|&i| instructions[i].flow_control() != FlowControl::Next)?;
        let compare = instructions[from..check]
            .iter()
            .rfind(|i| i.rflags_modified() != 0)?;
        let is_read = |later: &Instruction| match compare.op0_kind() {
            OpKind::Register => [later.op1_register(), later.memory_index()]
                .iter()
                .any(|r| r.full_register() == compare.op0_register().full_register()),
            _ => later.memory_displacement64() == compare.memory_displacement64(),
        };
        let tests_index = match compare.mnemonic() {
            Mnemonic::Cmp => instructions[check + 1..=jump].iter().any(is_read),
            // clang -O0 subtracts, and then reloads the index from the stack.
            mnemonic => mnemonic == Mnemonic::Sub,
        };
        let last = compare.try_immediate(1).ok()?;
        (tests_index && instructions[check].mnemonic() == Mnemonic::Ja)
            .then(|| last.saturating_add(1))
    }

    fn operand(&mut self, at: usize, operand: u32, depth: u32) -> Option<Value> {
        let instruction = self.code.instructions[at];
        match instruction.op_kind(operand) {
            OpKind::Register => self.register(at, instruction.op_register(operand), depth),
            OpKind::Memory => {
                let address = self.table_address(at, depth)?;
                match instruction.memory_size().size() {
                    4 => Some(Value::Offset(address)),
                    8 => Some(Value::Destination(Table::Absolute { address })),
                    _ => None,
                }
            }
            _ => instruction.try_immediate(operand).ok().map(Value::Constant),
        }
    }

    /// The constant part of an indexed memory operand.
    fn table_address(&mut self, at: usize, depth: u32) -> Option<u64> {
        let instruction = self.code.instructions[at];
        let (base, index) = (instruction.memory_base(), instruction.memory_index());
        let displacement = instruction.memory_displacement64();
        if index == Register::None {
            return None;
        }
        if base == Register::None {
            return Some(displacement);
        }
        let unscaled = Some(index).filter(|_| instruction.memory_index_scale() == 1);
        [Some(base), unscaled]
            .into_iter()
            .flatten()
            .find_map(|register| match self.register(at, register, depth)? {
                Value::Constant(address) => Some(address.wrapping_add(displacement)),
                _ => None,
            })
    }

    /// The value of `register` before instruction `at`, from its nearest definition.
    fn register(&mut self, at: usize, register: Register, depth: u32) -> Option<Value> {
        let depth = depth.checked_sub(1)?;
        let mut seen = FxHashSet::default();
        let mut pending = std::collections::VecDeque::from_iter(self.predecessors(at));
        while let Some(index) = pending.pop_front() {
            if !seen.insert(index) {
                continue;
            }
            if self.writes(index, register) {
                return self.result(index, depth);
            }
            pending.extend(self.predecessors(index));
        }
        None
    }

    fn result(&mut self, at: usize, depth: u32) -> Option<Value> {
        let instruction = self.code.instructions[at];
        match instruction.mnemonic() {
            Mnemonic::Lea if instruction.is_ip_rel_memory_operand() => {
                Some(Value::Constant(instruction.ip_rel_memory_address()))
            }
            Mnemonic::Mov | Mnemonic::Movsxd => self.operand(at, 1, depth),
            Mnemonic::Cdqe => self.register(at, Register::RAX, depth),
            Mnemonic::Add => match (self.operand(at, 0, depth)?, self.operand(at, 1, depth)?) {
                (Value::Offset(address), Value::Constant(base))
                | (Value::Constant(base), Value::Offset(address)) => {
                    Some(Value::Destination(Table::Relative { address, base }))
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn predecessors(&self, at: usize) -> impl Iterator<Item = usize> {
        let instructions = &self.code.instructions;
        let address = instructions[at].ip();
        let previous = at.checked_sub(1).filter(|&previous| {
            instructions[previous].next_ip() == address
                && Code::falls_through(&instructions[previous])
        });
        self.jumps_to
            .get(&address)
            .into_iter()
            .flatten()
            .copied()
            .chain(previous)
    }

    fn writes(&mut self, at: usize, register: Register) -> bool {
        let used = self.info.info(&self.code.instructions[at]).used_registers();
        used.iter().any(|used| {
            used.register().full_register() == register.full_register()
                && !matches!(
                    used.access(),
                    OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess
                )
        })
    }
}

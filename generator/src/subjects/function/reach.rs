//! Follows a function's code to all that it may call, the globals that it uses and its constants.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use pathlode_binary::address::FileAddress;
use pathlode_binary::dwarf::{Catalogue, Global};
use pathlode_binary::{Binary, Code, FunctionId, RelocationTarget};

use super::input::Vocabulary;

/// A longer string is a message, not something that an input is compared with.
const LONGEST_WORD: usize = 32;

#[derive(Default)]
pub(super) struct Reach {
    /// The function first, then the others with debug information that it may lead to.
    pub functions: Vec<FunctionId>,
    /// The outside functions, and the stubs, that they call.
    pub imports: BTreeSet<String>,
    pub globals: BTreeMap<u64, Use>,
    /// Whether it keeps state where the harness cannot put it back.
    pub needs_isolation: bool,
    pub calls_indirectly: bool,
    /// Whether it indexes, or takes the address of, a local or a global.
    pub indexes_own_memory: bool,
    integers: BTreeSet<i64>,
    reals: BTreeSet<u64>,
    words: BTreeSet<Vec<u8>>,
}

/// What the code does with one global. Taking its address counts as both.
pub(super) struct Use {
    pub global: Global,
    pub read: bool,
    pub written: bool,
}

pub(super) struct Walk<'a, 'd> {
    pub binary: &'a Binary,
    pub catalogue: &'a mut Catalogue<'d>,
    /// Functions whose code does not run.
    pub stubs: &'a [String],
    pub reach: Reach,
}

impl Walk<'_, '_> {
    /// Adds `root` and all that it may lead to.
    pub(super) fn follow(&mut self, root: FunctionId) -> gimli::Result<()> {
        let mut next = self.reach.functions.len();
        self.add_function(root);
        let mut factory = InstructionInfoFactory::new();
        while let Some(&function) = self.reach.functions.get(next) {
            next += 1;
            let code = self.binary.code(function);
            for instruction in &code.instructions {
                self.note_flow(function, &code, instruction);
                self.note_operands(instruction, &mut factory)?;
            }
        }
        Ok(())
    }

    fn add_function(&mut self, function: FunctionId) {
        let name = &self.binary.function(function).name;
        if self.stubs.contains(name) && !self.reach.functions.is_empty() {
            self.reach.imports.insert(name.clone());
        } else if !self.reach.functions.contains(&function) {
            self.reach.functions.push(function);
        }
    }

    /// Where a slot of the GOT, or a pointer in a global, leads: into this binary, or to a name.
    fn slot(&self, address: u64) -> Option<&RelocationTarget> {
        let relocations = self.binary.relocations();
        let index = relocations.binary_search_by_key(&address, |relocation| relocation.address.0);
        Some(&relocations[index.ok()?].target)
    }

    /// Notes the function at, or behind the stub or slot at, `address`. Says whether there is one.
    fn note_code(&mut self, address: u64) -> bool {
        let binary = self.binary;
        let starting_at = |address| {
            binary
                .function_at(address)
                .filter(|&id| binary.function(id).address == address)
        };
        if let Some(function) = starting_at(FileAddress(address)) {
            self.add_function(function);
            return true;
        }
        let Some(name) = binary.import_at(FileAddress(address)) else {
            return false;
        };
        match binary.bound_to(FileAddress(address)).and_then(starting_at) {
            Some(function) => self.add_function(function),
            None if ["stdin", "stdout", "stderr"].contains(&name) => {}
            None => drop(self.reach.imports.insert(name.to_owned())),
        }
        true
    }

    fn note_flow(&mut self, function: FunctionId, code: &Code, instruction: &Instruction) {
        let is_table = || {
            code.branches
                .iter()
                .any(|branch| branch.address.0 == instruction.ip())
        };
        match instruction.flow_control() {
            _ if instruction.mnemonic() == Mnemonic::Syscall => self.reach.needs_isolation = true,
            FlowControl::Call
            | FlowControl::UnconditionalBranch
            | FlowControl::ConditionalBranch => {
                let target = instruction.near_branch_target();
                if self.binary.function_at(FileAddress(target)) != Some(function)
                    && !self.note_code(target)
                {
                    self.reach.needs_isolation = true;
                }
            }
            FlowControl::IndirectCall | FlowControl::IndirectBranch if !is_table() => {
                self.reach.calls_indirectly = true;
            }
            _ => {}
        }
        const STACK_PROTECTOR: u64 = 0x28;
        let is_thread_local = instruction.segment_prefix() == Register::FS
            && instruction.memory_displacement64() != STACK_PROTECTOR;
        self.reach.needs_isolation |=
            is_thread_local || matches!(instruction.mnemonic(), Mnemonic::Ldmxcsr);
    }

    fn note_operands(
        &mut self,
        instruction: &Instruction,
        factory: &mut InstructionInfoFactory,
    ) -> gimli::Result<()> {
        let is_local = matches!(instruction.memory_base(), Register::RBP | Register::RSP);
        self.reach.indexes_own_memory |= is_local
            && (instruction.memory_index() != Register::None
                || instruction.mnemonic() == Mnemonic::Lea);
        let is_fixed = !self.binary.is_position_independent();
        for operand in 0..instruction.op_count() {
            if let Ok(value) = instruction.try_immediate(operand) {
                self.note_constant(instruction, value);
                if is_fixed && instruction.mnemonic() == Mnemonic::Mov {
                    self.note_address(value, OpAccess::NoMemAccess, instruction)?;
                }
            } else if instruction.op_kind(operand) == OpKind::Memory
                && (is_fixed || instruction.is_ip_rel_memory_operand())
            {
                let access = factory.info(instruction).op_access(operand);
                self.note_address(instruction.memory_displacement64(), access, instruction)?;
            }
        }
        Ok(())
    }

    fn note_constant(&mut self, instruction: &Instruction, value: u64) {
        if matches!(instruction.op0_register(), Register::RSP | Register::RBP) {
            return;
        }
        self.reach.integers.insert(value as i64);
        if matches!(instruction.mnemonic(), Mnemonic::Cmp | Mnemonic::Sub)
            && (1..256).contains(&value)
        {
            self.reach.words.insert(vec![value as u8]);
        }
    }

    fn note_address(
        &mut self,
        address: u64,
        access: OpAccess,
        instruction: &Instruction,
    ) -> gimli::Result<()> {
        let Some(segment) = self.binary.elf().segment_at(FileAddress(address)) else {
            return Ok(());
        };
        if let Some(global) = self.catalogue.global_at(address)? {
            return self.note_global(global, access, instruction);
        }
        match self.slot(address).cloned() {
            Some(
                RelocationTarget::Local(target)
                | RelocationTarget::Symbol {
                    defined: Some(target),
                    ..
                },
            ) => match self.catalogue.global_at(target.0)? {
                Some(global) => self.note_global(global, OpAccess::NoMemAccess, instruction)?,
                None => drop(self.note_code(target.0)),
            },
            _ if self.note_code(address) || segment.writable => {}
            _ => self.note_literal(address, instruction),
        }
        Ok(())
    }

    /// Notes a global, and on first sight whatever the pointers in it lead to.
    fn note_global(
        &mut self,
        global: Global,
        access: OpAccess,
        instruction: &Instruction,
    ) -> gimli::Result<()> {
        let (start, size) = (global.address, self.catalogue.types.size(global.ty) as u64);
        let is_new = !self.reach.globals.contains_key(&start);
        let used = self.reach.globals.entry(start).or_insert(Use {
            global,
            read: false,
            written: false,
        });
        self.reach.indexes_own_memory |= access == OpAccess::NoMemAccess;
        used.read |= access != OpAccess::Write;
        used.written |= !matches!(access, OpAccess::Read | OpAccess::CondRead);
        if !is_new {
            return Ok(());
        }
        self.note_literal(start, instruction);
        for address in (start..start + size.min(1 << 16)).step_by(8) {
            let stored = self
                .binary
                .bytes_at(FileAddress(address))
                .first_chunk()
                .copied()
                .map(u64::from_le_bytes);
            let target = match self.slot(address) {
                Some(
                    &(RelocationTarget::Local(target)
                    | RelocationTarget::Symbol {
                        defined: Some(target),
                        ..
                    }),
                ) => target.0,
                Some(_) => address,
                None => stored
                    .filter(|_| !self.binary.is_position_independent())
                    .unwrap_or(0),
            };
            if target != 0 && !self.note_code(target) {
                self.note_literal(target, &Instruction::default());
            }
        }
        Ok(())
    }

    /// Adds the number or the string at `address` to the vocabulary.
    fn note_literal(&mut self, address: u64, instruction: &Instruction) {
        use iced_x86::MemorySize::{Float32, Float64};
        let bytes = self.binary.bytes_at(FileAddress(address));
        let loads_a_double =
            instruction.mnemonic() == Mnemonic::Mov && instruction.memory_size().size() == 8;
        if instruction.memory_size() == Float32 {
            self.reach.reals.extend(
                bytes
                    .first_chunk()
                    .map(|bytes| f64::from(f32::from_le_bytes(*bytes)).to_bits()),
            );
        } else if instruction.memory_size() == Float64 || loads_a_double {
            self.reach
                .reals
                .extend(bytes.first_chunk().map(|bytes| u64::from_le_bytes(*bytes)));
        } else if let Some(end) = bytes
            .iter()
            .take(LONGEST_WORD + 1)
            .position(|&byte| byte == 0)
            && end > 0
            && (bytes[..end].is_ascii() || end <= 4)
        {
            self.reach.words.insert(bytes[..end].to_vec());
        }
    }
}

impl Reach {
    pub(super) fn vocabulary(&self) -> Vocabulary {
        Vocabulary {
            integers: self.integers.iter().copied().collect(),
            reals: self.reals.iter().copied().map(f64::from_bits).collect(),
            words: self.words.iter().cloned().collect(),
        }
    }
}

//! Which registers, and which private slots of the frame, a function or its mutant may still read.

use std::collections::BTreeMap;

use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, Change, Code};

use super::Returned;
use crate::routine::{Routine, slots};

/// Further slots count as ordinary memory.
const MAX_SLOTS: usize = 128;

/// The low bytes of the general registers, their other bytes, the vector registers, and the flags.
const UPPER: u64 = 16;
const VECTORS: u64 = 32;
const FLAGS: u64 = 1 << 48;
const ARGUMENTS: u64 = general(0x3c6) | 0xff << VECTORS;
const PRESERVED: u64 = general(0xf038);

const fn general(registers: u64) -> u64 {
    registers | registers << UPPER
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Places {
    registers: u64,
    slots: u128,
}

impl Places {
    const ALL: Self = Self {
        registers: !0,
        slots: !0,
    };

    /// How many of a general register's low bits are among them.
    pub(super) fn bits_of(self, register: usize) -> Option<u8> {
        let has = |shift: u64| self.registers >> (shift + register as u64) & 1 == 1;
        has(UPPER).then_some(64).or(has(0).then_some(8))
    }

    pub(super) fn has_vector(self, number: usize) -> bool {
        self.registers >> (VECTORS + number as u64) & 1 == 1
    }

    pub(super) fn has_slot(self, number: usize) -> bool {
        self.slots >> number & 1 == 1
    }

    pub(super) fn has_flags(self) -> bool {
        self.registers & FLAGS != 0
    }

    fn and(self, other: Self) -> Self {
        Self {
            registers: self.registers | other.registers,
            slots: self.slots | other.slots,
        }
    }

    fn without(self, other: Self) -> Self {
        Self {
            registers: self.registers & !other.registers,
            slots: self.slots & !other.slots,
        }
    }
}

/// The slots to which no pointer leads, and that are only ever accessed whole.
pub(super) struct Frame {
    base: Register,
    /// Each offset with its size, in order.
    pub slots: Vec<(i64, usize)>,
}

fn offset(instruction: &Instruction, base: Register) -> Option<i64> {
    let is_there =
        instruction.memory_base() == base && instruction.op_kinds().any(|it| it == OpKind::Memory);
    is_there.then(|| instruction.memory_displacement64().cast_signed())
}

impl Frame {
    pub(super) fn of(binary: &Binary, routine: &Routine, changes: &[Change]) -> Self {
        let own = &routine.code.instructions;
        let sets_frame = |it: &Instruction| {
            (it.mnemonic(), it.op0_register(), it.op1_register())
                == (Mnemonic::Mov, Register::RBP, Register::RSP)
        };
        let base = if own[routine.entry..].iter().take(3).any(sets_frame) {
            Register::RBP
        } else {
            Register::RSP
        };
        let is_frame = |it: Register| [base, Register::RSP].contains(&it.full_register());
        let exposes = |(index, it): (usize, &Instruction)| {
            let is_prologue = own[..index]
                .iter()
                .all(|it| it.mnemonic() == Mnemonic::Push);
            let moves_stack = match it.mnemonic() {
                Mnemonic::Sub | Mnemonic::Add => {
                    it.op0_register() == Register::RSP && it.try_immediate(1).is_ok()
                }
                mnemonic => matches!(mnemonic, Mnemonic::Push | Mnemonic::Pop),
            };
            match moves_stack {
                true => {
                    base == Register::RSP
                        && matches!(it.mnemonic(), Mnemonic::Sub | Mnemonic::Push)
                        && !is_prologue
                }
                false => {
                    (0..it.op_count()).any(|op| is_frame(it.op_register(op))) && !sets_frame(it)
                        || is_frame(it.memory_index())
                        || is_frame(it.memory_base())
                            && (it.mnemonic() == Mnemonic::Lea
                                || it.memory_index() != Register::None)
                }
            }
        };
        let is_exposed = own.iter().enumerate().any(exposes);
        let named = match is_exposed {
            true => slots::private(
                binary,
                binary.function(routine.id),
                &own[routine.entry..],
                own,
            ),
            false => Vec::new(),
        };
        // By offset and size, whether anything reads it: a slot that is only written may be an argument.
        let mut accesses = BTreeMap::new();
        for it in own.iter().chain(changes.iter().flat_map(|it| &it.code)) {
            if let Some(offset) = offset(it, base) {
                let is_store = it.mnemonic() == Mnemonic::Mov && it.op0_kind() == OpKind::Memory;
                *accesses
                    .entry((offset, it.memory_size().size()))
                    .or_insert(false) |= !is_store || base == Register::RBP;
            }
        }
        let is_private = |&(start, size): &(i64, usize)| {
            let end = start + size as i64;
            let mut near = accesses.range((start - 512, 0)..(end, 0)).map(|it| *it.0);
            [1, 2, 4, 8].contains(&size)
                && accesses[&(start, size)]
                && near.all(|other| other == (start, size) || other.0 + other.1 as i64 <= start)
                && (!is_exposed
                    || base == Register::RBP
                        && named.iter().any(|it| it.start <= start && end <= it.end))
        };
        Self {
            base,
            slots: accesses
                .keys()
                .copied()
                .filter(is_private)
                .take(MAX_SLOTS)
                .collect(),
        }
    }

    /// The number of the slot that the instruction accesses.
    pub(super) fn slot(&self, instruction: &Instruction) -> Option<usize> {
        let offset = offset(instruction, self.base)
            .filter(|_| instruction.memory_index() == Register::None)?;
        self.slots
            .binary_search(&(offset, instruction.memory_size().size()))
            .ok()
    }

    /// What the instruction may read, what it surely overwrites, and what it may write.
    pub(super) fn uses(
        &self,
        factory: &mut InstructionInfoFactory,
        instruction: &Instruction,
    ) -> [Places; 3] {
        let (mut uses, info) = ([Places::default(); 3], factory.info(instruction));
        let mut add = |places: Places, access: OpAccess, is_whole: bool| {
            let applies = [
                access != OpAccess::Write,
                access == OpAccess::Write && is_whole,
                !matches!(access, OpAccess::Read | OpAccess::CondRead),
            ];
            for (all, _) in uses.iter_mut().zip(applies).filter(|it| it.1) {
                *all = all.and(places);
            }
        };
        for used in info.used_registers() {
            let (register, number) = (
                used.register(),
                used.register().full_register().number() as u64,
            );
            let is_high = (Register::AH..=Register::BH).contains(&register);
            let (registers, is_whole) = match register {
                _ if register.is_gpr8() && !is_high => (1 << number, true),
                _ if register.is_gpr() => (general(1 << number), register.size() >= 4),
                _ if register.is_vector_register() && number < 16 => {
                    (1 << (VECTORS + number), true)
                }
                _ => continue,
            };
            add(
                Places {
                    registers,
                    slots: 0,
                },
                used.access(),
                is_whole,
            );
        }
        if let Some(slot) = self.slot(instruction) {
            let operand = instruction
                .op_kinds()
                .position(|it| it == OpKind::Memory)
                .unwrap_or(0);
            add(
                Places {
                    registers: 0,
                    slots: 1 << slot,
                },
                info.op_access(operand as u32),
                true,
            );
        }
        uses[0].registers |= if instruction.rflags_read() & 0x3f != 0 {
            FLAGS
        } else {
            0
        };
        uses[1].registers |= if instruction.rflags_modified() & 0x3f == 0x3f {
            FLAGS
        } else {
            0
        };
        uses
    }
}

/// By instruction, what may be read from there on, whether the changes are made or not.
pub(super) fn live(
    routine: &Routine,
    frame: &Frame,
    changes: &[Change],
    returned: Returned,
) -> Vec<Places> {
    let (code, mut factory) = (&routine.code, InstructionInfoFactory::new());
    let mut next = Vec::from_iter(routine.notes.iter().map(|it| it.successors.clone()));
    let mut uses = Vec::new();
    for (index, instruction) in code.instructions.iter().enumerate() {
        let [mut reads, mut kills, _] = frame.uses(&mut factory, instruction);
        let leaves = Code::direct_target(instruction).is_some_and(|it| code.index_of(it).is_none());
        match instruction.flow_control() {
            _ if instruction.mnemonic() == Mnemonic::Call => {
                // A variadic function is told in `al` how many vector registers it gets.
                let counts_vectors = index > 0
                    && code.instructions[index - 1].op0_register().full_register() == Register::RAX;
                reads.registers |= ARGUMENTS | general(1 << 10) | u64::from(counts_vectors);
                kills.registers |= general(0xfc7) | 0xffff << VECTORS | FLAGS;
                next[index].extend(&routine.side_entries);
            }
            FlowControl::Return => {
                reads.registers |= PRESERVED
                    | match returned {
                        Returned::Nothing => 0,
                        Returned::Integer => general(1),
                        Returned::Unknown => general(0b101) | 0b11 << VECTORS,
                    };
            }
            FlowControl::Next
            | FlowControl::ConditionalBranch
            | FlowControl::UnconditionalBranch
                if !leaves => {}
            FlowControl::IndirectBranch if !routine.notes[index].table.is_empty() => {}
            _ => reads = Places::ALL,
        }
        uses.push((reads, kills));
    }
    // What the mutant adds at an instruction: what its code reads, and where that leads.
    let mut added = vec![(Places::default(), Vec::new()); next.len()];
    for change in changes {
        let Some(at) = code.index_of(change.at) else {
            continue;
        };
        let mut reads = Places::default();
        for instruction in change.code.iter().rev() {
            let [more, kills, _] = frame.uses(&mut factory, instruction);
            reads = reads.without(kills).and(more);
        }
        let targets = change
            .code
            .iter()
            .filter_map(Code::direct_target)
            .chain([change.resume]);
        let at = if change.is_behind {
            code.following(at).unwrap_or(at)
        } else {
            at
        };
        added[at].0 = added[at].0.and(reads);
        added[at]
            .1
            .extend(targets.filter_map(|it: FileAddress| code.index_of(it)));
    }
    let mut live = vec![Places::default(); next.len()];
    let mut is_changed = true;
    while std::mem::take(&mut is_changed) {
        for index in (0..live.len()).rev() {
            let behind = |all: &[usize]| {
                all.iter()
                    .fold(Places::default(), |sum, &it| sum.and(live[it]))
            };
            let own = behind(&next[index])
                .without(uses[index].1)
                .and(uses[index].0);
            let now = own.and(added[index].0).and(behind(&added[index].1));
            is_changed |= std::mem::replace(&mut live[index], now) != now;
        }
    }
    live
}

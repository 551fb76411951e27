//! The digest of one instruction, with the addresses in it set aside.

use std::ops::Range;

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::Digest;
use super::frame::Frame;

/// An address that code or data holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Reference {
    pub address: u64,
    pub how: How,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum How {
    Jump,
    /// So many bytes are read or written there.
    Access(u16),
    /// The address is kept, so it is not known how much is used.
    Taken(Style),
    /// A table of distances from itself, to code or to data.
    Table,
}

/// What is known of the code that takes an address.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Style {
    /// Its strings have a length, and need not end in NUL.
    pub is_rust: bool,
    /// It adds no offset beforehand, as optimised code does.
    pub is_plain: bool,
    /// An index is added to it, which may bring it into another object.
    pub is_indexed: bool,
}

pub(super) struct Reader<'a> {
    /// The numbers that are addresses, which in a position-independent file none are.
    pub image: Range<u64>,
    pub style: Style,
    pub frame: Option<&'a Frame>,
}

/// An instruction has at most one memory operand and one immediate of 32 bits.
#[derive(Default)]
pub(super) struct Read {
    pub digest: Digest,
    pub references: [Option<Reference>; 2],
    pub slot: Option<u32>,
}

impl Reader<'_> {
    /// The target of a direct jump or call is left to the caller.
    pub(super) fn read(&self, it: &Instruction, following: &[Instruction]) -> Read {
        let it = &self.frame.map_or(*it, |frame| frame.spelled_out(it));
        let flags = [
            it.has_lock_prefix(),
            it.has_rep_prefix(),
            it.has_repne_prefix(),
            it.zeroing_masking(),
            it.is_broadcast(),
            it.suppress_all_exceptions(),
        ];
        let mut head = flags
            .iter()
            .fold(it.code() as u64, |all, &flag| all << 1 | u64::from(flag));
        for part in [
            it.segment_prefix() as u8,
            it.op_mask() as u8,
            it.rounding_control() as u8,
        ] {
            head = head << 8 | u64::from(part);
        }
        let mut read = Read {
            digest: Digest::default().and(head),
            ..Read::default()
        };
        for operand in 0..it.op_count() {
            let value = match it.op_kind(operand) {
                OpKind::Memory => self.memory(it, &mut read),
                OpKind::Register => it.op_register(operand) as u64,
                kind => match it.try_immediate(operand) {
                    Ok(address) if self.image.contains(&address) => {
                        let how = How::Taken(self.style);
                        read.references[1] = Some(Reference { address, how });
                        0
                    }
                    value => value.unwrap_or(kind as u64),
                },
            };
            read.digest = read.digest.and(it.op_kind(operand) as u8).and(value);
        }
        if let Some(reference) = read.references[0]
            .as_mut()
            .filter(|_| takes_distances(it, following))
        {
            reference.how = How::Table;
        }
        read
    }

    fn memory(&self, it: &Instruction, read: &mut Read) -> u64 {
        let (base, index) = (it.memory_base(), it.memory_index());
        let registers = (base as u64) << 16 | (index as u64) << 8;
        let digest = Digest::default().and(registers | u64::from(it.memory_index_scale()));
        let address = it.memory_displacement64();
        if let Some((place, slot)) = self.frame.and_then(|frame| frame.place(it)) {
            read.slot = slot;
            return digest.and(place).into();
        } else if !it.is_ip_rel_memory_operand() && !self.image.contains(&address) {
            return digest.and(address).into();
        }
        let is_indexed = !it.is_ip_rel_memory_operand() && [base, index] != [Register::None; 2];
        let how = match it.memory_size().size() as u16 {
            size @ 1.. if !is_indexed && it.mnemonic() != Mnemonic::Lea => How::Access(size),
            _ => How::Taken(Style {
                is_indexed,
                ..self.style
            }),
        };
        read.references[0] = Some(Reference { address, how });
        digest.into()
    }
}

/// `lea r, [table]`, and later `movsxd x, [r + 4 * i]` and `add x, r`.
fn takes_distances(lea: &Instruction, following: &[Instruction]) -> bool {
    const REACH: usize = 64;
    let table = lea.op0_register();
    let is_other = |it: &&Instruction| {
        let operands = [it.memory_base(), it.op0_register(), it.op1_register()];
        !operands.iter().any(|it| it.full_register() == table)
            && it.flow_control() != FlowControl::Return
    };
    let mut uses = following.iter().take(REACH).skip_while(is_other);
    let load = (lea.mnemonic() == Mnemonic::Lea)
        .then(|| uses.next())
        .flatten();
    let load = load.filter(|it| it.mnemonic() == Mnemonic::Movsxd && it.memory_base() == table);
    load.filter(|it| it.memory_index_scale() == 4 && it.memory_displacement64() == 0)
        .is_some_and(|load| {
            let pairs = [(table, load.op0_register()), (load.op0_register(), table)];
            uses.take(4).any(|it| {
                it.mnemonic() == Mnemonic::Add
                    && pairs.contains(&(it.op0_register(), it.op1_register()))
            })
        })
}

pub(super) fn is_idle(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

//! The scalar variables of an unoptimised function whose addresses are never taken.
//!
//! They keep their values across an outside call that was given a pointer into the frame.

use std::ops::Range;

use gimli::{AttributeValue, Operation, UnitOffset};
use iced_x86::{Instruction, Mnemonic, Register};
use pathlode_binary::{Binary, DwarfReader, Function};

type Unit<'a> = gimli::Unit<DwarfReader<'a>>;
type Entry<'a> = gimli::DebuggingInformationEntry<DwarfReader<'a>>;

/// From `rbp` to the canonical frame address: the saved `rbp` and the return address.
const FRAME_HEADER: i64 = 16;

/// Their offsets from `rbp`. `start` is the code from the function's entry on.
pub(super) fn private(
    binary: &Binary,
    function: &Function,
    start: &[Instruction],
    all: &[Instruction],
) -> Vec<Range<i64>> {
    let mentions_rbp = |instruction: &&Instruction| {
        (0..instruction.op_count())
            .any(|op| instruction.op_register(op).full_register() == Register::RBP)
    };
    let sets_frame = |instruction: &Instruction| {
        (
            instruction.mnemonic(),
            instruction.op0_register(),
            instruction.op1_register(),
        ) == (Mnemonic::Mov, Register::RBP, Register::RSP)
    };
    let mut uses = all
        .iter()
        .filter(mentions_rbp)
        .filter(|i| !matches!(i.mnemonic(), Mnemonic::Push | Mnemonic::Pop));
    if !start.iter().take(3).any(sets_frame) || !uses.all(sets_frame) {
        return Vec::new();
    }
    let takes_address = |i: &&Instruction| {
        i.memory_base() == Register::RBP
            && (i.mnemonic() == Mnemonic::Lea || i.memory_index() != Register::None)
    };
    let taken: Vec<i64> = all
        .iter()
        .filter(takes_address)
        .map(|i| i.memory_displacement64() as i64)
        .collect();
    let mut slots = scalars(binary, function).unwrap_or_default();
    slots.retain(|slot| !taken.iter().any(|offset| slot.contains(offset)));
    slots
}

/// Gives nothing if there is any sign of optimisation, which lets variables share a slot.
fn scalars(binary: &Binary, function: &Function) -> Option<Vec<Range<i64>>> {
    let dwarf = binary.dwarf();
    let mut headers = dwarf.units();
    let unit = std::iter::from_fn(|| dwarf.unit(headers.next().ok()??).ok()).find(|unit| {
        let Ok(mut ranges) = dwarf.unit_ranges(unit) else {
            return false;
        };
        std::iter::from_fn(|| ranges.next().ok()?)
            .any(|range| (range.begin..range.end).contains(&function.address.0))
    })?;
    let mut entries = unit.entries();
    let (depth, base) = loop {
        let entry = entries.next_dfs().ok()??;
        let start = entry
            .attr_value(gimli::DW_AT_low_pc)
            .and_then(|value| dwarf.attr_address(&unit, value).ok()?);
        if entry.tag() == gimli::DW_TAG_subprogram && start == Some(function.address.0) {
            break match operation(&unit, entry, gimli::DW_AT_frame_base)? {
                Operation::CallFrameCFA => (entry.depth(), FRAME_HEADER),
                Operation::Register {
                    register: gimli::X86_64::RBP,
                } => (entry.depth(), 0),
                _ => return None,
            };
        }
    };
    let mut slots = Vec::new();
    while let Some(entry) = entries
        .next_dfs()
        .ok()?
        .filter(|entry| entry.depth() > depth)
    {
        match entry.tag() {
            gimli::DW_TAG_subprogram if entry.attr_value(gimli::DW_AT_low_pc).is_some() => {
                return None;
            }
            gimli::DW_TAG_inlined_subroutine
            | gimli::DW_TAG_call_site
            | gimli::DW_TAG_GNU_call_site => return None,
            gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter
                if entry.attr_value(gimli::DW_AT_location).is_some() =>
            {
                if let (Operation::FrameOffset { offset }, Some(size)) = (
                    operation(&unit, entry, gimli::DW_AT_location)?,
                    scalar_size(&unit, entry),
                ) {
                    slots.push(
                        base.checked_add(offset)?..base.checked_add(offset)?.checked_add(size)?,
                    );
                }
            }
            _ => {}
        }
    }
    Some(slots)
}

/// The first operation of a location that is one expression. A computed one counts as none.
fn operation<'a>(
    unit: &Unit<'a>,
    entry: &Entry<'a>,
    name: gimli::DwAt,
) -> Option<Operation<DwarfReader<'a>>> {
    let mut operations = entry
        .attr_value(name)?
        .exprloc_value()?
        .operations(unit.encoding());
    let first = operations.next().ok()??;
    Some(if operations.next().ok()?.is_none() {
        first
    } else {
        Operation::Nop
    })
}

fn scalar_size<'a>(unit: &Unit<'a>, variable: &Entry<'a>) -> Option<i64> {
    let type_of = |entry: &Entry<'a>| -> Option<UnitOffset> {
        match entry.attr_value(gimli::DW_AT_type)? {
            AttributeValue::UnitRef(offset) => Some(offset),
            _ => None,
        }
    };
    let mut offset = type_of(variable)?;
    for _ in 0..16 {
        let entry = unit.entry(offset).ok()?;
        match entry.tag() {
            gimli::DW_TAG_typedef | gimli::DW_TAG_const_type | gimli::DW_TAG_restrict_type => {
                offset = type_of(&entry)?
            }
            gimli::DW_TAG_pointer_type => return Some(8),
            gimli::DW_TAG_base_type | gimli::DW_TAG_enumeration_type => {
                return entry
                    .attr_value(gimli::DW_AT_byte_size)?
                    .udata_value()
                    .filter(|&size| size <= 8)
                    .map(|size| size as i64);
            }
            _ => return None,
        }
    }
    None
}

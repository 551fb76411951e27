//! Where the variables of unoptimised functions lie in their frames.

use gimli::constants as dw;
use gimli::{AttributeValue, DebuggingInformationEntry, Operation, UnitOffset, UnitRef};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::address::FileAddress;
use crate::dwarf::FrameBase;
use crate::outline::Outline;
use crate::{Binary, DwarfReader};

type Entry<'a> = DebuggingInformationEntry<DwarfReader<'a>>;
type Unit<'u, 'a> = UnitRef<'u, DwarfReader<'a>>;

/// How many references are followed from a variable to its size.
const LONGEST_CHAIN: u32 = 32;

pub(super) struct Variable {
    pub base: FrameBase,
    pub offset: i64,
    pub size: Option<u64>,
}

/// By the address of their function. What cannot be read is left out, which is safe: the frame
/// is then cut into fewer parts.
pub(super) fn read(binary: &Binary, outline: &Outline) -> FxHashMap<u64, Vec<Variable>> {
    let dwarf = binary.dwarf();
    let mut headers = dwarf.units();
    let headers = Vec::from_iter(std::iter::from_fn(|| headers.next().ok()?));
    let is_plain = |address| {
        let function = binary.function_at(FileAddress(address));
        function.is_some_and(|id| outline.bodies[id.index()].is_plain)
    };
    let units = headers.into_par_iter().filter_map(|header| {
        let unit = dwarf.unit(header).ok()?;
        let mut ranges = dwarf.unit_ranges(&unit).ok()?;
        let mut ranges = std::iter::from_fn(|| ranges.next().ok()?);
        ranges.find(|range| is_plain(range.begin))?;
        read_unit(unit.unit_ref(&dwarf))
    });
    // Each unit that uses an inline function may describe the one copy that was kept.
    let mut all = FxHashMap::default();
    for (address, variables) in Vec::from_par_iter(units).into_iter().flatten() {
        all.entry(address).or_insert(variables);
    }
    all
}

fn read_unit(unit: Unit) -> Option<Vec<(u64, Vec<Variable>)>> {
    let (mut functions, mut sizes) = (Vec::new(), FxHashMap::default());
    // The functions around the entry, each with its depth, its place and its base.
    let mut open: Vec<(isize, Option<(usize, FrameBase)>)> = Vec::new();
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs().ok()? {
        while open.pop_if(|it| it.0 >= entry.depth()).is_some() {}
        match (entry.tag(), open.last()) {
            (dw::DW_TAG_subprogram, _) => {
                let function = frame_of(unit, entry).map(|(address, base)| {
                    functions.push((address, Vec::new()));
                    (functions.len() - 1, base)
                });
                open.push((entry.depth(), function));
            }
            (dw::DW_TAG_variable | dw::DW_TAG_formal_parameter, Some(&(_, Some((at, base))))) => {
                if let Some(Operation::FrameOffset { offset }) =
                    only_operation(unit, entry, dw::DW_AT_location)
                {
                    let size = size_behind(unit, entry, &mut sizes, 0);
                    functions[at].1.push(Variable { base, offset, size });
                }
            }
            _ => {}
        }
    }
    Some(functions)
}

fn frame_of<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>) -> Option<(u64, FrameBase)> {
    let address = unit.attr_address(entry.attr_value(dw::DW_AT_low_pc)?);
    let base = match only_operation(unit, entry, dw::DW_AT_frame_base)? {
        Operation::CallFrameCFA => FrameBase::CallFrame,
        Operation::Register { register } => FrameBase::Register(register),
        _ => return None,
    };
    Some((address.ok()??, base))
}

fn only_operation<'a>(
    unit: Unit<'_, 'a>,
    entry: &Entry<'a>,
    attribute: gimli::DwAt,
) -> Option<Operation<DwarfReader<'a>>> {
    let expression = entry.attr(attribute)?.exprloc_value()?;
    let mut operations = expression.operations(unit.encoding());
    let first = operations.next().ok()??;
    operations.next().ok()?.is_none().then_some(first)
}

/// The size of the type of `entry`.
fn size_behind<'a>(
    unit: Unit<'_, 'a>,
    entry: &Entry<'a>,
    sizes: &mut FxHashMap<UnitOffset, Option<u64>>,
    depth: u32,
) -> Option<u64> {
    let next = (entry.attr_value(dw::DW_AT_type)).or(entry.attr_value(dw::DW_AT_abstract_origin));
    let AttributeValue::UnitRef(offset) = next.filter(|_| depth < LONGEST_CHAIN)? else {
        return None;
    };
    if let Some(&known) = sizes.get(&offset) {
        return known;
    }
    let next = unit.entry(offset).ok()?;
    let size = match (next.attr(dw::DW_AT_byte_size), next.tag()) {
        (Some(size), _) => size.udata_value(),
        (
            _,
            dw::DW_TAG_pointer_type | dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type,
        ) => Some(8),
        (_, dw::DW_TAG_array_type) => elements(unit, offset)
            .and_then(|count| count.checked_mul(size_behind(unit, &next, sizes, depth + 1)?)),
        (_, dw::DW_TAG_ptr_to_member_type) => None,
        _ => size_behind(unit, &next, sizes, depth + 1),
    };
    *sizes.entry(offset).or_insert(size)
}

fn elements(unit: Unit, array: UnitOffset) -> Option<u64> {
    let mut tree = unit.entries_tree(Some(array)).ok()?;
    let (mut dimensions, mut count) = (tree.root().ok()?.children(), 1u64);
    while let Some(dimension) = dimensions.next().ok()? {
        let number = |name| dimension.entry().attr(name)?.udata_value();
        let length = number(dw::DW_AT_count);
        count =
            count.checked_mul(length.or_else(|| number(dw::DW_AT_upper_bound)?.checked_add(1))?)?;
    }
    Some(count)
}

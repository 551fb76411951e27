//! The locals of one function that was compiled without optimisation.

use gimli::constants as dw;

use super::catalogue::{Catalogue, Place};
use super::{Declaration, Types};
use crate::{Binary, Function};

/// Nothing if there is any sign of optimisation, which lets variables share a slot, or of a nested
/// function, which reaches them all through one pointer. It reads only the function's own unit.
pub fn unoptimised_locals(
    binary: &Binary,
    function: &Function,
) -> Option<(Types, Vec<Declaration>)> {
    let (dwarf, address) = (binary.dwarf(), function.address.0);
    let mut headers = dwarf.units();
    let unit = std::iter::from_fn(|| dwarf.unit(headers.next().ok()??).ok()).find(|unit| {
        let mut ranges = dwarf.unit_ranges(unit).ok();
        std::iter::from_fn(|| ranges.as_mut()?.next().ok()?)
            .any(|range| (range.begin..range.end).contains(&address))
    })?;
    let mut entries = unit.entries();
    let (depth, offset) = loop {
        let entry = entries.next_dfs().ok()??;
        let start = entry.attr_value(dw::DW_AT_low_pc);
        if entry.tag() == dw::DW_TAG_subprogram
            && start.and_then(|value| dwarf.attr_address(&unit, value).ok()?) == Some(address)
        {
            break (entry.depth(), entry.offset());
        }
    };
    while let Some(entry) = entries.next_dfs().ok()?.filter(|e| e.depth() > depth) {
        let is_plain = match entry.tag() {
            dw::DW_TAG_subprogram => !entry.has_attr(dw::DW_AT_low_pc),
            dw::DW_TAG_inlined_subroutine | dw::DW_TAG_call_site | dw::DW_TAG_GNU_call_site => {
                false
            }
            _ => {
                (entry.attr(dw::DW_AT_location)).is_none_or(|place| place.exprloc_value().is_some())
            }
        };
        is_plain.then_some(())?;
    }
    let mut catalogue = Catalogue::of_units(dwarf, vec![unit]);
    catalogue.functions.insert(address, Place(0, offset));
    let locals = catalogue.variables_of(address).ok()?;
    Some((catalogue.types, locals))
}

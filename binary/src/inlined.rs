//! Where a function has called the code that was inlined into it.

use gimli::constants as dw;

use crate::address::FileAddress;
use crate::{Binary, Location};

impl Binary {
    /// The line of the function at `address` on which it makes the inlined call that `address` lies
    /// in. It reads a whole unit, so it is for the few frames of a crash.
    pub fn inlined_from(&self, address: FileAddress) -> Option<Location> {
        let (dwarf, function) = (self.dwarf(), self.function(self.function_at(address)?));
        let holds = |ranges: gimli::Result<gimli::RangeIter<_>>| {
            let mut ranges = ranges.ok();
            std::iter::from_fn(|| ranges.as_mut()?.next().ok()?)
                .any(|range| (range.begin..range.end).contains(&address.0))
        };
        let mut headers = dwarf.units();
        let mut units = std::iter::from_fn(|| dwarf.unit(headers.next().ok()??).ok());
        let unit = units.find(|unit| holds(dwarf.unit_ranges(unit)))?;
        let mut entries = unit.entries();
        // The outermost call comes first.
        while let Some(entry) = entries.next_dfs().ok()? {
            if entry.tag() == dw::DW_TAG_inlined_subroutine && holds(dwarf.die_ranges(&unit, entry))
            {
                let gimli::AttributeValue::FileIndex(file) =
                    entry.attr_value(dw::DW_AT_call_file)?
                else {
                    return None;
                };
                let file = unit.line_program.as_ref()?.header().file(file)?;
                let name = dwarf.attr_string(&unit, file.path_name()).ok()?;
                let line = entry.attr(dw::DW_AT_call_line)?.udata_value()? as u32;
                let own = &self.files()[function.location.file as usize];
                return (own.ends_with(&*name.to_string_lossy())).then_some(Location {
                    line,
                    ..function.location
                });
            }
        }
        None
    }
}

//! Landing pads: where the unwinder resumes a function, from `.eh_frame` and the LSDAs.

use std::ops::Range;

use gimli::{CieOrFde, DwEhPe, EhFrame, LittleEndian, Pointer, Reader, UnwindSection};

use crate::address::FileAddress;
use crate::{DwarfReader, Elf};

/// Every landing pad of the file, sorted.
pub(super) fn read(elf: &Elf) -> gimli::Result<Vec<FileAddress>> {
    let mut pads: Vec<_> = with_owners(elf)?.into_iter().map(|(pad, _)| pad).collect();
    pads.sort_unstable();
    pads.dedup();
    Ok(pads)
}

/// Each with the start of the code whose calls lead there.
pub(super) fn with_owners(elf: &Elf) -> gimli::Result<Vec<(FileAddress, FileAddress)>> {
    let mut pads = Vec::new();
    for area in areas(elf)? {
        let owner = FileAddress(area.code.start);
        let sites = Table::read(elf, &area)?.sites.into_iter();
        pads.extend(sites.filter_map(|site| Some((site.pad?, owner))));
    }
    Ok(pads)
}

/// What becomes of an exception at a call. With neither a pad nor filters, it ends the program.
#[derive(Clone, Default)]
pub(super) struct Handling {
    pub pad: Option<FileAddress>,
    /// The number of each clause, in order.
    pub filters: Vec<i64>,
    /// Where the types of the clauses are, or pointers to them.
    pub types: Vec<FileAddress>,
}

/// The handling of each call that has one.
pub(super) struct Handlers {
    /// The code that has a table, sorted. A call there that is not in it must not throw.
    covered: Vec<Range<u64>>,
    /// Sorted. Without a handling, exceptions pass.
    sites: Vec<(Range<u64>, Option<Handling>)>,
    fatal: Handling,
}

impl Handlers {
    /// The file has been opened as a [`crate::Binary`], so its tables can be read.
    pub(super) fn read(elf: &Elf) -> Self {
        let (mut covered, mut sites) = (Vec::new(), Vec::new());
        for area in areas(elf).unwrap_or_default() {
            let Ok(table) = Table::read(elf, &area) else {
                continue;
            };
            let handling = |site: &Site| site.pad.map(|_| table.handling(elf, site));
            sites.extend(table.sites.iter().map(|it| (it.code.clone(), handling(it))));
            covered.push(area.code);
        }
        covered.sort_unstable_by_key(|it| it.start);
        sites.sort_by_key(|it| it.0.start);
        let fatal = Handling::default();
        Self {
            covered,
            sites,
            fatal,
        }
    }

    pub(super) fn at(&self, call: &iced_x86::Instruction) -> Option<&Handling> {
        let last = call.next_ip() - 1;
        let covering = self.covered[..self.covered.partition_point(|it| it.start <= last)].last();
        covering.filter(|it| it.contains(&last))?;
        match self.sites[..self.sites.partition_point(|it| it.0.start <= last)].last() {
            Some((code, handling)) if code.contains(&last) => handling.as_ref(),
            _ => Some(&self.fatal),
        }
    }
}

/// A language-specific data area, as far as the next one, and the code that it is for.
struct Area {
    bytes: Range<u64>,
    code: Range<u64>,
}

fn areas(elf: &Elf) -> gimli::Result<Vec<Area>> {
    let mut areas = Vec::new();
    let (frames, bases) = elf.eh_frame();
    let mut entries = frames.entries(&bases);
    while let Some(entry) = entries.next()? {
        let CieOrFde::Fde(partial) = entry else {
            continue;
        };
        let frame = partial.parse(EhFrame::cie_from_offset)?;
        if let Some(Pointer::Direct(lsda)) = frame.lsda()
            && lsda != 0
        {
            areas.push((lsda, frame.initial_address(), frame.end_address()));
        }
    }
    areas.sort_unstable();
    let area = |(index, &(lsda, start, end)): (usize, &(u64, u64, u64))| {
        let next = areas[index..].iter().find(|area| area.0 > lsda);
        Area {
            bytes: lsda..next.map_or(u64::MAX, |area| area.0),
            code: start..end,
        }
    };
    Ok(areas.iter().enumerate().map(area).collect())
}

#[derive(Default)]
struct Table {
    sites: Vec<Site>,
    actions: u64,
    /// The end of the list of types, and their encoding.
    types: Option<(u64, DwEhPe)>,
}

struct Site {
    code: Range<u64>,
    pad: Option<FileAddress>,
    /// From 1.
    action: u64,
}

impl Table {
    /// Reads the call-site table, as libgcc's `unwind-c.c` does.
    fn read(elf: &Elf, area: &Area) -> gimli::Result<Self> {
        let (address, function) = (area.bytes.start, area.code.start);
        let bytes = elf.bytes_at(FileAddress(address));
        let bytes = bytes
            .get(..(area.bytes.end - address) as usize)
            .unwrap_or(bytes);
        let (mut input, mut table) = (DwarfReader::new(bytes, LittleEndian), Self::default());
        if input.is_empty() {
            return Ok(table);
        }
        let here = |input: &DwarfReader| address + (bytes.len() - input.len()) as u64;
        let base = match DwEhPe(input.read_u8()?) {
            gimli::DW_EH_PE_omit => function,
            encoding if encoding.application() == gimli::DW_EH_PE_pcrel => {
                read_value(&mut input, encoding)?.wrapping_add(address + 1)
            }
            encoding => read_value(&mut input, encoding)?,
        };
        let encoding = DwEhPe(input.read_u8()?);
        if encoding != gimli::DW_EH_PE_omit {
            let distance = input.read_uleb128()?;
            table.types = Some((here(&input).wrapping_add(distance), encoding));
        }
        let encoding = DwEhPe(input.read_u8()?);
        let length = input.read_uleb128()?;
        table.actions = here(&input).wrapping_add(length);
        // With basic block sections, the length also spans the areas of the function's other sections.
        // Fewer bytes than a site has fields are the padding before the next.
        let mut sites = input.split(input.len().min(length as usize))?;
        while sites.len() >= 4 {
            let start = function.wrapping_add(read_value(&mut sites, encoding)?);
            let length = read_value(&mut sites, encoding)?;
            let pad = read_value(&mut sites, encoding)?;
            table.sites.push(Site {
                code: start..start.wrapping_add(length),
                pad: (pad != 0).then_some(FileAddress(base.wrapping_add(pad))),
                action: sites.read_uleb128()?,
            });
        }
        Ok(table)
    }

    /// Follows the chain of actions, as libstdc++'s `eh_personality.cc` does.
    fn handling(&self, elf: &Elf, site: &Site) -> Handling {
        const LONGEST_CHAIN: usize = 1024;
        let input = |address| DwarfReader::new(elf.bytes_at(FileAddress(address)), LittleEndian);
        let step = |address: u64| {
            let mut record = input(address);
            let whole = record.len();
            let filter = record.read_sleb128().ok()?;
            let link = address + (whole - record.len()) as u64;
            let distance = record.read_sleb128().ok().filter(|&it| it != 0);
            Some((filter, distance.map(|it| link.wrapping_add_signed(it))))
        };
        let first = site
            .action
            .checked_sub(1)
            .and_then(|it| step(self.actions.wrapping_add(it)));
        let chain = std::iter::successors(first, |it| step(it.1?)).take(LONGEST_CHAIN);
        let filters = Vec::from_iter(chain.map(|it| it.0));
        let type_of = |&filter: &i64| {
            let (end, encoding) = self.types.filter(|_| filter > 0)?;
            let is_short = matches!(
                encoding.format(),
                gimli::DW_EH_PE_udata4 | gimli::DW_EH_PE_sdata4
            );
            let place =
                end.wrapping_sub((filter as u64).wrapping_mul(if is_short { 4 } else { 8 }));
            let value = read_value(&mut input(place), encoding).ok()?;
            let is_relative = value != 0 && encoding.application() == gimli::DW_EH_PE_pcrel;
            Some(FileAddress(if is_relative {
                place.wrapping_add(value)
            } else {
                value
            }))
        };
        Handling {
            pad: site.pad,
            types: filters.iter().filter_map(type_of).collect(),
            filters,
        }
    }
}

fn read_value(input: &mut DwarfReader, encoding: DwEhPe) -> gimli::Result<u64> {
    match encoding.format() {
        gimli::DW_EH_PE_uleb128 => input.read_uleb128(),
        gimli::DW_EH_PE_sleb128 => input.read_sleb128().map(|value| value as u64),
        gimli::DW_EH_PE_udata2 => input.read_u16().map(u64::from),
        gimli::DW_EH_PE_sdata2 => input.read_i16().map(|value| value as u64),
        gimli::DW_EH_PE_udata4 => input.read_u32().map(u64::from),
        gimli::DW_EH_PE_sdata4 => input.read_i32().map(|value| value as u64),
        _ => input.read_u64(),
    }
}

//! Landing pads: where the unwinder resumes a function, from `.eh_frame` and the LSDAs.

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
    let (mut areas, mut pads) = (Vec::new(), Vec::new());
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
            areas.push((lsda, frame.initial_address()));
        }
    }
    areas.sort_unstable();
    for (index, &(lsda, function)) in areas.iter().enumerate() {
        let next = areas[index..].iter().find(|area| area.0 > lsda);
        read_lsda(
            elf,
            lsda..next.map_or(u64::MAX, |area| area.0),
            function,
            &mut pads,
        )?;
    }
    Ok(pads)
}

/// Reads the call-site table of one language-specific data area, as libgcc's `unwind-c.c` does.
fn read_lsda(
    elf: &Elf,
    area: std::ops::Range<u64>,
    function: u64,
    pads: &mut Vec<(FileAddress, FileAddress)>,
) -> gimli::Result<()> {
    let (address, bytes) = (area.start, elf.bytes_at(FileAddress(area.start)));
    let bytes = bytes.get(..(area.end - address) as usize).unwrap_or(bytes);
    let mut input = DwarfReader::new(bytes, LittleEndian);
    if input.is_empty() {
        return Ok(());
    }
    let base = match DwEhPe(input.read_u8()?) {
        gimli::DW_EH_PE_omit => function,
        encoding if encoding.application() == gimli::DW_EH_PE_pcrel => {
            read_value(&mut input, encoding)?.wrapping_add(address + 1)
        }
        encoding => read_value(&mut input, encoding)?,
    };
    if DwEhPe(input.read_u8()?) != gimli::DW_EH_PE_omit {
        let _type_table = input.read_uleb128()?;
    }
    let encoding = DwEhPe(input.read_u8()?);
    let length = input.read_uleb128()?;
    // With basic block sections, the length also spans the areas of the function's other sections.
    // Fewer bytes than a site has fields are the padding before the next.
    let mut sites = input.split(input.len().min(length as usize))?;
    while sites.len() >= 4 {
        let _start = read_value(&mut sites, encoding)?;
        let _length = read_value(&mut sites, encoding)?;
        let pad = read_value(&mut sites, encoding)?;
        let _action = sites.read_uleb128()?;
        if pad != 0 {
            pads.push((FileAddress(base.wrapping_add(pad)), FileAddress(function)));
        }
    }
    Ok(())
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

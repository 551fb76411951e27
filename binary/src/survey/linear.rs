//! Decodes all the code of a file from front to back, whether or not a symbol names it.

use iced_x86::{Decoder, DecoderOptions, Instruction};
use object::{Object, ObjectSection, SectionKind};

use super::Stop;
use crate::Elf;

const INSTRUCTIONS_BETWEEN_STOPS: usize = 1 << 14;

/// Starts afresh at each of `bounds`, so that data in the code misleads it only up to the next.
pub(super) fn decode(
    elf: &Elf,
    mut bounds: Vec<u64>,
    stop: Stop,
    mut visit: impl FnMut(&Instruction),
) -> Option<()> {
    let parsed = elf.parsed();
    let sections: Vec<(u64, &[u8])> = (parsed.sections())
        .filter(|section| section.kind() == SectionKind::Text)
        .filter_map(|section| Some((section.address(), section.data().ok()?)))
        .collect();
    let end = |&(start, bytes): &(u64, &[u8])| start.saturating_add(bytes.len() as u64);
    bounds.extend(
        sections
            .iter()
            .flat_map(|section| [section.0, end(section)]),
    );
    bounds.sort_unstable();
    let mut count = 0;
    for &[from, to] in bounds.array_windows() {
        let Some(&(start, bytes)) = sections.iter().find(|s| s.0 <= from && to <= end(s)) else {
            continue;
        };
        let bytes = &bytes[(from - start) as usize..(to - start) as usize];
        for instruction in Decoder::with_ip(64, bytes, from, DecoderOptions::NONE) {
            count += 1;
            (count % INSTRUCTIONS_BETWEEN_STOPS != 0 || !stop()).then_some(())?;
            visit(&instruction);
        }
    }
    Some(())
}

//! Cuts the data that has no symbol, such as strings, at the addresses that something refers to.
//!
//! A cut may lie inside an object. Unless there is evidence that it does not, the two sides stay joined.

use std::collections::BTreeMap;
use std::ops::Range;

use super::draft::{Draft, Drafter};
use super::instruction::How;
use super::names::{Names, word};
use crate::address::FileAddress;
use crate::{Binary, RelocationTarget};

/// Fewer characters before a NUL may as well be a number.
const SHORTEST_TEXT: usize = 4;

/// What shows that an object begins at a cut. Later variants overrule earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cut {
    Doubtful,
    /// Unoptimised code, or a pointer in data, has this address.
    Start,
    /// So has Rust, which shares no tails of strings; or a string of known length ends here.
    RustStart,
    /// A string of known length goes on past it.
    Inside,
    /// The edge of a section, a symbol or a jump table.
    Wall,
}

pub(super) struct Pieces<'a> {
    binary: &'a Binary,
    cuts: BTreeMap<u64, Cut>,
}

impl<'a> Pieces<'a> {
    pub(super) fn new<'d>(drafter: &Drafter<'a>, drafts: impl Iterator<Item = &'d Draft>) -> Self {
        let (binary, names) = (drafter.binary, drafter.names);
        let start = |is_rust| if is_rust { Cut::RustStart } else { Cut::Start };
        let (mut cuts, mut slices, mut tables) = (Vec::new(), Vec::new(), Vec::new());
        let sections = names.sections.iter().map(|it| &it.range);
        let mut walls = Vec::from_iter(sections.chain(names.all.iter().map(|it| &it.range)));
        for draft in drafts {
            walls.extend(&draft.tables);
            let unknown = draft
                .references
                .iter()
                .filter(|it| draft.tables.iter().all(|known| known.start != it.address));
            tables.extend(
                unknown
                    .filter(|it| it.how == How::Table)
                    .map(|it| it.address),
            );
            slices.extend_from_slice(&draft.slices);
            cuts.extend(draft.cases.map(|it| (it, Cut::Wall)));
            cuts.extend(draft.references.iter().filter_map(|it| {
                Some((
                    it.address,
                    match it.how {
                        How::Jump => None?,
                        How::Table => Cut::Wall,
                        How::Taken(style) if style.is_plain && !style.is_indexed => {
                            start(style.is_rust)
                        }
                        How::Taken(_) | How::Access(_) => Cut::Doubtful,
                    },
                ))
            }));
        }
        cuts.extend(
            walls
                .into_iter()
                .flat_map(|it| [(it.start, Cut::Wall), (it.end, Cut::Wall)]),
        );
        let parts = binary.functions().iter().flat_map(|it| &it.parts);
        cuts.extend(parts.map(|it| (it.start.0, Cut::Wall)));
        for relocation in binary.relocations() {
            if let RelocationTarget::Local(target) = relocation.target {
                cuts.push((target.0, start(drafter.has_rust)));
                let length = word(binary, relocation.address.0 + 8).filter(|_| drafter.has_rust);
                slices.extend(length.map(|length| (target.0, length)));
            }
        }
        for section in names
            .sections
            .iter()
            .filter(|it| !it.is_code && !drafter.image.is_empty())
        {
            let words = (section.range.start.next_multiple_of(8)..section.range.end).step_by(8);
            let pointers = words
                .map_while(|at| word(binary, at))
                .filter(|it| drafter.image.contains(it));
            cuts.extend(pointers.map(|it| (it, Cut::Doubtful)));
        }
        cuts.sort_unstable_by_key(|&(address, cut)| (address, std::cmp::Reverse(cut)));
        cuts.dedup_by_key(|it| it.0);
        let mut pieces = Self {
            binary,
            cuts: cuts.into_iter().collect(),
        };
        for table in tables {
            let targets = pieces.distances(table, names);
            pieces
                .cuts
                .insert(table + 4 * targets.len() as u64, Cut::Wall);
            for target in targets {
                let cut = pieces.cuts.entry(target).or_insert(Cut::Doubtful);
                *cut = (*cut).max(start(drafter.has_rust));
            }
        }
        slices.sort_unstable();
        slices.dedup();
        for (start, length) in slices {
            pieces.note_slice(start..start.saturating_add(length));
        }
        pieces
    }

    /// The length counts if it is that of a text which ends at a cut.
    fn note_slice(&mut self, slice: Range<u64>) {
        let Some((&next, _)) = self
            .cuts
            .range(slice.end..)
            .next()
            .filter(|_| !slice.is_empty())
        else {
            return;
        };
        let is_padding = self.bytes(slice.end..next).iter().all(|&it| it == 0);
        if is_padding && is_text(self.bytes(slice.clone())) {
            for (&address, cut) in self.cuts.range_mut(slice.start + 1..=next) {
                *cut = (*cut).max(if address == next {
                    Cut::RustStart
                } else {
                    Cut::Inside
                });
            }
        }
    }

    /// As many of them as the file has.
    pub(super) fn bytes(&self, range: Range<u64>) -> &'a [u8] {
        let bytes = self.binary.bytes_at(FileAddress(range.start));
        bytes
            .get(..(range.end - range.start) as usize)
            .unwrap_or(bytes)
    }

    /// Those of the pieces that may have a neighbour in some build.
    pub(super) fn starts(&self) -> Vec<u64> {
        let pairs = self.cuts.iter().zip(self.cuts.values().skip(1));
        let is_open = |cut: &Cut| *cut != Cut::Wall;
        pairs
            .filter(|((_, own), next)| is_open(own) || is_open(next))
            .map(|it| *it.0.0)
            .collect()
    }

    /// From `address` to the next cut.
    pub(super) fn at(&self, address: u64) -> Range<u64> {
        let next = self.cuts.range(address + 1..).next();
        address..next.map_or(address, |it| *it.0)
    }

    /// Where the entries of the table at `address` lead: all to code, or all to data.
    pub(super) fn distances(&self, address: u64, names: &Names) -> Vec<u64> {
        let entries = self
            .bytes(self.at(address))
            .as_chunks()
            .0
            .iter()
            .map(|it| i32::from_le_bytes(*it));
        let targets = entries
            .take_while(|&it| it != 0)
            .map(|it| address.wrapping_add_signed(it.into()));
        let is_code = |target| names.section(target).map(|it| it.is_code);
        let kind = targets.clone().next().and_then(is_code);
        targets
            .take_while(|&it| kind.is_some() && is_code(it) == kind)
            .collect()
    }

    /// The string of C at `address`, without its NUL.
    pub(super) fn text(&self, address: u64) -> Option<&'a [u8]> {
        let bytes = self.binary.bytes_at(FileAddress(address));
        Some(&bytes[..memchr::memchr(0, bytes)?]).filter(|it| is_text(it))
    }

    /// The pieces on either side that may belong to the same object.
    pub(super) fn neighbours(&self, address: u64) -> [Option<u64>; 2] {
        let before = self.cuts.range(..address).next_back().map(|it| *it.0);
        let end = self.at(address).end;
        // Nothing goes backwards from the start of a string.
        let is_string = self
            .text(address)
            .is_some_and(|it| it.len() >= SHORTEST_TEXT);
        [
            before.filter(|&it| !is_string && self.is_joined(it..address)),
            Some(end).filter(|_| self.is_joined(address..end)),
        ]
    }

    fn is_joined(&self, piece: Range<u64>) -> bool {
        let cut = self.cuts.get(&piece.end).copied().unwrap_or(Cut::Doubtful);
        if piece.is_empty() || cut > Cut::Start {
            return cut == Cut::Inside;
        }
        let bytes = self.bytes(piece.clone());
        let is_string = self.text(piece.start).is_some_and(|text| {
            let is_all = bytes
                .get(text.len()..)
                .is_none_or(|rest| rest.iter().all(|&it| it == 0));
            let is_followed = text.len() + 1 == bytes.len() && self.text(piece.end).is_some();
            is_all && (text.len() >= SHORTEST_TEXT || is_followed)
        });
        // The linker may have put a shorter string, narrow or wide, into the tail of this one.
        let is_wide = |width: usize| {
            let is_character =
                |it: &[u8]| it.len() == width && it[width - 1] == 0 && it[..2] != [0, 0];
            bytes.len() >= 4 && bytes.chunks(width).all(is_character)
        };
        let ends = bytes.ends_with(&[0]) && !is_wide(2) && !is_wide(4);
        !is_string && (cut == Cut::Doubtful || !ends)
    }
}

fn is_text(bytes: &[u8]) -> bool {
    let is_plain = |it: &u8| *it >= b' ' || b"\t\n\r\x1b".contains(it);
    !bytes.is_empty() && bytes.iter().all(is_plain) && str::from_utf8(bytes).is_ok()
}

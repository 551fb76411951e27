//! The result of rewriting: the cache, the patches to the old code, and the map between them.

use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use pathlode_binary::Elf;
use pathlode_binary::address::{Bias, FileAddress, ProcessAddress};
use serde::{Deserialize, Serialize};

use super::Blob;

/// So much of the cache is adjusted and written at a time, in one buffer that stays in the CPU's cache.
const PIECE: usize = 48 << 10;

/// A rewritten binary that can be placed in any process.
#[derive(Default, Serialize, Deserialize)]
pub struct Image {
    /// The binary's own addresses.
    pub(super) extent: Range<u64>,
    #[serde(skip)]
    pub(super) code: Blob,
    /// The length of the probes' shared routines, with which `code` starts.
    pub(super) shared_size: u32,
    /// Displacements in `code` that lead to the binary.
    pub(super) to_binary: Vec<u32>,
    /// File addresses in `code`.
    pub(super) pointers: Vec<u32>,
    pub(super) patches: Vec<Patch>,
    pub(super) points: Points,
    /// Where in `code` each way into the old code leads, by address.
    pub(super) arrivals: Vec<(FileAddress, u32)>,
    /// Each near jump that a short one leads to, and the address of the short one.
    pub(super) hops: Vec<(FileAddress, FileAddress)>,
    pub(super) traps: Vec<FileAddress>,
    pub(super) undecodable: Vec<FileAddress>,
}

/// New bytes for a stretch of the old code.
#[derive(Serialize, Deserialize)]
pub(super) struct Patch {
    pub address: FileAddress,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// Displacements in `bytes` that lead to the cache.
    pub to_cache: Vec<u32>,
}

/// Where a binary and its cache are in one process.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub bias: Bias,
    pub cache: ProcessAddress,
}

impl Image {
    pub(crate) fn cache_size(&self) -> u64 {
        self.code.len() as u64
    }

    /// The addresses that the binary itself takes up.
    pub fn extent(&self, bias: Bias) -> Range<u64> {
        self.extent.start.wrapping_add(bias.0)..self.extent.end.wrapping_add(bias.0)
    }

    /// The addresses at which the old code had no room for a jump, and holds a breakpoint.
    pub fn traps(&self) -> &[FileAddress] {
        &self.traps
    }

    /// The addresses at which the cache hands control back to old code that it could not decode.
    pub fn undecodable(&self) -> &[FileAddress] {
        &self.undecodable
    }

    /// What its serialised form leaves out.
    pub(crate) fn blobs(&mut self) -> [&mut Blob; 2] {
        [&mut self.code, &mut self.points.bytes]
    }

    /// Passes the cache for one place to `write`, piece by piece. Each of `shifts` is a list of
    /// 32-bit fields in ascending order, and what to add to them.
    pub(crate) fn write_cache(
        &self,
        place: Placement,
        shifts: &[(&[u32], u32)],
        mut write: impl FnMut(ProcessAddress, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let (code, mut piece) = (&*self.code, Vec::new());
        let to_binary = (&self.to_binary[..], place.distance().wrapping_neg());
        for start in (0..code.len()).step_by(PIECE) {
            // A field may lie across either end.
            let (from, end) = (start.saturating_sub(8), code.len().min(start + PIECE));
            piece.clear();
            piece.extend_from_slice(&code[from..code.len().min(end + 8)]);
            let within = |fields: &[u32]| {
                [from, end].map(|bound| fields.partition_point(|&at| (at as usize) < bound))
            };
            for &(fields, amount) in shifts.iter().chain([&to_binary]).filter(|it| it.1 != 0) {
                let [first, last] = within(fields);
                add_to_fields(
                    &mut piece,
                    fields[first..last].iter().map(|at| at - from as u32),
                    amount,
                );
            }
            let [first, last] = within(&self.pointers);
            for &at in &self.pointers[first..last] {
                if let Some(field) = piece[at as usize - from..].first_chunk_mut() {
                    *field = place
                        .bias
                        .to_process(FileAddress(u64::from_le_bytes(*field)))
                        .0
                        .to_le_bytes();
                }
            }
            write(
                place.in_cache(start as u32),
                &piece[start - from..end - from],
            )?;
        }
        Ok(())
    }

    /// A byte of the old code that is another wherever the image is placed, and what it was.
    pub(crate) fn first_change(&self, elf: &Elf) -> Option<(FileAddress, u8)> {
        self.patches.iter().find_map(|patch| {
            let mut old = elf
                .bytes_at(patch.address)
                .iter()
                .zip(&patch.bytes)
                .zip(0..);
            let is_fixed = |at: u32| !patch.to_cache.iter().any(|&it| (it..it + 4).contains(&at));
            let ((&byte, _), at) = old.find(|&((old, new), at)| old != new && is_fixed(at))?;
            Some((FileAddress(patch.address.0 + u64::from(at)), byte))
        })
    }

    /// What to write over the old code for one place.
    pub(crate) fn patches_at(
        &self,
        place: Placement,
    ) -> impl Iterator<Item = (ProcessAddress, Vec<u8>)> {
        self.patches.iter().map(move |patch| {
            let mut bytes = patch.bytes.clone();
            add_to_fields(&mut bytes, patch.to_cache.iter().copied(), place.distance());
            (place.bias.to_process(patch.address), bytes)
        })
    }

    /// The original address of the instruction at `address`, in the cache or in the binary.
    pub fn original(&self, place: Placement, address: ProcessAddress) -> Option<FileAddress> {
        match self.cache_offset(place, address) {
            Some(offset) => self.points.at_or_before(offset).map(Point::next),
            None => self.extent(place.bias).contains(&address.0).then(|| {
                let address = place.bias.to_file(address);
                let hop = self.hops.binary_search_by_key(&address, |(hop, _)| *hop);
                hop.map_or(address, |index| self.hops[index].1)
            }),
        }
    }

    /// Where in the cache to go on when control has come to `address` in the old code.
    pub fn redirect(&self, place: Placement, address: ProcessAddress) -> Option<ProcessAddress> {
        if !self.extent(place.bias).contains(&address.0) {
            return None;
        }
        let address = place.bias.to_file(address);
        let offset = match self.arrivals.binary_search_by_key(&address, |(at, _)| *at) {
            Ok(index) => self.arrivals[index].1,
            Err(_) => self.points.copy_of(address)?,
        };
        Some(place.in_cache(offset))
    }

    pub(super) fn cache_offset(&self, place: Placement, address: ProcessAddress) -> Option<u32> {
        let offset = address.0.wrapping_sub(place.cache.0);
        (offset < self.cache_size()).then_some(offset as u32)
    }

    pub(super) fn write(&mut self, address: FileAddress, bytes: &[u8]) {
        if let Some((patch, at)) = self.patch_at(address) {
            patch.bytes[at..at + bytes.len()].copy_from_slice(bytes);
        }
    }

    /// Writes a jump or call whose last four bytes are made to lead to `offset` in the cache.
    pub(super) fn write_to_cache(&mut self, address: FileAddress, bytes: &[u8], offset: u32) {
        self.write(address, bytes);
        let end = address.0 + bytes.len() as u64;
        if let Some((patch, at)) = self.patch_at(FileAddress(end - 4)) {
            patch.bytes[at..at + 4].copy_from_slice(&offset.wrapping_sub(end as u32).to_le_bytes());
            patch.to_cache.push(at as u32);
        }
    }

    fn patch_at(&mut self, address: FileAddress) -> Option<(&mut Patch, usize)> {
        self.patches.iter_mut().find_map(|patch| {
            let at = address.0.wrapping_sub(patch.address.0) as usize;
            (at < patch.bytes.len()).then_some((patch, at))
        })
    }
}

impl Placement {
    pub(crate) fn in_cache(self, offset: u32) -> ProcessAddress {
        ProcessAddress(self.cache.0 + u64::from(offset))
    }

    /// How far the cache is from file address 0.
    fn distance(self) -> u32 {
        self.bias.to_file(self.cache).0 as u32
    }
}

/// Adds `amount` to each 32-bit field of `bytes` that starts at one of `offsets`.
fn add_to_fields(bytes: &mut [u8], offsets: impl Iterator<Item = u32>, amount: u32) {
    for at in offsets {
        if let Some(field) = bytes[at as usize..].first_chunk_mut() {
            *field = u32::from_le_bytes(*field)
                .wrapping_add(amount)
                .to_le_bytes();
        }
    }
}

/// A place in the cache at which every register is the program's own: its offset, whether an
/// instruction's copy begins there, and the address of the instruction that runs next.
#[derive(Clone, Copy)]
pub(super) struct Point(u64);

impl Point {
    pub(super) fn new(offset: u32, next: FileAddress, is_copy: bool) -> Self {
        Self(u64::from(offset) << 33 | u64::from(is_copy) << 32 | u64::from(next.0 as u32))
    }

    pub(super) fn offset(self) -> u32 {
        (self.0 >> 33) as u32
    }

    pub(super) fn is_copy(self) -> bool {
        self.0 >> 32 & 1 == 1
    }

    pub(super) fn next(self) -> FileAddress {
        FileAddress(u64::from(self.0 as u32))
    }
}

/// The points by offset. Few runs need them, so they stay as the bytes that were stored.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Points {
    #[serde(skip)]
    bytes: Blob,
    #[serde(skip)]
    copies: OnceLock<Vec<Point>>,
}

impl Points {
    pub(super) fn new(points: &[Point]) -> Self {
        let words: Vec<_> = points.iter().map(|point| point.0.to_le_bytes()).collect();
        Self {
            bytes: Blob::new(words.into_flattened()),
            copies: OnceLock::new(),
        }
    }

    pub(super) fn at_or_before(&self, offset: u32) -> Option<Point> {
        self.split(offset).0.last().map(Self::decode)
    }

    pub(super) fn after(&self, offset: u32) -> Option<Point> {
        self.split(offset).1.first().map(Self::decode)
    }

    /// The offset of the copy of the instruction at `address`.
    pub(super) fn copy_of(&self, address: FileAddress) -> Option<u32> {
        let copies = self.copies.get_or_init(|| {
            let all = self.bytes.as_chunks().0.iter().map(Self::decode);
            let mut copies: Vec<_> = all.filter(|point| point.is_copy()).collect();
            copies.sort_by_key(|point| point.next());
            copies
        });
        let found = copies.binary_search_by_key(&address, |point| point.next());
        found.ok().map(|index| copies[index].offset())
    }

    fn split(&self, offset: u32) -> (&[[u8; 8]], &[[u8; 8]]) {
        let words = self.bytes.as_chunks().0;
        words.split_at(words.partition_point(|word| Self::decode(word).offset() <= offset))
    }

    fn decode(word: &[u8; 8]) -> Point {
        Point(u64::from_le_bytes(*word))
    }
}

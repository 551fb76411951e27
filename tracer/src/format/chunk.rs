//! The framing of a trace file: its signature, and chunks that carry their own checksums.

use std::cell::RefCell;
use std::io::{self, BufRead, ErrorKind, Read, Write};

use super::error::Fault;

const MAGIC: &[u8; 12] = b"\x89PATHLODE\r\n\x1a";
const VERSION: u32 = 1;
const HEADER_SIZE: usize = 18;

/// The most that one chunk holds, once unpacked.
pub(super) const MAX_PAYLOAD: usize = 1 << 30;

/// Up to this size a payload's stated length is allocated at once. Past it, memory grows only as
/// the data really arrives.
const TRUSTED_SIZE: usize = 1 << 22;

/// The numbers of the chunk kinds. Readers skip any other.
pub(super) mod kind {
    pub(crate) const RUN: u8 = 1;
    pub(crate) const MODULE: u8 = 2;
    pub(crate) const EVENTS: u8 = 3;
    pub(crate) const COUNTS: u8 = 4;
    pub(crate) const INPUT: u8 = 5;
    pub(crate) const NOTE: u8 = 6;
    pub(crate) const END: u8 = 7;
    pub(crate) const FAILURE: u8 = 8;
    pub(crate) const OUTLINE: u8 = 9;
    pub(crate) const TALLIES: u8 = 10;
    pub(crate) const CONCLUSION: u8 = 11;
    pub(crate) const SURROUNDINGS: u8 = 12;
    pub(crate) const FINGERPRINT: u8 = 13;
}

const STORED: u8 = 0;
const ZSTD: u8 = 1;

/// Writes chunks.
pub(super) struct ChunkWriter<W> {
    out: W,
}

/// A fresh context costs more than packing a small trace does, so each thread keeps one.
struct Packer {
    compressor: zstd::bulk::Compressor<'static>,
    joined: Vec<u8>,
    packed: Vec<u8>,
}

impl Packer {
    fn pack(&mut self, parts: &[&[u8]]) -> io::Result<&[u8]> {
        self.joined.clear();
        for part in parts {
            self.joined.extend_from_slice(part);
        }
        self.packed.clear();
        self.packed
            .reserve(zstd::zstd_safe::compress_bound(self.joined.len()));
        self.compressor
            .compress_to_buffer(&self.joined, &mut self.packed)?;
        Ok(&self.packed)
    }
}

impl<W: Write> ChunkWriter<W> {
    pub(super) fn new(mut out: W) -> io::Result<Self> {
        out.write_all(MAGIC)?;
        out.write_all(&VERSION.to_le_bytes())?;
        Ok(Self { out })
    }

    /// For a file that has its signature.
    pub(super) fn continuing(out: W) -> Self {
        Self { out }
    }

    /// Writes the concatenation of `parts` as it is.
    pub(super) fn store(&mut self, kind: u8, parts: &[&[u8]]) -> io::Result<()> {
        frame(&mut self.out, kind, STORED, parts, checked_size(parts)?)
    }

    /// Writes the concatenation of `parts`, compressed if that makes it smaller.
    pub(super) fn compress(&mut self, kind: u8, parts: &[&[u8]]) -> io::Result<()> {
        thread_local!(static PACKER: RefCell<Option<Packer>> = const { RefCell::new(None) });
        let size = checked_size(parts)?;
        PACKER.with_borrow_mut(|packer| {
            let packer = match packer {
                Some(packer) => packer,
                none => none.insert(Packer {
                    compressor: zstd::bulk::Compressor::new(1)?,
                    joined: Vec::new(),
                    packed: Vec::new(),
                }),
            };
            match packer.pack(parts)? {
                packed if packed.len() < size as usize => {
                    frame(&mut self.out, kind, ZSTD, &[packed], size)
                }
                _ => frame(&mut self.out, kind, STORED, parts, size),
            }
        })
    }

    /// Writes a chunk of another file, without unpacking it.
    pub(super) fn copy(&mut self, header: &Header, stored: &[u8]) -> io::Result<()> {
        frame(
            &mut self.out,
            header.kind,
            header.packing,
            &[stored],
            header.size as u32,
        )
    }

    pub(super) fn into_inner(self) -> W {
        self.out
    }
}

/// A value as a payload holds it.
pub(crate) fn encode(value: &impl serde::Serialize) -> io::Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|cause| io::Error::new(ErrorKind::InvalidInput, cause))
}

fn checked_size(parts: &[&[u8]]) -> io::Result<u32> {
    match parts.iter().map(|part| part.len()).sum() {
        size @ 0..=MAX_PAYLOAD => Ok(size as u32),
        _ => Err(io::Error::new(
            ErrorKind::FileTooLarge,
            "a trace cannot hold an item over 1 GiB",
        )),
    }
}

fn frame(
    out: &mut impl Write,
    kind: u8,
    packing: u8,
    parts: &[&[u8]],
    size: u32,
) -> io::Result<()> {
    let mut checksum = crc32fast::Hasher::new();
    for part in parts {
        checksum.update(part);
    }
    let mut header = vec![kind, packing];
    header.extend(checked_size(parts)?.to_le_bytes());
    header.extend(size.to_le_bytes());
    header.extend(checksum.finalize().to_le_bytes());
    header.extend(crc32fast::hash(&header).to_le_bytes());
    out.write_all(&header)?;
    for part in parts {
        out.write_all(part)?;
    }
    out.flush()
}

/// What precedes a chunk's payload.
pub(super) struct Header {
    pub kind: u8,
    packing: u8,
    stored_size: usize,
    size: usize,
    checksum: u32,
}

/// Reads chunks, and verifies each one, also those that it skips.
pub(super) struct ChunkReader<R> {
    source: R,
    /// Where the current chunk starts, and where the next does.
    offset: u64,
    next_offset: u64,
}

impl<R: BufRead> ChunkReader<R> {
    pub(super) fn new(mut source: R) -> Result<Self, Fault> {
        let mut magic = Vec::new();
        (&mut source)
            .take(MAGIC.len() as u64)
            .read_to_end(&mut magic)?;
        if !MAGIC.starts_with(&magic) {
            return Err(Fault::NotATrace);
        }
        let mut version = [0; 4];
        source.read_exact(&mut version)?;
        match u32::from_le_bytes(version) {
            0 => Err(Fault::NotATrace),
            1..=VERSION => Ok(Self {
                source,
                offset: 0,
                next_offset: (MAGIC.len() + version.len()) as u64,
            }),
            found => Err(Fault::NewerVersion {
                found,
                supported: VERSION,
            }),
        }
    }

    /// The fault of the current chunk being wrong in the way that `cause` says.
    pub(super) fn damaged(&self, cause: &'static str) -> Fault {
        let offset = self.offset;
        Fault::Damaged { offset, cause }
    }

    /// The next header, or `None` at the end of the file.
    pub(super) fn header(&mut self) -> Result<Option<Header>, Fault> {
        self.offset = self.next_offset;
        if self.source.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut bytes = [0; HEADER_SIZE];
        self.source.read_exact(&mut bytes)?;
        let field = |index: usize| u32::from_le_bytes(bytes[2..].as_chunks().0[index]);
        if crc32fast::hash(&bytes[..HEADER_SIZE - 4]) != field(3) {
            return Err(self.damaged("a chunk's header fails its checksum"));
        }
        self.next_offset += HEADER_SIZE as u64 + u64::from(field(0));
        Ok(Some(Header {
            kind: bytes[0],
            packing: bytes[1],
            stored_size: field(0) as usize,
            size: field(1) as usize,
            checksum: field(2),
        }))
    }

    /// The unpacked payload, which must be at most `limit` bytes.
    pub(super) fn payload(&mut self, header: &Header, limit: usize) -> Result<Vec<u8>, Fault> {
        if header.size.max(header.stored_size) > limit {
            return Err(self.damaged("a chunk is larger than the format allows"));
        }
        let stored = self.stored(header)?;
        match header.packing {
            STORED => Some(stored),
            ZSTD => decompress(&stored, header.size),
            _ => None,
        }
        .ok_or_else(|| self.damaged("a chunk cannot be unpacked"))
    }

    pub(super) fn stored(&mut self, header: &Header) -> Result<Vec<u8>, Fault> {
        let mut stored = Vec::with_capacity(header.stored_size.min(TRUSTED_SIZE));
        self.verify(header, |piece| stored.extend_from_slice(piece))?;
        Ok(stored)
    }

    pub(super) fn skip(&mut self, header: &Header) -> Result<(), Fault> {
        self.verify(header, |_| ())
    }

    fn verify(&mut self, header: &Header, mut keep: impl FnMut(&[u8])) -> Result<(), Fault> {
        let mut checksum = crc32fast::Hasher::new();
        let mut left = header.stored_size;
        while left > 0 {
            let buffered = self.source.fill_buf()?;
            let length = buffered.len().min(left);
            if length == 0 {
                return Err(Fault::Incomplete);
            }
            checksum.update(&buffered[..length]);
            keep(&buffered[..length]);
            self.source.consume(length);
            left -= length;
        }
        if checksum.finalize() != header.checksum {
            return Err(self.damaged("a chunk fails its checksum"));
        }
        Ok(())
    }
}

/// Unpacks a zstd frame that must hold exactly `size` bytes.
pub(super) fn decompress(packed: &[u8], size: usize) -> Option<Vec<u8>> {
    thread_local! {
        // A fresh context costs more than unpacking a small trace does.
        static CONTEXT: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
    }
    let mut bytes = Vec::with_capacity(size.min(TRUSTED_SIZE));
    if size <= TRUSTED_SIZE {
        CONTEXT.with_borrow_mut(|context| context.decompress_to_buffer(packed, &mut bytes))
    } else {
        let decoder = zstd::Decoder::with_buffer(packed).ok()?;
        decoder
            .take(size.min(MAX_PAYLOAD) as u64)
            .read_to_end(&mut bytes)
    }
    .ok()?;
    (bytes.len() == size).then_some(bytes)
}

//! What the build script makes of `harness/`: machine code to be copied into a subject, and the
//! addresses and layouts that we share with it, as the C compiler sees them.

use object::{Object, ObjectSection, ObjectSymbol};
use rustc_hash::FxHashMap;

/// Of `harness/layout.h`, for the harness that calls a function.
pub(crate) mod function {
    include!(concat!(env!("OUT_DIR"), "/harness.rs"));
}

/// Of `harness/server.c`, which runs a whole program.
pub(crate) mod server {
    include!(concat!(env!("OUT_DIR"), "/server.rs"));
}

/// Of `harness/api/layout.h`, for the host of a library.
pub(crate) mod host {
    include!(concat!(env!("OUT_DIR"), "/host.rs"));
}

/// Of `harness/shadow.c`, which follows definitions.
pub(super) mod shadow {
    include!(concat!(env!("OUT_DIR"), "/shadow.rs"));
}

/// The 32 bits at an offset, or 0 if `memory` ends within them.
pub(crate) fn word(memory: &[u8], at: usize) -> u32 {
    (memory[at..].first_chunk()).map_or(0, |word| u32::from_le_bytes(*word))
}

/// The same for 64 bits.
pub(crate) fn quad(memory: &[u8], at: usize) -> u64 {
    (memory[at..].first_chunk()).map_or(0, |quad| u64::from_le_bytes(*quad))
}

pub(crate) fn put_words(memory: &mut [u8], fields: &[(usize, u32)]) {
    for &(at, value) in fields {
        memory[at..at + 4].copy_from_slice(&value.to_le_bytes());
    }
}

pub(crate) fn put_quads(memory: &mut [u8], fields: &[(usize, u64)]) {
    for &(at, value) in fields {
        put_array(memory, at, &[value]);
    }
}

pub(crate) fn put_array(memory: &mut [u8], at: usize, quads: &[u64]) {
    let (chunks, _) = memory[at..at + 8 * quads.len()].as_chunks_mut();
    for (chunk, quad) in chunks.iter_mut().zip(quads) {
        *chunk = quad.to_le_bytes();
    }
}

/// The `.text` of one object file, which refers to nothing outside itself.
pub(crate) struct Injected {
    pub code: Vec<u8>,
    /// Where each symbol is in `code`.
    pub offsets: FxHashMap<String, u64>,
}

impl Injected {
    pub(crate) fn new(object: &[u8]) -> Self {
        Self::read(object).expect("the build script makes an object with code")
    }

    fn read(object: &[u8]) -> Option<Self> {
        // The parser wants its data aligned, which a copy on the heap is.
        let bytes = object.to_vec();
        let file = object::File::parse(&*bytes).ok()?;
        let text = file
            .section_by_name(".text")
            .filter(|text| text.relocations().count() == 0)?;
        let offsets = file
            .symbols()
            .filter_map(|symbol| Some((symbol.name().ok()?.to_owned(), symbol.address())));
        Some(Self {
            code: text.data().ok()?.to_vec(),
            offsets: offsets.collect(),
        })
    }
}

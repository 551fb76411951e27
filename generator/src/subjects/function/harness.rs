//! The machine code of `harness/harness.c`, which the build script compiles.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::instrument::harness::Injected;
use crate::instrument::harness::function::{CODE_ADDRESS, STUB_BYTES};

const OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/harness.o"));

pub(crate) struct Harness {
    pub code: Vec<u8>,
    offsets: FxHashMap<String, u64>,
}

impl Harness {
    /// Where the code goes in a process.
    pub(crate) const ADDRESS: u64 = CODE_ADDRESS;

    pub(crate) fn get() -> &'static Self {
        static HARNESS: LazyLock<Harness> = LazyLock::new(|| {
            let Injected { code, offsets } = Injected::new(OBJECT);
            Harness { code, offsets }
        });
        &HARNESS
    }

    /// The address in a process of one of the harness's `EXPORT` functions.
    pub(crate) fn address(&self, name: &str) -> u64 {
        Self::ADDRESS + self.offsets[name]
    }

    /// The function that returns the next result of the stub with this index.
    pub(crate) fn stub(&self, index: usize) -> u64 {
        self.address("stubs") + STUB_BYTES * index as u64
    }
}

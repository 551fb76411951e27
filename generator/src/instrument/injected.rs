//! Machine code that the build script compiles from `harness/`, to be copied into a subject.

use object::{Object, ObjectSection, ObjectSymbol};
use rustc_hash::FxHashMap;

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

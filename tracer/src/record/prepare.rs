//! Turns a binary into all that recording it takes: its rewritten image and its table.

use std::path::Path;
use std::sync::OnceLock;

use pathlode_binary::address::FileAddress;
use pathlode_binary::imprint::{Checkout, Digest, Imprint};
use pathlode_binary::outline::Outline;
use pathlode_binary::{Binary, Elf, FunctionId};
use serde::{Deserialize, Serialize};

use super::RecordError;
use super::counters::{Counters, Meanings};
use super::probes::{Kind, RecorderProbes};
use super::table::table;
use crate::failure::{Hook, hooks};
use crate::format::{EncodedOutline, EncodedTable, encode};
use crate::limits;
use crate::process::code_segments;
use crate::rewrite::{Image, rewrite};

#[derive(Serialize, Deserialize)]
pub(super) struct Prepared {
    pub image: Image,
    pub table: EncodedTable,
    pub outline: Option<EncodedOutline>,
    pub meanings: Meanings,
    pub build_id: Vec<u8>,
    /// Empty unless runs get fingerprints.
    pub imprint: Imprint,
    /// Of all that a trace holds of it.
    pub build: Digest,
    pub is_library: bool,
    pub entry: FileAddress,
    /// The offset in the file and the address of each segment of code.
    pub segments: Vec<(u64, FileAddress)>,
    pub checks_leaks: bool,
    pub hooks: Vec<(FileAddress, Hook)>,
    /// What of the binary cannot be recorded.
    pub warnings: Vec<String>,
    function_fields: Vec<u32>,
    counter_fields: Vec<u32>,
    #[serde(skip)]
    binary: OnceLock<Option<Binary>>,
}

impl Prepared {
    pub(super) fn new(
        elf: Elf,
        times: bool,
        branches: bool,
        checkout: Option<&Checkout>,
    ) -> Result<Self, RecordError> {
        limits::start_workers().map_err(RecordError::system)?;
        let binary = Binary::from_elf(elf)?;
        let hooks = hooks(binary.elf());
        let (outline, inlined) = branches.then(|| Outline::of(&binary)).unzip();
        let imprinted = outline.as_ref().zip(checkout);
        let (imprint, ways) = imprinted
            .map(|(it, checkout)| Imprint::of(&binary, it, checkout))
            .unwrap_or_default();
        let ways = ways
            .into_iter()
            .zip(imprint.routines.iter().map(|it| it.first))
            .collect();
        let counters =
            (outline.as_ref().zip(inlined)).map(|(it, inlined)| Counters::new(it, inlined, ways));
        let mut probes = RecorderProbes::new(times, counters, &hooks);
        let all: Vec<_> = (0..binary.functions().len() as u32)
            .map(FunctionId)
            .collect();
        let image = rewrite(&binary, &all, &mut probes)?;
        let counters = probes.counters.unwrap_or_default();
        let table = table(&binary, counters.branches, counters.lines);
        let undecodable = image.undecodable().iter().filter_map(|&address| {
            let function = &binary.function(binary.function_at(address)?).name;
            Some(format!("{function} has an unknown instruction at {address}; what follows it there is not recorded"))
        });
        let table = EncodedTable::new(table).map_err(RecordError::system)?;
        let outline =
            (outline.map(EncodedOutline::new).transpose()).map_err(RecordError::system)?;
        let stored = encode(&(&table, &outline)).map_err(RecordError::system)?;
        Ok(Self {
            warnings: undecodable.collect(),
            build: imprint
                .digest
                .and_bytes(stored)
                .and_bytes(binary.build_id()),
            is_library: binary.elf().is_library(),
            imprint,
            table,
            outline,
            meanings: counters.meanings,
            build_id: binary.build_id().to_owned(),
            entry: binary.entry(),
            segments: code_segments(binary.elf()),
            checks_leaks: checks_leaks(binary.elf()),
            function_fields: probes.function_fields,
            counter_fields: probes.counter_fields,
            image,
            hooks,
            binary: OnceLock::new(),
        })
    }

    /// The file itself, which is read again only to name the frames of a failure.
    pub(super) fn binary(&self, path: &Path) -> Option<&Binary> {
        let open = || {
            limits::start_workers()
                .ok()
                .and_then(|()| Binary::open(path).ok())
        };
        self.binary.get_or_init(open).as_ref()
    }

    /// What makes its probes use the numbers that the binary has in one run.
    pub(super) fn shifts(&self, first_function: u32, first_counter: u32) -> [(&[u32], u32); 2] {
        [
            (&self.function_fields, first_function * Kind::STEP),
            (&self.counter_fields, first_counter * 8),
        ]
    }
}

/// Whether LeakSanitizer runs in the program, alone or as part of AddressSanitizer.
pub(super) fn checks_leaks(elf: &Elf) -> bool {
    elf.mentions(&["__asan_init", "__lsan_init"])
}

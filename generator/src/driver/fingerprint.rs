//! Tells whether what an earlier search found still holds for this one.

use pathlode_binary::{Binary, Elf};
use pathlode_mutation::read_table;
use xxhash_rust::xxh3::xxh3_128;

use super::request::{Request, SubjectRequest};
use crate::Result;
use crate::emit::summary::Fingerprint;
use crate::error::RequestError;
use crate::model::{Model, OwnCode};

/// Raise it when a kind of proof turns out to be wrong, or a function's inputs are laid out anew.
/// Folders that were written before then have their rows proved again.
const RULES: u32 = 2;

impl Fingerprint {
    /// `binary` is the subject as it runs: for a C file, what its headers and flags have made of it.
    pub(super) fn new(request: &Request, binary: &Binary, own: &OwnCode) -> Result<Self> {
        let code = loaded(binary.elf());
        let libraries: String = binary.other_libraries().iter().map(loaded).collect();
        let assumed = match &request.subject {
            SubjectRequest::Program(_) | SubjectRequest::Api(_) => String::new(),
            SubjectRequest::Functions(wanted) => {
                let inputs = &wanted.inputs;
                let ranges = Vec::from_iter(inputs.arguments.iter().map(|range| range.text()));
                format!("{:?}", (ranges, &inputs.stubs, wanted.callees))
            }
        };
        let older = request.against.as_ref().map(|path| {
            let bytes = std::fs::read(path).map_err(RequestError::file("read", path));
            bytes.map(digest)
        });
        let older = older.transpose()?.unwrap_or_default();
        let premises = digest(format!(
            "{RULES} {code} {libraries} {:?} {assumed}{older} {}",
            request.cover,
            own.grouping()
        ));
        let mut targets = match &request.targets {
            Some(path) => std::fs::read(path).map_err(RequestError::file("read", path))?,
            None => Vec::new(),
        };
        for row in request
            .mutants
            .as_deref()
            .map(read_table)
            .transpose()?
            .into_iter()
            .flatten()
        {
            targets.extend(row.key.bytes().filter(|_| row.verdict.is_missed()));
        }
        let task = (
            request.method,
            request.shard,
            digest(targets),
            own.narrowing(binary),
        );
        Ok(Self {
            file: digest(binary.elf().bytes()),
            task: digest(format!("{task:?}")),
            code,
            premises,
        })
    }

    /// For a search that also has the targets of other binaries.
    pub(super) fn with<'a>(mut self, others: impl Iterator<Item = &'a Model>) -> Self {
        for model in others {
            let (code, grouping) = (loaded(model.binary().elf()), model.own_code().grouping());
            let libraries: String = model
                .binary()
                .other_libraries()
                .iter()
                .map(loaded)
                .collect();
            self.premises = digest(format!("{} {code} {libraries} {grouping}", self.premises));
        }
        self
    }

    /// For a search against `older`, which may have been compiled with its headers just now.
    pub(super) fn against(mut self, older: Option<&Binary>) -> Self {
        if let Some(older) = older {
            self.premises = digest(format!("{} {}", self.premises, loaded(older.elf())));
        }
        self
    }

    /// Whether the inputs and the tests of a function mean the same under both.
    pub(super) fn has_same_subject(&self, other: &Self) -> bool {
        self.premises == other.premises && self.file == other.file
    }
}

fn loaded(elf: &Elf) -> String {
    let sections = elf.loaded_sections().into_iter();
    digest(sections.map(digest).collect::<String>())
}

pub(super) fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:032x}", xxh3_128(bytes.as_ref()))
}

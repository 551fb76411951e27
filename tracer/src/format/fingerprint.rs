//! What a trace says of all that its run depended on.
//!
//! Any change to these types, or to how their digests are made, takes a new [`METHOD`].

use std::io;
use std::path::PathBuf;

use pathlode_binary::imprint::{Content, Digest};
use serde::{Deserialize, Serialize};

use super::chunk::encode;
use super::run::path_bytes;

/// A fingerprint of another method counts as none.
const METHOD: u32 = 1;

/// Its paths are relative if they lie in the checkout.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    pub checkout: StoredPath,
    /// The suite, or the runner's command, that listed the test.
    pub source: Digest,
    /// How it was started and judged.
    pub command: Digest,
    pub variables: Variables,
    pub files: Vec<UsedFile>,
    /// The files that it made or changed, and left behind.
    pub written: Vec<StoredPath>,
    /// Whether it left processes running, whose work for other tests it holds.
    pub outlives: bool,
    /// One for each of the trace's modules.
    pub modules: Vec<UsedModule>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StoredPath(#[serde(with = "path_bytes")] pub PathBuf);

/// The environment that it inherited. No value can be read from it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variables {
    /// The names of all, sorted.
    pub set: Vec<u32>,
    /// Those that it may have read, each with one byte of its value's digest.
    pub used: Vec<(String, u8)>,
    /// Of all their values together.
    pub values: Digest,
    /// Whether it may have looked for a program.
    pub searches_path: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsedFile {
    pub path: StoredPath,
    pub how: Use,
    /// Absent if nothing was there.
    pub state: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Use {
    /// A file's content counts, and of a folder that it is one.
    Read,
    /// The same, for a program or library that ran unrecorded.
    Loaded,
    /// Only which of the modules it is.
    Module,
    /// The names in the folder.
    Listed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsedModule {
    pub path: StoredPath,
    /// Whether the run itself built it.
    pub is_made: bool,
    /// Of all that the trace holds of it.
    pub build: Digest,
    pub imprint: Digest,
    pub compilers: Digest,
    pub linking: Digest,
    /// If the run read the places of Rust's panics.
    pub places: Option<Digest>,
    /// Whether any of its symbols may have been looked up.
    pub is_open: bool,
    /// Both sorted.
    pub exports: Vec<u32>,
    pub imports: Vec<u32>,
    pub items: Vec<Content>,
    pub functions: u32,
    /// Encoded, since they are only read if it has changed.
    #[serde(with = "serde_bytes")]
    pub walks: Vec<u8>,
}

impl Fingerprint {
    pub(super) fn encode(&self) -> io::Result<Vec<u8>> {
        encode(&(METHOD, self))
    }

    pub(super) fn decode(payload: &[u8]) -> Option<Self> {
        match postcard::take_from_bytes(payload) {
            Ok((METHOD, rest)) => postcard::from_bytes(rest).ok(),
            _ => None,
        }
    }
}

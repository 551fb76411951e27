//! Addresses, typed by where they are valid.

use serde::{Deserialize, Serialize};

/// An address as the ELF file states it, before the loader has moved anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileAddress(pub u64);

impl std::fmt::Display for FileAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// An address in a running process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessAddress(pub u64);

/// How far the loader has moved one file's addresses in one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bias(pub u64);

impl Bias {
    pub fn to_process(self, address: FileAddress) -> ProcessAddress {
        ProcessAddress(address.0.wrapping_add(self.0))
    }

    pub fn to_file(self, address: ProcessAddress) -> FileAddress {
        FileAddress(address.0.wrapping_sub(self.0))
    }
}

//! Raw system calls and shared memory: the only unsafe code of this crate.
#![allow(unsafe_code)]

pub(crate) mod confinement;
pub(crate) mod ptrace;
pub(crate) mod shared;
pub(crate) mod startup;

use std::fs::File;
use std::io;

use memmap2::Mmap;

pub(crate) fn map_file(file: &File) -> io::Result<Mmap> {
    // SAFETY: the mapping is private and read-only. Linkers replace their output instead of
    // writing into it, so a rebuild leaves the mapped file as it is.
    unsafe { memmap2::MmapOptions::new().map_copy_read_only(file) }
}

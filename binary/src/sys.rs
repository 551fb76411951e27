//! Maps files into memory: the only unsafe code of this crate.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;

use memmap2::Mmap;

/// Maps a whole file, to be read.
pub fn map_file(file: &File) -> io::Result<Mmap> {
    // SAFETY: the mapping is private and read-only. Linkers replace their output instead of
    // writing into it, so a rebuild leaves the mapped file as it is.
    unsafe { memmap2::MmapOptions::new().map_copy_read_only(file) }
}

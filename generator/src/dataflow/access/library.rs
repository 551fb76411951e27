//! What the C library's functions read and write of their caller's memory.

use iced_x86::Register::{self, RDI, RDX, RSI};

use super::Length;

/// The pointer and the length of what a function writes, and the pointer from which it copies.
pub(super) struct Effect {
    pub destination: Register,
    pub length: Length,
    pub source: Option<Register>,
}

/// The name without what glibc adds for its checked, large-file and newer variants.
fn plain(name: &str) -> &str {
    let name = name.trim_start_matches('_');
    let name = name
        .trim_start_matches("isoc99_")
        .trim_start_matches("isoc23_");
    name.trim_end_matches("64").trim_end_matches("_unlocked")
}

pub(super) fn effect(name: &str) -> Option<Effect> {
    let (destination, length, source) = match plain(name) {
        "memcpy" | "memmove" | "mempcpy" | "memcpy_chk" | "memmove_chk" => {
            (RDI, Length::Counted(RDX, 1), Some(RSI))
        }
        "memset" | "memset_chk" | "strncpy" | "stpncpy" | "strncpy_chk" => {
            (RDI, Length::Counted(RDX, 1), None)
        }
        "bzero" | "explicit_bzero" => (RDI, Length::Counted(RSI, 1), None),
        "strcpy" | "stpcpy" | "sprintf" | "vsprintf" | "strcpy_chk" | "sprintf_chk" => {
            (RDI, Length::Text(None), None)
        }
        "snprintf" | "vsnprintf" | "snprintf_chk" => (RDI, Length::Text(Some(RSI)), None),
        "fgets" | "fgets_chk" => (RDI, Length::Line, None),
        "read" | "pread" | "recv" | "read_chk" | "readlink" => (RSI, Length::Returned, None),
        "fread" => (RDI, Length::ReturnedItems(RSI), None),
        "strtol" | "strtoul" | "strtoll" | "strtoull" | "strtod" | "strtof" | "strtold"
        | "strtoimax" | "strtoumax" => (RSI, Length::Fixed(8), None),
        _ => return None,
    };
    Some(Effect {
        destination,
        length,
        source,
    })
}

/// For a function of the `scanf` family, the position of the first argument that it stores through.
pub(super) fn first_scanned(name: &str) -> Option<usize> {
    match plain(name) {
        "scanf" => Some(1),
        "sscanf" | "fscanf" => Some(2),
        _ => None,
    }
}

/// Whether the function writes through none of its arguments. This is asked only where the debug
/// information lacks its prototype.
pub(super) fn only_reads(name: &str) -> bool {
    let name = plain(name);
    let readers = [
        "cmp", "len", "chr", "spn", "printf", "puts", "write", "dup", "open", "strstr", "ato",
    ];
    readers.iter().any(|reader| name.contains(reader))
}

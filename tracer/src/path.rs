//! What can be said of a path without asking the file system.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// As many as Linux follows in one path.
pub(crate) const MAX_LINKS: usize = 40;

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Whether a path names something of the system's, such as /dev/stdin, that a copy cannot replace.
pub(crate) fn is_system(absolute: &Path) -> bool {
    let beneath = |folder| absolute.starts_with(folder);
    ["/dev", "/proc", "/sys"].into_iter().any(beneath) && !beneath("/dev/shm")
}
